"""Removes records and their arrays, under the task's lock."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

import numpy as np
from sqlalchemy import Table, bindparam, delete, select, update

from app.storage import checksums, feeds, pruned_outcomes, tables, webhooks
from app.storage.database import Transaction
from app.storage.manifests import DAMAGE, Packer, Unpacker
from app.storage.tables import (
    batches,
    blob_uses,
    blobs,
    datasets,
    job_files,
    jobs,
    live_batches,
    outcome_batches,
    past_steps,
    tasks,
    traces,
)
from gate import Attempt
from gate.reuse.views import HashedRows
from scoring.arrays import HashArray

# What the reuse guard remembers, which outlasts its task.
_GUARD = (tables.attempts,)


def drop_task(tx: Transaction, task: str, now: datetime) -> None:
    """From every table that has a `task`, so that a table added later is not missed."""
    own_webhooks = select(tables.webhooks.c.id).filter_by(task=task)
    for webhook in tx.execute(own_webhooks).scalars().all():
        webhooks.remove(tx, webhook)
    tx.execute(delete(job_files).where(job_files.c.job.in_(select(jobs.c.id).filter_by(task=task))))
    spared = {*_GUARD, tables.deletions, blobs, blob_uses}
    for table in reversed(tables.metadata.sorted_tables):
        if "task" in table.c and table not in spared:
            tx.execute(delete(table).filter_by(task=task))
    unguarded = blob_uses.c.table.not_in([table.name for table in _GUARD])
    tx.execute(delete(blob_uses).filter_by(task=task).where(unguarded))
    tx.execute(update(tasks).filter_by(name=task).values(deleted_at=now))


def drop_datasets(tx: Transaction, task: str, ids: Collection[str]) -> None:
    for dataset in ids:
        tx.execute(delete(datasets).filter_by(task=task, id=dataset))
    _release(tx, task, datasets, ids)


def drop_batches(tx: Transaction, task: str, ids: Collection[str]) -> None:
    """With their traces."""
    for batch in ids:
        scored = delete(traces).filter_by(batch=batch).returning(traces.c.id)
        _release(tx, task, traces, tx.execute(scored).scalars().all())
        tx.execute(delete(batches).filter_by(id=batch))
    _release(tx, task, batches, ids)


def empty_live_batches(tx: Transaction, task: str, positions: Collection[int]) -> None:
    """Each still says who sent it, when, and from which artifact."""
    _release(tx, task, live_batches, positions)
    for position in positions:
        key = {"task": task, "position": position}
        checksums.rewrite(tx, live_batches, key, manifest="", pruned=True)
        tx.execute(delete(past_steps).filter_by(task=task, batch=position))


def empty_outcome_batches(tx: Transaction, task: str, positions: Collection[int]) -> None:
    """Before the predictions go, whose columns say which hashes will be asked for."""
    if not positions:
        return
    latest = (feeds.latest_rows(tx, live_batches, task, fit=n) for n in feeds.live_fits(tx, task))
    predicted = {pruned_outcomes.Columns.of(rows) for rows in latest if rows}
    _release(tx, task, outcome_batches, positions)
    for position in positions:
        key = {"task": task, "position": position}
        stored = tx.execute(select(outcome_batches.c.manifest).filter_by(**key)).scalar_one()
        hashes = pruned_outcomes.packed(Unpacker(tx, task).unpack_field(stored, "rows"), predicted)
        manifest = hashes.store(tx, task, outcome_batches.name, str(position))
        checksums.rewrite(tx, outcome_batches, key, manifest=manifest, pruned=True)


def reduce_attempts(tx: Transaction, task: str) -> None:
    """Leaves only the footprints of rounds that are gone: hashes in order would spell out rows."""
    attempts, rounds = tables.attempts, tables.rounds
    whole = select(rounds.c.id).filter_by(position=attempts.c.position, forgotten_by=None).exists()
    query = select(attempts.c.position, attempts.c.manifest).filter_by(task=task).where(~whole)
    in_order = query.where(attempts.c.manifest.contains('{"hashed_rows":', autoescape=True))
    by_rows = defaultdict(list)
    for position, manifest in tx.execute(in_order).all():
        # A damaged one stays as it is, for `verify` to name.
        with suppress(*DAMAGE):
            by_rows[Unpacker(tx, task).field_key(manifest, "rows")].append((position, manifest))
    for alike in by_rows.values():
        unpacker, packer, footprint = Unpacker(tx, task), Packer(), None
        for position, manifest in alike:
            try:
                spent = [unpacker.unpack_field(manifest, name) for name in ("levels", "p_adjusted")]
                footprint = _footprint(unpacker, manifest) if footprint is None else footprint
            except DAMAGE:
                continue
            _release(tx, task, attempts, [position])
            packed = packer.pack(Attempt(footprint, *spent))
            reduced = packed.store(tx, task, attempts.name, str(position))
            checksums.rewrite(tx, attempts, {"position": position}, manifest=reduced)


def _footprint(unpacker: Unpacker, manifest: str) -> HashArray:
    times, keys, constant_keys = (
        unpacker.unpack_field(manifest, "rows", name) for name in ("times", "keys", "constant_keys")
    )
    try:
        outcomes = unpacker.unpack_field(manifest, "rows", "outcomes")
    except DAMAGE:
        # They are the dataset's array, which must go all the same. Times and keys still name rows.
        outcomes = np.zeros_like(times)
    return HashedRows(outcomes, times, keys, constant_keys, None).footprint()


def _release(tx: Transaction, task: str, table: Table, records: Collection[object]) -> None:
    if records:
        uses = delete(blob_uses).filter_by(task=task, table=table.name, record=bindparam("each"))
        tx.execute(uses, [{"each": str(record)} for record in records])
