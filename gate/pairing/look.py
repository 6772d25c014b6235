"""One look at a live trial, and the sums that stand in for its older rows."""

from dataclasses import dataclass, fields

import numpy as np

from gate.pairing.alignment import align
from gate.pairing.gains import gains_between
from gate.policy import Policy
from scoring.arrays import FloatArray
from scoring.objectives import has_row_scores, row_scores
from scoring.options import Objective
from scoring.trace import Trace


@dataclass(frozen=True, eq=False)
class PastSteps:
    """One entry for each time. Times may repeat or be out of order: their entries are added."""

    time: FloatArray
    # Of the rows that both fits predicted. The gain and the scores are weighted sums.
    rows: FloatArray
    weight: FloatArray
    gain: FloatArray
    champion_score: FloatArray
    challenger_score: FloatArray
    # Rows whose outcome was impossible to the challenger alone.
    barred_rows: FloatArray
    # Of the champion's rows that the challenger did not predict.
    skipped_rows: FloatArray
    skipped_weight: FloatArray


@dataclass(frozen=True)
class Look:
    # The task's running trials, this one included.
    rivals: int = 1
    # The trial's rows that are not in the traces.
    past: PastSteps | None = None


def past_steps(champion: Trace, challenger: Trace | None, policy: Policy) -> PastSteps:
    """Sums up traces with times. The challenger may lack rows; None lacks them all."""
    rows = champion.rows
    if rows.time is None:
        raise ValueError("Only rows with a time can be summed into past steps.")
    shared = np.zeros(len(rows), dtype=np.bool_)
    if challenger is not None and len(challenger):
        shared = challenger.rows.positions_of(rows) >= 0
    parts = [skipped_steps(champion[~shared])]
    if challenger is not None and row_weights(champion)[shared].any():
        aligned = align(champion, [challenger], policy.model_copy(update={"common_rows": True}))
        parts.append(
            judged_steps(aligned.champion, aligned.challengers[0].trace, aligned.objective)
        )
    return by_time(*parts)


def judged_steps(champion: Trace, challenger: Trace, objective: Objective) -> PastSteps:
    """One entry for each row of two aligned traces."""
    if has_row_scores(champion, objective) and np.isnan(row_scores(champion, objective)).any():
        # Such as an AUC on rows of one class, which is no evidence either way.
        return _entries(champion)
    weights, gains = row_weights(champion), gains_between(champion, challenger, objective)
    if gains is None:
        return _entries(champion, rows=np.ones(len(weights)), weight=weights)
    return _entries(
        champion,
        rows=np.ones(len(weights)),
        weight=weights,
        gain=gains.values * weights.mean(),
        champion_score=row_scores(champion, objective) * weights,
        challenger_score=row_scores(challenger, objective) * weights,
        barred_rows=np.isinf(gains.values).astype(np.float64),
    )


def skipped_steps(champion: Trace) -> PastSteps:
    weights = row_weights(champion)
    return _entries(champion, skipped_rows=np.ones(len(weights)), skipped_weight=weights)


def by_time(*parts: PastSteps) -> PastSteps:
    """Each time once, in order."""
    times, step = np.unique(np.concatenate([part.time for part in parts]), return_inverse=True)
    sums = {
        name: np.bincount(step, np.concatenate([getattr(part, name) for part in parts]), len(times))
        for name in _SUMS
    }
    return PastSteps(times, **{name: each.astype(np.float64) for name, each in sums.items()})


def row_weights(trace: Trace) -> FloatArray:
    return np.ones(len(trace)) if trace.rows.weights is None else trace.rows.weights


_SUMS = [each.name for each in fields(PastSteps) if each.name != "time"]


def _entries(trace: Trace, **sums: FloatArray) -> PastSteps:
    assert trace.rows.time is not None
    zeros = dict.fromkeys(_SUMS, np.zeros(len(trace)))
    return PastSteps(trace.rows.time.astype(np.float64), **(zeros | sums))
