"""Bytes known by their SHA-256, so that traces on the same rows store those rows once.

Blobs belong to a task, and whoever writes them under their digests holds that task's lock.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping

from sqlalchemy import delete, insert, select, update

from app.storage.checksums import damage_error
from app.storage.database import Transaction
from app.storage.tables import blob_uses, blobs

# Both databases copy a value whole, which is quickest while it fits in the processor's cache.
_PART_BYTES = 1 << 20
# A wide table has more arrays than a statement may have parameters.
_DIGESTS_A_QUERY = 1000


def digest_of(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def put(
    tx: Transaction, task: str, table: str, record: str, contents: Mapping[str, memoryview]
) -> None:
    """Stores those that are new, by their digests, and notes that the record uses them all."""
    if contents:
        use = {"task": task, "table": table, "record": record}
        tx.execute(insert(blob_uses), [{**use, "digest": digest} for digest in contents])
        insert_parts(tx, task, new_among(tx, task, contents))


def new_among(
    tx: Transaction, task: str, contents: Mapping[str, memoryview]
) -> dict[str, memoryview]:
    known = _known(tx, task, contents)
    return {digest: data for digest, data in contents.items() if digest not in known}


def insert_parts(tx: Transaction, task: str, contents: Mapping[str, memoryview]) -> None:
    parts = [
        {"task": task, "digest": digest, "part": part, "data": data[start : start + _PART_BYTES]}
        for digest, data in contents.items()
        for part, start in enumerate(range(0, max(len(data), 1), _PART_BYTES))
    ]
    if parts:
        tx.execute(insert(blobs), parts)


def adopt(tx: Transaction, task: str, aliases: Mapping[str, str]) -> None:
    """Gives blobs their digests in place of their aliases, unless others have those by now."""
    for digest in aliases.keys() - _known(tx, task, aliases):
        tx.execute(update(blobs).filter_by(task=task, digest=aliases[digest]).values(digest=digest))


def drop_unused(tx: Transaction, task: str, among: Collection[str] | None = None) -> None:
    uses = select(blob_uses.c.digest).filter_by(task=task, digest=blobs.c.digest)
    unused = delete(blobs).where(blobs.c.task == task, ~uses.exists())
    tx.execute(unused if among is None else unused.where(blobs.c.digest.in_(among)))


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


def _known(tx: Transaction, task: str, digests: Collection[str]) -> set[str]:
    own, asked = select(blobs.c.digest).filter_by(task=task).distinct(), list(digests)
    known: set[str] = set()
    for start in range(0, len(asked), _DIGESTS_A_QUERY):
        some = blobs.c.digest.in_(asked[start : start + _DIGESTS_A_QUERY])
        known.update(tx.execute(own.where(some)).scalars())
    return known


def _content(tx: Transaction, task: str, digest: str) -> bytes:
    parts = select(blobs.c.data).where(blobs.c.task == task, blobs.c.digest == digest)
    return b"".join(tx.execute(parts.order_by(blobs.c.part)).scalars())
