"""What a report says and in which order. Each finding stands once, in the gate's own words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from app.reports import numbers
from app.reports.advice import gaps, harms, next_step
from app.reports.blocks import Item, Outline, Section, TableColumn, filled
from app.reports.comparison import comparison, stamps
from app.reports.view import (
    acted_on,
    champions_place,
    deciding_reasons,
    is_outdated,
    may_do_harm,
    merged_caveats,
    offer,
    ranked,
    status_word,
)
from app.schemas.results import RoundOut, VerdictOut
from gate import CheckName, CheckOutcome, Status

# These checks describe rather than judge, and have sections of their own.
_DESCRIBING = (CheckName.POWER, CheckName.DRIVERS)
_DRIVERS_SHOWN = 3
_MARKS = {"passed": "passed", "failed": "FAILED", "error": "ERROR", "unavailable": "not run"}


def outline(answer: RoundOut, verdicts: Sequence[VerdictOut], base_url: str | None) -> Outline:
    as_sent, verdicts = verdicts, ranked(verdicts)
    alone = verdicts[0] if len(verdicts) == 1 else None
    reasons = _reasons(alone) if alone else _statuses(answer, verdicts)
    checks = _checks(answer, verdicts)
    said = "\n".join(item.text for item in (*reasons, *checks))
    caveats = [each.message for each in merged_caveats(as_sent, said)]
    tied = any(each.status is Status.TIE for each in verdicts)
    harmful = verdicts if alone else filter(may_do_harm, verdicts)
    sections = [
        Section("What to do next", [Item(next_step(alone, answer))] if alone else []),
        Section("Harm", [Item(told) for each in harmful for told in harms(each)]),
        Section("Why", reasons),
        Section("Where it lost", _lost_steps(verdicts)),
        comparison(answer, verdicts),
        Section("Other checks" if alone else "Checks", checks, detail=True),
        Section("What a tie means" if tied else "What would settle it", _ties(verdicts)),
        _drivers(alone) if alone else _drivers_of_each(verdicts),
        Section("Caveats", [Item(each) for each in (*gaps(answer.verdicts), *caveats)]),
        stamps(answer, verdicts),
        Section("How the files were read", [Item(note) for note in answer.reading], detail=True),
    ]
    return Outline(
        headline=alone.summary if alone else _headline(answer) + _sequel(answer),
        status=status_word(alone, answer.winner) if alone else "",
        sections=[each for each in sections if each.items or each.columns],
        names=[fit.name for fit in answer.fits],
        links=[
            (verdict.challenger, f"{base_url.rstrip('/')}/verdicts/{quote(verdict.id, safe='')}")
            for verdict in verdicts
            if base_url and verdict.id
        ],
    )


def _headline(answer: RoundOut) -> str:
    total, passing = len(answer.verdicts), sum(verdict.promote for verdict in answer.verdicts)
    if answer.winner is None:
        nobody = "neither challenger" if total == 2 else f"none of the {total} challengers"
        though = f", though it {place}" if (place := champions_place(answer)) else ""
        if answer.verdicts[0].champion_since:
            return f"The gate kept '{answer.champion}'{though}: {nobody} passed."
        return f"'{answer.champion}' stays{though}: {nobody} can be promoted."
    rank = f"the best of {passing} that pass" if passing > 1 else f"the only one of {total} to pass"
    winner = next(each for each in answer.verdicts if each.challenger == answer.winner)
    lead = f"beats '{answer.champion}'"
    if winner.only_no_worse:
        lead = f"is no worse than '{answer.champion}', within the margin,"
    return f"'{answer.winner}' {lead} and {offer(winner)}, {rank}."


def _sequel(answer: RoundOut) -> str:
    """What has happened since, beyond the winner's own fate."""
    told, first = "", answer.verdicts[0]
    if (acted := acted_on(answer)) and acted.challenger != answer.winner:
        told = f" Then '{acted.challenger}' {offer(acted)}."
    if is_outdated(first) and not (acted and acted.challenger == first.champion_since):
        told += f" The champion is now '{first.champion_since}'."
    return told


def _in_question(verdicts: Sequence[VerdictOut]) -> list[VerdictOut]:
    """Of several challengers, only those that could become the champion."""
    return [each for each in verdicts if each.promote or len(verdicts) == 1]


def _lost_steps(verdicts: Sequence[VerdictOut]) -> list[Item]:
    items = []
    for verdict in _in_question(verdicts):
        if (found := verdict.evidence.drivers) and (worst := found.worst_steps):
            steps = "; ".join(f"{each.label} ({numbers.signed(each.gain)})" for each in worst)
            text = (
                f"'{verdict.challenger}' lost {found.lost_steps:,} of {found.time_steps:,} time "
                f"steps{', most at' if found.lost_steps > len(worst) else ':'} {steps}."
            )
            items.append(Item(text))
    return items


