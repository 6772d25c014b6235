"""What the gate answers."""

from dataclasses import dataclass
from typing import Any, Literal

from gate.checks.base import Outcome, Remark
from gate.codes import CheckName, ReasonCode, Status
from gate.evidence import Evidence
from gate.reuse.accounting import Attempt
from scoring.options import Objective
from scoring.trace import Conditioning, Provenance
from scoring.wire import Number, Record

Favored = Literal["challenger", "champion", "tie"]
CalibrationStatus = Literal["passed", "failed", "unavailable", "error"]


class Reason(Remark):
    code: ReasonCode
    check: CheckName


class CheckOutcome(Record):
    """One check as a reader sees it. Its numbers are in the verdict's `evidence`."""

    name: CheckName
    title: str
    outcome: Outcome
    message: str


class Verdict(Record):
    champion: str
    challenger: str
    # The decision, in one sentence.
    summary: str
    status: Status
    promote: bool
    favored: Favored
    objective: Objective
    # The mean gain per row; positive when the challenger is better.
    delta: Number
    p_value: Number
    p_adjusted: Number
    level: Number
    ci: tuple[Number, Number]
    calibration_status: CalibrationStatus
    calibrated: bool
    has_statistical_evidence: bool
    needs_review: bool
    # Whether the challenger is worse in some respect, whatever its status.
    found_worse: bool
    conditioning: Conditioning
    provenance: Provenance
    reasons: tuple[Reason, ...]
    checks: tuple[CheckOutcome, ...]
    caveats: tuple[Remark, ...]
    evidence: Evidence

    @property
    def required_gain(self) -> float:
        """The effect floor, or under a margin the largest loss, in the objective's units."""
        effect = self.evidence.effect
        return effect.min_effect - effect.margin if effect else 0.0

    @property
    def only_no_worse(self) -> bool:
        """Whether it passed by the policy's margin, with no win."""
        return self.reasons[0].code is ReasonCode.NO_WORSE

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class TableRow(Record):
    """One fit against the champion. It describes; the verdict decides."""

    model: str
    # Null in rounds that were stored without a ranking.
    rank: int | None = None
    in_best_set: bool | None = None
    t_score: int
    score: Number
    elpd: Number
    delta_elpd: Number
    lr: Number
    se_delta_elpd: Number
    lag1_autocorr: Number
    mc_se: Number
    decibans: Number
    evidence: str | None
    # Which fit that tier speaks for; null in rounds that were stored without it.
    favored: Favored | None = None
    crps: Number
    delta_crps: Number
    pit_cov90: Number
    conditioning: Conditioning
    provenance: Provenance


@dataclass(frozen=True)
class Judgement:
    objective: Objective
    winner: str | None
    verdicts: tuple[Verdict, ...]
    table: tuple[TableRow, ...]
    # Every verdict's caveats, each once.
    caveats: tuple[Remark, ...]
    try_number: int
    # What later rounds against this champion must be told; None when the round spent nothing.
    attempt: Attempt | None
