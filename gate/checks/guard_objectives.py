"""Did the challenger pay for its gain with a second objective?"""

import math

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.gains import direction, gains_between
from gate.pairing.pair import Pair
from gate.pairing.significance import paired_test, shifted_test
from gate.policy import in_units
from gate.reuse.accounting import Adjustment
from gate.wording import gain_text, p_text
from scoring.objectives import mean_score
from scoring.options import Objective
from scoring.wire import Number, Record


class GuardedObjective(Record):
    objective: Objective
    margin: Number
    delta: Number
    ci: tuple[Number, Number]
    # Two-sided, of "the loss equals the margin"; null for an objective with no score per row.
    p_value: Number
    passed: bool
    # Whether the loss is shown to be under the margin, as `prove_guards` asks.
    proven: bool = False


class GuardObjectivesEvidence(Record):
    objectives: tuple[GuardedObjective, ...]
    passed: bool


@check("Guarded objectives")
def check_guard_objectives(pair: Pair, _: Adjustment) -> Finding:
    margins = pair.policy.guard_objectives
    if not margins:
        return Finding("unavailable", "Not asked for; `guard_objectives` turns it on")
    if any(fit.scores.scalar is not None for fit in pair.fits):
        return Finding("unavailable", "A `scalar` fit gives no second objective")
    guarded = tuple(
        _guarded(pair, name, in_units(margins[name], mean_score(pair.champion, name)))
        for name in sorted(margins)
    )
    failed = [each for each in guarded if not each.passed]
    unproven = tuple(each for each in guarded if pair.policy.prove_guards and not each.proven)
    evidence = GuardObjectivesEvidence(objectives=guarded, passed=not (failed or unproven))
    if unproven and not failed:
        gist = f"its `{unproven[0].objective}` may be worse than the margin allows"
        objection = Objection(
            ReasonCode.GUARD_UNPROVEN, gist, "score more steps, or widen the margin"
        )
        message = f"`prove_guards` asks for proof, and there is none: {_listing(unproven)}"
        return Finding("failed", message, evidence, objection)
    if not failed:
        message = f"No guarded objective is worse than its margin allows: {_listing(guarded)}"
        return Finding("passed", message, evidence)
    gist = f"its `{failed[0].objective}` is worse than the margin allows"
    remedy = "recover that loss, or widen the margin in `guard_objectives`"
    message = f"The challenger loses more than the margin allows: {_listing(tuple(failed))}"
    return Finding("failed", message, evidence, Objection(ReasonCode.GUARD_OBJECTIVE, gist, remedy))


def _guarded(pair: Pair, objective: Objective, margin: float) -> GuardedObjective:
    gains = gains_between(*pair.fits, objective)
    if gains is None:
        old, new = (mean_score(fit, objective) for fit in pair.fits)
        delta, ci, p_value = direction(objective) * (new - old), (math.nan, math.nan), math.nan
        within = delta >= -margin - 1e-12
    else:
        test = paired_test(gains, pair.steps, pair.policy)
        if margin and test.ran and not gains.barred_rows:
            p_value = shifted_test(gains.values, margin, pair.steps, pair.policy).p_value
        else:
            p_value = test.p_value
        delta, ci = test.delta, test.ci
        within = delta + gains.resolution >= -margin
    # Where no test can run, the bare difference decides: a guard that cannot run is no pass.
    passed = within or p_value >= pair.policy.alpha
    return GuardedObjective(
        objective=objective,
        margin=margin,
        delta=delta,
        ci=ci,
        p_value=p_value,
        passed=passed,
        proven=within and p_value < pair.policy.alpha,
    )


def _listing(guarded: tuple[GuardedObjective, ...]) -> str:
    return ", ".join(
        f"`{each.objective}` is {'worse' if each.delta < 0 else 'better'} by "
        f"{gain_text(abs(each.delta), each.objective)} (margin {each.margin:g}, "
        f"{'untested' if math.isnan(each.p_value) else p_text(each.p_value)})"
        for each in guarded
    )
