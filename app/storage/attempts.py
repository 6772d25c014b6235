"""The reuse guard's memory: what each round spent of a champion's holdout."""

from sqlalchemy import insert, select

from app.storage.database import Transaction
from app.storage.manifests import Unpacker, pack
from app.storage.tables import attempts
from gate import Attempt


def add(tx: Transaction, task: str, champion: str, position: int, attempt: Attempt) -> None:
    manifest = pack(attempt).store(tx, task, "attempts", str(position))
    row = {"position": position, "task": task, "champion": champion, "manifest": manifest}
    tx.execute(insert(attempts), row)


def against(tx: Transaction, task: str, champion: str, after: int = 0) -> dict[int, Attempt]:
    """By the position of their rounds, oldest first."""
    query = select(attempts).filter_by(task=task, champion=champion)
    rows = tx.execute(query.where(attempts.c.position > after).order_by(attempts.c.position)).all()
    unpacker = Unpacker(tx, task)
    return {row.position: unpacker.unpack(row.manifest) for row in rows}
