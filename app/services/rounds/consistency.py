"""A name stands for one model: what is sent under it must agree with what is on record."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from app.errors import ConflictError
from app.services.fits import changed, sorted_fingerprints
from app.services.rounds.fit import ResolvedFit
from app.services.rounds.forgotten import check_forgotten_rows
from app.services.rounds.overlap import Overlap, overlaps
from app.services.rounds.resolve import ResolvedRound
from app.services.rounds.score import ScoredRound, options_digest
from app.storage import batches, forgotten_batches, traces
from app.storage.batches import Batch
from app.storage.database import Transaction
from app.storage.forgotten_batches import ForgottenBatch
from app.storage.manifests import Unpacker
from gate import Policy, judge
from scoring import score
from scoring.errors import RefusalError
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
    stored = batches.on_rows(tx, task, fit.name, fit.rows_digest)
    if any(each.digest != digest for each in stored):
        raise changed(fit.name, "other predictions for these rows")
    forgotten = []
    if fit.rows_digest:
        forgotten = forgotten_batches.of_fit(tx, task, fit.name, rows_digest=fit.rows_digest)
    if any(each.digest != digest for each in forgotten):
        raise ConflictError(
            "fit_conflict",
            f"The predictions of '{fit.name}' for these rows were deleted or pruned, and their "
            "digest shows that these are others; send the very same ones, or only rows that it has "
            "not met. A challenger may also take a new name.",
        )
    earlier: list[Batch | ForgottenBatch] = [*stored, *forgotten]
    if elpd_digest and any(each.elpd_digest not in (None, elpd_digest) for each in earlier):
        raise changed(fit.name, "another `elpd_pointwise` for these rows")
    if earlier and not fit.candidate.in_sample and all(each.in_sample for each in earlier):
        raise changed(fit.name, "these rows marked `in_sample`")


def check_shared_rows(
    tx: Transaction, task: str, resolved: ResolvedRound, scored: ScoredRound
) -> None:
    """Against other batches: one more row or column makes another dataset, but no other rows."""
    rows, dataset = resolved.rows.scored, resolved.rows.dataset
    # Forecasts of a holdout may rest on training rows that were revised since.
    whole_series = dataset is None or dataset.holdout_after is None
    for fit, trace in zip(resolved.fits, scored.traces, strict=True):
        if fit.model_digest or batches.on_rows(tx, task, fit.name, fit.rows_digest):
            continue
        if dataset is None:
            _check_ahead(tx, task, fit)
        if rows is None:
            continue
        unconfirmed, checked = np.ones(len(rows), np.bool_), np.zeros(len(rows), np.bool_)
        forecast = np.zeros_like(checked)
        for overlap in overlaps(tx, task, fit.name, rows, dataset):
            alike = overlap.batch.ahead or overlap.batch.in_sample == fit.candidate.in_sample
            if not (alike and (unconfirmed & overlap.predicted).any()):
                continue
            if overlap.is_revised_a_little:
                _check_unrevised(overlap, trace, scored.policy, reigns=fit is resolved.fits[0])
                forecast |= overlap.predicted
                checked |= overlap.predicted & overlap.seen & ~overlap.revised
            if not overlap.agrees:
                continue
            forecast |= overlap.predicted
            # Predictions of rows that had no outcome yet were held against nothing in their round.
            checked |= overlap.predicted & (overlap.seen | overlap.batch.ahead)
            # A champion cannot take a new name, so its job may draw afresh for rows it has met.
            may_redraw = fit is resolved.fits[0] and not (overlap.is_whole and whole_series)
            if _check_batch(overlap, trace, scored.policy, may_redraw=may_redraw):
                # These were checked against all older batches in their own round.
                unconfirmed &= ~(overlap.predicted & overlap.seen)
        checked, forecast = (rows[e].positions_of(trace.rows) >= 0 for e in (checked, forecast))
        check_forgotten_rows(
            tx, task, fit, trace, checked, forecast, reigns=fit is resolved.fits[0]
        )


def _check_ahead(tx: Transaction, task: str, fit: ResolvedFit) -> None:
    """With no dataset, only their number tells that predictions are for the same rows."""
    ahead = batches.first(tx, task, fit.name, ahead=True)
    if ahead is None or batches.first(tx, task, fit.name, ahead=False):
        return
    stored, sent = Unpacker(tx, task).unpack(ahead.manifest), fit.candidate
    by_position = stored.rows is None or sent.rows is None
    old, new = sorted_fingerprints(stored), sorted_fingerprints(sent)
    if by_position and len(old) == len(new) and (old != new).any():
        raise changed(fit.name, "other predictions")


def _check_batch(overlap: Overlap, sent: Trace, policy: Policy, *, may_redraw: bool) -> bool:
    """Whether the shared rows have the very same predictions."""
    stored = _stored_trace(overlap, policy)
    places = stored.rows.positions_of(sent.rows)
    stored, sent = stored[places[places >= 0]], sent[places >= 0]
    differ = stored.fingerprints != sent.fingerprints
    if not differ.any():
        return True
    exactly = "a last digit counts, as when a spreadsheet rounds it"
    error = changed(sent.name, f"other predictions for {differ.sum()} of these rows ({exactly})")
    message = error.message
    if may_redraw:
        if not _is_weaker(replace(stored, name=""), sent, policy):
            return False
        message = (
            f"The champion '{sent.name}' is stored with other predictions for {differ.sum()} of "
            "these rows, and the ones sent score clearly worse there; send its own predictions, or "
            "only rows that it has not met."
        )
    raise ConflictError(error.code, message, sent.rows.describe(differ))


def _check_unrevised(overlap: Overlap, sent: Trace, policy: Policy, *, reigns: bool) -> None:
    """Forecasts may move with revised outcomes, but not so far in a challenger's favour."""
    stored, kept = _stored_trace(overlap, policy), overlap.rows[overlap.seen & ~overlap.revised]
    places = stored.rows.positions_of(sent.rows)
    shared = (places >= 0) & (kept.positions_of(sent.rows) >= 0)
    before, now = replace(stored[places[shared]], name=""), sent[shared]
    differ = before.fingerprints != now.fingerprints
    if differ.any() and _is_weaker(*((before, now) if reigns else (now, before)), policy):
        raise ConflictError(
            "fit_conflict",
            f"Fit '{sent.name}' is stored with other predictions for {differ.sum()} rows whose "
            f"outcomes were not revised, and the ones sent score clearly "
            f"{'worse' if reigns else 'better'} there; send the forecasts that it made then.",
            now.rows.describe(differ),
        )


