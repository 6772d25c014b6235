"""The record as people look through it."""

from sqlalchemy import select

from app.schemas.results import RoundOut
from app.schemas.tasks import LedgerEntry
from app.storage.database import Transaction
from app.storage.tables import ledger, rounds


def newest_entries(
    tx: Transaction, task: str, limit: int, before: int | None = None
) -> list[LedgerEntry]:
    query = select(ledger).where(ledger.c.task == task)
    if before is not None:
        query = query.where(ledger.c.position < before)
    rows = tx.execute(query.order_by(ledger.c.position.desc()).limit(limit))
    return [LedgerEntry(**row._mapping) for row in rows]


def round_without_verdicts(tx: Transaction, round_id: str) -> RoundOut:
    query = select(rounds.c.document).where(rounds.c.id == round_id)
    return RoundOut.model_validate_json(tx.execute(query).scalar_one())
