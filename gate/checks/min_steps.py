"""Were there enough steps for a test to be believed?"""

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.groupings import Grouping, single_draw
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from gate.wording import counted, p_text
from scoring.wire import Record


class MinStepsEvidence(Record):
    # With weights, the number of equal steps that they are worth.
    steps: int
    min_steps: int
    passed: bool


@check("Enough steps")
def check_min_steps(pair: Pair, _: Adjustment) -> Finding:
    if pair.gains is None:
        return Finding("unavailable", "A mean alone has no steps to count")
    fewest, least, rows = pair.fewest_steps, pair.policy.min_steps, len(pair.champion)
    steps, shared = fewest.effective_count, single_draw(pair.champion.rows, pair.policy)
    if pair.timeline:
        # The traces may hold one date of many.
        shared = None if pair.timeline.steps.count > 1 else shared
        rows = pair.timeline.rows if fewest.unit == "time" else rows
    doubted = pair.doubtful_categories
    passed = steps >= least and not (shared or doubted)
    evidence = MinStepsEvidence(steps=steps, min_steps=least, passed=passed)
    if shared and steps >= least:
        return Finding(
            "failed", f"All {rows:,} rows have the same {shared}", evidence, _one(shared)
        )
    if doubted and steps >= least:
        return _few_groups(doubted, evidence)
    by = f"`{fewest.column}`" if fewest.column else fewest.unit
    grouped = f" ({rows:,} rows, summed by {by})" if rows > fewest.count else ""
    if steps < fewest.count:
        grouped += f", which their unequal weights make worth {steps:,}"
    message = (
        f"The round has {counted(fewest.count, 'step')}{grouped}, and `min_steps` is {least:,}"
    )
    if evidence.passed:
        return Finding("passed", message, evidence)
    gist = f"it was scored on {counted(steps, 'step')}, and `min_steps` is {least:,}"
    remedy = f"score at least {least - steps:,} more"
    if steps < fewest.count:
        gist = f"a few heavy rows leave it {counted(steps, 'step')}, and `min_steps` is {least:,}"
        remedy += " of the heavy ones"
    return Finding("failed", message, evidence, Objection(ReasonCode.MIN_STEPS, gist, remedy))


def _one(shared: str) -> Objection:
    return Objection(
        ReasonCode.ONE_DRAW,
        f"all its rows have the same {shared}, so they are one draw",
        "they may all share one piece of luck, so score more dates or origins, or declare the "
        "series independent with `cluster` (the column that names them) or `independent`",
    )


def _few_groups(doubted: Grouping, evidence: MinStepsEvidence) -> Finding:
    column, p_value = doubted.steps.column, p_text(doubted.test.p_value)
    gist = f"its lead does not hold over the values of `{column}` ({p_value})"
    objection = Objection(
        ReasonCode.FEW_GROUPS,
        gist,
        f"if they are a sample, name `{column}` in `cluster` and score more of them, and if they "
        "are all that matter, set `independent`",
    )
    message = f"The gain differs clearly from one `{column}` to the next, and {gist}"
    return Finding("failed", message, evidence, objection)
