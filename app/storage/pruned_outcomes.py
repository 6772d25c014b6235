"""Hashes of the rows whose outcomes were pruned. A prediction of one is still late."""

from typing import Any

import numpy as np
from sqlalchemy import select

from app.storage.batches import span_of
from app.storage.database import Transaction
from app.storage.manifests import Packed, Unpacker, pack
from app.storage.tables import outcome_batches
from scoring.arrays import BoolArray
from scoring.rows import Rows, row_ids


def packed(rows: Rows) -> Packed:
    ids = np.sort(row_ids(len(rows), rows.time, rows.keys))
    hashes: Any = {"ids": ids, "timed": rows.time is not None, "keys": tuple(rows.keys)}
    return pack(hashes)


def among(tx: Transaction, task: str, rows: Rows) -> BoolArray:
    """Which of these rows are such. They may have keys that outcomes lack, as a horizon is."""
    feed = outcome_batches.c
    query = select(feed.manifest).filter_by(task=task, pruned=True)
    if span := span_of(rows):
        reaches = (feed.first_time <= span[1]) & (feed.last_time >= span[0])
        query = query.where(reaches | feed.first_time.is_(None))
    found, ids = np.zeros(len(rows), dtype=np.bool_), None
    for manifest in tx.execute(query).scalars().all():
        pruned = Unpacker(tx, task).unpack(manifest)
        if ids is None:
            # All of a task's outcomes have the same columns.
            keys = {name: rows.keys[name] for name in pruned["keys"] if name in rows.keys}
            ids = row_ids(len(rows), rows.time if pruned["timed"] else None, keys)
        found |= pruned["ids"].take(pruned["ids"].searchsorted(ids), mode="clip") == ids
    return found
