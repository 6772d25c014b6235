"""What every report and page shows of a verdict. Every decision in it is the gate's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from app.schemas.results import Fate, RoundOut, VerdictOut
from gate import CheckName, Reason, Remark, Status, Verdict
from gate.codes import CaveatCode
from gate.restating import restated

WINS = "wins"
CROWNED = (Fate.PROMOTED, Fate.OVERRIDDEN)
_NUMBER = r"(?<![\w=.-])-?\d(?:[\d,.]*\d)?(?:e[-+]\d+)?%?(?![\w-])"


def as_shown(verdict: VerdictOut) -> VerdictOut:
    """A stored verdict is never rewritten, so its fate enters its words here."""
    verdict = restated(verdict)
    summary, reasons = verdict.summary, list(verdict.reasons)
    if verdict.fate and verdict.promote:
        summary = verdict.fate.told_in(summary)
        reasons = [_saying(each, verdict.fate.told_in(each.message)) for each in reasons]
    elif verdict.fate:
        undone = ", but was rolled back" if verdict.fate is Fate.ROLLED_BACK else ""
        summary += f" It then became the champion by override{undone}."
    if verdict.is_look and verdict.champion_since and not verdict.promote:
        # Its trial has ended, so the findings stand without their remedies.
        findings = {each.name: each.message for each in verdict.checks}
        reasons = [_saying(each, findings[each.check]) for each in reasons]
    unshown = () if shows_odds(verdict.objective) else (CaveatCode.NOT_A_BAYES_FACTOR,)
    caveats = tuple(each for each in verdict.caveats if each.code not in unshown)
    changes = {"summary": summary, "reasons": tuple(reasons), "caveats": caveats}
    return verdict.model_copy(update=changes)


def offer(verdict: VerdictOut) -> str:
    """Of a verdict that passed: that it can be promoted, or what became of it."""
    return (verdict.fate or Fate.WAITING).words


def is_outdated(verdict: VerdictOut) -> bool:
    """Whether the champion that it was judged against has been replaced."""
    return verdict.champion_since not in (None, verdict.champion)


def acted_on(answer: RoundOut) -> VerdictOut | None:
    """The verdict that made a champion. Of several, one that still reigns or was never undone."""
    found = (each for each in answer.verdicts if each.fate in (*CROWNED, Fate.ROLLED_BACK))
    return max(
        found, key=lambda v: (v.challenger == v.champion_since, v.fate in CROWNED), default=None
    )


def may_do_harm(verdict: VerdictOut) -> bool:
    """Whether a round names its harm: it passed, was held back, or became the champion."""
    return verdict.status not in (Status.TIE, Status.WORSE) or verdict.fate is not None


def shows_odds(objective: str) -> bool:
    """Likelihood ratios are of the log score; beside a test of another, they would seem to vote."""
    return objective == "log_score"


def _saying(reason: Reason, message: str) -> Reason:
    return reason.model_copy(update={"message": message})


def status_word(verdict: Verdict, winner: str | None) -> str:
    """The verdict's `status`, except that the round's winner `wins` if it is better."""
    return WINS if verdict.challenger == winner and not verdict.only_no_worse else verdict.status


def champions_place(answer: RoundOut) -> str:
    """Such as "ranks 6 of 11"; empty where it is first, or has only one rival."""
    rank = next(row.rank for row in answer.table if row.model == answer.champion) or 1
    return f"ranks {rank} of {len(answer.table)}" if rank > 1 and len(answer.table) > 2 else ""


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
