"""Keeps a classifier's errors, which are those of an outcome coded 0 and 1, apart from others."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from scoring.errors import RefusalError
from scoring.kinds.point import point_errors
from scoring.metrics import METRICS
from scoring.objectives import is_classifier
from scoring.options import Objective, Scale
from scoring.trace import Trace

_ERRORS = frozenset(name for name, metric in METRICS.items() if metric.of_points)


def in_one_unit(fits: Sequence[Trace], used: Collection[Objective], scale: Scale) -> list[Trace]:
    """Where an outcome of -1 and 1 is a class to some fits, and a quantity to another."""
    others = [
        fit for fit in fits if not is_classifier(fit) and _ERRORS & set(fit.scores.objectives)
    ]
    if not others or _ERRORS.isdisjoint(used):
        return list(fits)
    return [_as_quantity(fit, others[0], scale) if is_classifier(fit) else fit for fit in fits]


def unit_depends_on_others(fit: Trace, used: Collection[Objective]) -> bool:
    return not _ERRORS.isdisjoint(used) and is_classifier(fit) and _is_coded_otherwise(fit)


def _is_coded_otherwise(fit: Trace) -> bool:
    y = fit.y
    return isinstance(y, np.ndarray) and not np.isin(y, (0, 1)).all() and fit.kind != "labels"


def _as_quantity(fit: Trace, other: Trace, scale: Scale) -> Trace:
    y, scores = fit.y, fit.scores
    if not isinstance(y, np.ndarray) or not _is_coded_otherwise(fit):
        return fit
    if scores.interval is None or not np.isin(scores.interval[:, 1], y).all():
        raise RefusalError(
            "coding_mismatch",
            f"The outcome is {y.min():g} or {y.max():g}. The numbers of '{fit.name}' lie between "
            f"0 and 1, like probabilities of {y.max():g}, but those of '{other.name}' do not; "
            "send both as probabilities, or compare them by `auc`.",
        )
    errors = point_errors(scores.interval[:, 1], y, scale)
    return replace(fit, scores=replace(scores, objectives={**scores.objectives, **errors}))
