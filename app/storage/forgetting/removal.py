"""Removes records and their arrays, under the task's lock."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Table, bindparam, delete, select, update

from app.storage import checksums, feeds, pruned_outcomes, tables, webhooks
from app.storage.database import Transaction
from app.storage.manifests import Unpacker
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
    release_arrays(tx, task, datasets, ids)


def drop_batches(tx: Transaction, task: str, ids: Collection[str]) -> None:
    """With their traces."""
    for batch in ids:
        scored = delete(traces).filter_by(batch=batch).returning(traces.c.id)
        release_arrays(tx, task, traces, tx.execute(scored).scalars().all())
        tx.execute(delete(batches).filter_by(id=batch))
    release_arrays(tx, task, batches, ids)


def empty_live_batches(tx: Transaction, task: str, positions: Collection[int]) -> None:
    """Each still says who sent it, when, and from which artifact."""
    release_arrays(tx, task, live_batches, positions)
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
    release_arrays(tx, task, outcome_batches, positions)
    for position in positions:
        key = {"task": task, "position": position}
        stored = tx.execute(select(outcome_batches.c.manifest).filter_by(**key)).scalar_one()
        hashes = pruned_outcomes.packed(Unpacker(tx, task).unpack_field(stored, "rows"), predicted)
        manifest = hashes.store(tx, task, outcome_batches.name, str(position))
        checksums.rewrite(tx, outcome_batches, key, manifest=manifest, pruned=True)


def release_arrays(tx: Transaction, task: str, table: Table, records: Collection[object]) -> None:
    if records:
        uses = delete(blob_uses).filter_by(task=task, table=table.name, record=bindparam("each"))
        tx.execute(uses, [{"each": str(record)} for record in records])
