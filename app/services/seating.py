"""What each fit of a round is scored from: what was sent, what was kept, or a stored trace."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.schemas.results import FitOut
from app.schemas.submissions import FitIn
from app.services.datasets import id_of, stored_seal
from app.services.fits import (
    changed,
    fingerprints_of,
    is_model,
    reconciled,
    source_digest,
    source_of,
    summary_of,
)
from app.services.recalling import best_of, nearest, overlaps, recalled
from app.services.rounds.parse import Entrant, restated
from app.services.rounds.score import Contender
from app.storage import fits, traces
from app.storage.database import Transaction
from app.storage.fits import StoredFit
from app.storage.packing import Unpacker
from app.storage.traces import StoredTrace
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.hashing import digest
from scoring.rows import Rows
from scoring.times import is_calendar, parse_moment


@dataclass(frozen=True)
class Seat:
    contender: Contender
    seal: str | None
    # The dataset that its stored, positional predictions are now tied to.
    binds: str | None = None
    # The stored trace that it comes from, which keeps its own rows and dataset.
    recalled: StoredTrace | None = None


@dataclass
class Seater:
    tx: Transaction
    task: str
    dataset: Dataset | None
    # The first fit's own rows, which stand in for a dataset if they have times.
    timed_rows: Rows | None
    # Whether the challengers' files may have decided which rows the round has.
    open_rows: bool

    @cached_property
    def rows_digest(self) -> str | None:
        if self.dataset is not None:
            return self.dataset.digest
        return None if self.timed_rows is None else digest(np.sort(self.timed_rows.ids))

    def seat(self, sent: Entrant, *, reigns: bool) -> Seat:
        stored = fits.find(self.tx, self.task, sent.name)
        fit = reconciled(summary_of(sent), stored.summary) if stored else summary_of(sent)
        kept = source_of(self.tx, self.task, stored) if stored else None
        model = kept if is_model(kept) else None
        if model and sent.candidate and source_digest(model) != source_digest(sent.candidate):
            raise changed(sent.name, "another model")
        if stored and (sent.candidate is None or model):
            return self._from_record(sent, fit, stored, kept, reigns=reigns)
        if sent.candidate is None:
            raise _predictions_needed(sent.name)
        proven = reigns and stored is not None and stored.seal == sent.spec.seal
        seat = self._seated(sent, fit, sent.candidate, sent.spec.seal, proven=proven)
        if kept is None or traces.latest(self.tx, self.task, sent.name, limit=1):
            return seat
        # The first round of a fit that was stored ahead of it.
        if np.array_equal(fingerprints_of(kept), fingerprints_of(sent.candidate)):
            return replace(seat, binds=self._binding)
        if _may_be_same_rows(kept, sent.candidate, self.dataset):
            raise changed(sent.name, "other predictions")
        return replace(seat, binds="other rows")

    @property
    def _binding(self) -> str:
        return id_of(self.dataset) if self.dataset else "none"

    def _from_record(
        self, sent: Entrant, fit: FitOut, stored: StoredFit, kept: Candidate | None, *, reigns: bool
    ) -> Seat:
        seal = sent.spec.seal or (stored.seal if reigns else None)
        proven = reigns and seal == stored.seal
        if earlier := self._stored_trace(sent, computable=is_model(kept), reigns=reigns):
            contender = recalled(Unpacker(self.tx, self.task), fit, earlier)
            if seal == stored.seal and _says_nothing_new(sent.spec, contender):
                said = reigns or "nonnested" in sent.spec.model_fields_set
                nonnested = sent.spec.nonnested if said else contender.nonnested
                return Seat(replace(contender, nonnested=nonnested), seal, recalled=earlier)
            if contender.candidate and not is_model(kept):
                # Its predictions are scored again on their own dataset, under the new claims.
                own = replace(self, dataset=contender.dataset)
                again = restated(contender.candidate, sent.spec)
                return replace(own._seated(sent, fit, again, seal, proven=proven), recalled=earlier)
        candidate = sent.candidate or (kept and restated(kept, sent.spec))
        if candidate is None:
            raise _predictions_needed(sent.name)
        if kept and is_model(kept):
            return self._seated(sent, fit, _trained_as_kept(candidate, kept), seal, proven=proven)
        seat = self._seated(sent, fit, candidate, seal, proven=proven)
        if candidate.rows is not None and candidate.rows.time is not None:
            if reigns and self._may_cut(candidate.rows):
                raise _predictions_needed(sent.name)
            return seat
        if stored.bound_dataset not in (None, self._binding):
            raise _predictions_needed(sent.name)
        return replace(seat, binds=self._binding)

    def _stored_trace(self, sent: Entrant, *, computable: bool, reigns: bool) -> StoredTrace | None:
        tx, task, dataset, in_sample = self.tx, self.task, self.dataset, sent.spec.in_sample
        found = traces.on_rows(tx, task, sent.name, self.rows_digest)
        if found or computable:
            return best_of(found, in_sample=in_sample)
        rows = dataset.rows[dataset.scored] if dataset else self.timed_rows
        y = dataset.y[dataset.scored] if dataset else None
        if rows is None:
            return None
        if reigns and self.open_rows:
            return nearest(tx, task, sent.name, rows, y, in_sample=in_sample)
        found = [each.stored for each in overlaps(tx, task, sent.name, rows, y) if each.whole]
        return best_of(found, in_sample=in_sample)

    def _may_cut(self, rows: Rows) -> bool:
        """Whether rows that a challenger skipped would pass as not yet observed."""
        if not self.open_rows or self.dataset is None:
            return False
        return bool((self.dataset.rows.positions_of(rows) < 0).any())

    def _seated(
        self, sent: Entrant, fit: FitOut, candidate: Candidate, seal_id: str | None, *, proven: bool
    ) -> Seat:
        """A champion's `proven` seal holds on later rows too: its training still ended there."""
        if seal_id is not None and not candidate.in_sample:
            seal = stored_seal(self.tx, self.task, seal_id, sent.name)
            if not proven and (self.dataset is None or self.dataset.digest != seal.dataset_digest):
                raise RefusalError(
                    "bad_seal",
                    f"The seal of '{sent.name}' was written for other data or another window (its "
                    f"training rows end at {seal.train_end}); split this dataset and fit again.",
                )
            candidate = replace(candidate, sealed_through=parse_moment(seal.train_end, "seal"))
        contender = Contender(fit, candidate, self.dataset, sent.spec.nonnested)
        return Seat(contender, None if candidate.in_sample else seal_id)


