"""Traces and a policy -> verdicts and the comparison table."""

from gate.checks.base import Remark
from gate.codes import CaveatCode, CheckName, ReasonCode, Status
from gate.evidence import Evidence
from gate.judging import Pointwise, judge, pointwise
from gate.pairing.look import Look, PastSteps, past_steps
from gate.policy import Policy
from gate.reuse.accounting import Attempt, Rollback
from gate.verdict import CheckOutcome, Judgement, Reason, TableRow, Verdict

__all__ = [
    "Attempt",
    "CaveatCode",
    "CheckName",
    "CheckOutcome",
    "Evidence",
    "Judgement",
    "Look",
    "PastSteps",
    "Pointwise",
    "Policy",
    "Reason",
    "ReasonCode",
    "Remark",
    "Rollback",
    "Status",
    "TableRow",
    "Verdict",
    "judge",
    "past_steps",
    "pointwise",
]
