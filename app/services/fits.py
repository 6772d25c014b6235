"""Fits are immutable: a name keeps the artifact, the metadata and the model that it came with."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from app.errors import ConflictError, NotFoundError
from app.schemas.results import FitOut
from app.schemas.submissions import FitIn
from app.services.auth.access import Caller
from app.services.datasets import stored_seal
from app.services.submissions import FIXED_FIELDS, candidate_of, summary_of
from app.storage import batches, feeds, fits, forgotten_batches, tasks, traces
from app.storage.batches import Batch
from app.storage.database import Database, Transaction
from app.storage.fits import StoredFit
from app.storage.forgotten_batches import ForgottenBatch, values_digest
from app.storage.manifests import Unpacker, candidate_digest, pack
from scoring.arrays import HashArray
from scoring.candidate import Candidate
from scoring.errors import RefusalError
from scoring.models import Model
from scoring.times import parse_moment

_CLAIMS = {"train_end", "in_sample", "provenance", "nonnested", "seal"}


def store_fit(database: Database, caller: Caller, task: str, spec: FitIn) -> tuple[FitOut, bool]:
    """The fit, and whether it is new."""
    caller.require("submitter", task)
    with database.write() as tx:
        tasks.get(tx, task, lock=True)
        return register_spec(tx, task, spec)


def get_fit(database: Database, caller: Caller, task: str, name_or_id: str) -> FitOut:
    caller.require("reader", task)
    with database.read() as tx:
        return stored_fit(tx, task, name_or_id).summary


def list_fits(database: Database, caller: Caller, task: str) -> list[FitOut]:
    caller.require("reader", task)
    with database.read() as tx:
        tasks.get(tx, task)
        return fits.every(tx, task)


def stored_fit(tx: Transaction, task: str, name_or_id: str) -> StoredFit:
    stored = fits.find(tx, task, name_or_id)
    if stored is None:
        raise NotFoundError("fit_not_found", f"Task '{task}' has no fit '{name_or_id}'.")
    return stored


def as_deployed(tx: Transaction, task: str, fit: FitOut, at: datetime | None = None) -> FitOut:
    """A live fit is a recipe that may be retrained, and stands for its latest artifact."""
    batch = feeds.latest_artifact(tx, task, fit.name, at)
    if batch is None:
        return fit
    latest = batch.model_dump(include={"artifact_uri", "artifact_digest"})
    return fit.model_copy(update=latest | {"metadata": batch.metadata or fit.metadata})


def live_metadata(tx: Transaction, task: str, name: str) -> dict[str, JsonValue]:
    """The latest that was reported, unless the fit has moved on to another artifact since."""
    fit, batch = stored_fit(tx, task, name).summary, feeds.latest_with_metadata(tx, task, name)
    then = as_deployed(tx, task, fit, batch.created_at) if batch else fit
    now = as_deployed(tx, task, fit)
    if (then.artifact_uri, then.artifact_digest) != (now.artifact_uri, now.artifact_digest):
        return {}
    return (batch.metadata if batch else None) or fit.metadata


def reconciled(sent: FitOut, stored: FitOut) -> FitOut:
    """The stored fit, if what was sent agrees with it. What was left out agrees with anything."""
    for field in FIXED_FIELDS:
        said, kept = (_comparable(getattr(fit, field)) for fit in (sent, stored))
        # A count of parameters may come late, for a family swap: it changes nothing deployed.
        if said not in (None, {}, kept) and not (field == "n_params" and kept is None):
            raise changed(stored.name, f"another `{field}`")
    return (
        stored if sent.n_params is None else stored.model_copy(update={"n_params": sent.n_params})
    )


def changed(name: str, what: str) -> ConflictError:
    return ConflictError(
        "fit_conflict",
        f"Fit '{name}' is stored with {what}, and a fit never changes; give this one a new name.",
    )


def register(tx: Transaction, task: str, fit: FitOut) -> tuple[FitOut, bool]:
    """Under the task's lock."""
    if stored := fits.find(tx, task, fit.name):
        if (fit := reconciled(fit, stored.summary)).n_params != stored.summary.n_params:
            fits.rewrite(tx, task, fit)
        return fit, False
    # Random, because ids are looked up before names: nobody may take a later id as a name.
    marks = {"id": f"fit_{secrets.token_hex(12)}", "created_at": datetime.now(UTC)}
    fit = fit.model_copy(update=marks)
    fits.add(tx, task, fit)
    return fit, True


