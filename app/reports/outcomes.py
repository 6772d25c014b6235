"""How a verdict counts in CI."""

from collections.abc import Sequence
from typing import Literal

from gate import Verdict

FailOn = Literal["stay", "worse"]
# The reasons that find the challenger worse in some respect, whatever its mean gain.
_WORSE = frozenset({"calibration", "guard_objective", "impossible_outcome", "slice_worse", "worse"})


def is_worse(verdict: Verdict) -> bool:
    return verdict.favored == "champion" or any(each.code in _WORSE for each in verdict.reasons)


def fails(verdict: Verdict, fail_on: FailOn) -> bool:
    return not verdict.promote and (fail_on == "stay" or is_worse(verdict))


def exit_status(verdicts: Sequence[Verdict], fail_on: FailOn) -> int:
    passed = any(verdict.promote for verdict in verdicts)
    return int(not passed and any(fails(verdict, fail_on) for verdict in verdicts))
