"""Fits are immutable: a name keeps the artifact, the metadata and the model that it came with."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from pydantic_core import from_json, to_json, to_jsonable_python

from app.errors import ConflictError, NotFoundError
from app.schemas.results import FitOut
from app.schemas.submissions import FitIn
from app.services.auth.access import Caller
from app.services.datasets import stored_seal
from app.services.rounds.parse import Entrant, entrant, restated
from app.storage import fits, tasks, traces
from app.storage.database import Database, Transaction
from app.storage.fits import StoredFit
from app.storage.packing import Unpacker, pack
from scoring.arrays import HashArray
from scoring.candidate import Candidate
from scoring.errors import RefusalError
from scoring.hashing import digest
from scoring.models import Model
from scoring.times import parse_moment

_FIXED = ("artifact_uri", "artifact_digest", "n_params", "metadata")
_CLAIMS = ("train_end", "in_sample", "provenance", "nonnested", "seal")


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


def summary_of(sent: Entrant) -> FitOut:
    said = {field: getattr(sent.spec, field) for field in _FIXED}
    return FitOut(
        name=sent.name, **{key: value for key, value in said.items() if value is not None}
    )


def reconciled(sent: FitOut, stored: FitOut) -> FitOut:
    """The stored fit, if what was sent agrees with it. What was left out agrees with anything."""
    for field in _FIXED:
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
    fit, created = register(tx, task, summary_of(Entrant(name, spec, None)))
    if candidate := entrant(fit.name, spec).candidate:
        _keep_predictions(tx, task, candidate)
    _keep_claims(tx, task, fit.name, spec)
    return fit, created


def completed(tx: Transaction, task: str, sent: Entrant) -> Entrant:
    """The entrant under its stored name, with what was stored with it and is left out now."""
    stored = fits.find(tx, task, sent.name)
    if stored is None:
        if sent.spec.id is not None:
            stored_fit(tx, task, sent.name)
        return sent
    kept = from_json(stored.claims) if stored.claims else {}
    if sent.candidate is None and stored.seal is not None:
        kept["seal"] = stored.seal
    said = {field for field in sent.spec.model_fields_set if getattr(sent.spec, field) is not None}
    spec = sent.spec.model_copy(update={field: kept[field] for field in kept.keys() - said})
    name = stored.summary.name
    candidate = sent.candidate and restated(replace(sent.candidate, name=name), spec)
    return Entrant(name, spec, candidate)


def keep_source(tx: Transaction, task: str, candidate: Candidate) -> None:
    """Keeps the predictions with the fit, so that later rounds need only name it."""
    kept = source_of(tx, task, stored_fit(tx, task, candidate.name))
    if kept is None:
        fits.set_once(tx, task, candidate.name, "source", pack(candidate).store(tx, task))
    elif source_digest(kept) != source_digest(candidate):
        raise changed(candidate.name, "other predictions")


def _keep_predictions(tx: Transaction, task: str, candidate: Candidate) -> None:
    """Those of a fit that a round has scored belong to that round's rows, and to no later ones."""
    scored = traces.latest(tx, task, candidate.name, limit=None)
    if not scored or stored_fit(tx, task, candidate.name).source:
        keep_source(tx, task, candidate)
        return
    sent = fingerprints_of(candidate)
    before = (Unpacker(tx, task).unpack_field(each.manifest, "fingerprints") for each in scored)
    if is_model(candidate) or not any(np.isin(each, sent).all() for each in before):
        raise changed(candidate.name, "other predictions")


def _keep_claims(tx: Transaction, task: str, name: str, spec: FitIn) -> None:
    claims = spec.model_dump(include=set(_CLAIMS), exclude_defaults=True)
    # Once a round has scored it, its traces say what it saw.
    if not claims or traces.latest(tx, task, name, limit=1):
        return
    if spec.train_end is not None:
        parse_moment(spec.train_end, "train_end")
    if spec.seal is not None:
        stored_seal(tx, task, spec.seal, name)
    fits.set_once(tx, task, name, "claims", to_json(claims).decode())
    kept = from_json(str(stored_fit(tx, task, name).claims))
    if field := next((field for field in claims if claims[field] != kept.get(field)), None):
        raise changed(name, f"another `{field}`")


def fingerprints_of(candidate: Candidate) -> HashArray:
    """Sorted, so that the order of the rows does not matter. A model has none."""
    predictions = candidate.predictions
    if isinstance(predictions, Model):
        return np.empty(0, dtype=np.uint64)
    return np.sort(predictions.fingerprints(predictions.size or 1))


def source_of(tx: Transaction, task: str, stored: StoredFit) -> Candidate | None:
    return Unpacker(tx, task).unpack(stored.source) if stored.source else None


def source_digest(candidate: Candidate) -> str:
    bare = Candidate("", candidate.predictions, candidate.rows)
    return digest(pack(bare).manifest)


def is_model(candidate: Candidate | None) -> bool:
    return candidate is not None and isinstance(candidate.predictions, Model)


def _comparable(value: object) -> object:
    return to_jsonable_python(value, inf_nan_mode="null")