def _stored_trace(overlap: Overlap, policy: Policy) -> Trace:
    """It has at least the rows that the batch shares with the round."""
    tx, batch = overlap.unpacker.tx, overlap.batch
    # Where only a trace was kept, it is better than nothing under any options.
    wanted = None if batch.kind == "unkept" else options_digest(policy)
    if not overlap.newly_observed and (found := traces.latest_manifest(tx, batch.id, wanted)):
        trace: Trace = overlap.unpacker.unpack(found)
        return trace
    options = Policy(scale=policy.scale, seed=policy.seed).scoring_options()
    if overlap.newly_observed:
        return score(overlap.on_round(), overlap.dataset, options)
    return score(overlap.candidate, overlap.own_dataset, options)


def _is_weaker(first: Trace, second: Trace, policy: Policy) -> bool:
    """Whether one version of a fit loses to another, on the first score that both give."""
    for objective in (policy.objective, *first.scores.objectives):
        test = Policy(
            objective=objective,
            test="paired_t",
            alpha=_REDRAW_ALPHA,
            require_calibration=False,
            allow_mixed_provenance=True,
        )
        with suppress(RefusalError):
            # The two rounds may have weighted the rows differently.
            judgement = judge(replace(first, rows=second.rows), [second], test)
            (verdict,), size = judgement.verdicts, abs(judgement.table[0].score)
            return verdict.favored == "champion" and not -verdict.delta < _ROUNDING_SHARE * size
    return False
