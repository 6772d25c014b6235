"""Adds a batch to a live fit. Whether a row is late is settled under the task's lock."""

from dataclasses import dataclass, replace

import numpy as np

from app.errors import ConflictError
from app.readers.feeds import read_predictions
from app.schemas.results import Page
from app.schemas.trials import LiveBatchOut, PredictionsIn, PredictionsOut
from app.services.auth.access import Caller
from app.services.fits import register, stored_fit
from app.services.state import task_state
from app.services.submissions import Files, candidate_of, checked_name, summary_of, with_fit_in_file
from app.services.trials.matching import (
    StoredOutcomes,
    check_identified,
    check_joinable,
    first_and_last,
    refuse_pinned,
)
from app.storage import feeds, fits, pruned_outcomes, tasks
from app.storage.database import Database, Transaction
from app.storage.manifests import Unpacker, pack
from app.storage.tables import live_batches, outcome_batches
from gate import Policy
from scoring import score
from scoring.arrays import BoolArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.kinds import GivenScores, PredictedLabels, Probabilities, Samples
from scoring.kinds.base import RowPredictions
from scoring.labels import Labels
from scoring.outcomes import Outcomes
from scoring.rows import Rows
from scoring.stacking import form_of, trimmed, values_per_row
from scoring.times import moment_value

_OWN_SCORES = ("score", "loss")


@dataclass(frozen=True)
class _Sorted:
    """A batch's rows, as the record stood at `version`."""

    version: tuple[int, int]
    new: BoolArray
    late: BoolArray


def add_predictions(
    database: Database, caller: Caller, task: str, request: PredictionsIn, files: Files
) -> tuple[PredictionsOut, bool]:
    """The answer, and whether any row was new."""
    caller.require("submitter", task)
    request = with_fit_in_file(request, files)
    with database.read() as tx:
        state = task_state(tx, task)
        refuse_pinned(state)
        name = stored_fit(tx, task, request.id).summary.name if request.id else request.name
        like = _earlier_rows(tx, task, name) or _earlier_rows(tx, task, state.champion)
    candidate, reading = _parsed(name, request, files, like)
    rows, predictions = _checked(candidate, request, state.policy, like)
    with database.read() as tx:
        known = fits.find(tx, task, candidate.name)
        candidate = replace(candidate, name=known.summary.name if known else candidate.name)
        found = _sort(tx, task, candidate.name, rows, predictions)
    with database.write() as tx:
        tasks.get(tx, task, lock=True)
        if feeds.version(tx, task) != found.version:
            found = _sort(tx, task, candidate.name, rows, predictions)
        if found.new.any():
            _store(tx, caller, task, request, candidate, found)
    added, late = int(found.new.sum()), int(found.late.sum())
    return PredictionsOut(fit=candidate.name, added=added, late=late, reading=reading), added > 0


def list_batches(
    database: Database, caller: Caller, task: str, after: int, limit: int
) -> Page[LiveBatchOut]:
    caller.require("reader", task)
    with database.read() as tx:
        tasks.get(tx, task)
        found = feeds.page(tx, task, after, limit)
    return Page[LiveBatchOut](items=found, next=str(found[-1].position if found else after))


def _earlier_rows(tx: Transaction, task: str, fit: str | None) -> Rows | None:
    return feeds.latest_rows(tx, live_batches, task, fit=fit)


def _parsed(
    name: str | None, request: PredictionsIn, files: Files, like: Rows | None
) -> tuple[Candidate, list[str]]:
    read, notes = None, list[str]()
    if source := request.file or request.hub:
        read, notes = read_predictions(files(source), name, request.read, like)
    name = name or (checked_name(read.name) if read else None)
    candidate = candidate_of(name, request, read, request.read.time_zone) if name else None
    if candidate is None:
        raise RefusalError(
            "invalid_request", "A batch needs its fit's `name`, and `predictions` or a `file`."
        )
    return candidate, notes


def _checked(
    candidate: Candidate, request: PredictionsIn, policy: Policy, like: Rows | None
) -> tuple[Rows, RowPredictions]:
    predictions = candidate.predictions
    needs_outcomes = (
        predictions.kind in ("model", "scalar")
        or (isinstance(predictions, GivenScores) and _given(predictions) not in _OWN_SCORES)
        or (isinstance(predictions, Samples) and predictions.log_density is not None)
        or candidate.elpd_pointwise is not None
    )
    if needs_outcomes or candidate.in_sample or request.seal:
        raise RefusalError(
            "not_a_prediction",
            "A live trial takes predictions of rows whose outcomes are still to come, or your own "
            "`score` or `loss` alone. A `model`, log scores, `in_sample` and seals belong in a "
            "round; there, `test: sequential` lets you look again as the rows grow.",
        )
    assert isinstance(predictions, RowPredictions)
    rows = check_identified(candidate.rows, f"The predictions of '{candidate.name}'", like)
    # Scored on made-up outcomes, so that a bad value is refused now and spoils no later look.
    options = Policy(scale=policy.scale).scoring_options()
    score(replace(candidate, y=None), Dataset(_any_outcomes(predictions, len(rows)), rows), options)
    return rows, predictions


