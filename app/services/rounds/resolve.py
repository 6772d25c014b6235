"""Step 2: completes a parsed round from the record: the champion, stored fits, seals, the pin."""

from dataclasses import dataclass, replace

import numpy as np

from app.errors import ConflictError
from app.schemas.submissions import FitIn
from app.services.datasets import stored_dataset, stored_seal
from app.services.fits import changed, predictions_digest, reconciled, stored_fit
from app.services.rounds.fit import ResolvedFit
from app.services.rounds.parse import ParsedRound, RowsFrom, SentFit
from app.services.rounds.recall import RoundRows, recall
from app.services.rounds.score import options_digest
from app.services.state import TaskState
from app.services.submissions import summary_of, with_claims
from app.storage import batches, fits, forgotten_batches, traces
from app.storage.database import Transaction
from app.storage.manifests import Unpacker
from scoring import holdout
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.times import is_calendar, parse_moment


@dataclass(frozen=True)
class ResolvedRound:
    rows: RoundRows
    # The champion, then the challengers.
    fits: tuple[ResolvedFit, ...]
    # How many batches those fits had on record.
    batches_seen: int


def resolve_round(tx: Transaction, state: TaskState, parsed: ParsedRound) -> ResolvedRound:
    champion, *challengers = sent = [
        _completed(tx, state.task, each) for each in (_champion(state, parsed), *parsed.challengers)
    ]
    if state.champion not in (None, champion.name):
        raise ConflictError(
            "champion_mismatch",
            f"The champion of '{state.task}' is '{state.champion}', not '{champion.name}'; "
            "send that fit, or leave the champion out.",
        )
    if any(challenger.name == champion.name for challenger in challengers):
        message = f"'{champion.name}' is the champion; a challenger needs a name of its own."
        raise ConflictError("already_champion", message)
    dataset = _dataset(tx, state, parsed.dataset, challengers)
    own_rows = next((each.candidate.rows for each in sent if each.candidate), None)
    fixed = state.policy.dataset or (dataset and dataset.holdout_after is not None)
    rows = RoundRows(
        dataset,
        own_rows if own_rows is not None and own_rows.time is not None else None,
        RowsFrom.DATASET if fixed else parsed.rows_from,
    )
    if parsed.champion is None and rows.digest is None:
        raise RefusalError(
            "predictions_needed",
            f"With no dataset and no times, nothing tells which rows these are; send the champion "
            f"'{champion.name}' with the round.",
        )
    seen = batches.count(tx, state.task, [each.name for each in sent])
    return ResolvedRound(rows, tuple(_resolve_fit(tx, state, each, rows) for each in sent), seen)


def _champion(state: TaskState, parsed: ParsedRound) -> SentFit:
    if parsed.champion is not None:
        return parsed.champion
    if state.champion is None:
        message = f"Task '{state.task}' has no champion yet; its first round must send one."
        raise ConflictError("no_champion", message)
    return SentFit(state.champion, FitIn(in_sample=True) if parsed.in_sample else FitIn(), None)


def _completed(tx: Transaction, task: str, sent: SentFit) -> SentFit:
    """Under its stored name, with what was said about it ahead and is left out now."""
    stored = stored_fit(tx, task, sent.name) if sent.spec.id else fits.find(tx, task, sent.name)
    if stored is None:
        return sent
    kept = stored.claims | ({"seal": stored.seal} if stored.seal and not sent.candidate else {})
    said = {field for field in sent.spec.model_fields_set if getattr(sent.spec, field) is not None}
    spec = sent.spec.model_copy(update={field: kept[field] for field in kept.keys() - said})
    name = stored.summary.name
    return SentFit(
        name, spec, sent.candidate and with_claims(replace(sent.candidate, name=name), spec)
    )


def _dataset(
    tx: Transaction, state: TaskState, dataset: Dataset | None, challengers: list[SentFit]
) -> Dataset | None:
    sealed = next((c for c in challengers if c.spec.seal and not c.spec.in_sample), None)
    if dataset is not None and dataset.holdout_after is None and sealed is not None:
        seal = stored_seal(tx, state.task, str(sealed.spec.seal), sealed.name)
        dataset = holdout.split(dataset, seal.train_end)
    pin = state.policy.dataset
    if not pin:
        return dataset
    pinned = stored_dataset(tx, state.task, pin)
    if dataset is None or not dataset.matches(pinned.digest):
        raise RefusalError(
            "dataset_pinned",
            f"The policy of '{state.task}' pins dataset {pin}, and these are other rows; "
            "leave the dataset out, or have an admin pin another.",
        )
    if dataset.digest == pinned.digest:
        return dataset
    # It was pinned with no attributes or weights, and only an admin may change what is judged.
    return replace(dataset, rows=replace(dataset.rows, attributes={}, weights=None))


