"""The ledger: one append-only hash chain over all changes of champion and all deletions.

A task's champion is whoever its latest entry names; it is stored nowhere else.
"""

import hashlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, insert, select

from app.schemas.tasks import LedgerEntry
from app.storage import sequences
from app.storage.database import Transaction
from app.storage.tables import deletions, ledger, verdicts

GENESIS = "0" * 64
# These never change: the ledger holds digests of them, and redaction must leave them as they are.
_DECISION = (
    *("id", "round_id", "task", "champion", "challenger", "promote", "favored", "objective"),
    *("delta", "p_value", "p_adjusted", "level", "ci", "conditioning", "provenance"),
)


def entry_hash(entry: LedgerEntry) -> str:
    """Null fields are left out, so that a field added later changes no earlier hash."""
    fields = entry.model_dump(exclude={"hash"}, exclude_none=True)
    fields["created_at"] = entry.created_at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    text = json.dumps(fields, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def decision_digest(tx: Transaction, verdict_id: str) -> str | None:
    """Of the stored text's fields, and not of the upgraded ones."""
    document = tx.execute(select(verdicts.c.document).filter_by(id=verdict_id)).scalar()
    if document is None:
        return None
    verdict = json.loads(document)
    return hashlib.sha256(json.dumps([verdict.get(f) for f in _DECISION]).encode()).hexdigest()


def append(tx: Transaction, **fields: Any) -> LedgerEntry:
    decision = fields["verdict_id"] and decision_digest(tx, fields["verdict_id"])
    entry = LedgerEntry(**fields, **next_link(tx), decision_digest=decision, hash="")
    entry = entry.model_copy(update={"hash": entry_hash(entry)})
    tx.execute(insert(ledger), dict(entry))
    return entry


def next_link(tx: Transaction) -> dict[str, Any]:
    """The place in the chain of an entry or a deletion."""
    (position,) = sequences.take(tx, "ledger")
    now, head = datetime.now(UTC), _latest(tx)
    deletion = select(deletions.c.hash).filter_by(position=position - 1)
    return {
        "position": position,
        # Replicas' clocks differ, and `champion?at=` needs times that never run backwards.
        "created_at": max(now, head.created_at) if head else now,
        "previous_hash": tx.execute(deletion).scalar() or (head.hash if head else GENESIS),
    }


def latest(
    tx: Transaction, task: str, *, at: datetime | None = None, before: int | None = None
) -> LedgerEntry | None:
    conditions = [ledger.c.task == task]
    if at is not None:
        conditions.append(ledger.c.created_at <= at)
    if before is not None:
        conditions.append(ledger.c.position < before)
    return _latest(tx, *conditions)


def next_after(tx: Transaction, task: str, position: int) -> LedgerEntry | None:
    return next(iter(page(tx, task, position, limit=1)), None)


def resting_on(tx: Transaction, verdict_id: str) -> LedgerEntry | None:
    """The latest promotion by this verdict, or override of it."""
    return _latest(tx, ledger.c.verdict_id == verdict_id)


def rollbacks_and_overrides(tx: Transaction, task: str) -> list[LedgerEntry]:
    query = select(ledger).where(ledger.c.task == task, ledger.c.kind.in_(["rollback", "override"]))
    return [LedgerEntry(**row._mapping) for row in tx.execute(query.order_by(ledger.c.position))]


def is_undone(tx: Transaction, entry: LedgerEntry) -> bool:
    later = ledger.c.task == entry.task, ledger.c.position > entry.position
    return _latest(tx, *later, ledger.c.undoes == entry.position) is not None


def with_idempotency_key(tx: Transaction, task: str, key: str) -> LedgerEntry | None:
    return _latest(tx, ledger.c.task == task, ledger.c.idempotency_key == key)


def page(tx: Transaction, task: str, after: int, limit: int | None) -> list[LedgerEntry]:
    query = select(ledger).where(ledger.c.task == task, ledger.c.position > after)
    rows = tx.execute(query.order_by(ledger.c.position).limit(limit))
    return [LedgerEntry(**row._mapping) for row in rows]


def newest(tx: Transaction, task: str, limit: int, before: int | None = None) -> list[LedgerEntry]:
    query = select(ledger).where(ledger.c.task == task)
    if before is not None:
        query = query.where(ledger.c.position < before)
    rows = tx.execute(query.order_by(ledger.c.position.desc()).limit(limit))
    return [LedgerEntry(**row._mapping) for row in rows]


def unchecked_entries(tx: Transaction) -> Iterator[LedgerEntry]:
    """Every entry, in order and not validated: the verifier must see what an edit left behind."""
    for row in tx.execute(select(ledger).order_by(ledger.c.position)).all():
        yield LedgerEntry.model_construct(**row._mapping)


def _latest(tx: Transaction, *conditions: ColumnElement[bool]) -> LedgerEntry | None:
    query = select(ledger).where(*conditions).order_by(ledger.c.position.desc())
    row = tx.execute(query.limit(1)).first()
    return LedgerEntry(**row._mapping) if row else None
