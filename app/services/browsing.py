"""What the dashboard reads. Each answer is one snapshot, and none costs more as history grows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from app.schemas.results import RoundOut, VerdictOut
from app.schemas.tasks import LedgerEntry, PolicyVersion
from app.services.auth.access import Caller
from app.services.fate import with_fates
from app.services.history import visible_round
from app.services.promotions import rollback_target
from app.services.state import TaskState, task_state
from app.storage import ledger, rounds, tasks, verdicts
from app.storage.database import Database, Transaction
from app.storage.verdicts import Selection

ENTRIES_SHOWN = 20


@dataclass(frozen=True)
class VerdictLine:
    verdict: VerdictOut
    # Without its verdicts.
    round: RoundOut


@dataclass(frozen=True)
class TaskLine:
    name: str
    head: LedgerEntry | None
    latest: VerdictLine | None


@dataclass(frozen=True)
class TaskOverview:
    """Where a task stands, and how it came to."""

    state: TaskState
    rollback_target: str | None
    # The latest, newest first.
    entries: Sequence[LedgerEntry]
    policies: Sequence[PolicyVersion]


@dataclass(frozen=True)
class TaskHistory:
    overview: TaskOverview
    # Newest first. Each `older` is the `before` of the next page, if there is one.
    verdicts: Sequence[VerdictLine]
    older_verdicts: int | None
    entries: Sequence[LedgerEntry]
    older_entries: int | None


def task_lines(database: Database, caller: Caller) -> list[TaskLine]:
    with database.read() as tx:
        return [_task_line(tx, name) for name in tasks.names(tx) if caller.sees(name)]


def task_version(database: Database, caller: Caller, task: str) -> str:
    """Changes whenever the task's history does."""
    caller.require("reader", task)
    with database.read() as tx:
        state, latest = task_state(tx, task), verdicts.positions(tx, _latest_of(task))
    return f"{max(latest, default=0)}.{state.position}.{state.policy_version}"


def task_overview(database: Database, caller: Caller, task: str) -> TaskOverview:
    caller.require("reader", task)
    with database.read() as tx:
        return _overview(tx, task)


def task_history(
    database: Database, caller: Caller, task: str, selection: Selection, entries_before: int | None
) -> TaskHistory:
    caller.require("reader", task)
    # One more than is shown tells whether there is another page, with no count.
    wanted = replace(selection, tasks=[task], newest_first=True, limit=selection.limit + 1)
    with database.read() as tx:
        overview, found = _overview(tx, task), verdicts.page(tx, wanted)
        entries = ledger.newest(tx, task, ENTRIES_SHOWN + 1, before=entries_before)
        lines = _verdict_lines(tx, list(found.values())[: selection.limit])
    return TaskHistory(
        overview,
        lines,
        list(found)[-2] if len(found) > selection.limit else None,
        entries[:ENTRIES_SHOWN],
        entries[-2].position if len(entries) > ENTRIES_SHOWN else None,
    )


def position_when_judged(database: Database, caller: Caller, verdict: VerdictOut) -> int:
    """Of the task's latest ledger entry at that time."""
    caller.require("reader", verdict.task)
    with database.read() as tx:
        return rounds.key_of(tx, str(verdict.round_id)).ledger_position


def find_round(database: Database, caller: Caller, round_id: str) -> RoundOut:
    with database.read() as tx:
        return visible_round(tx, caller, round_id).answer


def _latest_of(task: str) -> Selection:
    return Selection(tasks=[task], newest_first=True, limit=1)


def _task_line(tx: Transaction, task: str) -> TaskLine:
    state = task_state(tx, task)
    last = next(iter(verdicts.page(tx, _latest_of(task)).values()), None)
    if last is None:
        return TaskLine(task, state.head, None)
    # A round's verdicts are equally late, so its best one stands for it.
    best = max(verdicts.of_round(tx, str(last.round_id)), key=lambda v: (v.promote, v.delta))
    return TaskLine(task, state.head, *_verdict_lines(tx, [best]))


def _verdict_lines(tx: Transaction, found: Sequence[VerdictOut]) -> list[VerdictLine]:
    ids = {str(each.round_id) for each in found}
    answers = {round_id: rounds.without_verdicts(tx, round_id) for round_id in ids}
    return [VerdictLine(each, answers[str(each.round_id)]) for each in with_fates(tx, found)]


def _overview(tx: Transaction, task: str) -> TaskOverview:
    state = task_state(tx, task)
    entries = ledger.newest(tx, task, ENTRIES_SHOWN)
    return TaskOverview(state, rollback_target(tx, state), entries, tasks.policy_versions(tx, task))
