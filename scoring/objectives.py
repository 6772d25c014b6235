"""Which objectives a trace can be judged on, and its summaries over the rows."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from scoring.arrays import FloatArray
from scoring.errors import RefusalError
from scoring.metrics import METRICS
from scoring.options import Objective
from scoring.rules.logs import jackknife_se
from scoring.trace import Trace
from scoring.weights import weighted_mean

OBJECTIVES: tuple[Objective, ...] = tuple(METRICS)


def available(trace: Trace) -> tuple[Objective, ...]:
    """A scalar stands for whichever objective the policy names."""
    scores = trace.scores
    if scores.scalar is not None:
        return OBJECTIVES
    return tuple(
        name for name in OBJECTIVES if name in scores.objectives or METRICS[name].offered(trace)
    )


def is_classifier(trace: Trace) -> bool:
    """Whether it gives probabilities of classes, or chooses among them."""
    return "brier" in trace.scores.objectives


def chooses_classes(trace: Trace) -> bool:
    """Whether it is a classifier that gives no probabilities."""
    return is_classifier(trace) and trace.scores.pit is None


def default_objective(*fits: Trace) -> Objective:
    """The champion's, which comes first. A `scalar` names none, so the next fit does."""
    fits = tuple(fit for fit in fits if fit.scores.scalar is None) or fits
    first = fits[0]
    if all(map(is_classifier, fits)) and len(set(map(chooses_classes, fits))) > 1:
        # Choices meet probabilities on a proper score that is finite for both.
        return "squared_error" if _all_offer(fits, "squared_error") else "brier"
    if first.kind == "point" and is_classifier(first):
        # Absolute error would reward overconfidence, and one column often holds a 0 or a 1.
        return "squared_error"
    return min(available(first), key=lambda name: METRICS[name].preference or math.inf)


def _all_offer(fits: Sequence[Trace], objective: Objective) -> bool:
    return all(objective in available(fit) for fit in fits)


def has_row_scores(trace: Trace, objective: Objective) -> bool:
    return objective in trace.scores.objectives or _is_derived(trace, objective)


def _is_derived(trace: Trace, objective: Objective) -> bool:
    metric = METRICS[objective]
    return metric.bare_value is None and metric.offered(trace)


def row_scores(trace: Trace, objective: Objective) -> FloatArray:
    """One value per row, whose weighted mean is the objective."""
    if not _is_derived(trace, objective):
        return trace.scores.objectives[objective]
    if objective not in trace.pseudo_values:
        metric = METRICS[objective]
        if metric.values_by_slice:
            values = metric.values_by_slice(trace, np.zeros(len(trace), dtype=np.intp))
        else:
            assert metric.values is not None
            values = metric.values(trace)
        trace.pseudo_values[objective] = values
    return trace.pseudo_values[objective]


def mean_score(trace: Trace, objective: Objective) -> float:
    """In the objective's own direction; NaN where the trace lacks it or has too few rows."""
    metric, scores = METRICS[objective], trace.scores
    if scores.scalar is not None:
        return scores.scalar
    with suppress(RefusalError):
        if len(trace) and metric.bare_value and metric.offered(trace):
            return metric.bare_value(trace)
        if len(trace) and has_row_scores(trace, objective):
            return weighted_mean(row_scores(trace, objective), trace.rows)
    return math.nan


def elpd_mc_se(trace: Trace) -> float:
    """NaN with fewer than two replicates; infinite when one alone keeps a row possible."""
    if trace.scores.mc_se is not None:
        return trace.scores.mc_se
    replicates = trace.scores.replicates
    return math.nan if replicates is None or replicates.shape[1] < 2 else jackknife_se(replicates)
