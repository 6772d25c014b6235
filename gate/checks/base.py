"""What a check is, and what it answers. It reports; only `judge` decides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from scoring.wire import Record

Outcome = Literal["passed", "failed", "unavailable", "error", "info"]


class Remark(Record):
    """A reason or a caveat: a stable code, and one sentence with its numbers."""

    code: str
    message: str


@dataclass(frozen=True)
class Objection:
    """Why a check stands in the way of a promotion."""

    code: ReasonCode
    # A clause for the verdict's summary, such as "its calibration is worse".
    gist: str
    remedy: str


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    # What was found, with its numbers: a sentence without the full stop.
    message: str
    evidence: Record | None = None
    objection: Objection | None = None
    caveats: tuple[Remark, ...] = ()


@dataclass(frozen=True)
class Check:
    title: str
    run: Callable[[Pair, Adjustment], Finding]


def check(title: str) -> Callable[[Callable[[Pair, Adjustment], Finding]], Check]:
    return lambda run: Check(title, run)
