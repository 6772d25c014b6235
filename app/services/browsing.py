"""What the dashboard reads. Each answer is one snapshot, and none reads the whole history."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from app.limits import MAX_CHALLENGERS
from app.schemas.deletions import Deletion
from app.schemas.results import Fate, RoundOut, VerdictOut
from app.schemas.tasks import LedgerEntry, PolicyVersion
from app.schemas.trials import ChampionHealth, TrialOut
from app.services.auth.access import Caller
from app.services.fate import with_fates
from app.services.history import visible_round
from app.services.promotions import is_own_submission, rollback_target, standing_changes
from app.services.state import TaskState, task_state
from app.services.tasks import matching, visible_names
from app.services.trials.listing import still_predicting, trials_of
from app.storage import attention, deletions, feeds, fits, ledger, rounds, tasks, trials, verdicts
from app.storage.database import Database, Transaction
from app.storage.verdicts import Selection
from gate import Status

TASKS_SHOWN = 20
ENTRIES_SHOWN = 20
DELETIONS_SHOWN = 10
LOOKS_DRAWN = 40
TRIALS_DRAWN = 3
ItemT = TypeVar("ItemT")


@dataclass(frozen=True)
class VerdictLine:
    verdict: VerdictOut
    # Without its verdicts.
    round: RoundOut


@dataclass(frozen=True)
class TaskLine:
    name: str
    head: LedgerEntry | None
    # What can be promoted now, the best first.
    waiting: Sequence[VerdictLine]
    latest: VerdictLine | None
    # Whether the latest verdict needs review, and nothing has changed since.
    to_review: bool
    alerts: Sequence[str]

    @property
    def needs_a_person(self) -> bool:
        return bool(self.waiting or self.alerts or self.to_review)


@dataclass(frozen=True)
class TaskOverview:
    """Where a task stands, and how it came to."""

    state: TaskState
    rollback_target: str | None
    # The latest, newest first.
    entries: Sequence[LedgerEntry]
    policies: Sequence[PolicyVersion]


@dataclass(frozen=True)
class Window(Generic[ItemT]):
    """Part of a history, newest first."""

    items: Sequence[ItemT]
    # The `before` of the window on either side: None if there is none, and 0 for the newest.
    newer: int | None
    older: int | None


@dataclass(frozen=True)
class TrialLine:
    trial: TrialOut
    # Its latest look, and some from the first to that one if the trial is drawn.
    latest: VerdictLine | None
    looks: Sequence[VerdictOut]


@dataclass(frozen=True)
class TaskHistory:
    overview: TaskOverview
    waiting: Sequence[VerdictLine]
    # The verdicts of the promotions that were only no worse, since the last other change.
    drift: Sequence[VerdictOut]
    health: ChampionHealth | None
    trials: Sequence[TrialLine]
    verdicts: Window[VerdictLine]
    entries: Window[LedgerEntry]
    # The latest, newest first.
    deletions: Sequence[Deletion]


def task_lines(
    database: Database, caller: Caller, search: str = "", skipped: int = 0
) -> tuple[list[TaskLine], int]:
    """One page of the tasks, those that need a person first, and how many there are in all.

    `search` is part of a task's name, or of its champion's.
    """
    with database.read() as tx:
        names = visible_names(tx, caller, "")
        if search.strip():
            champions = attention.champions(tx)
            found = set(matching((*names, *champions.values()), search))
            names = [name for name in names if name in found or champions.get(name) in found]
        # The last sort counts most, and each keeps the order among its equals.
        for find in (attention.with_a_review, attention.with_an_alert, attention.with_a_pass):
            names.sort(key=find(tx).__contains__, reverse=True)
        lines = [_task_line(tx, name) for name in names[skipped : skipped + TASKS_SHOWN]]
    return sorted(lines, key=lambda line: not line.needs_a_person), len(names)


def task_version(database: Database, caller: Caller, task: str) -> str:
    """Changes whenever the task's history does."""
    caller.require("reader", task)
    with database.read() as tx:
        state, latest = task_state(tx, task), verdicts.positions(tx, _latest_of(task))
        live = (*feeds.version(tx, task), trials.health(tx, task, state.position)[0])
    changes = state.position, state.policy_version, state.last_deletion
    return ".".join(map(str, (max(latest, default=0), *changes, *live)))


