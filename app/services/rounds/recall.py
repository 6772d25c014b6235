"""The stored predictions of a fit that a round only names."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from app.schemas.results import FitOut
from app.services.rounds.fit import ResolvedFit
from app.services.rounds.overlap import Overlap, overlaps
from app.services.rounds.parse import RowsFrom
from app.storage import batches, datasets
from app.storage.batches import Batch
from app.storage.database import Transaction
from app.storage.manifests import Unpacker
from scoring.arrays import BoolArray
from scoring.dataset import Dataset
from scoring.hashing import digest
from scoring.rows import Rows


@dataclass(frozen=True)
class RoundRows:
    dataset: Dataset | None
    # The first fit's own rows, which stand in for a dataset if they have times.
    timed_rows: Rows | None
    source: RowsFrom

    @cached_property
    def scored(self) -> Rows | None:
        return self.dataset.scored_rows if self.dataset else self.timed_rows

    @cached_property
    def digest(self) -> str | None:
        if self.dataset is not None:
            return self.dataset.digest
        return None if self.timed_rows is None else digest(np.sort(self.timed_rows.ids))


def as_stored(unpacker: Unpacker, summary: FitOut, batch: Batch) -> ResolvedFit:
    """A batch on the dataset that it came with."""
    dataset = datasets.load(unpacker, batch.dataset) if batch.dataset else None
    candidate = unpacker.unpack(batch.manifest)
    return ResolvedFit(summary, candidate, dataset, batch.rows_digest, batch=batch.id)


def recall(
    tx: Transaction, task: str, summary: FitOut, rows: RoundRows, in_sample: bool, *, reigns: bool
) -> ResolvedFit | None:
    """From the batch that predicts most of the rows, if any may stand for the fit on them."""

    def merit(batch: Batch) -> tuple[bool, bool]:
        return batch.in_sample == in_sample, batch.elpd_digest is not None

    if same_rows := batches.on_rows(tx, task, summary.name, rows.digest):
        return as_stored(Unpacker(tx, task), summary, max(same_rows, key=merit))
    if rows.scored is None:
        ahead = batches.first(tx, task, summary.name, ahead=True)
        if ahead is None or batches.has_met_a_dataset(tx, task, summary.name):
            return None
        return ResolvedFit(summary, Unpacker(tx, task).unpack(ahead.manifest), None)
    # A challenger's files must not decide which of the champion's rows count.
    source = rows.source if reigns else RowsFrom.DATASET
    found = partial(overlaps, tx, task, summary.name, rows.scored, rows.dataset)

    def best_of(newest_first: Iterator[Overlap]) -> Overlap | None:
        return max(
            _usable(newest_first, source),
            key=lambda overlap: (overlap.predicted.sum(), merit(overlap.batch), overlap.lost),
            default=None,
        )

    best = best_of(found())
    if best is not None and best.newly_observed and rows.scored.time is None:
        # A later batch with other outcomes may have taken those rows.
        best = best_of(found(all_revised=True))
    if best is None:
        return None
    if best.newly_observed or _is_scored_anew(best):
        return ResolvedFit(summary, best.on_round(), rows.dataset, rows.digest)
    return as_stored(best.unpacker, summary, best.batch)


def _is_scored_anew(overlap: Overlap) -> bool:
    """On the round's dataset wherever it can be, since that may have other weights or columns."""
    return overlap.joins_the_round and not overlap.lost and overlap.batch.kind != "unkept"


def _usable(newest_first: Iterator[Overlap], source: RowsFrom) -> Iterator[Overlap]:
    # Rows that a later round judged with other outcomes, or beside rows that are now left out.
    taken: BoolArray | np.bool_ = np.False_
    for overlap in newest_first:
        new = overlap.predicted & ~overlap.seen
        free = overlap.batch.ahead or not (new & taken).any()
        if overlap.agrees and free and _may_stand(overlap, source):
            yield overlap
        if overlap.lost or not overlap.agrees:
            taken = taken | overlap.seen


def _may_stand(overlap: Overlap, source: RowsFrom) -> bool:
    if overlap.trained_on_some or _misses_news(overlap, source):
        return False
    if not overlap.newly_observed:
        if overlap.lost:
            # It enters with all of its rows, so that the gate sees each that a challenger lacks.
            return source is not RowsFrom.DATASET
        return _is_scored_anew(overlap) or overlap.rows.weights is None
    if source is RowsFrom.FITS and overlap.dataset is not None and overlap.own_rows is not None:
        # Rows that the challengers skipped would pass as not yet observed.
        return bool((overlap.dataset.rows.positions_of(overlap.own_rows) >= 0).all())
    # Whoever has seen its scores could otherwise keep just the rows that suit them.
    return not overlap.lost or not overlap.seen.any()


def _misses_news(overlap: Overlap, source: RowsFrom) -> bool:
    """Outcomes that came after the batch's round must be judged, not left out."""
    if overlap.batch.ahead:
        return False
    missed = overlap.rows[~overlap.predicted & ~overlap.seen]
    if source is RowsFrom.DATASET or missed.time is None or not len(missed):
        return len(missed) > 0
    return bool(missed.time.max() > np.asarray(overlap.observed.time).max())