def _trained_as_kept(model: Candidate, kept: Candidate) -> Candidate:
    """The same parameters saw the same rows, whatever a later round says or leaves out."""
    known = kept.sealed_through if kept.train_end is None else kept.train_end
    if known is None:
        return model
    ends = [end for end in (known, model.train_end) if end is not None]
    return replace(
        model, train_end=np.max([e for e in ends if is_calendar(e) == is_calendar(known)])
    )


def _says_nothing_new(spec: FitIn, contender: Contender) -> bool:
    trace = contender.stored_trace
    assert trace is not None
    in_sample = trace.conditioning == "in_sample"
    return (
        spec.elpd_pointwise is None
        and spec.provenance in (None, trace.provenance)
        and ("in_sample" not in spec.model_fields_set or spec.in_sample == in_sample)
        and (spec.train_end is None or parse_moment(spec.train_end, "train_end") == trace.train_end)
    )


def _may_be_same_rows(kept: Candidate, sent: Candidate, dataset: Dataset | None) -> bool:
    rows = sent.rows or (dataset.rows if dataset else None)
    if kept.rows is not None and rows is not None:
        return np.array_equal(np.sort(kept.rows.ids), np.sort(rows.ids))
    return kept.predictions.size in (None, sent.predictions.size, len(rows or ()))


def _predictions_needed(name: str) -> RefusalError:
    return RefusalError(
        "predictions_needed",
        f"Fit '{name}' has no stored predictions for exactly these rows; send them with the round.",
    )
