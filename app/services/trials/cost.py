"""What a look will take, from the feeds' bookkeeping alone."""

from contextlib import suppress

from app.services.rounds.score import RoundCost
from app.services.state import TaskState
from app.services.trials.evidence import TrialEvidence
from app.services.trials.listing import stored_trials
from app.services.trials.looks import moment_of
from app.storage import feeds, rounds, verdicts
from app.storage.database import Transaction
from app.storage.trials import StoredTrial
from gate.wording import counted
from scoring.errors import RefusalError

# Measured on points, normals and 23 quantiles.
_TRIAL_SECONDS, _ROW_SECONDS, _VALUE_SECONDS = 0.03, 1e-6, 5e-8


def look_cost(tx: Transaction, state: TaskState) -> RoundCost:
    """A pass is one trial."""
    if state.champion is None:
        return RoundCost(0, 0, ())
    moment, fits = moment_of(tx, state), feeds.live_fits(tx, state.task)
    evidence = TrialEvidence(tx, state.task, state.champion, state.position, state.policy, moment)
    seconds, lines = 0.0, []
    for name, trial in stored_trials(tx, state).items():
        rows = 0
        # The look itself stops a trial that cannot be judged, and says why.
        with suppress(RefusalError):
            rows = evidence.rows_to_score(name, _summed_through(tx, state, trial))
        seconds += _TRIAL_SECONDS + rows * (_ROW_SECONDS + fits[name].width * _VALUE_SECONDS)
        lines.append(f"The trial of '{name}' scores about {counted(rows, 'row')}.")
    return RoundCost(len(lines), seconds, tuple(lines))


def _summed_through(tx: Transaction, state: TaskState, trial: StoredTrial) -> int:
    """The outcomes of its latest look, whose sums hold while the policy does."""
    verdict = verdicts.find(tx, trial.verdict_id) if trial.verdict_id else None
    stored = rounds.find(tx, str(verdict.round_id)) if verdict else None
    if stored is None or stored.look is None or stored.key.policy_version != state.policy_version:
        return 0
    return stored.look.through