def task_overview(database: Database, caller: Caller, task: str) -> TaskOverview:
    caller.require("reader", task)
    with database.read() as tx:
        return _overview(tx, task)


def task_history(
    database: Database,
    caller: Caller,
    task: str,
    selection: Selection,
    search: str = "",
    entries_before: int | None = None,
) -> TaskHistory:
    """`search` is part of a challenger's name."""
    caller.require("reader", task)
    with database.read() as tx:
        overview = _overview(tx, task)
        named = matching(fits.names(tx, task), search) if search.strip() else None
        live = trials_of(tx, overview.state)
        return TaskHistory(
            overview,
            _waiting(tx, overview.state),
            _drift(tx, overview.state),
            live.health,
            _trial_lines(tx, live.items),
            _verdict_window(tx, replace(selection, tasks=[task], challengers=named)),
            _ledger_window(tx, task, entries_before),
            deletions.newest(tx, task, DELETIONS_SHOWN),
        )


def trial_around(
    database: Database, caller: Caller, verdict: VerdictOut, judged_at: int
) -> tuple[list[VerdictOut], str | None]:
    """Some of a trial's looks up to this one, and the id of its latest. A round has neither."""
    caller.require("reader", verdict.task)
    with database.read() as tx:
        looks = verdicts.looks_through(tx, str(verdict.id), LOOKS_DRAWN)
        latest = trials.latest_look(tx, str(verdict.task), judged_at, verdict.challenger)
    return looks, latest if looks else None


def has_stopped(database: Database, caller: Caller, verdict: VerdictOut) -> bool:
    """Whether it is a refused look whose challenger did not predict the latest outcomes."""
    caller.require("reader", verdict.task)
    if not verdict.is_look or verdict.promote:
        return False
    with database.read() as tx:
        live = feeds.live_fits(tx, str(verdict.task))
    return verdict.challenger not in still_predicting(live, verdict.champion)


def position_when_judged(database: Database, caller: Caller, verdict: VerdictOut) -> int:
    """Of the task's latest ledger entry at that time."""
    caller.require("reader", verdict.task)
    with database.read() as tx:
        return rounds.key_of(tx, str(verdict.round_id)).ledger_position


def needs_another_promoter(database: Database, caller: Caller, verdict: VerdictOut) -> bool:
    caller.require("reader", verdict.task)
    with database.read() as tx:
        required = task_state(tx, str(verdict.task)).policy.require_approval
        return required and is_own_submission(tx, caller, verdict)


def find_round(database: Database, caller: Caller, round_id: str) -> RoundOut:
    with database.read() as tx:
        return visible_round(tx, caller, round_id).answer


def _latest_of(task: str) -> Selection:
    return Selection(tasks=[task], newest_first=True, limit=1)


def _task_line(tx: Transaction, task: str) -> TaskLine:
    state = task_state(tx, task)
    _, health = trials.health(tx, task, state.position)
    line = TaskLine(task, state.head, [], None, False, health.alerts if health else ())
    last = next(iter(verdicts.page(tx, _latest_of(task)).values()), None)
    if last is None:
        return line
    # A round's verdicts are equally late, so its best one stands for it.
    of_round = verdicts.of_round(tx, str(last.round_id))
    best = max(of_round, key=lambda v: (v.promote, v.status is Status.REVIEW, v.delta))
    to_review = any(each.status is Status.REVIEW for each in of_round)
    if to_review:
        judged = rounds.key_of(tx, str(last.round_id))
        now = state.position, state.policy_version
        to_review = (judged.ledger_position, judged.policy_version) == now
    (latest,) = _verdict_lines(tx, [best])
    return replace(line, waiting=_waiting(tx, state), latest=latest, to_review=to_review)


