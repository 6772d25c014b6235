"""What a margin allows, and how many rows it takes to show that a loss is within it."""

import math

import numpy as np
from scipy import special

from gate.pairing.slice_gains import own_scores
from gate.policy import Amount, share_of
from scoring.arrays import FloatArray, IntArray
from scoring.metrics import METRICS
from scoring.objectives import row_scores
from scoring.options import Objective
from scoring.trace import Trace
from scoring.weights import unit_weights

# Gains that differ by less than this share of the champion's scores differ by rounding.
_ROUNDING = 1e-12


def in_units(
    amount: Amount, score: float, champion: Trace, objective: Objective, *, floor: bool = False
) -> float:
    """A margin, or with `floor` a least gain. A share of a `score` that is not finite is nothing.

    The log of a density has no zero: it moves with the outcome's units. So its share may also be
    one of the density itself, which is what reports show, and the stricter reading holds.
    """
    if not isinstance(amount, str):
        return amount
    share = share_of(amount)
    size = share * abs(score) if math.isfinite(score) else 0.0
    if objective == "log_score" and champion.scores.support == "density":
        return (max if floor else min)(size, math.log1p(share))
    return size


def allowance(
    amount: Amount, champion: Trace, objective: Objective, of_row: IntArray | None = None
) -> FloatArray:
    """Each row's weighted part of a margin. `of_row` numbers slices, which each have their own.

    A share of the champion's score is as uncertain as that score, so it is taken row by row.
    """
    weights = unit_weights(champion.rows)
    if not isinstance(amount, str):
        return amount * weights
    if of_row is None:
        scores, of_row = row_scores(champion, objective), np.zeros(len(champion), dtype=np.intp)
    else:
        scores = own_scores(champion, objective, of_row)
    means = np.bincount(of_row, scores * weights) / np.bincount(of_row, weights)
    shares = np.array(
        [(size := in_units(amount, mean, champion, objective)) and size / mean for mean in means]
    )[of_row]
    return np.asarray(shares * weights * np.where(shares != 0, scores, 0))


def rows_needed(
    gains: FloatArray, lead: float, champion: Trace, objective: Objective, alpha: float
) -> float:
    """How many rows like these show a positive `lead`: the weighted `gains`' mean plus the margin.

    A sample that is short of rare or large losses is short of their spread too, so a t-test passes
    it too easily. This is Tango's (1998) score test, whose variance is taken where the loss would
    be just the margin. The gains count as Poisson wins and losses of one size, which has their
    second and fourth moments.
    """
    weights, metric = unit_weights(champion.rows), METRICS[objective]
    gains = gains / weights
    scores = row_scores(champion, objective)
    scores = scores[np.isfinite(scores)]
    rounding = _ROUNDING * float(np.median(np.abs(scores))) if scores.size else 0.0
    differ = np.abs(gains) > rounding
    # Kish's design effect: a few heavy rows are few chances for a loss to show.
    unevenness = float(np.mean(weights**2))
    critical = float(special.ndtri(alpha / 2)) ** 2
    if np.ptp(gains) <= rounding:
        size = abs(gains[0]) if differ.any() else _largest_loss(scores, champion, objective)
        return critical * unevenness * size / lead
    variance = _variance_over_squared_lead(gains, weights, lead, unevenness)
    if not metric.of_classes and differ.any():
        # A huge win, as where the champion blew up, is no sign of huge losses.
        capped = np.minimum(gains, max(-gains.min(), float(np.median(np.abs(gains[differ])))))
        rest = lead - float(np.mean((gains - capped) * weights))
        if 0 < rest < lead and np.ptp(capped) > rounding:
            variance = min(variance, _variance_over_squared_lead(capped, weights, rest, unevenness))
    return critical * len(gains) * variance


def _variance_over_squared_lead(
    gains: FloatArray, weights: FloatArray, lead: float, unevenness: float
) -> float:
    # Where the fits score alike on most rows, the wins and losses are the others.
    sparse = 2 * np.count_nonzero(gains) < len(gains)
    centred = gains if sparse else gains - np.average(gains, weights=weights)
    unit = float(np.abs(centred).max())
    squares = (centred / unit) ** 2
    size = math.sqrt(squares @ squares / squares.sum()) * unevenness
    counts = squares * (weights / size) ** 2
    won, lost = float(counts[centred > 0].sum()), float(counts[centred < 0].sum())
    lead = lead * len(gains) / (size * unit)
    allowed = lead - won + lost
    excess = won + lost - 2 * allowed
    # Of wins and losses together, at their likeliest when the losses are expected to lead so.
    return (won + lost + math.sqrt(max(excess**2 + 8 * won * allowed, 0))) / 2 / lead / lead


def _largest_loss(scores: FloatArray, champion: Trace, objective: Objective) -> float:
    """For fits that score alike. If they got every row right, a miss costs 1, as under `accuracy`.

    Under a classification metric, it costs a case's share of the rarest class.
    """
    spread = float(np.ptp(scores)) if scores.size else 0.0
    if not METRICS[objective].of_classes or champion.scores.actual is None:
        return spread or 1.0
    cases = np.bincount(champion.scores.actual)
    return max(spread, len(champion) / cases[cases > 0].min() / max(len(cases) - 1, 1))
