"""What a reader should do about a verdict, and what they must not overlook."""

from collections.abc import Sequence

from app.reports import numbers
from app.reports.blocks import shortened
from app.reports.view import CROWNED, is_outdated
from app.schemas.results import Fate, RoundOut, VerdictOut
from gate import ReasonCode, Status, Verdict
from gate.checks.slices import HARMS_TOLD, SliceGain
from gate.codes import ObjectionKind
from gate.restating import is_as_good_as_equal, is_beyond_settling, tie_text
from gate.wording import counted

_DONE = {
    Fate.PROMOTED: "Nothing is left to do: it was promoted.",
    Fate.OVERRIDDEN: "Nothing is left to do: an admin made it the champion by override.",
    Fate.ROLLED_BACK: "It was rolled back, and only an admin's override can bring it back.",
}


def next_step(verdict: VerdictOut, answer: RoundOut) -> str:
    if verdict.champion_since == verdict.challenger and verdict.fate not in CROWNED:
        return f"Nothing is left to do: '{verdict.challenger}' has since become the champion."
    if verdict.fate in _DONE:
        return _DONE[verdict.fate]
    if verdict.champion_since and verdict.is_look:
        return (
            "This trial ended when the champion changed. "
            f"Only looks against '{verdict.champion_since}' since then count."
        )
    if is_outdated(verdict):
        return f"To consider it again, judge it against the champion, '{verdict.champion_since}'."
    if verdict.fate is Fate.STALE:
        later = "Only a later look can promote it."
        return later if verdict.is_look else "Judge it again in a new round."
    return _after_pass(verdict, answer) if verdict.promote else _after_refusal(verdict)


def _after_pass(verdict: VerdictOut, answer: RoundOut) -> str:
    approval = answer.policy.require_approval
    promote = "A promoter other than its submitter can promote" if approval else "Promote"
    if (winner := answer.winner) != verdict.challenger:
        return f"{promote} the round's winner, '{winner}', unless you have a reason to prefer this."
    return f"{promote} it{' only if its harm is acceptable' if harmed_slices(verdict) else ''}."


def _after_refusal(verdict: VerdictOut) -> str:
    keep, is_look = f"Keep '{verdict.champion}'", verdict.is_look
    if is_as_good_as_equal(verdict) or (is_beyond_settling(verdict) and not is_look):
        return f"{keep}: {tie_text(verdict)}."
    unproven = all(each.code.kind in (None, ObjectionKind.UNPROVEN) for each in verdict.reasons)
    too_early = any(each.code is ReasonCode.MIN_STEPS for each in verdict.reasons)
    if verdict.status is Status.WORSE and not (is_look and too_early):
        return f"{keep}."
    if unproven and (wait := steps_to_settle(verdict)):
        return (
            f"{'Let the trial run on' if is_look else f'{keep} for now'}: {wait} could settle it."
        )
    if unproven and is_look:
        return "Let the trial run on."
    return f"{keep} for now{_remedy(verdict)}"


def steps_to_settle(verdict: Verdict) -> str:
    """Such as "about 12 more time steps"; empty if that is unknown or out of reach."""
    power = verdict.evidence.power
    if power is None or not power.more_steps or is_beyond_settling(verdict):
        return ""
    return f"about {steps_text(verdict, power.more_steps, 'more ')}"


def steps_text(verdict: Verdict, count: int, adjective: str = "") -> str:
    """In the unit that the deciding test counted as one piece of evidence."""
    paired = verdict.evidence.paired
    if paired is not None and paired.step_column:
        return f"{counted(count, f'{adjective}value')} of `{paired.step_column}`"
    units = {"row": "row", "time": "time step"}
    return counted(count, adjective + units.get(paired.step_unit if paired else "", "step"))


def harmed_slices(verdict: Verdict) -> list[tuple[str, SliceGain]]:
    """A plain loss names none."""
    slices = verdict.evidence.slices
    return slices.harmed if slices and verdict.status is not Status.WORSE else []


def harms(verdict: Verdict) -> list[str]:
    found = harmed_slices(verdict)
    told = [_harm(verdict, *each) for each in found[:HARMS_TOLD]]
    if len(found) > len(told):
        told.append(f"It is worse in {counted(len(found) - len(told), 'more slice')}.")
    return told


def _harm(verdict: Verdict, column: str, worse: SliceGain) -> str:
    slices = verdict.evidence.slices
    tried = slices.tried if slices else 1
    clear = worse.is_clear_harm(tried)
    label, change = (worse.harm.label, worse.harm.change) if worse.harm else (worse.value, "")
    size = f": {change}" if change else f", by {numbers.number(-worse.delta)}"
    return (
        f"'{verdict.challenger}' is worse in {shortened(column)}={shortened(label)}{size} on "
        f"{counted(worse.rows, 'row')}"
        f"{'' if clear else f'; among {tried:,} slices, that could be chance'}."
    )


def gaps(verdicts: Sequence[Verdict]) -> list[str]:
    """Whose missing predictions cost the whole round its rows."""
    found = {each.challenger: each.evidence.rows for each in verdicts if each.evidence.rows}
    lacking = [
        f"'{name}' lacks {rows.challenger_lacking:,}"
        for name, rows in found.items()
        if rows.challenger_lacking
    ]
    if not lacking or len(verdicts) < 2:
        return []
    dropped = counted(max(rows.champion_dropped for rows in found.values()), "row")
    return [f"Every challenger was judged without {dropped}, because {', '.join(lacking)}."]


def _remedy(verdict: Verdict) -> str:
    """The gate's own, for the objection that gave the verdict its status, as a sentence's end."""
    weak = (None, ObjectionKind.UNPROVEN)
    reason = min(verdict.reasons, key=lambda each: each.code.kind in weak)
    finding = next(each.message for each in verdict.checks if each.name is reason.check)
    return reason.message.removeprefix(finding[:-1])
