"""A classifier's metrics of the whole sample, as scikit-learn defines them."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.classes import likeliest, positive_place
from scoring.errors import RefusalError
from scoring.rules import confusion, influence, ranking
from scoring.settings import Average
from scoring.weights import unit_weights

if TYPE_CHECKING:
    from scoring.trace import Trace

# With fewer, a metric's own standard error is too rough to decide on.
FEWEST_CASES = 10
_Ranking = Callable[[FloatArray, BoolArray, FloatArray], FloatArray]


def ranks(fit: "Trace") -> bool:
    return fit.scores.class_scores is not None


def ranks_two(fit: "Trace") -> bool:
    return ranks(fit) and len(fit.scores.classes) == 2


def has_threshold(fit: "Trace") -> bool:
    """Whether the policy's threshold chooses for it. A fit that has chosen keeps its choices."""
    bare = "brier" in fit.scores.objectives and fit.scores.pit is None
    return ranks_two(fit) and not bare and fit.settings.threshold is not None


def chooses(fit: "Trace") -> bool:
    """A score that is no probability chooses only at a stated threshold."""
    scores = fit.scores
    return has_threshold(fit) or (
        "accuracy" in scores.objectives and (ranks(fit) or scores.chosen is not None)
    )


def averaging(fit: "Trace") -> Average:
    two = len(fit.scores.classes) <= 2
    if fit.settings.average == "binary" and not two and fit.settings.positive_class is None:
        message = "With over two classes, `average: binary` needs a `positive_class` in the policy."
        raise RefusalError("positive_class_needed", message)
    return fit.settings.average or ("binary" if two else "macro")


def hits(fit: "Trace") -> FloatArray:
    if not has_threshold(fit) and fit.scores.pit is None:
        return fit.scores.objectives["accuracy"]
    return np.asarray(chosen_classes(fit) == _actual(fit), dtype=np.float64)


def balanced_accuracy(fit: "Trace") -> FloatArray:
    return influence.mean_over_classes(hits(fit), _actual(fit), unit_weights(fit.rows))


def hit_rate(fit: "Trace", recall_share: float) -> FloatArray:
    average = averaging(fit)
    over = _positive(fit) if average == "binary" else average
    weights = unit_weights(fit.rows)
    return confusion.hit_rate(chosen_classes(fit), _actual(fit), weights, recall_share, over)


def auc(fit: "Trace") -> FloatArray:
    if ranks_two(fit):
        # It is the same for either class.
        return _of_class(fit, 1, influence.auc)
    return _averaged(fit, influence.auc)


def average_precision(fit: "Trace") -> FloatArray:
    if ranks_two(fit):
        return _of_class(fit, _positive(fit), ranking.average_precision)
    return _averaged(fit, ranking.average_precision)


def recall_at_precision(fit: "Trace", resampled: bool = False) -> FloatArray:
    least = fit.settings.min_precision
    if least is None:
        message = "`recall_at_precision` needs `min_precision` in the policy, such as 0.9."
        raise RefusalError("objective_unavailable", message)
    rule = ranking.resampled_recall_at_precision if resampled else ranking.recall_at_precision
    return _of_class(fit, _positive(fit), partial(rule, least=least))


def curve(fit: "Trace") -> ranking.Curve:
    """Of a fit that `ranks_two`. Where nothing names the positive class, it is the rarer one."""
    assert fit.scores.class_scores is not None
    try:
        sought = _positive(fit)
    except RefusalError:
        sought = int(np.argmin(np.bincount(_actual(fit), minlength=2)))
    scores = fit.scores.class_scores[:, sought]
    return ranking.Curve.of(scores, _actual(fit) == sought, unit_weights(fit.rows))


def fewest_cases(fit: "Trace") -> float:
    """Of any class that occurs; 0 unless two do."""
    cases = _cases(_actual(fit), fit)
    return float(cases[cases > 0].min()) if np.count_nonzero(cases) > 1 else 0.0


def rare_class(fit: "Trace") -> str | None:
    """In words, the class that has too few cases for an average over the classes."""
    cases = _cases(_actual(fit), fit)
    if len(fit.scores.classes) > 2 and np.count_nonzero(cases) > 2:
        # Satterthwaite's degrees of freedom: many small classes are together enough.
        seen = cases[cases > 0]
        freedom = (1 / seen).sum() ** 2 / (1 / (seen**2 * np.maximum(seen - 1, 0.1))).sum()
        if freedom + 1 >= FEWEST_CASES:
            return None
        cases = np.where(cases > 0, cases, np.inf)
    return _too_few(fit, cases, int(np.argmin(cases)), "has")


