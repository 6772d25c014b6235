"""A task's round: score, judge, store.

Scoring takes time, so it runs outside the task's lock. The round is then stored under the lock,
and only if the task still stands where it did; if not, it starts over from the new state.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from app.errors import ConflictError
from app.limits import MAX_ROUND_SECONDS
from app.schemas.results import RoundOut
from app.schemas.submissions import Origin, RoundIn
from app.services.auth.access import Caller
from app.services.consistency import check_other_datasets
from app.services.datasets import stored_dataset
from app.services.fate import as_judged
from app.services.fits import completed
from app.services.lineup import Lineup, line_up
from app.services.promotions import record_bootstrap
from app.services.rounds import score
from app.services.rounds.parse import Files, Intake, dataset_spec, take_in
from app.services.rounds.score import RoundCost, ScoredRound
from app.services.rounds.store import Record
from app.services.state import TaskState, task_state
from app.storage import ledger, rounds, verdicts
from app.storage.database import Database, Transaction
from app.storage.rounds import RoundKey
from gate import judge
from scoring.errors import DethroneError
from scoring.options import Progress

# Joins the transaction that stores a new round, and may raise to undo it.
OnStored = Callable[[Transaction, RoundOut], None]
_MAX_RESTARTS = 8


@dataclass(frozen=True)
class PlannedRound:
    """Read and checked against the record, but not yet scored."""

    caller: Caller
    origin: Origin
    intake: Intake
    state: TaskState
    lineup: Lineup
    cost: RoundCost


def plan_round(
    database: Database, caller: Caller, task: str, request: RoundIn, files: Files
) -> PlannedRound:
    caller.require("submitter", task)
    spec = dataset_spec(request)
    brings_rows = spec.y is not None or any((spec.file, request.hub, request.table))
    with database.read() as tx:
        pinned = task_state(tx, task).policy.dataset
        dataset_id = spec.id or (None if brings_rows else pinned)
        stored = stored_dataset(tx, task, dataset_id) if dataset_id else None
    origin = Origin(commit=request.commit, ci_run_url=request.ci_run_url)
    return _plan(database, caller, task, origin, take_in(request, files, stored))


def play_round(
    database: Database,
    plan: PlannedRound,
    progress: Progress | None = None,
    on_stored: OnStored | None = None,
) -> tuple[RoundOut, bool]:
    """The round, and whether it is new rather than the answer to a retry."""
    for _ in range(_MAX_RESTARTS):
        scored = score.score_all(plan.lineup.contenders, plan.state.policy, progress)
        if outcome := _settle(database, plan, scored, on_stored):
            return as_judged(outcome[0]), outcome[1]
        plan = _plan(database, plan.caller, plan.state.task, plan.origin, plan.intake)
    raise ConflictError("task_busy", "The champion or the policy keeps changing; submit again.")


def _plan(
    database: Database, caller: Caller, task: str, origin: Origin, intake: Intake
) -> PlannedRound:
    with database.read() as tx:
        intake = replace(
            intake,
            champion=completed(tx, task, intake.champion) if intake.champion else None,
            challengers=tuple(completed(tx, task, sent) for sent in intake.challengers),
        )
        state = task_state(tx, task)
        if state.head is None:
            caller.require("promoter", doing="A task's first round, which crowns its champion,")
        state = _before_own_promotion(tx, state, intake) or state
        try:
            lineup = line_up(tx, state, intake)
        except DethroneError:
            if state.past:
                raise _already_champion(tx, task) from None
            raise
    cost = score.round_cost(lineup.contenders, state.policy)
    cost.refuse_over(MAX_ROUND_SECONDS, "use fewer draws, replicates or particles")
    return PlannedRound(caller, origin, intake, state, lineup, cost)


def _before_own_promotion(tx: Transaction, now: TaskState, intake: Intake) -> TaskState | None:
    """A round that challenges with the champion may be a retry of the round that crowned it."""
    if now.head is None or all(sent.name != now.champion for sent in intake.challengers):
        return None
    verdict = verdicts.find(tx, now.head.verdict_id) if now.head.verdict_id else None
    crowning = rounds.find(tx, str(verdict.round_id)) if verdict else None
    if crowning is None:
        return None
    head = ledger.latest(tx, now.task, before=now.head.position)
    return TaskState(now.task, crowning.answer.policy, crowning.key.policy_version, head, past=True)


def _already_champion(tx: Transaction, task: str) -> ConflictError:
    name = task_state(tx, task).champion
    message = f"'{name}' is the champion now; a challenger needs a name of its own."
    return ConflictError("already_champion", message)


def _settle(
    database: Database, plan: PlannedRound, scored: ScoredRound, on_stored: OnStored | None
) -> tuple[RoundOut, bool] | None:
    """None when the task has moved on since the plan."""
    state, task = plan.state, plan.state.task
    champion, challengers = scored.traces[0], scored.traces[1:]
    record = Record(task, plan.lineup, scored)
    key = RoundKey(task, record.content_digest, state.policy_version, state.position)
    with database.read() as tx:
        if earlier := rounds.find_by_key(tx, key):
            return earlier.answer, False
        if state.past:
            raise _already_champion(tx, task)
        attempts = rounds.attempts(tx, task, champion.name)
    judgement = judge(champion, challengers, scored.policy, list(attempts.values()))
    with database.read() as tx:
        check_other_datasets(tx, task, plan.lineup, scored)
    record.pack()

    with database.write() as tx:
        if task_state(tx, task, lock=True) != state:
            return None
        if earlier := rounds.find_by_key(tx, key):
            return earlier.answer, False
        if meanwhile := rounds.attempts(tx, task, champion.name, after=max(attempts, default=0)):
            tried = [*attempts.values(), *meanwhile.values()]
            judgement = judge(champion, challengers, scored.policy, tried)
        fits = record.register_fits(tx)
        if state.head is None:
            entry = record_bootstrap(tx, plan.caller, task, fits[0], plan.origin)
            key = replace(key, ledger_position=entry.position)
        answer = score.answer(
            plan.lineup.contenders,
            scored.policy,
            judgement,
            plan.lineup.dataset,
            plan.intake.reading,
        )
        marks = {**dict(plan.origin), "fits": fits, "submitted_by": plan.caller.name}
        answer = record.write(tx, key, answer.model_copy(update=marks), judgement.attempt)
        if on_stored is not None:
            on_stored(tx, answer)
        return answer, True
