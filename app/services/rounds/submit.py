"""A task's round, from its request to its commit.

Scoring takes time, so it runs outside the task's lock. The round is then stored under the lock,
and only if the task is still in the same state; if not, it starts over from the new one.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial

from app.errors import ConflictError
from app.limits import MAX_ROUND_SECONDS
from app.schemas.results import RoundOut
from app.schemas.submissions import Origin, RoundIn
from app.services.auth.access import Caller
from app.services.datasets import require_stored, stored_dataset
from app.services.fate import as_judged
from app.services.promotions import record_bootstrap
from app.services.rounds.consistency import check_shared_rows
from app.services.rounds.judge import answer_of, judge_round
from app.services.rounds.packing import PackedRound, pack_inputs, pack_round
from app.services.rounds.parse import ParsedRound, dataset_spec, parse_round
from app.services.rounds.resolve import ResolvedRound, resolve_round
from app.services.rounds.rollbacks import rollbacks_of
from app.services.rounds.score import RoundCost, ScoredRound, round_cost, score_round
from app.services.rounds.store import (
    content_digest,
    fit_digests,
    register_fits,
    store_round,
)
from app.services.state import TaskState, task_state
from app.services.submissions import Files
from app.storage import attempts, batches, fits, ledger, rounds, soundness, verdicts
from app.storage.database import Database, Transaction
from app.storage.manifests import Packer
from app.storage.preloading import Preload
from app.storage.rounds import RoundKey
from gate import Judgement
from scoring.errors import DethroneError
from scoring.options import Progress

# Joins the transaction that stores a new round, and may raise to undo it.
OnStored = Callable[[Transaction, RoundOut], None]
_MAX_RESTARTS = 8


@dataclass(frozen=True)
class PlannedRound:
    """Parsed and resolved, but not yet scored."""

    caller: Caller
    origin: Origin
    parsed: ParsedRound
    # Of the stored dataset that it was parsed with, if any.
    dataset_id: str | None
    state: TaskState
    resolved: ResolvedRound
    cost: RoundCost


@dataclass(frozen=True)
class _Played:
    """All that is done before the task's lock is taken."""

    key: RoundKey
    scored: ScoredRound
    packed: PackedRound
    judgement: Judgement
    attempt: attempts.PackedAttempt | None
    # The position of the latest attempt that the judgement knew of.
    latest_try: int | None
    judge_again: Callable[[attempts.Reading], Judgement]


def plan_round(
    database: Database, caller: Caller, task: str, request: RoundIn, files: Files
) -> PlannedRound:
    caller.require("submitter", task)
    spec = dataset_spec(request)
    brings_rows = spec.y is not None or any((spec.file, request.hub, request.table))
    with database.read() as tx:
        state = task_state(tx, task)
        dataset_id = spec.id or (None if brings_rows else state.policy.dataset)
        stored = stored_dataset(tx, task, dataset_id) if dataset_id else None
    origin = Origin(commit=request.commit, ci_run_url=request.ci_run_url)
    parsed = parse_round(request, files, stored, state.champion)
    return _plan(database, caller, task, origin, parsed, dataset_id)


def play_round(
    database: Database,
    plan: PlannedRound,
    progress: Progress | None = None,
    on_stored: OnStored | None = None,
) -> tuple[RoundOut, bool]:
    """The round, and whether it is new rather than the answer to a retry."""
    for _ in range(_MAX_RESTARTS):
        if outcome := _play_once(database, plan, progress, on_stored):
            return as_judged(outcome[0]), outcome[1]
        plan = _plan(
            database, plan.caller, plan.state.task, plan.origin, plan.parsed, plan.dataset_id
        )
    raise ConflictError("task_busy", "The champion or the policy keeps changing; submit again.")


def _plan(
    database: Database,
    caller: Caller,
    task: str,
    origin: Origin,
    parsed: ParsedRound,
    dataset_id: str | None,
) -> PlannedRound:
    with database.read() as tx:
        state = task_state(tx, task)
        soundness.check_state(tx, task, state.policy_version, state.head)
        if dataset_id:
            require_stored(tx, task, dataset_id)
            soundness.check_dataset(tx, task, dataset_id)
        if state.head is None:
            caller.require("promoter", doing="A task's first round, which crowns its champion,")
        state = _before_own_promotion(tx, state, parsed) or state
        try:
            resolved = resolve_round(tx, state, parsed)
        except DethroneError:
            if state.past:
                raise _already_champion(tx, task) from None
            raise
        recalled = [fit.batch for fit in resolved.fits if fit.batch]
        soundness.check_fits(tx, task, [fit.name for fit in resolved.fits], recalled)
    cost = round_cost(resolved.fits, state.policy)
    cost.refuse_over(MAX_ROUND_SECONDS, "use fewer draws, replicates or particles")
    return PlannedRound(caller, origin, parsed, dataset_id, state, resolved, cost)


