"""Bytes known by their SHA-256, so that traces on the same rows store those rows once.

Blobs belong to a task, and writers hold that task's lock.
"""

import hashlib
from collections.abc import Mapping

from sqlalchemy import insert, select

from app.storage.database import Transaction
from app.storage.tables import blob_uses, blobs

# Both databases cap one value at 1 GB, and copy it whole.
_PART_BYTES = 16 << 20


def digest_of(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def put(
    tx: Transaction, task: str, table: str, record: str, contents: Mapping[str, memoryview]
) -> None:
    """Stores those that are new, by their digests, and notes that the record uses them all."""
    for digest, data in contents.items():
        blob = {"task": task, "digest": digest}
        tx.execute(insert(blob_uses), {**blob, "table": table, "record": record})
        if tx.execute(select(blobs.c.part).filter_by(**blob).limit(1)).first():
            continue
        for part, start in enumerate(range(0, max(len(data), 1), _PART_BYTES)):
            piece = data[start : start + _PART_BYTES]
            tx.execute(insert(blobs), {**blob, "part": part, "data": piece})


def get(tx: Transaction, task: str, digest: str) -> bytes:
    parts = select(blobs.c.data).where(blobs.c.task == task, blobs.c.digest == digest)
    return b"".join(tx.execute(parts.order_by(blobs.c.part)).scalars())
