"""An objective that nobody chose is a guess, so a win must not be a loss on its companion."""

import math

from gate.checks.base import Finding, Objection, Remark, check
from gate.codes import CaveatCode, ReasonCode
from gate.pairing.gains import gains_between
from gate.pairing.pair import Pair
from gate.pairing.significance import paired_test
from gate.reuse.accounting import Adjustment
from gate.wording import amount, p_text
from scoring.classification import ranks_two
from scoring.metrics import METRICS
from scoring.objectives import chooses_classes, has_row_scores, is_classifier, mean_score
from scoring.options import Objective
from scoring.wire import Number, Record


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
    scores = tuple(each for name in _companions(pair) if (each := _score(pair, name)))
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


def _companions(pair: Pair) -> list[Objective]:
    """A guarded one is left to its guard, whose margin the user has stated."""
    fits = pair.fits
    points, classifiers = any(fit.kind == "point" for fit in fits), any(map(is_classifier, fits))
    # A score that only ranks has no error.
    points = points and not METRICS[pair.objective].of_classes
    choices = all(map(chooses_classes, fits))
    applies = {
        # A classifier has absolute error only if it is named, or an earlier round fixed it.
        "squared_error": points and (not classifiers or pair.objective == "absolute_error"),
        "accuracy": points and not classifiers,
        "balanced_accuracy": choices or any(fit.kind == "labels" for fit in fits),
        "auc": not choices and all(map(ranks_two, fits)),
    }
    return [
        name
        for name, wanted in applies.items()
        if wanted
        and name not in (pair.objective, *pair.policy.guard_objectives)
        and all(has_row_scores(fit, name) for fit in fits)
    ]


def _score(pair: Pair, name: Objective) -> CompanionScore | None:
    """None where the rows are too few to give it."""
    old, new = (mean_score(fit, name) for fit in pair.fits)
    gains = None if math.isnan(old + new) else gains_between(*pair.fits, name)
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
