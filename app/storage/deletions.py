"""The record of each deletion and pruning. They are links of the ledger's hash chain."""

from sqlalchemy import func, select

from app.storage.database import Transaction
from app.storage.tables import deletions


def latest_position(tx: Transaction, task: str | None = None) -> int:
    """Of one task, or of any; 0 before the first."""
    query = select(func.max(deletions.c.position))
    return tx.execute(query if task is None else query.filter_by(task=task)).scalar() or 0
