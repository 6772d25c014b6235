"""A task's trials as they stand."""

from app.limits import MAX_CHALLENGERS
from app.schemas.results import VerdictOut
from app.schemas.trials import TrialOut, Trials, TrialState
from app.services.auth.access import Caller
from app.services.state import TaskState, task_state
from app.storage import feeds, trials, verdicts
from app.storage.database import Database, Transaction
from app.storage.trials import StoredTrial
from gate import ReasonCode, Status

_MOST_LISTED = 10 * MAX_CHALLENGERS


def list_trials(database: Database, caller: Caller, task: str) -> Trials:
    caller.require("reader", task)
    with database.read() as tx:
        return trials_of(tx, task_state(tx, task))


def trials_of(tx: Transaction, state: TaskState) -> Trials:
    """Those against today's champion, then those that ended, newest first."""
    ended = [
        _described(tx, trial, current=False, active=False)
        for trial in trials.newest(tx, state.task, _MOST_LISTED)
        if trial.ledger_position != state.position
    ]
    _, health = trials.health(tx, state.task, state.position)
    return Trials(items=[*current_trials(tx, state), *ended], health=health)


def stored_trials(tx: Transaction, state: TaskState) -> dict[str, StoredTrial]:
    """One for every live fit but the champion, whether or not it has had a look."""
    if state.champion is None:
        return {}
    found = trials.newest(tx, state.task, None, ledger_position=state.position)
    stored = {trial.challenger: trial for trial in found}
    return {
        name: stored.get(name, StoredTrial(state.position, name, state.champion))
        for name in feeds.live_fits(tx, state.task)
        if name != state.champion
    }


def current_trials(tx: Transaction, state: TaskState) -> list[TrialOut]:
    fits = feeds.live_fits(tx, state.task)
    latest = fits[state.champion].last_observed if state.champion in fits else 0
    return [
        _described(
            tx,
            trial,
            current=True,
            active=fits[name].awaited > 0 or fits[name].last_observed >= latest,
        ).model_copy(update={"awaited": fits[name].awaited})
        for name, trial in stored_trials(tx, state).items()
    ]


def _described(tx: Transaction, trial: StoredTrial, *, current: bool, active: bool) -> TrialOut:
    verdict = verdicts.find(tx, trial.verdict_id) if trial.verdict_id else None
    state = TrialState.RUNNING if active and not trial.problem else TrialState.STOPPED
    if verdict is not None and not trial.problem:
        too_early = any(reason.code is ReasonCode.MIN_STEPS for reason in verdict.reasons)
        decided = {Status.PASSES: TrialState.WON, Status.WORSE: TrialState.LOST}
        state = state if too_early else decided.get(verdict.status, state)
    waiting = "No row that both fits predicted has an outcome that counts yet."
    return TrialOut(
        champion=trial.champion,
        challenger=trial.challenger,
        state=state,
        current=current,
        summary=trial.problem or (verdict.summary if verdict else waiting),
        **(_numbers(verdict) if verdict else {}),
    )


def _numbers(verdict: VerdictOut) -> dict[str, object]:
    numbers: dict[str, object] = {
        "verdict_id": verdict.id,
        "delta": verdict.delta,
        "ci": verdict.ci,
    }
    if paired := verdict.evidence.paired:
        numbers |= paired.model_dump(include={"steps", "e_value", "e_threshold"})
    if power := verdict.evidence.power:
        numbers["more_steps"] = power.more_steps
    return numbers
