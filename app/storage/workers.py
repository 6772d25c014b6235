"""The workers that are taken to be alive, each with a count that rises for as long as it is."""

from sqlalchemy import delete, insert, select, update

from app.storage.database import Transaction
from app.storage.tables import workers


def add(tx: Transaction, name: str) -> None:
    tx.execute(insert(workers), {"name": name, "heartbeats": 0})


def heartbeats(tx: Transaction) -> dict[str, int]:
    return {row.name: row.heartbeats for row in tx.execute(select(workers))}


def heartbeat(tx: Transaction, name: str) -> bool:
    """False if the worker has been given up for dead."""
    beat = update(workers).values(heartbeats=workers.c.heartbeats + 1)
    return tx.execute(beat.where(workers.c.name == name)).rowcount > 0


def remove(tx: Transaction, name: str, silent_at: int | None) -> bool:
    """False if it is gone already, or has had a heartbeat since the count `silent_at`."""
    removal = delete(workers).where(workers.c.name == name)
    if silent_at is not None:
        removal = removal.where(workers.c.heartbeats == silent_at)
    return tx.execute(removal).rowcount > 0
