"""The record of each deletion and pruning. They are links of the ledger's hash chain."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Row, func, insert, select, update

from app.schemas.deletions import Deletion
from app.schemas.tasks import LedgerEntry
from app.storage import formats, ledger
from app.storage.database import Transaction
from app.storage.tables import deletions, rounds


def append(tx: Transaction, entries: Sequence[LedgerEntry] = (), **fields: Any) -> Deletion:
    """`entries` have just left the ledger's table, and stay in the chain as part of this."""
    link = ledger.next_link(tx)
    if entries and entries[-1].position == link["position"] - 1:
        link["previous_hash"] = entries[-1].hash
    deletion = Deletion(**fields, **link, entries=list(entries), hash="")
    document = formats.write_model(deletion, exclude={"hash"})
    row = {"position": deletion.position, "task": deletion.task, "document": document}
    tx.execute(insert(deletions), row | {"hash": document_hash(document)})
    return deletion.model_copy(update={"hash": document_hash(document)})


def document_hash(document: str) -> str:
    return hashlib.sha256(document.encode()).hexdigest()


def latest_position(tx: Transaction, task: str | None = None) -> int:
    """Of one task, or of any; 0 before the first."""
    query = select(func.max(deletions.c.position))
    return tx.execute(query if task is None else query.filter_by(task=task)).scalar() or 0


def page(
    tx: Transaction, tasks: Collection[str] | None, after: int, limit: int | None
) -> list[Deletion]:
    query = select(deletions).where(deletions.c.position > after).order_by(deletions.c.position)
    if tasks is not None:
        query = query.where(deletions.c.task.in_(tasks))
    return list(map(read, tx.execute(query.limit(limit))))


def newest(tx: Transaction, task: str, limit: int) -> list[Deletion]:
    query = select(deletions).filter_by(task=task).order_by(deletions.c.position.desc())
    return list(map(read, tx.execute(query.limit(limit))))


def unchecked_rows(tx: Transaction) -> list[Row[Any]]:
    return list(tx.execute(select(deletions).order_by(deletions.c.position)))


def forgotten_rounds(tx: Transaction) -> list[Row[Any, Any, int]]:
    """Each task and deletion that rounds name for the loss of their rows, and how many do."""
    by = rounds.c.task, rounds.c.forgotten_by
    return list(tx.execute(select(*by, func.count()).where(by[1].is_not(None)).group_by(*by)))


def read(row: Row[Any]) -> Deletion:
    return Deletion.model_validate(formats.read("deletion", row.document) | {"hash": row.hash})


def latest_unerased(tx: Transaction) -> int | None:
    return tx.execute(select(func.max(deletions.c.position)).filter_by(erased=False)).scalar()


def mark_erased(tx: Transaction, through: int) -> None:
    unerased = update(deletions).where(deletions.c.position <= through).filter_by(erased=False)
    tx.execute(unerased.values(erased=True))
