"""Bytes known by their SHA-256, so that traces on the same rows store those rows once.

Blobs belong to a task, and writers hold that task's lock.
"""

import hashlib
from collections.abc import Iterator, Mapping

from sqlalchemy import insert, select

from app.storage.checksums import damage_error
from app.storage.database import Transaction
from app.storage.tables import blob_uses, blobs

# Both databases copy a value whole, which is quickest while it fits in the processor's cache.
_PART_BYTES = 1 << 20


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
        pieces = (data[at : at + _PART_BYTES] for at in range(0, max(len(data), 1), _PART_BYTES))
        parts = [{**blob, "part": part, "data": piece} for part, piece in enumerate(pieces)]
        tx.execute(insert(blobs), parts)


def get(tx: Transaction, task: str, digest: str) -> bytes:
    data = _content(tx, task, digest)
    if digest_of(data) != digest:
        raise damage_error(f"Stored rows of task '{task}' do not match their hash")
    return data


def damaged(tx: Transaction) -> Iterator[tuple[str, str, str]]:
    """The task, table and id of each record with a blob that is changed or missing."""
    for task, digest in tx.execute(select(blob_uses.c.task, blob_uses.c.digest).distinct()).all():
        if digest_of(_content(tx, task, digest)) != digest:
            users = select(blob_uses.c.table, blob_uses.c.record).filter_by(
                task=task, digest=digest
            )
            yield from ((task, table, record) for table, record in tx.execute(users).all())


def _content(tx: Transaction, task: str, digest: str) -> bytes:
    parts = select(blobs.c.data).where(blobs.c.task == task, blobs.c.digest == digest)
    return b"".join(tx.execute(parts.order_by(blobs.c.part)).scalars())
