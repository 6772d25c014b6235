"""Does the win survive the earlier tries on these rows?"""

from pydantic import Field

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from gate.wording import p_text
from scoring.wire import Number, Record


class ReuseEvidence(Record):
    try_number: int = Field(alias="try")
    level: Number
    # The share of the rows that no earlier round against this champion was judged on.
    new_share: Number
    # These predictions were judged on these rows before, so they keep that level.
    repeated: bool


@check("Holdout reuse")
def check_reuse(pair: Pair, adjustment: Adjustment) -> Finding:
    if pair.look:
        return Finding("unavailable", "A trial's looks spend no tries")
    if not pair.policy.reuse_guard:
        return Finding("unavailable", "Not asked for; `reuse_guard` turns it on")
    if not adjustment.is_try:
        return Finding("unavailable", "No gain could have promoted it here, so no try is spent")
    level, alpha = adjustment.level, pair.policy.alpha
    evidence = ReuseEvidence(
        try_number=adjustment.try_number,
        level=level,
        new_share=adjustment.new_share,
        repeated=adjustment.repeated,
    )
    if adjustment.continued:
        message = f"These predictions continue an earlier try and keep its level {level:.3g}"
    elif adjustment.repeated:
        message = f"These predictions were judged on these rows before and keep level {level:.3g}"
    elif adjustment.new_share == 1:
        message = f"The rows are new to this champion, so the level is `alpha` {alpha:g}"
    else:
        message = (
            f"This is try {adjustment.try_number} against this champion on these rows "
            f"({adjustment.new_share:.0%} of them new), so the reuse guard lowers the level from "
            f"{alpha:g} to {level:.3g}"
        )
    if adjustment.p_adjusted < level:
        return Finding("passed", message, evidence)
    if adjustment.p_adjusted >= alpha:
        return Finding("info", message, evidence)
    remedy = "score on fresh rows, since another retry on these only lowers the level"
    if not pair.champion.rows.identified:
        remedy += " (if these are fresh, give them a time or an id so that they can be told apart)"
    remedy += "; a live trial (`dethrone-ci predict`) gathers them as outcomes arrive"
    gist = (
        f"these rows were tried before, so the reuse guard asks for p < {level:.3g} "
        f"({p_text(adjustment.p_adjusted)}) or fresh rows"
    )
    message += f", which {p_text(adjustment.p_adjusted)} misses"
    return Finding("failed", message, evidence, Objection(ReasonCode.REUSE_GUARD, gist, remedy))
