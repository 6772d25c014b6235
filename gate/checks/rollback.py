"""Was this fit the champion before, and taken off again?"""

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from scoring.wire import Record


class RollbackEvidence(Record):
    # The name that it had then.
    fit: str
    reason: str


@check("Earlier rollback")
def check_rollback(pair: Pair, adjustment: Adjustment) -> Finding:
    rollback = adjustment.rollback
    if rollback is None:
        return Finding("unavailable", "It had not been rolled back before")
    alias = "" if rollback.fit == pair.challenger.name else f", as '{rollback.fit}',"
    message = f"It was the champion{alias} and was rolled back ({rollback.reason.rstrip('.')})"
    remedy = "scores cannot show that the cause is gone, so it takes an admin's override"
    evidence = RollbackEvidence(fit=rollback.fit, reason=rollback.reason)
    objection = Objection(ReasonCode.ROLLED_BACK, "it was rolled back before", remedy)
    return Finding("failed", message, evidence, objection)
