"""What every report and page shows of a verdict. The words are the gate's; none is derived here."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from app.schemas.results import VerdictOut
from gate import CheckName, Reason, Remark, Verdict

WINS = "wins"
_NUMBER = r"(?<![\w=.-])-?\d(?:[\d,.]*\d)?(?:e[-+]\d+)?%?(?![\w-])"


def status_word(verdict: Verdict, winner: str | None) -> str:
    """The verdict's `status`, except that the round's winner `wins`."""
    return WINS if verdict.challenger == winner else verdict.status


def ranked(verdicts: Iterable[VerdictOut]) -> list[VerdictOut]:
    """Those that pass come first; within each group, the largest gain does."""
    return sorted(verdicts, key=lambda each: (not each.promote, -each.delta))


def deciding_reasons(verdict: Verdict) -> list[Reason]:
    """Without the power check's, which explains a tie and decides nothing."""
    return [reason for reason in verdict.reasons if reason.check is not CheckName.POWER]


def merged_caveats(verdicts: Sequence[Verdict], said: str = "") -> list[Remark]:
    """Those that differ only in names and numbers are told as one. None repeats what is `said`."""
    holders = defaultdict(list)
    for verdict in verdicts:
        for caveat in verdict.caveats:
            if caveat.message[:-1] not in said:
                holders[caveat].append(f"'{verdict.challenger}'")
    names = {f"'{name}'" for each in verdicts for name in (each.champion, each.challenger)}
    quoted = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    variable = re.compile(f"({quoted}|{_NUMBER})")
    alike = defaultdict(list)
    for caveat, who in holders.items():
        pieces = variable.split(caveat.message)
        if len(who) < len(verdicts) and not any(name in caveat.message for name in who):
            pieces = ["For ", ", ".join(who), f": {pieces[0]}", *pieces[1:]]
        alike[caveat.code, *pieces[::2]].append(pieces)
    return [
        Remark(code=code, message="".join(map(_in_turn, zip(*group, strict=True))))
        for (code, *_), group in alike.items()
    ]


def _in_turn(pieces: Sequence[str]) -> str:
    return pieces[0] if len(set(pieces)) == 1 else " / ".join(pieces)
