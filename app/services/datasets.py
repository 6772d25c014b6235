"""Storing datasets, and handing out their training rows under a seal."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np

from app.errors import NotFoundError
from app.schemas.results import DatasetOut, SealOut, TrainingRows
from app.schemas.submissions import DatasetUpload, SealIn
from app.services.auth.access import Caller
from app.services.submissions import Files, dataset_of
from app.storage import datasets, tasks
from app.storage.database import Database, Transaction
from app.storage.datasets import Seal
from app.storage.manifests import Packed, Unpacker, pack
from scoring import holdout
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.times import moment_value, time_values


def store_dataset(
    database: Database, caller: Caller, task: str, request: DatasetUpload, files: Files
) -> tuple[DatasetOut, bool]:
    """The dataset, and whether it is new."""
    caller.require("submitter", task)
    dataset = dataset_of(request, request.read, files)
    packed = pack(dataset)
    with database.write() as tx:
        tasks.get(tx, task, lock=True)
        return register_dataset(tx, task, dataset, packed)


def get_dataset(database: Database, caller: Caller, task: str, dataset_id: str) -> DatasetOut:
    """Its shape only: the observations of a sealed holdout are not for reading back."""
    caller.require("reader", task)
    with database.read() as tx:
        summary = datasets.find(tx, task, dataset_id)
    if summary is None:
        raise no_such_dataset(task, dataset_id)
    return summary


def list_datasets(database: Database, caller: Caller, task: str) -> list[DatasetOut]:
    caller.require("reader", task)
    with database.read() as tx:
        tasks.get(tx, task)
        return datasets.every(tx, task)


def seal_dataset(
    database: Database,
    caller: Caller,
    task: str,
    dataset_id: str,
    request: SealIn,
    save_answer: Callable[[SealOut], object],
) -> None:
    """The answer is large, so it is saved first: if that fails, nothing has been stored."""
    caller.require("submitter", task)
    with database.read() as tx:
        dataset = stored_dataset(tx, task, dataset_id)
    if request.holdout_after is not None:
        dataset = holdout.split(dataset, request.holdout_after)
    if dataset.holdout_after is None:
        raise RefusalError("bad_holdout", "Say where the holdout begins, with `holdout_after`.")
    if dataset.held_out.all():
        raise RefusalError("bad_holdout", "`holdout_after` leaves no row to train on.")
    train_end, packed = moment_value(dataset.holdout_after), pack(dataset)
    seal_id = f"seal_{secrets.token_hex(16)}"
    save_answer(
        SealOut(
            seal=seal_id,
            dataset=id_of(dataset),
            train_end=train_end,
            holdout_rows=int(dataset.scored.sum()),
            training=_training_rows(dataset),
        )
    )
    with database.write() as tx:
        tasks.get(tx, task, lock=True)
        require_stored(tx, task, dataset_id)
        register_dataset(tx, task, dataset, packed)
        datasets.add_seal(
            tx, Seal(seal_id, task, dataset.digest, train_end, caller.name, datetime.now(UTC))
        )


def id_of(dataset: Dataset) -> str:
    return f"ds_{dataset.ordered_digest[:24]}"


def register_dataset(
    tx: Transaction, task: str, dataset: Dataset, packed: Packed
) -> tuple[DatasetOut, bool]:
    """Under the task's lock."""
    if stored := datasets.find(tx, task, id_of(dataset)):
        datasets.note_sent_again(tx, task, stored.id, datetime.now(UTC))
        return stored, False
    cut = dataset.holdout_after
    summary = DatasetOut(
        id=id_of(dataset),
        digest=dataset.digest,
        rows=len(dataset.rows),
        scored_rows=int(dataset.scored.sum()),
        keys=list(dataset.rows.keys),
        covariates=list(dataset.covariates),
        holdout_after=None if cut is None else moment_value(cut),
        created_at=datetime.now(UTC),
    )
    datasets.add(tx, task, summary, packed)
    return summary, True


def stored_dataset(tx: Transaction, task: str, dataset_id: str) -> Dataset:
    dataset = datasets.load(Unpacker(tx, task), dataset_id)
    if dataset is None:
        raise no_such_dataset(task, dataset_id)
    return dataset


def require_stored(tx: Transaction, task: str, dataset_id: str) -> None:
    """For work that read it earlier, and must not bring it back if it was deleted since."""
    if datasets.find(tx, task, dataset_id) is None:
        raise no_such_dataset(task, dataset_id)


def stored_seal(tx: Transaction, task: str, seal_id: str, fit: str) -> Seal:
    seal = datasets.find_seal(tx, task, seal_id)
    if seal is None:
        raise RefusalError(
            "bad_seal", f"Fit '{fit}' presents a seal that task '{task}' never wrote."
        )
    return seal


def no_such_dataset(task: str, dataset_id: str) -> NotFoundError:
    return NotFoundError("dataset_not_found", f"Task '{task}' has no dataset '{dataset_id}'.")


def _training_rows(dataset: Dataset) -> TrainingRows:
    index = dataset.order[~dataset.held_out[dataset.order]]
    rows = dataset.rows[index]
    return TrainingRows.model_validate(
        {
            "y": dataset.y[index].tolist(),
            "time": time_values(np.asarray(rows.time)),
            "keys": {name: column.tolist() for name, column in rows.keys.items()},
            "weight": None if rows.weights is None else rows.weights.tolist(),
            "covariates": {
                name: column[index].tolist() for name, column in dataset.covariates.items()
            },
        }
    )
