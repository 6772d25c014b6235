"""An objective that nobody chose is a guess, so a win must not be a loss on its companion."""

import math
from dataclasses import replace

import numpy as np

from gate.checks.base import Finding, Objection, Remark, check
from gate.codes import CaveatCode, ReasonCode
from gate.pairing.gains import gains_between
from gate.pairing.pair import Pair
from gate.pairing.significance import paired_test
from gate.reuse.accounting import Adjustment
from gate.wording import amount, p_text
from scoring.arrays import FloatArray
from scoring.classification import ranks
from scoring.metrics import METRICS
from scoring.objectives import chooses_classes, has_row_scores, is_classifier, mean_score
from scoring.options import Objective
from scoring.trace import Trace
from scoring.wire import Number, Record

# Nobody hits a quantity exactly this often, unless it is the commonest value.
_HITS_OF_A_CLASSIFIER = 0.2
# AUC sorts the rows once for each class.
_MOST_RANKED_CLASSES = 20


class CompanionScore(Record):
    objective: Objective
    champion_score: Number
    challenger_score: Number
    delta: Number
    p_value: Number
    worse: bool


class CompanionEvidence(Record):
    # Whether the policy names its objective, which makes a loss here a mere caveat.
    objective_named: bool
    companions: tuple[CompanionScore, ...]


@check("Companion objective")
def check_companion(pair: Pair, _: Adjustment) -> Finding:
    fits = _with_hits(*pair.fits)
    scores = tuple(each for name in _companions(pair, fits) if (each := _score(pair, fits, name)))
    if not scores:
        return Finding("unavailable", f"`{pair.objective}` has no companion for these predictions")
    evidence = CompanionEvidence(objective_named=pair.objective_named, companions=scores)
    lost = next((each for each in scores if each.worse), None)
    if lost is None:
        names = " or ".join(f"`{each.objective}`" for each in scores)
        return Finding("passed", f"The challenger is not clearly worse in {names}", evidence)
    message = (
        f"'{pair.challenger.name}' is worse in `{lost.objective}`: {amount(lost.challenger_score)} "
        f"against the champion's {amount(lost.champion_score)} ({p_text(lost.p_value)})"
    )
    if not (pair.test.delta > 0 and pair.test.p_value < pair.policy.alpha):
        return Finding("info", message, evidence)
    if pair.objective_named:
        text = f"{message}; add it to `guard_objectives` if it matters too."
        caveat = Remark(code=CaveatCode.COMPANION_WORSE, message=text)
        return Finding("info", message, evidence, caveats=(caveat,))
    objection = Objection(
        ReasonCode.COMPANION_WORSE,
        f"it is worse in `{lost.objective}`, and nobody chose `{pair.objective}`",
        f"`{pair.objective}` is only the default, so name the `objective` that matters in the "
        "policy (`--objective`)",
    )
    return Finding("failed", message, evidence, objection)


def _with_hits(champion: Trace, challenger: Trace) -> tuple[Trace, Trace]:
    """Whole numbers of many values may be classes too, if the champion often hits them exactly."""
    fits, y = (champion, challenger), champion.y
    if not isinstance(y, np.ndarray) or all(has_row_scores(fit, "accuracy") for fit in fits):
        return fits
    said = [
        fit.scores.interval[:, 1]
        for fit in fits
        if fit.kind == "point" and fit.scores.interval is not None and not is_classifier(fit)
    ]
    if len(said) < 2 or any((each != np.rint(each)).any() for each in (*said, y)):
        return fits
    values, counts = np.unique(y, return_counts=True)
    hits = (said[0] == y)[y != values[counts.argmax()]]
    if not hits.size or hits.mean() < _HITS_OF_A_CLASSIFIER:
        return fits

    def scored(fit: Trace, own: FloatArray) -> Trace:
        objectives = {**fit.scores.objectives, "accuracy": (own == y).astype(np.float64)}
        return replace(fit, scores=replace(fit.scores, objectives=objectives))

    return scored(champion, said[0]), scored(challenger, said[1])


def _companions(pair: Pair, fits: tuple[Trace, Trace]) -> list[Objective]:
    """A guarded one is left to its guard, whose margin the user has stated."""
    points, classifiers = any(fit.kind == "point" for fit in fits), any(map(is_classifier, fits))
    # A score that only ranks has no error.
    points = points and not METRICS[pair.objective].of_classes
    choices = all(map(chooses_classes, fits))
    classes = max(len(fit.scores.classes) for fit in fits)
    ranked = not choices and all(map(ranks, fits))
    applies = {
        # A classifier has absolute error only if it is named, or an earlier round fixed it.
        "squared_error": points and (not classifiers or pair.objective == "absolute_error"),
        "accuracy": (points and not classifiers) or (ranked and classes > 2),
        "balanced_accuracy": choices or any(fit.kind == "labels" for fit in fits),
        "auc": ranked and classes <= _MOST_RANKED_CLASSES,
    }
    return [
        name
        for name, wanted in applies.items()
        if wanted
        and name not in (pair.objective, *pair.policy.guard_objectives)
        and all(has_row_scores(fit, name) for fit in fits)
    ]


def _score(pair: Pair, fits: tuple[Trace, Trace], name: Objective) -> CompanionScore | None:
    """None where the rows are too few to give it."""
    old, new = (mean_score(fit, name) for fit in fits)
    gains = None if math.isnan(old + new) else gains_between(*fits, name)
    if gains is None or gains.shortage:
        return None
    test = paired_test(gains, pair.steps, pair.policy)
    return CompanionScore(
        objective=name,
        champion_score=old,
        challenger_score=new,
        delta=test.delta,
        p_value=test.p_value,
        worse=test.delta < 0 and test.p_value < pair.policy.alpha,
    )