def _given(scores: GivenScores) -> str:
    names = [name for name, value in scores if isinstance(value, np.ndarray)] + [*scores.streams]
    return " ".join(names).removeprefix("own_")


def _form(predictions: RowPredictions) -> str:
    own = isinstance(predictions, GivenScores) and _given(predictions)
    return form_of(predictions) + (f" of `{own}`" if own else "")


def _any_outcomes(predictions: RowPredictions, size: int) -> Outcomes:
    first = np.zeros(size, dtype=np.intp)
    if isinstance(predictions, Probabilities):
        return Labels.of(predictions.classes)[first]
    if isinstance(predictions, PredictedLabels):
        return Labels.of([*predictions.values.names[:1].to_pylist(), ""])[first]
    return np.ones(size)


def _sort(tx: Transaction, task: str, fit: str, rows: Rows, predictions: RowPredictions) -> _Sorted:
    version, form = feeds.version(tx, task), _form(predictions)
    last = feeds.latest(tx, live_batches, task, fit=fit)
    if last is not None and last.form != form:
        raise RefusalError(
            "form_mismatch",
            f"The earlier batches of '{fit}' have {last.form[:500]}, and this one has "
            f"{form[:500]}; send the same, or give this fit a new name.",
            rows[:1].names(),
        )
    check_identified(rows, f"The predictions of '{fit}'", _earlier_rows(tx, task, fit))
    if observed := feeds.latest_rows(tx, outcome_batches, task):
        check_joinable(rows, observed)
    new, late = np.ones(len(rows), dtype=np.bool_), np.zeros(len(rows), dtype=np.bool_)
    for record in feeds.manifests_near(tx, live_batches, task, rows, fit=fit):
        unpacker = Unpacker(tx, task)
        places = unpacker.unpack_field(record.manifest, "rows").positions_of(rows)
        if (stored := places >= 0).any():
            before = unpacker.unpack_field(record.manifest, "predictions").take(places[stored])
            _refuse_changes(fit, rows[stored], before, predictions.take(stored))
            new, late = new & ~stored, late | (stored & record.late)
    if records := feeds.manifests_near(tx, outcome_batches, task, rows):
        observed = StoredOutcomes.of(Unpacker(tx, task), records).rows
        late |= new & (first_and_last(rows, observed)[0] >= 0)
    return _Sorted(version, new, late | (new & pruned_outcomes.among(tx, task, rows)))


def _refuse_changes(fit: str, rows: Rows, before: RowPredictions, now: RowPredictions) -> None:
    differ = before.fingerprints(len(rows)) != now.fingerprints(len(rows))
    if differ.any():
        raise ConflictError(
            "fit_conflict",
            f"Fit '{fit}' has other predictions stored for {differ.sum()} of these rows, and they "
            "never change. If these are newer forecasts of the same times, tell them apart by a "
            "`horizon` or `origin` key; if they are another model's, give it a new name.",
            rows.describe(differ),
        )


def _store(
    tx: Transaction,
    caller: Caller,
    task: str,
    request: PredictionsIn,
    candidate: Candidate,
    found: _Sorted,
) -> None:
    rows, predictions, end = candidate.rows, candidate.predictions, candidate.train_end
    assert rows is not None
    assert isinstance(predictions, RowPredictions)
    # A retrained recipe brings another artifact, so only the first batch describes the fit.
    if fits.find(tx, task, candidate.name) is None:
        register(tx, task, summary_of(candidate.name, request))
    for late in (True, False):
        if (kept := found.new & (found.late == late)).any():
            own, provenance = trimmed(rows[kept]), candidate.provenance
            part = Candidate(candidate.name, predictions.take(kept), own, provenance=provenance)
            feeds.add_predictions(
                tx,
                task,
                rows[kept],
                pack(part),
                _form(predictions),
                values_per_row(predictions),
                fit=candidate.name,
                late=late,
                train_end=None if end is None else moment_value(end),
                submitted_by=caller.name,
                **request.model_dump(include={"artifact_uri", "artifact_digest", "metadata"}),
            )
