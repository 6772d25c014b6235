"""Positions that follow commit order.

Taking a position locks its counter until the transaction ends, so position n + 1 cannot commit
before n, and a poller that has seen n + 1 has missed nothing. A database sequence gives no such
promise. To keep deadlocks out, take a task's lock first, then the counters in the order below.
"""

from typing import Literal

from sqlalchemy import select, update

from app.storage.database import Transaction
from app.storage.tables import sequences

# `edits` counts what changes polls of any task: revoked tokens.
SequenceName = Literal["edits", "ledger", "rounds", "verdicts"]


def take(tx: Transaction, name: SequenceName, count: int = 1) -> range:
    advance = update(sequences).where(sequences.c.name == name)
    last: int = tx.execute(
        advance.values(position=sequences.c.position + count).returning(sequences.c.position)
    ).scalar_one()
    return range(last - count + 1, last + 1)


def last_taken(tx: Transaction, name: SequenceName) -> int:
    position: int = tx.execute(
        select(sequences.c.position).where(sequences.c.name == name)
    ).scalar_one()
    return position
