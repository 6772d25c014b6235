"""Datasets, and the seals on their training rows."""

from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import insert, select, update

from app.schemas.results import DatasetOut
from app.storage import formats
from app.storage.database import Transaction
from app.storage.manifests import Packed, Unpacker
from app.storage.tables import datasets, seals
from scoring.dataset import Dataset


@dataclass(frozen=True)
class Seal:
    id: str
    task: str
    dataset_digest: str
    train_end: str | float
    created_by: str
    created_at: datetime


def add(tx: Transaction, task: str, summary: DatasetOut, packed: Packed) -> None:
    row = {"task": task, "id": summary.id, "document": formats.write_model(summary)}
    tx.execute(
        insert(datasets), {**row, "manifest": packed.store(tx, task, "datasets", summary.id)}
    )


def find(tx: Transaction, task: str, dataset_id: str) -> DatasetOut | None:
    query = select(datasets.c.document).where(datasets.c.task == task, datasets.c.id == dataset_id)
    document = tx.execute(query).scalar()
    return _summary(document) if document else None


def every(tx: Transaction, task: str) -> list[DatasetOut]:
    documents = tx.execute(select(datasets.c.document).where(datasets.c.task == task)).scalars()
    return sorted(map(_summary, documents), key=lambda d: d.created_at)


def note_sent_again(tx: Transaction, task: str, dataset_id: str, now: datetime) -> None:
    tx.execute(update(datasets).filter_by(task=task, id=dataset_id).values(sent_again_at=now))


def sent_again_since(tx: Transaction, task: str, moment: datetime) -> set[str]:
    query = select(datasets.c.id).filter_by(task=task).where(datasets.c.sent_again_at >= moment)
    return set(tx.execute(query).scalars())


def _summary(document: str) -> DatasetOut:
    return formats.read_model(DatasetOut, "dataset", document)


def load(unpacker: Unpacker, dataset_id: str) -> Dataset | None:
    named = datasets.c.task == unpacker.task, datasets.c.id == dataset_id
    manifest = unpacker.tx.execute(select(datasets.c.manifest).where(*named)).scalar()
    return unpacker.unpack(manifest) if manifest else None


def add_seal(tx: Transaction, seal: Seal) -> None:
    tx.execute(insert(seals), asdict(seal))


def find_seal(tx: Transaction, task: str, seal_id: str) -> Seal | None:
    row = tx.execute(select(seals).where(seals.c.task == task, seals.c.id == seal_id)).first()
    return Seal(**row._mapping) if row else None
