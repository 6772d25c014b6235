"""A task's trials as they stand."""

from collections.abc import Mapping

from app.limits import MAX_CHALLENGERS
from app.schemas.results import VerdictOut
from app.schemas.trials import TrialOut, Trials, TrialState
from app.services.auth.access import Caller
from app.services.fate import with_fates
from app.services.state import TaskState, task_state
from app.services.trials.evidence import SCORES_MISSING
from app.storage import feeds, trials, verdicts
from app.storage.database import Database, Transaction
from app.storage.feeds import LiveFit
from app.storage.trials import StoredTrial
from gate import ReasonCode, Status

_MOST_LISTED = 10 * MAX_CHALLENGERS
_BEHIND = "The latest outcomes await their look; if no job is making it, send any outcome again."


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


def still_predicting(fits: Mapping[str, LiveFit], champion: str | None) -> set[str]:
    """Those that await outcomes, or had the champion's latest."""
    latest = fits[champion].last_observed if champion and champion in fits else 0
    return {name for name, fit in fits.items() if fit.awaited or fit.last_observed >= latest}


def current_trials(tx: Transaction, state: TaskState) -> list[TrialOut]:
    fits = feeds.live_fits(tx, state.task)
    active = still_predicting(fits, state.champion)
    through, _ = trials.health(tx, state.task, state.position)
    first = feeds.first_outcomes_since(tx, state.task, state.position)
    is_behind = first is not None and through < feeds.version(tx, state.task)[1]
    is_revised = is_behind and feeds.is_revised_after(tx, state.task, through)
    found = []
    for name, stored in stored_trials(tx, state).items():
        trial = _described(tx, stored, current=True, active=name in active)
        news: dict[str, object] = {"awaited": fits[name].awaited}
        if is_behind:
            before = f" Before them: {trial.summary}" if trial.verdict_id else ""
            news["summary"] = _BEHIND + before
        if is_revised and trial.state is TrialState.WON:
            news["state"] = TrialState.RUNNING
        found.append(trial.model_copy(update=news))
    return found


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
        summary=trial.problem or (_summary(tx, verdict) if verdict else waiting),
        **(_numbers(verdict) if verdict else {}),
    )


def _summary(tx: Transaction, verdict: VerdictOut) -> str:
    fate = with_fates(tx, [verdict])[0].fate if verdict.promote else None
    missing = (each.message for each in verdict.caveats if each.code == SCORES_MISSING)
    return " ".join([fate.told_in(verdict.summary) if fate else verdict.summary, *missing])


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
