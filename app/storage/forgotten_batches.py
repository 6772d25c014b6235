"""The digests of batches that were deleted or pruned, by which their fits are still known."""

from sqlalchemy import select

from app.storage.database import Transaction
from app.storage.tables import forgotten_batches


def digests(tx: Transaction, task: str, fit: str, **wanted: str) -> set[str]:
    query = select(forgotten_batches.c.digest).filter_by(task=task, fit=fit, **wanted)
    return set(tx.execute(query).scalars())
