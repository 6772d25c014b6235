"""A look: every trial is judged on the outcomes so far, and each change is stored as a verdict.

The work is done on one snapshot, outside the task's lock. It is stored only if the champion and the
policy are still the same and no later look has been stored. A promotion commits with its look.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from datetime import UTC, datetime

from app.errors import ConflictError
from app.schemas.results import FitOut, RoundOut, VerdictOut
from app.schemas.submissions import Origin
from app.schemas.tasks import Change
from app.schemas.trials import ChampionHealth, LookOut, TrialOut, TrialState
from app.services.auth.access import Caller
from app.services.fate import obstacle_to
from app.services.fits import as_deployed, live_metadata, stored_fit
from app.services.promotions import crown
from app.services.rounds.judge import answer_of
from app.services.rounds.rollbacks import rolled_back
from app.services.rounds.store import store_answer
from app.services.state import TaskState, task_state
from app.services.trials.evidence import TrialEvidence, joined
from app.services.trials.health import health_of
from app.services.trials.listing import current_trials, stored_trials
from app.services.trials.matching import refuse_pinned
from app.services.webhooks.events import announce_degradation
from app.storage import feeds, ledger, rounds, sequences, soundness, trials, verdicts
from app.storage.database import Database, Transaction
from app.storage.rounds import LookMoment, RoundKey
from app.storage.tables import live_batches
from gate import PastSteps
from scoring.errors import RefusalError
from scoring.hashing import digest
from scoring.options import Progress
from scoring.outcomes import outcome_hashes

# Joins the transaction that stores a look, and may raise to undo it.
OnLookStored = Callable[[Transaction, LookOut], None]
# How much of the champion's record a look scores row by row.
RECENT_ROWS, _RECENT_VALUES = 250_000, 25_000_000
_MAX_RESTARTS = 8


@dataclass(frozen=True)
class _Result:
    """Of one trial. With neither an answer nor a problem, it has no evidence yet."""

    answer: RoundOut | None = None
    evidence_digest: str | None = None
    problem: str | None = None
    new_past: dict[str, tuple[int, PastSteps]] = field(default_factory=dict)


def look(
    database: Database,
    caller: Caller,
    task: str,
    origin: Origin,
    progress: Progress = lambda _: None,
    on_stored: OnLookStored = lambda *_: None,
) -> LookOut:
    """`progress` hears of each trial that is judged."""
    for _ in range(_MAX_RESTARTS):
        with database.read() as tx:
            state = task_state(tx, task)
            refuse_pinned(state)
            soundness.check_state(tx, task, state.policy_version, state.head)
            if state.champion is None:
                return LookOut(trials=[], promoted=None)
            moment = moment_of(tx, state)
            evidence = TrialEvidence(tx, task, state.champion, state.position, state.policy, moment)
            results = {}
            for name in stored_trials(tx, state):
                results[name] = _judge(evidence, state, name)
                progress(1)
            health = None
            with suppress(RefusalError):
                health = health_of(evidence.recent, evidence.policy) if evidence.recent else None
        with database.write() as tx:
            if task_state(tx, task, lock=True) != state:
                continue
            if trials.health(tx, task, state.position)[0] <= moment.through:
                marks = {"submitted_by": caller.name, **_origin(origin)}
                _store(tx, state, moment, results, health, marks)
            current = current_trials(tx, state)
            answer = LookOut(trials=current, promoted=_promoted(tx, caller, state, current, origin))
            on_stored(tx, answer)
            return answer
    raise ConflictError("task_busy", "The champion or the policy keeps changing; send them again.")


def _promoted(
    tx: Transaction, caller: Caller, state: TaskState, current: list[TrialOut], origin: Origin
) -> str | None:
    """Under `auto_promote`, on the authority of the admin who set it."""
    if not state.policy.auto_promote:
        return None
    policy = Caller(f"auto_promote (outcomes by {caller.name})", "promoter")
    won = (trial for trial in current if trial.state is TrialState.WON)
    for trial in sorted(won, key=lambda trial: -trial.delta):
        verdict = verdicts.find(tx, str(trial.verdict_id))
        assert verdict is not None
        if not (obstacle_to(tx, state, verdict) or _only_takes_turns(tx, state.task, verdict)):
            return crown(tx, policy, state, verdict, Change(**_origin(origin))).champion
    return None


def _only_takes_turns(tx: Transaction, task: str, verdict: VerdictOut) -> bool:
    """Under a margin, two equal fits would replace each other without end."""
    return verdict.only_no_worse and any(
        entry.champion == verdict.challenger for entry in ledger.page(tx, task, 0, None)
    )


def _origin(request: Origin) -> dict[str, str | None]:
    return request.model_dump(include=set(Origin.model_fields))


def moment_of(tx: Transaction, state: TaskState) -> LookMoment:
    widest = max((fit.width for fit in feeds.live_fits(tx, state.task).values()), default=1)
    running = (TrialState.RUNNING, TrialState.WON)
    return LookMoment(
        through=feeds.version(tx, state.task)[1],
        at=datetime.now(UTC),
        recent_rows=min(RECENT_ROWS, _RECENT_VALUES // widest),
        running=tuple(t.challenger for t in current_trials(tx, state) if t.state in running),
    )


def _judge(evidence: TrialEvidence, state: TaskState, challenger: str) -> _Result:
    tx, task = evidence.tx, evidence.task
    try:
        scored = evidence.scored(challenger)
        if scored is None:
            return _Result(problem=_why_no_rows(tx, state, challenger))
        known = trials.stored_past_steps(tx, task, challenger)
        by_batch = evidence.past(challenger, known)
        past = joined([steps for _, steps in by_batch.values()])
        fits = [_latest_fit(tx, state, trace.name) for trace in scored.traces]
        undone = rolled_back(tx, task)
        same_artifact = undone.get(("artifact", fits[1].artifact_digest))
        rollback = undone.get(("name", challenger), same_artifact)
        judgement = evidence.judge(
            replace(
                scored,
                objective_named=state.objective_named,
                metadata={fit.name: fit.metadata for fit in fits},
            ),
            past,
            {challenger: rollback} if rollback else {},
        )
    except RefusalError as refusal:
        return _Result(problem=" ".join([refusal.message, *refusal.rows[:1]]))
    champion = scored.traces[0]
    assert champion.y is not None
    seen = champion.rows.ids, outcome_hashes(champion.y), champion.rows.weights
    return _Result(
        answer_of(judgement, fits, scored, None, ()),
        digest(scored.policy.model_dump_json(), *seen, *(astuple(past) if past else ())),
        new_past={name: steps for name, steps in by_batch.items() if name not in known},
    )


def _latest_fit(tx: Transaction, state: TaskState, name: str) -> FitOut:
    fit = as_deployed(tx, state.task, stored_fit(tx, state.task, name).summary)
    if not state.policy.limits:
        return fit
    return fit.model_copy(update={"metadata": live_metadata(tx, state.task, name)})


def _why_no_rows(tx: Transaction, state: TaskState, challenger: str) -> str | None:
    """None if they may yet come."""
    trial = {"ledger_position": state.position, "challenger": challenger}
    if any(each.verdict_id for each in trials.newest(tx, state.task, 1, **trial)):
        return "Of the latest rows that count, none was predicted by both fits."
    names = state.champion, challenger
    latest = (feeds.latest_rows(tx, live_batches, state.task, fit=name) for name in names)
    columns = [rows.columns_text for rows in latest if rows]
    if len(set(columns)) <= 1:
        return None
    return (
        f"The champion knows its rows by {columns[0]}, but '{challenger}' by {columns[1]}; "
        "send it under a new name, with the champion's columns."
    )


def _store(
    tx: Transaction,
    state: TaskState,
    moment: LookMoment,
    results: dict[str, _Result],
    health: ChampionHealth | None,
    marks: dict[str, str | None],
) -> None:
    task, before = state.task, stored_trials(tx, state)
    if state.policy.auto_promote:
        # A promotion may follow, and counters are locked in one order.
        sequences.take(tx, "ledger", 0)
    for challenger, result in results.items():
        trial = replace(before[challenger], problem=result.problem)
        seen = digest(str(state.policy_version), result.evidence_digest)
        if result.answer is not None and seen != trial.evidence_digest:
            content = digest("look", challenger, str(moment.through), seen)
            key = RoundKey(task, content, state.policy_version, state.position)
            if rounds.find_by_key(tx, key) is not None:
                # On the same outcomes, a look by a later clock has overtaken this one.
                continue
            _, answer = store_answer(tx, key, result.answer.model_copy(update=marks), look=moment)
            trial = replace(trial, verdict_id=answer.verdicts[0].id, evidence_digest=seen)
        if trial != before[challenger]:
            trials.put(tx, task, trial)
        for name, (batch, steps) in result.new_past.items():
            trials.put_past_steps(tx, task, challenger, batch, name, steps)
    _, earlier = trials.health(tx, task, state.position)
    trials.put_health(tx, task, state.position, moment.through, health)
    if health and health.alerts and not (earlier and earlier.alerts):
        announce_degradation(tx, task, health)
