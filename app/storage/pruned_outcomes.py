"""Hashes of the rows whose outcomes were pruned. A prediction of one is still late."""

from collections.abc import Collection
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select

from app.storage.batches import may_reach, span_of
from app.storage.database import Transaction
from app.storage.manifests import Packed, Unpacker, pack
from app.storage.tables import outcome_batches
from scoring.arrays import BoolArray, HashArray
from scoring.errors import RefusalError
from scoring.rows import Rows, row_ids


class Columns(NamedTuple):
    """Those that identify a feed's rows."""

    timed: bool
    keys: tuple[str, ...]

    @classmethod
    def of(cls, rows: Rows) -> "Columns":
        return cls(rows.time is not None, tuple(sorted(rows.keys)))

    def shared_with(self, other: "Columns") -> "Columns":
        return Columns(self.timed and other.timed, tuple(sorted({*self.keys} & {*other.keys})))

    def ids(self, rows: Rows) -> HashArray:
        keys = {name: rows.keys[name] for name in self.keys}
        return row_ids(len(rows), rows.time if self.timed else None, keys)


def packed(rows: Rows, predicted: Collection[Columns]) -> Packed:
    """By all of their columns and, in `narrower`, by those that each fit's predictions have."""
    own = Columns.of(rows)
    narrower = sorted({own.shared_with(each) for each in predicted} - {own})
    whole, *parts = ({"ids": np.sort(c.ids(rows)), **c._asdict()} for c in (own, *narrower))
    hashes: Any = whole | {"narrower": parts}
    return pack(hashes)


def among(tx: Transaction, task: str, rows: Rows) -> BoolArray:
    """Which of these rows are such. They may have keys that outcomes lack, as a horizon is."""
    feed = outcome_batches.c
    query = select(feed.manifest, feed.first_time, feed.last_time).filter_by(task=task, pruned=True)
    if span := span_of(rows):
        query = query.where(may_reach(outcome_batches, *span))
    found, ids = np.zeros(len(rows), dtype=np.bool_), cache(partial(Columns.ids, rows=rows))
    for manifest, first, last in tx.execute(query).all():
        pruned = Unpacker(tx, task).unpack(manifest)
        parts = pruned, *pruned.get("narrower", ())
        kept = {Columns(each["timed"], each["keys"]): each["ids"] for each in parts}
        own = next(iter(kept))
        shared = own.shared_with(Columns.of(rows))
        if (hashes := kept.get(shared)) is not None:
            found |= hashes.take(hashes.searchsorted(ids(shared)), mode="clip") == ids(shared)
        elif shared.timed:
            time = np.asarray(rows.time).astype(np.float64)
            found |= (first <= time) & (time <= last)
        else:
            names = ", ".join(f"`{name}`" for name in ("time",) * own.timed + own.keys)
            raise RefusalError(
                "key_mismatch",
                f"Outcomes of this task were pruned, and are now known only by {names} together; "
                "send those columns, so that late rows can be told from new ones.",
                rows[:1].names(),
            )
    return found
