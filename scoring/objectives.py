"""Which objectives a trace can be judged on, and its summaries over the rows."""

import math
from typing import get_args

import numpy as np

from scoring.options import DEFAULT_ORDER, Objective
from scoring.rules.logs import jackknife_se
from scoring.rules.pit import PIT_WIDTHS, calibration_error, in_central_90, pit_bins
from scoring.trace import Trace
from scoring.weights import weighted_mean

OBJECTIVES: tuple[Objective, ...] = get_args(Objective)


def available(trace: Trace) -> tuple[Objective, ...]:
    """A scalar stands for whichever objective the policy names."""
    scores = trace.scores
    if scores.scalar is not None:
        return OBJECTIVES
    found = set(scores.objectives)
    if scores.pit is not None:
        found.add("calibration_error")
    if "regret" in scores.details:
        found.add("decision_regret")
    return tuple(name for name in OBJECTIVES if name in found)


def default_objective(trace: Trace) -> Objective:
    """Scores that hold nothing but a PIT fall back on `calibration_error`."""
    if _holds_probabilities(trace):
        return "squared_error"
    supported = available(trace)
    return next((name for name in DEFAULT_ORDER if name in supported), supported[0])


def _holds_probabilities(trace: Trace) -> bool:
    """Probabilities sent as points, on which absolute error would reward overconfidence."""
    y, interval = trace.y, trace.scores.interval
    if trace.kind != "point" or interval is None or not isinstance(y, np.ndarray):
        return False
    values = interval[:, 1]
    binary = ((y == 0) | (y == 1)).all() and y.min() < y.max()
    return bool(binary and values.min() >= 0 and values.max() <= 1 and (values % 1).any())


def mean_score(trace: Trace, objective: Objective) -> float:
    """In the objective's own direction; NaN where the trace lacks it or has no rows."""
    scores = trace.scores
    if scores.scalar is not None:
        return scores.scalar
    if objective == "calibration_error" and scores.pit is not None:
        counts = np.bincount(pit_bins(scores.pit), minlength=len(PIT_WIDTHS))
        return float(calibration_error(counts))
    if objective == "decision_regret":
        values = scores.details.get("regret")
    else:
        values = scores.objectives.get(objective)
    if values is None or not values.size:
        return math.nan
    return weighted_mean(values, trace.rows)


def coverage_90(trace: Trace) -> float:
    """The share of the PIT in [0.05, 0.95]; NaN without a PIT."""
    pit = trace.scores.pit
    return math.nan if pit is None or not pit.size else float(in_central_90(pit).mean())


def elpd_mc_se(trace: Trace) -> float:
    """NaN with fewer than two replicates; infinite when one alone keeps a row possible."""
    if trace.scores.mc_se is not None:
        return trace.scores.mc_se
    replicates = trace.scores.replicates
    return math.nan if replicates is None or replicates.shape[1] < 2 else jackknife_se(replicates)