def _play_once(
    database: Database, plan: PlannedRound, progress: Progress | None, on_stored: OnStored | None
) -> tuple[RoundOut, bool] | None:
    """None when the task has moved on since the plan."""
    state, resolved, task = plan.state, plan.resolved, plan.state.task
    champion = resolved.fits[0].name
    # One thread, since a packer serves one at a time.
    with closing(Preload(database, task)) as preload, ThreadPoolExecutor(1) as beside:
        packer = Packer(preload.send)
        inputs = beside.submit(pack_inputs, packer, resolved)
        scored = score_round(resolved.fits, state.policy, progress)
        scored = replace(scored, objective_named=state.objective_named)
        digests = fit_digests(resolved, scored)
        content = content_digest(resolved, scored, digests)
        key = RoundKey(task, content, state.policy_version, state.position)
        with database.read() as tx:
            if earlier := rounds.find_by_key(tx, key):
                return earlier.answer, False
            if state.past:
                raise _already_champion(tx, task)
            latest_try = attempts.latest_position(tx, task, champion)
            rollbacks = rollbacks_of(tx, task, resolved, digests)

        def judged(reading: attempts.Reading) -> Judgement:
            reign = partial(attempts.against, reading, task, champion)
            return judge_round(scored, reign, rollbacks)

        inputs.result()
        packing = beside.submit(pack_round, packer, resolved, scored, digests)
        judgement = judged(database.read)
        with database.read() as tx:
            check_shared_rows(tx, task, resolved, scored)
        packed, attempt = packing.result(), _packed_attempt(packer, judgement)
        played = _Played(key, scored, packed, judgement, attempt, latest_try, judged)
        with preload.write() as tx:
            return _store(tx, plan, played, on_stored)


def _store(
    tx: Transaction, plan: PlannedRound, played: _Played, on_stored: OnStored | None
) -> tuple[RoundOut, bool] | None:
    state, resolved, task = plan.state, plan.resolved, plan.state.task
    key, scored, packed = played.key, played.scored, played.packed
    judgement, attempt = played.judgement, played.attempt
    if task_state(tx, task, lock=True) != state:
        return None
    if earlier := rounds.find_by_key(tx, key):
        return earlier.answer, False
    if batches.count(tx, task, [fit.name for fit in resolved.fits]) != resolved.batches_seen:
        # What another round has stored for these fits meanwhile may rule this one out.
        resolve_round(tx, state, plan.parsed)
        check_shared_rows(tx, task, resolved, scored)
    if attempts.latest_position(tx, task, resolved.fits[0].name) != played.latest_try:
        judgement = played.judge_again(lambda: nullcontext(tx))
        attempt = _packed_attempt(Packer(), judgement)
    summaries = register_fits(tx, task, packed)
    if state.head is None:
        entry = record_bootstrap(tx, plan.caller, task, summaries[0], plan.origin)
        key = replace(key, ledger_position=entry.position)
    answer = answer_of(judgement, summaries, scored, resolved.rows.dataset, plan.parsed.reading)
    marks = {**dict(plan.origin), "submitted_by": plan.caller.name}
    answer = store_round(tx, key, packed, answer.model_copy(update=marks), attempt)
    if on_stored is not None:
        on_stored(tx, answer)
    return answer, True


def _packed_attempt(packer: Packer, judgement: Judgement) -> attempts.PackedAttempt | None:
    return attempts.pack_attempt(packer, judgement.attempt) if judgement.attempt else None


def _before_own_promotion(tx: Transaction, now: TaskState, parsed: ParsedRound) -> TaskState | None:
    """A round that challenges with the champion may be a retry of the round that crowned it."""
    named = (fits.find(tx, now.task, sent.name) for sent in parsed.challengers)
    if now.head is None or not any(each and each.summary.name == now.champion for each in named):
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
