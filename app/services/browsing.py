"""What the dashboard reads. Each answer is one snapshot, and none costs more as history grows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from app.errors import ConflictError
from app.schemas.results import RoundOut, VerdictOut
from app.schemas.tasks import LedgerEntry, PolicyVersion
from app.services.auth.access import Caller
from app.services.fate import obstacle_to
from app.services.history import visible_round
from app.services.promotions import rollback_target
from app.services.rounds.score import ScoredRound
from app.services.state import TaskState, task_state
from app.storage import browsing, rounds, tasks, traces, verdicts
from app.storage.database import Database, Transaction
from app.storage.packing import Unpacker
from app.storage.verdicts import Selection
from gate import Policy

ENTRIES_SHOWN = 20


@dataclass(frozen=True)
class VerdictLine:
    verdict: VerdictOut
    # The one that it was judged under.
    policy: Policy
    promoted: bool
    # Whether it can be promoted now.
    ready: bool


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

    @property
    def position(self) -> int:
        return self.state.position


@dataclass(frozen=True)
class TaskHistory:
    overview: TaskOverview
    # Newest first. Each `older` is the `before` of the next page, if there is one.
    verdicts: Sequence[VerdictLine]
    older_verdicts: int | None
    entries: Sequence[LedgerEntry]
    older_entries: int | None


@dataclass(frozen=True)
class Prospects:
    """What has become of a verdict, and what may still."""

    overview: TaskOverview
    obstacle: ConflictError | None
    promotion: LedgerEntry | None
    # The ledger's position and the policy's version when it was judged.
    judged_at: tuple[int, int]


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
        entries = browsing.newest_entries(tx, task, ENTRIES_SHOWN + 1, before=entries_before)
        lines = _verdict_lines(tx, overview.state, list(found.values())[: selection.limit])
    return TaskHistory(
        overview,
        lines,
        list(found)[-2] if len(found) > selection.limit else None,
        entries[:ENTRIES_SHOWN],
        entries[-2].position if len(entries) > ENTRIES_SHOWN else None,
    )


def prospects_of(database: Database, caller: Caller, verdict: VerdictOut) -> Prospects:
    caller.require("reader", verdict.task)
    with database.read() as tx:
        overview, key = _overview(tx, str(verdict.task)), rounds.key_of(tx, str(verdict.round_id))
        return Prospects(
            overview,
            obstacle_to(tx, overview.state, verdict),
            browsing.promotions_of(tx, [str(verdict.id)]).get(str(verdict.id)),
            (key.ledger_position, key.policy_version),
        )


def find_round(database: Database, caller: Caller, round_id: str) -> RoundOut:
    with database.read() as tx:
        return visible_round(tx, caller, round_id).answer


def scored_verdict(database: Database, caller: Caller, verdict: VerdictOut) -> ScoredRound:
    """The two traces of a verdict; under `common_rows` all of its round's, which chose the rows."""
    with database.read() as tx:
        stored = visible_round(tx, caller, str(verdict.round_id))
        answer, unpacker = stored.answer, Unpacker(tx, stored.key.task)
        ids = [
            trace_id
            for fit, trace_id in zip(answer.fits, stored.trace_ids, strict=True)
            if answer.policy.common_rows or fit.name in (verdict.champion, verdict.challenger)
        ]
        found = traces.by_id(tx, ids)
        return ScoredRound(answer.policy, tuple(unpacker.unpack(each.manifest) for each in found))


def _latest_of(task: str) -> Selection:
    return Selection(tasks=[task], newest_first=True, limit=1)


def _task_line(tx: Transaction, task: str) -> TaskLine:
    state = task_state(tx, task)
    last = next(iter(verdicts.page(tx, _latest_of(task)).values()), None)
    if last is None:
        return TaskLine(task, state.head, None)
    # A round's verdicts are equally late, so its best one stands for it.
    best = max(verdicts.of_round(tx, str(last.round_id)), key=lambda v: (v.promote, v.delta))
    return TaskLine(task, state.head, *_verdict_lines(tx, state, [best]))


def _verdict_lines(
    tx: Transaction, state: TaskState, found: Collection[VerdictOut]
) -> list[VerdictLine]:
    versions = {each.version: each.policy for each in tasks.policy_versions(tx, state.task)}
    policies = {
        round_id: versions[rounds.key_of(tx, str(round_id)).policy_version]
        for round_id in {each.round_id for each in found}
    }
    promoted = browsing.promotions_of(tx, [str(each.id) for each in found])
    return [
        VerdictLine(
            each, policies[each.round_id], each.id in promoted, not obstacle_to(tx, state, each)
        )
        for each in found
    ]


def _overview(tx: Transaction, task: str) -> TaskOverview:
    state = task_state(tx, task)
    entries = browsing.newest_entries(tx, task, ENTRIES_SHOWN)
    return TaskOverview(state, rollback_target(tx, state), entries, tasks.policy_versions(tx, task))
