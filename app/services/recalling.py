"""Finds a fit's stored trace for a round's rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from app.schemas.results import FitOut
from app.services.rounds.score import Contender
from app.storage import datasets, traces
from app.storage.database import Transaction
from app.storage.packing import Unpacker
from app.storage.traces import StoredTrace
from scoring.arrays import IntArray
from scoring.outcomes import Outcomes, outcomes_differ
from scoring.rows import Rows

# How many of a fit's latest traces are searched row by row. Equal datasets are found at any age.
_SEARCHED = 8


@dataclass(frozen=True, eq=False)
class Overlap:
    """A stored trace that has some of the rows, and the same observations on them."""

    stored: StoredTrace
    rows: Rows
    # Where each of the rows that were asked for is in it, or -1.
    places: IntArray

    @property
    def shared(self) -> int:
        return int(np.count_nonzero(self.places >= 0))

    @property
    def whole(self) -> bool:
        return self.shared == len(self.places) == len(self.rows)


def recalled(unpacker: Unpacker, fit: FitOut, stored: StoredTrace) -> Contender:
    """A fit as an earlier round scored it."""
    trace = unpacker.unpack(stored.manifest)
    candidate = unpacker.unpack(stored.source) if stored.source else None
    dataset = datasets.load(unpacker, stored.dataset) if candidate and stored.dataset else None
    return Contender(fit, candidate, dataset, trace.nonnested, trace, stored.options_digest)


def best_of(found: list[StoredTrace], *, in_sample: bool) -> StoredTrace | None:
    """Of traces on the same rows, the latest of those with the wanted stamp and the most in it."""
    return max(found, key=lambda t: (t.in_sample == in_sample, bool(t.elpd_digest)), default=None)


def overlaps(
    tx: Transaction, task: str, fit: str, rows: Rows, y: Outcomes | None
) -> Iterator[Overlap]:
    """Newest first. A revised observation makes other rows of them all."""
    for stored in traces.latest(tx, task, fit, _SEARCHED):
        unpacker = Unpacker(tx, task)
        own: Rows = unpacker.unpack_field(stored.manifest, "rows")
        if own.columns_text != rows.columns_text:
            continue
        overlap = Overlap(stored, own, own.positions_of(rows))
        joinable = rows.identified and not (rows.ambiguous or own.ambiguous)
        if not overlap.shared or not (joinable or overlap.whole):
            continue
        own_y, found = unpacker.unpack_field(stored.manifest, "y"), overlap.places >= 0
        if y is None or own_y is None:
            agree = y is None and own_y is None
        else:
            agree = not outcomes_differ(y[found], own_y[overlap.places[found]]).any()
        if agree:
            yield overlap


def nearest(
    tx: Transaction, task: str, fit: str, rows: Rows, y: Outcomes | None, *, in_sample: bool
) -> StoredTrace | None:
    """For rows that challengers' files may have set: the fit's trace that has most of them.

    The round takes all of that trace, so the gate sees every row that a challenger lacks.
    """
    found = list(overlaps(tx, task, fit, rows, y))
    best = max(found, key=lambda overlap: (overlap.shared, len(overlap.rows)), default=None)
    # A trace on a corner of the rows, such as one site, must not stand for them all.
    if best is None or 2 * best.shared < len(rows) or _has_news(Unpacker(tx, task), best, rows):
        return None
    alike = [each.stored for each in found if np.array_equal(each.rows.ids, best.rows.ids)]
    return best_of(alike, in_sample=in_sample)


def _has_news(unpacker: Unpacker, overlap: Overlap, rows: Rows) -> bool:
    """Outcomes that came after the trace's round must be judged, not left out."""
    extra = overlap.places < 0
    if rows.time is None or not extra.any():
        return bool(extra.any())
    dataset = datasets.load(unpacker, overlap.stored.dataset) if overlap.stored.dataset else None
    known = dataset.rows[dataset.scored] if dataset else overlap.rows
    return bool(rows.time.max() > np.asarray(known.time).max())
