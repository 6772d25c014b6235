"""Fits: a name, and what was said about it."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import insert, select, update

from app.schemas.results import FitOut
from app.storage import checksums, formats
from app.storage.database import Transaction
from app.storage.tables import fits


@dataclass(frozen=True)
class StoredFit:
    summary: FitOut
    claims: dict[str, Any]
    seal: str | None


def add(tx: Transaction, task: str, summary: FitOut) -> None:
    row = {"task": task, "name": summary.name, "id": summary.id}
    tx.execute(insert(fits), {**row, "document": formats.write_model(summary)})


def rewrite(tx: Transaction, task: str, summary: FitOut) -> None:
    named = {"task": task, "name": summary.name}
    checksums.rewrite(tx, fits, named, document=formats.write_model(summary))


def find(tx: Transaction, task: str, name_or_id: str) -> StoredFit | None:
    for column in (fits.c.id, fits.c.name):
        row = tx.execute(select(fits).where(fits.c.task == task, column == name_or_id)).first()
        if row:
            claims = formats.read("claims", row.claims) if row.claims else {}
            return StoredFit(_summary(row.document), claims, row.seal)
    return None


def names(tx: Transaction, task: str) -> list[str]:
    return list(tx.execute(select(fits.c.name).filter_by(task=task)).scalars())


def every(tx: Transaction, task: str) -> list[FitOut]:
    query = select(fits.c.document).where(fits.c.task == task).order_by(fits.c.name)
    return list(map(_summary, tx.execute(query).scalars()))


def keep_claims(tx: Transaction, task: str, name: str, claims: dict[str, Any]) -> None:
    checksums.rewrite(tx, fits, {"task": task, "name": name}, claims=formats.write(claims))


def keep_first_seal(tx: Transaction, task: str, name: str, seal: str) -> None:
    tx.execute(update(fits).filter_by(task=task, name=name, seal=None).values(seal=seal))


def _summary(document: str) -> FitOut:
    return formats.read_model(FitOut, "fit", document)
