"""Traces: a batch's scores on its dataset. They are kept because verdicts rest on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import insert, select

from app.storage.database import Transaction
from app.storage.manifests import Packed
from app.storage.tables import traces
from scoring.hashing import digest


@dataclass(frozen=True)
class StoredTrace:
    batch: str
    options_digest: str
    manifest: str


def add(tx: Transaction, task: str, batch: str, options_digest: str, packed: Packed) -> str:
    trace_id = digest(batch, options_digest, packed.manifest)
    if not tx.execute(select(traces.c.id).where(traces.c.id == trace_id)).first():
        manifest = packed.store(tx, task, "traces", trace_id)
        row = {"id": trace_id, "task": task, "batch": batch, "options_digest": options_digest}
        tx.execute(insert(traces), row | {"manifest": manifest, "created_at": datetime.now(UTC)})
    return trace_id


def latest_manifest(tx: Transaction, batch: str, options_digest: str | None) -> str | None:
    """Under those options, or under any."""
    query = select(traces.c.manifest).filter_by(batch=batch)
    if options_digest is not None:
        query = query.filter_by(options_digest=options_digest)
    return tx.execute(query.order_by(traces.c.created_at.desc()).limit(1)).scalar()


def by_id(tx: Transaction, trace_ids: Sequence[str]) -> list[StoredTrace]:
    columns = traces.c.id, traces.c.batch, traces.c.options_digest, traces.c.manifest
    rows = tx.execute(select(*columns).where(traces.c.id.in_(trace_ids)))
    found = {row.id: StoredTrace(*row[1:]) for row in rows}
    return [found[trace_id] for trace_id in trace_ids]
