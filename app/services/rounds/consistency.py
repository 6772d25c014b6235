"""A name stands for one model: what is sent under it must agree with what is on record."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from app.errors import ConflictError
from app.services.fits import changed
from app.services.rounds.fit import ResolvedFit
from app.services.rounds.overlap import Overlap, overlaps
from app.services.rounds.resolve import ResolvedRound
from app.services.rounds.score import ScoredRound
from app.storage import batches
from app.storage.database import Transaction
from gate import Policy, judge
from scoring import score
from scoring.arrays import BoolArray
from scoring.errors import RefusalError
from scoring.kinds.base import RowPredictions
from scoring.trace import Trace

# Fresh draws must hardly ever be taken for another model, nor sums in another order at all.
_REDRAW_ALPHA, _ROUNDING_SHARE = 1e-5, 1e-4


def check_same_rows(
    tx: Transaction, task: str, fit: ResolvedFit, digest: str, elpd_digest: str | None
) -> None:
    """Against batches on the very same dataset. Quick enough for the task's lock."""
    model = batches.first(tx, task, fit.name, kind="model")
    if model is not None and model.digest != digest:
        raise changed(fit.name, "another model")
    earlier = batches.on_rows(tx, task, fit.name, fit.rows_digest)
    if any(each.digest != digest for each in earlier):
        raise changed(fit.name, "other predictions for these rows")
    if elpd_digest and any(each.elpd_digest not in (None, elpd_digest) for each in earlier):
        raise changed(fit.name, "another `elpd_pointwise` for these rows")
    if earlier and not fit.candidate.in_sample and all(each.in_sample for each in earlier):
        raise changed(fit.name, "these rows marked `in_sample`")


def check_shared_rows(
    tx: Transaction, task: str, resolved: ResolvedRound, scored: ScoredRound
) -> None:
    """Against other batches: one more row or column makes another dataset, but no other rows."""
    rows = resolved.rows.scored
    for fit, trace in zip(resolved.fits, scored.traces, strict=True):
        if rows is None or fit.model_digest or batches.on_rows(tx, task, fit.name, fit.rows_digest):
            continue
        # A champion cannot take a new name, so its job may draw afresh for rows that it has met.
        may_redraw = fit is resolved.fits[0] and batches.first(tx, task, fit.name, ahead=False)
        unchecked = np.ones(len(trace), dtype=np.bool_)
        for overlap in overlaps(tx, task, fit.name, rows, resolved.rows.dataset):
            shared = _check_batch(overlap, fit, trace, unchecked, scored.policy, bool(may_redraw))
            if not (unchecked := unchecked & ~shared).any():
                break


def _check_batch(
    overlap: Overlap,
    fit: ResolvedFit,
    trace: Trace,
    unchecked: BoolArray,
    policy: Policy,
    may_redraw: bool,
) -> BoolArray:
    """The trace's rows that it was checked on."""
    batch, own_rows = overlap.batch, overlap.own_rows
    assert own_rows is not None
    places = own_rows.positions_of(trace.rows)
    comparable = batch.kind != "unkept" and (
        batch.ahead or batch.in_sample == fit.candidate.in_sample
    )
    shared = unchecked & (places >= 0) & comparable
    if not shared.any():
        return shared
    stored = overlap.candidate.predictions
    assert isinstance(stored, RowPredictions)
    differ = shared & (stored.fingerprints(len(own_rows))[places] != trace.fingerprints)
    if differ.any() and not may_redraw:
        conflict = changed(fit.name, f"other predictions for {differ.sum()} of these rows")
        raise ConflictError(conflict.code, conflict.message, trace.rows.describe(differ))
    if differ.any() and _is_weaker(overlap, trace[shared], policy):
        raise ConflictError(
            "fit_conflict",
            f"The champion '{fit.name}' is stored with other predictions for {differ.sum()} of "
            f"these rows, and the ones sent have a clearly worse `{policy.objective}` there; send "
            "its own predictions, or only rows that it has not met.",
            trace.rows.describe(differ),
        )
    return shared


def _is_weaker(overlap: Overlap, sent: Trace, policy: Policy) -> bool:
    """Whether the champion as sent loses to itself as stored."""
    test = Policy(
        objective=policy.objective,
        test="paired_t",
        alpha=_REDRAW_ALPHA,
        require_calibration=False,
        allow_mixed_provenance=True,
    )
    # Predictions of another kind cannot be compared, and may be all that the policy now admits.
    with suppress(RefusalError):
        options = policy.scoring_options(sent.scores.levels)
        stored = score(overlap.candidate, overlap.own_dataset, options)
        places = stored.rows.positions_of(sent.rows)
        before = replace(stored[places[places >= 0]], name="")
        judgement = judge(before, [sent[places >= 0]], test)
        (verdict,), rounding = judgement.verdicts, _ROUNDING_SHARE * abs(judgement.table[0].score)
        return verdict.favored == "champion" and not -verdict.delta < rounding
    return False