def _waiting(tx: Transaction, state: TaskState) -> list[VerdictLine]:
    """Each challenger's latest verdict that can be promoted, the largest gain first."""
    task, now = state.task, (state.position, state.policy_version)
    found = verdicts.passes_under(tx, task, *now, most=2 * MAX_CHALLENGERS)
    for trial in trials.newest(tx, task, MAX_CHALLENGERS):
        if trial.ledger_position == state.position and trial.verdict_id:
            found += filter(None, [verdicts.find(tx, trial.verdict_id)])
    passes = sorted((each for each in found if each.promote), key=lambda v: str(v.created_at))
    lines = _verdict_lines(tx, list({each.challenger: each for each in passes}.values()))
    waiting = (line for line in lines if line.verdict.fate is Fate.WAITING)
    return sorted(waiting, key=lambda line: -line.verdict.delta)


def _drift(tx: Transaction, state: TaskState) -> list[VerdictOut]:
    found: list[VerdictOut] = []
    for entry in standing_changes(tx, state):
        verdict = verdicts.find(tx, str(entry.verdict_id)) if entry.kind == "gate" else None
        if verdict is None or not verdict.only_no_worse:
            break
        if found and verdict.objective != found[0].objective:
            break
        found.append(verdict)
    return found


def _trial_lines(tx: Transaction, listed: Sequence[TrialOut]) -> list[TrialLine]:
    """Today's trials, those with the most evidence first, and the latest of those that ended."""
    current = (trial for trial in listed if trial.current)
    ordered = sorted(current, key=lambda trial: -trial.e_value if trial.e_value > 0 else 0)
    ended = [trial for trial in listed if not trial.current][:ENTRIES_SHOWN]
    lines = []
    for place, trial in enumerate((*ordered, *ended)):
        look = verdicts.find(tx, trial.verdict_id) if trial.verdict_id else None
        if look is None:
            lines.append(TrialLine(trial, None, ()))
            continue
        drawn = trial.current and place < TRIALS_DRAWN
        looks = verdicts.looks_through(tx, str(look.id), LOOKS_DRAWN) if drawn else ()
        lines.append(TrialLine(trial, _verdict_lines(tx, [look])[0], looks))
    return lines


def _verdict_window(tx: Transaction, selection: Selection) -> Window[VerdictLine]:
    size, before = selection.limit, selection.before
    # One more than is shown tells whether there is another window, with no count.
    wider = replace(selection, limit=size + 1)
    found = verdicts.page(tx, replace(wider, newest_first=True))
    later = verdicts.positions(tx, replace(wider, after=before - 1, before=None)) if before else []
    lines = _verdict_lines(tx, list(found.values())[:size])
    return Window(lines, *_sides(list(found), later, size))


def _ledger_window(tx: Transaction, task: str, before: int | None) -> Window[LedgerEntry]:
    found = ledger.newest(tx, task, ENTRIES_SHOWN + 1, before=before)
    later = ledger.page(tx, task, before - 1, ENTRIES_SHOWN + 1) if before else []
    positions = [each.position for each in found], [each.position for each in later]
    return Window(found[:ENTRIES_SHOWN], *_sides(*positions, ENTRIES_SHOWN))


def _sides(found: list[int], later: list[int], size: int) -> tuple[int | None, int | None]:
    newer = later[size] if len(later) > size else 0 if later else None
    return newer, found[size - 1] if len(found) > size else None


def _verdict_lines(tx: Transaction, found: Sequence[VerdictOut]) -> list[VerdictLine]:
    ids = {str(each.round_id) for each in found}
    answers = {round_id: rounds.without_verdicts(tx, round_id) for round_id in ids}
    return [VerdictLine(each, answers[str(each.round_id)]) for each in with_fates(tx, found)]


def _overview(tx: Transaction, task: str) -> TaskOverview:
    state = task_state(tx, task)
    entries = ledger.newest(tx, task, ENTRIES_SHOWN)
    return TaskOverview(state, rollback_target(tx, state), entries, tasks.policy_versions(tx, task))
