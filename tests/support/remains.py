"""Rows that can be recognized anywhere, and the search for what a database has kept of them."""

import secrets
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from sqlalchemy import select

from app.services.auth.access import OPERATOR
from app.services.forgetting.pruning import prune
from app.settings import Settings
from app.storage import tables
from app.storage.database import Database, database_url


class People:
    """Each has a name, a village and an outcome that occur nowhere else."""

    def __init__(self, size=60):
        self.mark, self._random = secrets.token_hex(6), np.random.default_rng()
        self.names = [f"person-{self.mark}-{number}" for number in range(size)]
        self.villages = [f"village-{self.mark}-{number % 3}" for number in range(size)]
        self.y = self._random.normal(size=size)
        self._sent = [self.y]
        self.dataset = {
            "y": self.y.tolist(),
            "keys": {"person": self.names, "village": self.villages},
        }

    def fit(self, name, error, **fields):
        """`error` is one number, or one a row."""
        self._sent.append(self.y + error * self._random.uniform(0.9, 1.1, len(self.y)))
        predictions = {"kind": "point", "values": self._sent[-1].tolist()}
        return {"name": name, "predictions": predictions, **fields}

    def round(self, champion="v1", **challengers):
        return {
            "dataset": self.dataset,
            "champion": champion and self.fit(champion, 2),
            "challengers": [self.fit(name, error) for name, error in challengers.items()],
        }

    def found_in(self, stored):
        """As text, as a JSON number or as eight bytes."""
        numbers = np.concatenate([each[:5] for each in self._sent]).tolist()
        spellings = [np.float64(each).tobytes() for each in numbers]
        spellings += [self.mark.encode(), *(repr(each).encode() for each in numbers)]
        return any(each in stored for each in spellings)


def opened(server):
    return closing(Database(database_url(Settings(database_url=server.database_url))))


def pruned(server, task, before=None):
    with opened(server) as database:
        found = dict(prune(database, OPERATOR, task.name, before or datetime.now(UTC)))
    return found.get(task.name)


def rows_of(server, table, **wanted):
    with opened(server) as database, database.read() as tx:
        return tx.execute(select(table).filter_by(**wanted)).all()


def everything_stored(server):
    """Every cell of every table and, on SQLite, every byte of every file of the service."""
    rows = (row for table in tables.metadata.sorted_tables for row in rows_of(server, table))
    cells = [c if isinstance(c, bytes) else str(c).encode() for row in rows for c in row]
    folders = [server.home]
    if server.database_url.startswith("sqlite"):
        folders.append(Path(server.database_url.removeprefix("sqlite:///")).parent)
    files = {file for folder in folders for file in folder.iterdir() if file.is_file()}
    return b"\n".join([*cells, *(file.read_bytes() for file in files)])


def blobs_of(server, task, used_by=None):
    """By digest. `used_by` names a table."""
    uses = rows_of(server, tables.blob_uses, task=task.name)
    wanted = {row.digest for row in uses if row.table == used_by}
    found = rows_of(server, tables.blobs, task=task.name)
    return {row.digest: row for row in found if used_by is None or row.digest in wanted}
