"""Which of a fit's stored predictions are for a round's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from app.services.rounds.batch_outlines import BatchScreen
from app.storage import batches, datasets
from app.storage.batches import Batch
from app.storage.database import Transaction
from app.storage.manifests import Unpacker
from scoring.arrays import BoolArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.outcomes import outcomes_differ
from scoring.rows import Rows


@dataclass(frozen=True, eq=False)
class Overlap:
    """A stored batch, beside the scored `rows` of a round and its `dataset`."""

    unpacker: Unpacker
    batch: Batch
    rows: Rows
    dataset: Dataset | None

    @cached_property
    def own_dataset(self) -> Dataset | None:
        """The one that it was judged on. A batch that came ahead takes the round's."""
        if self.batch.ahead:
            return self.dataset
        return datasets.load(self.unpacker, self.batch.dataset) if self.batch.dataset else None

    @cached_property
    def candidate(self) -> Candidate:
        candidate: Candidate = self.unpacker.unpack(self.batch.manifest)
        return candidate

    @cached_property
    def named_rows(self) -> Rows | None:
        """None where its predictions follow their dataset's order."""
        rows: Rows | None = self.unpacker.unpack_field(self.batch.manifest, "rows")
        return rows

    @cached_property
    def own_rows(self) -> Rows | None:
        """One for each of its predictions; None if nothing tells which they are."""
        own = self.own_dataset
        if self.named_rows is not None or own is None:
            return self.named_rows
        if own.holdout_after is None and not self.batch.ahead:
            return own.rows
        size = self.candidate.predictions.size
        if size in (None, len(own.rows)):
            return own.rows
        return own.rows[own.held_out] if size == own.held_out.sum() else None

    @cached_property
    def observed(self) -> Rows:
        """The rows that its round could score, whether or not it predicts them."""
        own = self.own_dataset
        if self.batch.ahead or self.own_rows is None:
            return self.rows[:0]
        return self.own_rows if own is None else own.scored_rows

    @cached_property
    def predicted(self) -> BoolArray:
        """Which of the round's rows it has a prediction for."""
        named = _among(self.rows, self.own_rows)
        if self.own_rows is None or self.batch.kind == "unkept" or not (named & ~self.seen).any():
            return named
        # A row that was not scored may hold a null.
        return _among(self.rows, self.candidate.given_on(self.own_rows).rows)

    @cached_property
    def seen(self) -> BoolArray:
        """Which of the round's rows its own round had observed already."""
        return _among(self.rows, self.observed)

    @cached_property
    def lost(self) -> int:
        """How many of the rows that it was judged on the round lacks."""
        return int(_among(self.observed, self.own_rows).sum() - (self.predicted & self.seen).sum())

    @property
    def newly_observed(self) -> bool:
        return bool((self.predicted & ~self.seen).any())

    @property
    def trained_on_some(self) -> bool:
        """Whether the round scores rows that were for training in the batch's own round."""
        own = self.own_dataset
        return own is not None and bool(_among(self.rows, own.rows[~own.held_out]).any())

    @property
    def is_whole(self) -> bool:
        """Whether it is for just the round's rows."""
        if self.batch.ahead and self.own_rows is not None:
            sizes = len(self.rows), len(self.dataset.rows if self.dataset else self.rows)
            return bool(self.predicted.all()) and len(self.own_rows) in sizes
        return bool((self.predicted & self.seen).all()) and not self.lost

    @property
    def joins_the_round(self) -> bool:
        """Whether its predictions can be scored on the round's dataset."""
        own, ours = self.own_dataset, self.dataset
        if own is None or ours is None or (_joinable(own.rows) and _joinable(ours.rows)):
            return True
        return np.array_equal(own.rows.ids, ours.rows.ids)

    def on_round(self) -> Candidate:
        """Its predictions, ready to be joined to the round's dataset, whose weights then hold."""
        placed = self.own_rows if _joinable(self.rows) and not self.batch.ahead else None
        rows, own = self.named_rows or placed, self.own_dataset
        if rows is not None and own is not None and own.rows.weights is not None:
            rows = replace(rows, weights=None)
        if rows is None or self.batch.kind == "unkept":
            return replace(self.candidate, rows=rows)
        return self.candidate.given_on(rows)

    @cached_property
    def revised(self) -> BoolArray:
        """Which of the round's rows had another outcome in its round."""
        own, ours, revised = self.own_dataset, self.dataset, np.zeros_like(self.seen)
        if own is not None and ours is not None:
            places = self.observed.positions_of(self.rows)[self.seen]
            before = own.y[own.scored][places]
            revised[self.seen] = outcomes_differ(ours.y[ours.scored][self.seen], before)
        return revised

    @cached_property
    def agrees(self) -> bool:
        """Whether the rows that it shares with the round are really the same rows."""
        if (self.own_dataset is None) != (self.dataset is None):
            return False
        by_position = not (self.batch.ahead or _joinable(self.rows))
        if by_position and not (self.seen.any() if self.joins_the_round else self.is_whole):
            return False
        # A fresh holdout may use ids 1 to n again, and forecasts may rest on what was revised.
        return not self.revised.any()

    @property
    def is_revised_a_little(self) -> bool:
        """Whether these are its timed rows, most of them with the outcomes that they had."""
        return self.rows.timed and 0 < 2 * self.revised.sum() < self.seen.sum()


def overlaps(
    tx: Transaction,
    task: str,
    fit: str,
    rows: Rows,
    dataset: Dataset | None,
    *,
    all_revised: bool = False,
) -> Iterator[Overlap]:
    """Newest first. `rows` are the dataset's scored rows or, without one, a fit's timed rows.

    Unless `all_revised`, it may leave out untimed batches that had other outcomes on these rows.
    """
    judged = batches.first(tx, task, fit, ahead=False) is not None
    near: Iterable[Batch]
    if rows.time is None and dataset is not None:
        near = _screened(tx, task, fit, BatchScreen(rows, dataset), all_revised)
    else:
        near = batches.near(tx, task, fit, rows)
    for batch in near:
        overlap = Overlap(Unpacker(tx, task), batch, rows, dataset)
        # Predictions that came ahead with no times belong to the first round that they meet.
        spent = batch.ahead and judged and getattr(overlap.named_rows, "time", None) is None
        if batch.kind != "model" and not spent and overlap.predicted.any():
            yield overlap


def _screened(
    tx: Transaction, task: str, fit: str, screen: BatchScreen, all_revised: bool
) -> Iterator[Batch]:
    samples = {
        batch_id: b"" if outline is None or all_revised else outline.rest
        for batch_id, outline in batches.screened(tx, task, fit, screen.may_share_rows)
    }
    revised = screen.revised(list(samples.values())) if any(samples.values()) else repeat(False)
    return (batches.get(tx, each) for each, out in zip(samples, revised, strict=False) if not out)


def _among(rows: Rows, others: Rows | None) -> BoolArray:
    if others is None or others.columns_text != rows.columns_text:
        return np.zeros(len(rows), dtype=np.bool_)
    return others.positions_of(rows) >= 0


def _joinable(rows: Rows) -> bool:
    return rows.identified and not rows.ambiguous
