"""A name stands for one model: what is sent under it must agree with what is on record."""

import numpy as np

from app.errors import ConflictError
from app.services.fits import changed, is_model
from app.services.lineup import Lineup
from app.services.recalling import Overlap, overlaps
from app.services.rounds.score import ScoredRound, options_digest
from app.storage import traces
from app.storage.database import Transaction
from app.storage.packing import Unpacker
from app.storage.traces import StoredTrace
from gate.pairing.gains import gains_between
from scoring.options import Objective
from scoring.trace import Trace

# Draws that are made anew, or sums in another order, move a score by less than these.
_NOISE_SES, _NOISE_SHARE = 5, 1e-4
_FEWEST_ROWS = 8


def check_same_dataset(tx: Transaction, new: StoredTrace) -> None:
    """Under the task's lock."""
    earlier = traces.on_rows(tx, new.task, new.fit, new.rows_digest)
    if any(each.predictions_digest != new.predictions_digest for each in earlier):
        raise changed(new.fit, "other predictions for these rows")
    if new.elpd_digest and any(each.elpd_digest not in (None, new.elpd_digest) for each in earlier):
        raise changed(new.fit, "another `elpd_pointwise` for these rows")
    if earlier and not new.in_sample and all(each.in_sample for each in earlier):
        raise changed(new.fit, "these rows marked `in_sample`")


def check_other_datasets(tx: Transaction, task: str, lineup: Lineup, scored: ScoredRound) -> None:
    """One more row or column makes another dataset, but no other rows of the rest."""
    if lineup.rows_digest is None:
        return
    # Forecasts of a holdout may rest on training rows that were revised since.
    whole_series = lineup.dataset is None or lineup.dataset.holdout_after is None
    options = options_digest(scored.policy.scoring_options())
    for seat, trace in zip(lineup.seats, scored.traces, strict=True):
        known = seat.recalled or traces.on_rows(tx, task, trace.name, lineup.rows_digest)
        if known or is_model(seat.contender.candidate):
            continue
        for overlap in overlaps(tx, task, trace.name, trace.rows, trace.y):
            unpacker, found = Unpacker(tx, task), overlap.places >= 0
            before = unpacker.unpack_field(overlap.stored.manifest, "fingerprints")
            if np.array_equal(before[overlap.places[found]], trace.fingerprints[found]):
                continue
            if overlap.whole and whole_series:
                raise changed(trace.name, "other predictions for these rows")
            if seat is lineup.seats[0] and overlap.stored.options_digest == options:
                _check_no_weaker(unpacker, overlap, trace, scored.policy.objective)


def _check_no_weaker(
    unpacker: Unpacker, overlap: Overlap, champion: Trace, objective: Objective | None
) -> None:
    """A champion cannot take a new name, so its job may send fresh draws for rows it has met."""
    found = overlap.places >= 0
    then, now = unpacker.unpack(overlap.stored.manifest)[overlap.places[found]], champion[found]
    alike = (then.scores.levels, then.conditioning == "in_sample") == (
        now.scores.levels,
        now.conditioning == "in_sample",
    )
    gains = gains_between(then, now, objective) if objective and alike else None
    if objective is None or gains is None:
        return
    if not gains.barred_rows:
        noise = _NOISE_SES * gains.values.std() / np.sqrt(len(now))
        rounding = _NOISE_SHARE * np.median(np.abs(then.scores.objectives[objective]))
        if len(now) < _FEWEST_ROWS or gains.mean >= -max(noise, rounding):
            return
    raise ConflictError(
        "fit_conflict",
        f"The champion '{now.name}' is stored with other predictions for {len(now)} of these rows, "
        f"and the ones sent have a clearly worse `{objective}` there; send its own predictions, or "
        "only rows that it has not met.",
        now.rows.describe(gains.values < 0),
    )
