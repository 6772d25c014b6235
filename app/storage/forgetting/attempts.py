"""Leaves the reuse guard only the footprints of rounds that are gone.

A panel's attempt holds its outcomes, times and keys in the order of its rows.
"""

from contextlib import suppress
from itertools import groupby

import numpy as np
from sqlalchemy import insert, select

from app.storage import checksums
from app.storage.database import Transaction
from app.storage.forgetting.removal import release_arrays
from app.storage.manifests import DAMAGE, Packer, Unpacker, field_key
from app.storage.tables import attempts, blob_uses, rounds
from gate import Attempt
from gate.reuse.views import HashedRows
from scoring.arrays import HashArray


def reduce_attempts(tx: Transaction, task: str) -> None:
    whole = select(rounds.c.id).filter_by(position=attempts.c.position, forgotten_by=None).exists()
    query = select(attempts.c.position, attempts.c.manifest).filter_by(task=task).where(~whole)
    in_order = query.where(attempts.c.manifest.contains('{"hashed_rows":', autoescape=True))
    found = sorted((_rows_key(row.manifest), *row) for row in tx.execute(in_order))
    for _, alike in groupby(found, key=lambda each: each[0]):
        unpacker, packer, footprint = Unpacker(tx, task), Packer(), None
        for _, position, manifest in alike:
            release_arrays(tx, task, attempts, [position])
            try:
                spent = [unpacker.unpack_field(manifest, name) for name in ("levels", "p_adjusted")]
                footprint = _footprint(unpacker, manifest) if footprint is None else footprint
            except DAMAGE:
                # Its rows go all the same. An array that is missing makes `verify` name it.
                use = {"task": task, "table": attempts.name, "record": str(position)}
                tx.execute(insert(blob_uses), use | {"digest": "missing"})
                continue
            packed = packer.pack(Attempt(footprint, *spent))
            reduced = packed.store(tx, task, attempts.name, str(position))
            checksums.rewrite(tx, attempts, {"position": position}, manifest=reduced)


def _rows_key(manifest: str) -> str:
    with suppress(*DAMAGE):
        return field_key(manifest, "rows")
    return manifest


def _footprint(unpacker: Unpacker, manifest: str) -> HashArray:
    times, keys, constant_keys = (
        unpacker.unpack_field(manifest, "rows", name) for name in ("times", "keys", "constant_keys")
    )
    try:
        outcomes = unpacker.unpack_field(manifest, "rows", "outcomes")
    except DAMAGE:
        # They are the dataset's array, and share its damage. Times and keys still name the rows.
        outcomes = np.zeros_like(times)
    return HashedRows(outcomes, times, keys, constant_keys, None).footprint()