def _reasons(verdict: VerdictOut) -> list[Item]:
    checks = {check.name: check for check in verdict.checks}
    return [
        Item(each.message, checks[each.check].title, _MARKS.get(checks[each.check].outcome, ""))
        for each in deciding_reasons(verdict)
    ]


def _statuses(answer: RoundOut, verdicts: Sequence[VerdictOut]) -> list[Item]:
    told = [_grounds(verdict) for verdict in verdicts]
    shared = [ground for ground in told[0] if all(ground in grounds for grounds in told)]
    items = [
        Item(
            " ".join(ground for ground in grounds if ground not in shared),
            verdict.challenger,
            status_word(verdict, answer.winner),
        )
        for verdict, grounds in zip(verdicts, told, strict=True)
    ]
    return [*items, Item(" ".join(shared), "all")] if shared else items


def _grounds(verdict: VerdictOut) -> list[str]:
    if verdict.promote:
        return [check.message for check in verdict.checks if check.name is CheckName.PAIRED]
    return [reason.message for reason in deciding_reasons(verdict)]


def _checks(answer: RoundOut, verdicts: Sequence[VerdictOut]) -> list[Item]:
    items, idle = [], []
    for row in zip(*(verdict.checks for verdict in verdicts), strict=True):
        check = row[0]
        told = [any(each.check == check.name for each in v.reasons) for v in verdicts]
        if check.name in _DESCRIBING or all(told):
            continue
        if not any(told) and all(_idle(own, answer) for own in row):
            idle.append(check.title)
        elif all(own == check for own in row):
            items.append(Item(check.message, check.title, _MARKS.get(check.outcome, "")))
        else:
            items.extend(_tally(row, verdicts))
    return [*items, Item(f"{', '.join(idle)}.", "Not applied")] if idle else items


def _idle(check: CheckOutcome, answer: RoundOut) -> bool:
    if check.name is CheckName.MULTIPLICITY and check.outcome == "info":
        return len(answer.verdicts) == 1
    # A comparison has no history, so it cannot know whether the rows were tried before.
    return check.outcome == "unavailable" or (check.name is CheckName.REUSE and answer.id is None)


def _tally(row: Sequence[CheckOutcome], verdicts: Sequence[VerdictOut]) -> Iterator[Item]:
    """One check over several challengers; the numbers of a failure are among the reasons."""
    names: dict[str, list[str]] = defaultdict(list)
    for check, verdict in zip(row, verdicts, strict=True):
        names[check.outcome].append(f"'{verdict.challenger}'")
    for outcome, mark in _MARKS.items():
        if who := names.get(outcome):
            text = "Every challenger" if len(who) == len(row) else ", ".join(who)
            yield Item(f"{text}.", row[0].title, mark)


def _ties(verdicts: Sequence[VerdictOut]) -> list[Item]:
    def unsettled(verdict: VerdictOut) -> bool:
        power = verdict.evidence.power
        if power is None or verdict.promote:
            return False
        return bool(power.more_steps) or (verdict.favored == "tie" and power.detectable_gain > 0)

    return [
        Item(check.message, verdict.challenger if len(verdicts) > 1 else "")
        for verdict in filter(unsettled, verdicts)
        for check in verdict.checks
        if check.name is CheckName.POWER
    ]


def _drivers(verdict: VerdictOut) -> Section:
    found = verdict.evidence.drivers
    if found is None:
        return Section("")
    largest = [*found.steps[:_DRIVERS_SHOWN], *found.slices[:_DRIVERS_SHOWN]]
    # Near a tie the total is almost nothing, and shares of it say nothing.
    tied = verdict.favored == "tie"
    columns = [
        TableColumn("step or slice", [each.label for each in largest], numeric=False),
        TableColumn("rows", [f"{each.rows:,}" for each in largest]),
        TableColumn("gain", numbers.column([each.gain for each in largest], sign=True)),
        TableColumn("share", ["" if tied else numbers.percent(each.share) for each in largest]),
    ]
    title = f"Where the difference comes from (total gain {numbers.signed(found.total_gain)})"
    return Section(title, columns=filled(columns), detail=True)


def _drivers_of_each(verdicts: Sequence[VerdictOut]) -> Section:
    found = {v.challenger: v.evidence.drivers for v in verdicts if v.evidence.drivers}
    columns = [
        TableColumn("model", list(found), numeric=False),
        TableColumn("total gain", [numbers.signed(each.total_gain) for each in found.values()]),
    ]
    for noun, largest in (
        ("step", [each.steps[:1] for each in found.values()]),
        ("slice", [each.slices[:1] for each in found.values()]),
    ):
        cells = ["".join(f"{d.label} ({numbers.signed(d.gain)})" for d in top) for top in largest]
        columns.append(TableColumn(f"largest {noun}", cells, numeric=False))
    return Section("Where the difference comes from", columns=filled(columns), detail=True)
