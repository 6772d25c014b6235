"""Did the challenger pay for its gain with a second objective?"""

import math
from dataclasses import replace

import numpy as np

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.gains import Gains, direction, gains_between
from gate.pairing.margins import allowance, in_units, rows_needed, win_needs_cases
from gate.pairing.pair import Pair
from gate.pairing.significance import deciding_test, paired_test
from gate.policy import Amount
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
    guarded = tuple(_guarded(pair, name, margins[name]) for name in sorted(margins))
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


def _guarded(pair: Pair, objective: Objective, allowed: Amount) -> GuardedObjective:
    old, new = (mean_score(fit, objective) for fit in pair.fits)
    margin, proven = in_units(allowed, old, pair.champion, objective), False
    gains = gains_between(*pair.fits, objective)
    if gains is None:
        delta, ci, p_value = direction(objective) * (new - old), (math.nan, math.nan), math.nan
        within = delta >= -margin - 1e-12
    else:
        test, eased = paired_test(gains, pair.steps, pair.policy), gains
        delta, ci, p_value = test.delta, test.ci, test.p_value
        if margin and test.ran and not gains.barred_rows:
            values = gains.values + allowance(allowed, pair.champion, objective)
            constant = gains.constant and not np.ptp(values) > 1e-12 * margin
            eased = replace(gains, values=values, mean=gains.mean + margin, constant=constant)
            p_value = paired_test(eased, pair.steps, pair.policy).p_value
        within = delta + gains.resolution >= -margin
        proven = _is_proven(pair, objective, gains, eased)
    # Where no test can run, the bare difference decides: a guard that cannot run is no pass.
    passed = within or p_value >= pair.policy.alpha
    return GuardedObjective(
        objective=objective,
        margin=margin,
        delta=delta,
        ci=ci,
        p_value=p_value,
        passed=passed,
        proven=proven,
    )


def _is_proven(pair: Pair, objective: Objective, gains: Gains, eased: Gains) -> bool:
    """It needs the proof that a `margin` does."""
    fit, policy = pair.challenger, pair.policy
    better, within = (
        deciding_test(each, pair.steps, policy).leads(policy.alpha) for each in (gains, eased)
    )
    if better and not win_needs_cases(objective, policy):
        return True
    return within and len(fit) >= rows_needed(
        gains.values, eased.mean, fit, objective, policy.alpha
    )


def _listing(guarded: tuple[GuardedObjective, ...]) -> str:
    return ", ".join(
        f"`{each.objective}` is {'worse' if each.delta < 0 else 'better'} by "
        f"{gain_text(abs(each.delta), each.objective)} (margin {each.margin:g}, "
        f"{'untested' if math.isnan(each.p_value) else p_text(each.p_value)})"
        for each in guarded
    )