def rare_averaged_class(fit: "Trace") -> str | None:
    if len(fit.scores.classes) <= 2 or averaging(fit) == "macro":
        return rare_class(fit)
    if averaging(fit) == "binary":
        return _too_few(fit, _cases(_actual(fit), fit), _positive(fit), "has")
    return None


def rare_choice(fit: "Trace") -> str | None:
    """Precision rests on the rows that a fit flags. With none it is 0 by definition."""
    if (found := rare_averaged_class(fit)) or averaging(fit) != "binary":
        return found
    cases, sought = _cases(chosen_classes(fit), fit), _positive(fit)
    return _too_few(fit, cases, sought, f"is chosen by '{fit.name}' on") if cases[sought] else None


def _cases(of_row: IntArray, fit: "Trace") -> FloatArray:
    """How many equal rows each class's are worth."""
    count, weights = max(len(fit.scores.classes), 2), unit_weights(fit.rows)
    mass, squares = (np.bincount(of_row, each, count) for each in (weights, weights**2))
    return np.asarray(mass**2 / np.maximum(squares, 1e-300))


def _too_few(fit: "Trace", cases: FloatArray, place: int, verb: str) -> str | None:
    count, names = round(cases[place]), fit.scores.classes
    if count >= FEWEST_CASES:
        return None
    name = f"the class '{names[place][:40]}'" if place < len(names) else "the other class"
    unequal = "" if fit.rows.weights is None else " by weight"
    return f"{name} {verb} {count} {'row' if count == 1 else 'rows'}{unequal}"


def _actual(fit: "Trace") -> IntArray:
    assert fit.scores.actual is not None
    return fit.scores.actual


def _positive(fit: "Trace") -> int:
    return positive_place(fit.scores.classes, fit.settings.positive_class)


def chosen_classes(fit: "Trace") -> IntArray:
    scores = fit.scores
    if scores.class_scores is None:
        assert scores.chosen is not None
        return scores.chosen
    if not ranks_two(fit) or (scores.pit is not None and not has_threshold(fit)):
        return likeliest(scores.class_scores, scores.classes)
    sought = _positive(fit) if has_threshold(fit) or averaging(fit) == "binary" else 1
    own = scores.class_scores[:, sought]
    flagged = own >= fit.settings.threshold if has_threshold(fit) else own > 0.5  # type: ignore[operator]
    return np.where(flagged, sought, 1 - sought)


def _of_class(fit: "Trace", place: int, rule: _Ranking) -> FloatArray:
    """NaN unless the class and its opposite both occur."""
    assert fit.scores.class_scores is not None
    positive, weights = _actual(fit) == place, unit_weights(fit.rows)
    if not (weights @ positive > 0 and weights @ ~positive > 0):
        return np.full(len(fit), np.nan)
    return rule(np.ascontiguousarray(fit.scores.class_scores[:, place]), positive, weights)


def _averaged(fit: "Trace", rule: _Ranking) -> FloatArray:
    """Each class that occurs against the rest."""
    scores, actual, average = fit.scores.class_scores, _actual(fit), averaging(fit)
    assert scores is not None
    weights, count = unit_weights(fit.rows), scores.shape[1]
    if average == "binary":
        return _of_class(fit, _positive(fit), rule)
    if average == "micro":
        cells = (actual[:, None] == np.arange(count)).ravel()
        flat = rule(scores.ravel(), cells, np.repeat(weights, count))
        return np.asarray(flat.reshape(-1, count).mean(axis=1))
    mass = np.bincount(actual, weights, count)
    shares = mass / mass.sum() if average == "weighted" else (mass > 0) / np.count_nonzero(mass)
    values, own = np.zeros(len(fit)), np.zeros(count)
    for place in np.flatnonzero(mass).tolist():
        part = _of_class(fit, place, rule)
        values, own[place] = values + shares[place] * part, np.average(part, weights=weights)
    # The classes' shares are estimates too.
    return values + (own[actual] - shares @ own if average == "weighted" else 0)
