"""How much log score a classifier loses to bias and overconfidence."""

import numpy as np
from scipy.special import expit, log_expit, logit

from scoring.arrays import BoolArray, FloatArray

# The log odds are rounded to this, so that the fit costs the same for any number of rows.
_GRID = 0.02


def recalibration_gains(
    said: FloatArray, happened: BoolArray, weights: FloatArray | None, soften: bool = True
) -> FloatArray:
    """Each row's gain in log score when the log odds x become a + b x, at the best a and b.

    This is logistic recalibration, with b held between 0 and 1. So it can move the probabilities
    and soften them, but not sharpen them: mere caution gains nothing. Without `soften`, b is 1.
    """
    # Loaded here, since only classifiers need it.
    from scipy.optimize import minimize

    # No holdout tells a probability of 0 from one that is far below one in its rows.
    least = min(0.1 / len(said), 1e-3)
    place = np.rint(logit(np.clip(said, least, 1 - least)) / _GRID).astype(np.intp)
    lowest = place.min()
    cell = 2 * (place - lowest) + happened
    mass = np.bincount(cell, weights, (cell.max() | 1) + 1).reshape(-1, 2) / len(said)
    odds, rate = (np.arange(len(mass)) + lowest) * _GRID, mass[:, 1].sum()
    centre = odds @ mass.sum(axis=1)
    design = np.column_stack([np.ones(len(odds)), odds - centre])
    unit = max(rate * (1 - rate), least)

    def log_scores(log_odds: FloatArray) -> FloatArray:
        return np.asarray(log_expit(np.column_stack([-log_odds, log_odds])))

    def loss(line: FloatArray) -> tuple[float, FloatArray]:
        moved = design @ line
        gradient = (mass.sum(axis=1) * expit(moved) - mass[:, 1]) @ design
        return -float((mass * log_scores(moved)).sum()) / unit, gradient / unit

    best = minimize(loss, [centre, 1.0], jac=True, bounds=[(None, None), (0 if soften else 1, 1)]).x
    return np.asarray((log_scores(design @ best) - log_scores(odds)).ravel()[cell])