def _resolve_fit(tx: Transaction, state: TaskState, sent: SentFit, rows: RoundRows) -> ResolvedFit:
    task, reigns = state.task, sent.name == state.champion
    summary, known_seal = summary_of(sent.name, sent.spec), None
    if stored := fits.find(tx, task, sent.name):
        summary, known_seal = reconciled(summary, stored.summary), stored.seal
    model, model_digest = _stored_model(tx, task, sent)
    seal = sent.spec.seal or (known_seal if reigns and model else None)

    from_record = sent.candidate is None or model is not None
    if from_record and (fit := recall(tx, task, summary, rows, sent.spec.in_sample, reigns=reigns)):
        fit = _recalled_with_claims(fit, sent.spec, reigns=reigns)
    elif candidate := sent.candidate or (model and with_claims(model, sent.spec)):
        fit = ResolvedFit(summary, candidate, rows.dataset, rows.digest)
    else:
        forgotten = " Some were deleted or pruned: on those rows, send the very same ones."
        note = forgotten if forgotten_batches.of_fit(tx, task, sent.name) else ""
        raise RefusalError(
            "predictions_needed",
            f"Fit '{sent.name}' has no stored predictions for these rows and observations; send "
            f"them with the round.{note}",
        )
    fit = replace(fit, model_digest=model_digest)

    if fit.batch and seal in (None, known_seal):
        trace = traces.latest_manifest(tx, fit.batch, options_digest(state.policy))
        return replace(fit, stored_trace=Unpacker(tx, task).unpack(trace) if trace else None)
    if model:
        fit = replace(fit, candidate=_trained_as_stored(fit.candidate, model))
    return _sealed(tx, task, replace(fit, batch=None), seal, proven=reigns and seal == known_seal)


def _recalled_with_claims(fit: ResolvedFit, spec: FitIn, *, reigns: bool) -> ResolvedFit:
    """A recalled fit with what the request says of it. New claims make it another batch."""

    def claims(each: Candidate) -> tuple[object, ...]:
        return each.in_sample, each.provenance, str(each.train_end), id(each.elpd_pointwise)

    # Only a challenger can ask for the family-swap tests.
    now = with_claims(
        replace(fit.candidate, nonnested=fit.candidate.nonnested and not reigns), spec
    )
    same = claims(now) == claims(fit.candidate)
    return replace(fit, candidate=now, batch=fit.batch if same else None)


def _stored_model(tx: Transaction, task: str, sent: SentFit) -> tuple[Candidate | None, str | None]:
    """The model that the name stands for already, if any; and the digest of the fit's model."""
    batch = batches.first(tx, task, sent.name, kind="model")
    if batch is None:
        is_model = sent.candidate is not None and sent.candidate.predictions.kind == "model"
        return None, predictions_digest(sent.candidate) if sent.candidate and is_model else None
    model = Unpacker(tx, task).unpack(batch.manifest)
    if sent.candidate and predictions_digest(sent.candidate) != predictions_digest(model):
        raise changed(sent.name, "another model")
    return model, batch.digest


def _trained_as_stored(model: Candidate, stored: Candidate) -> Candidate:
    """The same parameters saw the same rows, whatever a later round says or leaves out."""
    known = stored.sealed_through if stored.train_end is None else stored.train_end
    if known is None:
        return model
    ends = [end for end in (known, model.train_end) if end is not None]
    return replace(
        model, train_end=np.max([e for e in ends if is_calendar(e) == is_calendar(known)])
    )


def _sealed(
    tx: Transaction, task: str, fit: ResolvedFit, seal_id: str | None, *, proven: bool
) -> ResolvedFit:
    """A champion's `proven` seal holds on later rows too: its training still ended there."""
    if seal_id is None or fit.candidate.in_sample:
        return fit
    seal = stored_seal(tx, task, seal_id, fit.name)
    if not proven and (fit.dataset is None or not fit.dataset.matches(seal.dataset_digest)):
        raise RefusalError(
            "bad_seal",
            f"The seal of '{fit.name}' was written for other data or another window (its "
            f"training rows end at {seal.train_end}); split this dataset and fit again.",
        )
    candidate = replace(fit.candidate, sealed_through=parse_moment(seal.train_end, "seal"))
    return replace(fit, candidate=candidate, seal=seal_id)