def register_spec(tx: Transaction, task: str, spec: FitIn) -> tuple[FitOut, bool]:
    name = stored_fit(tx, task, spec.id).summary.name if spec.id else spec.name
    if name is None or spec.file is not None:
        raise RefusalError("invalid_request", "A fit needs a `name`; files go with a round.")
    fit, created = register(tx, task, summary_of(name, spec))
    if candidate := candidate_of(fit.name, spec):
        candidate.checked_size()
        _keep_predictions(tx, task, candidate)
    _keep_claims(tx, task, fit.name, spec)
    return fit, created


def predictions_digest(candidate: Candidate) -> str:
    """Of its predictions and their rows, whatever is said about them."""
    rows = candidate.rows and replace(candidate.rows, zoned=None)
    return candidate_digest(Candidate("", candidate.predictions, rows))


def _keep_predictions(tx: Transaction, task: str, candidate: Candidate) -> None:
    """Only ahead of the fit's first round; after that, they must be ones that it has."""
    stored = batches.near(tx, task, candidate.name)
    forgotten = forgotten_batches.of_fit(tx, task, candidate.name)
    if not (stored or forgotten):
        own = predictions_digest(candidate)
        batches.add(tx, task, candidate, pack(candidate), candidate.rows, digest=own, ahead=True)
    elif any(_repeats(Unpacker(tx, task), batch, candidate) for batch in stored):
        return
    elif not forgotten or candidate.predictions.kind == "model":
        raise changed(candidate.name, "other predictions")
    elif not _repeats_forgotten(forgotten, candidate):
        raise ConflictError(
            "fit_conflict",
            f"Predictions of '{candidate.name}' were deleted or pruned, and their digests do not "
            "confirm these; send them with a round, or give this fit a new name.",
        )


def _repeats_forgotten(forgotten: list[ForgottenBatch], sent: Candidate) -> bool:
    own, values = predictions_digest(sent), values_digest(sorted_fingerprints(sent))
    return any(each.digest == own or each.values_digest == values for each in forgotten)


def _repeats(unpacker: Unpacker, batch: Batch, sent: Candidate) -> bool:
    if batch.ahead or "model" in (batch.kind, sent.predictions.kind):
        return predictions_digest(unpacker.unpack(batch.manifest)) == predictions_digest(sent)
    # A round may have read them from a file, in another order.
    trace = str(traces.latest_manifest(unpacker.tx, batch.id, None))
    scored = unpacker.unpack_field(trace, "fingerprints")
    return bool(np.isin(scored, sorted_fingerprints(sent)).all())


def sorted_fingerprints(candidate: Candidate) -> HashArray:
    predictions = candidate.predictions
    assert not isinstance(predictions, Model)
    return np.sort(predictions.fingerprints(predictions.size or 1))


def _keep_claims(tx: Transaction, task: str, name: str, spec: FitIn) -> None:
    claims = spec.model_dump(include=_CLAIMS, exclude_defaults=True)
    # Once a round has scored it, its batches say what it saw.
    if not claims or batches.first(tx, task, name, ahead=False):
        return
    if forgotten_batches.of_fit(tx, task, name, ahead=False):
        return
    if spec.train_end is not None:
        parse_moment(spec.train_end, "train_end")
    if spec.seal is not None:
        stored_seal(tx, task, spec.seal, name)
    kept = stored_fit(tx, task, name).claims
    if not kept:
        fits.keep_claims(tx, task, name, claims)
    elif field := next((field for field in claims if claims[field] != kept.get(field)), None):
        raise changed(name, f"another `{field}`")


def _comparable(value: object) -> object:
    return to_jsonable_python(value, inf_nan_mode="null")
