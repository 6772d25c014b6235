"""Finds the datasets that hold the same rows, in another order or split at another time."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from app.schemas.results import DatasetOut
from app.storage import datasets
from app.storage.database import Transaction
from app.storage.manifests import Unpacker
from scoring.errors import DethroneError


def with_copies(
    tx: Transaction, task: str, held: Mapping[str, DatasetOut], ids: Collection[str]
) -> set[str]:
    found = held.keys() & ids
    sizes = {held[each].rows for each in found}
    values = {id: _values(tx, task, each) for id, each in held.items() if each.rows in sizes}
    wanted = {values[each] for each in found}
    return {each for each in values if values[each] in wanted}


def _values(tx: Transaction, task: str, summary: DatasetOut) -> str:
    # Damaged rows can be deleted too.
    with suppress(DethroneError):
        if summary.holdout_after is not None and (
            dataset := datasets.load(Unpacker(tx, task), summary.id)
        ):
            return dataset.unsplit_digest
    return summary.digest
