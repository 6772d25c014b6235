"""How a verdict counts in CI."""

from collections.abc import Sequence
from typing import Literal

from gate import Verdict

FailOn = Literal["stay", "worse"]


def fails(verdict: Verdict, fail_on: FailOn) -> bool:
    return not verdict.promote and (fail_on == "stay" or verdict.found_worse)


def exit_status(verdicts: Sequence[Verdict], fail_on: FailOn) -> int:
    passed = any(verdict.promote for verdict in verdicts)
    return int(not passed and any(fails(verdict, fail_on) for verdict in verdicts))
