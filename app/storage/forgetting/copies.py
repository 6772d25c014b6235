"""Finds what else holds a dataset's rows."""

from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np

from app.schemas.results import DatasetOut
from app.storage import batches, datasets
from app.storage.database import Transaction
from app.storage.manifests import Unpacker
from app.storage.pruned_outcomes import Columns
from scoring.dataset import Dataset
from scoring.errors import DethroneError
from scoring.hashing import combine, digest
from scoring.outcomes import outcome_hashes
from scoring.rows import row_ids


def with_copies(
    tx: Transaction, task: str, held: Mapping[str, DatasetOut], ids: Collection[str]
) -> set[str]:
    """These datasets, and those with the same times, keys and outcomes, whatever else differs."""
    found = held.keys() & ids
    sizes = {held[each].rows for each in found}
    values = {id: _values(tx, task, each) for id, each in held.items() if each.rows in sizes}
    wanted = {mark for each in found for mark in (values[each], held[each].digest)}
    return {each for each in values if wanted & {values[each], held[each].digest}}


def sharing_rows(
    tx: Transaction, task: str, dataset_ids: Collection[str], batch_ids: Collection[str]
) -> set[str]:
    """Those of the batches that name a row of these datasets, or bring their outcomes."""
    found = set()
    for dataset_id in dataset_ids if batch_ids else ():
        with suppress(DethroneError):
            dataset = datasets.load(Unpacker(tx, task), dataset_id)
            found |= {id for id in batch_ids if dataset and _shares(tx, task, id, dataset)}
    return found


def _shares(tx: Transaction, task: str, batch_id: str, dataset: Dataset) -> bool:
    manifest, columns = batches.get(tx, batch_id).manifest, Columns.of(dataset.rows)
    try:
        rows, y = (Unpacker(tx, task).unpack_field(manifest, name) for name in ("rows", "y"))
    except DethroneError:
        return False
    if rows is None or not (rows.identified and dataset.rows.identified):
        return y is not None and np.array_equal(outcome_hashes(y), outcome_hashes(dataset.y))
    # Predictions may have keys that the dataset lacks, as a horizon is.
    has_columns = columns.shared_with(Columns.of(rows)) == columns
    return has_columns and bool(np.isin(columns.ids(rows), columns.ids(dataset.rows)).any())


def _values(tx: Transaction, task: str, summary: DatasetOut) -> str:
    # Damaged rows can be deleted too.
    with suppress(DethroneError):
        if dataset := datasets.load(Unpacker(tx, task), summary.id):
            rows = dataset.rows
            # A sum, so that neither the keys' names nor their order counts.
            keys = (column.hashes() for column in rows.keys.values())
            places = sum(keys, row_ids(len(rows), rows.time, {})) if rows.identified else rows.ids
            return digest(np.sort(combine(places, outcome_hashes(dataset.y))))
    return summary.digest
