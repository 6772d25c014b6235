"""Finds what else holds a dataset's rows."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from app.schemas.results import DatasetOut
from app.storage import batches, datasets
from app.storage.database import Transaction
from app.storage.manifests import DAMAGE, Unpacker
from app.storage.pruned_outcomes import Columns
from scoring.dataset import Dataset
from scoring.outcomes import outcome_hashes


def with_copies(
    tx: Transaction, task: str, held: Mapping[str, DatasetOut], ids: Collection[str]
) -> set[str]:
    """These datasets, and the same rows in another order, split or with more said about them."""
    found = held.keys() & ids
    for original in map(held.__getitem__, set(found)):
        alike = [e for e in held.values() if (e.rows, e.keys) == (original.rows, original.keys)]
        found |= {each.id for each in alike if each.digest == original.digest}
        others = [each.id for each in alike if each.id not in found]
        ours = _load(tx, task, original.id) if others else None
        # Rows that are known only by position may be other rows with the same outcomes.
        if ours and ours.rows.identified:
            found |= {id for id in others if _agree(ours, _load(tx, task, id))}
    return found


def _load(tx: Transaction, task: str, dataset_id: str) -> Dataset | None:
    with suppress(*DAMAGE):
        return datasets.load(Unpacker(tx, task), dataset_id)
    return None


def _agree(ours: Dataset, theirs: Dataset | None) -> bool:
    """In their times, keys and outcomes, and in each other column that both have."""

    def shared_part(one: Dataset, other: Dataset) -> str:
        covariates = {n: cells for n, cells in one.covariates.items() if n in other.covariates}
        attributes = {n: c for n, c in one.rows.attributes.items() if n in other.rows.attributes}
        rows = replace(one.rows, attributes=attributes, weights=None)
        return Dataset(one.y, rows, covariates).digest

    return theirs is not None and shared_part(ours, theirs) == shared_part(theirs, ours)


def sharing_rows(
    tx: Transaction, task: str, dataset_ids: Collection[str], batch_ids: Collection[str]
) -> set[str]:
    """Those of the batches that name a row of these datasets, or bring their outcomes."""
    found = set()
    for dataset_id in dataset_ids if batch_ids else ():
        dataset = _load(tx, task, dataset_id)
        found |= {id for id in batch_ids if dataset and _shares(tx, task, id, dataset)}
    return found


def _shares(tx: Transaction, task: str, batch_id: str, dataset: Dataset) -> bool:
    manifest, columns = batches.get(tx, batch_id).manifest, Columns.of(dataset.rows)
    try:
        rows, y = (Unpacker(tx, task).unpack_field(manifest, name) for name in ("rows", "y"))
    except DAMAGE:
        return False
    if rows is None or not (rows.identified and dataset.rows.identified):
        return y is not None and np.array_equal(outcome_hashes(y), outcome_hashes(dataset.y))
    # Predictions may have keys that the dataset lacks, as a horizon is.
    has_columns = columns.shared_with(Columns.of(rows)) == columns
    return has_columns and bool(np.isin(columns.ids(rows), columns.ids(dataset.rows)).any())
