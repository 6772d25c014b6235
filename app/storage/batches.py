"""Batches of predictions: what a fit sent at one time, with the dataset that it was sent for."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields

from sqlalchemy import ColumnElement, Table, func, insert, select

from app.storage import outlines
from app.storage.database import Transaction
from app.storage.manifests import Packed
from app.storage.tables import batches
from gate.reuse.outline import Outline
from scoring.candidate import Candidate
from scoring.hashing import digest
from scoring.rows import Rows


@dataclass(frozen=True)
class Batch:
    """`tables.py` explains the fields."""

    id: str
    fit: str
    kind: str
    digest: str
    elpd_digest: str | None
    in_sample: bool
    ahead: bool
    dataset: str | None
    rows_digest: str | None
    manifest: str


_COLUMNS = [batches.c[field.name] for field in fields(Batch)]


def add(
    tx: Transaction,
    task: str,
    candidate: Candidate,
    packed: Packed,
    rows: Rows | None,
    outline: Outline | None = None,
    **facts: str | bool | None,
) -> str:
    """Under the task's lock. `rows` include all that it predicts, if those are known."""
    batch_id = digest(task, packed.manifest, repr(sorted(facts.items())))
    if not tx.execute(select(batches.c.id).where(batches.c.id == batch_id)).first():
        of_fit = batches.c.task == task, batches.c.fit == candidate.name
        last = tx.execute(select(func.max(batches.c.position)).where(*of_fit)).scalar()
        first_time, last_time = span_of(rows) or (None, None)
        row = {
            "id": batch_id,
            "task": task,
            "fit": candidate.name,
            "position": (last or 0) + 1,
            "kind": candidate.predictions.kind,
            "in_sample": candidate.in_sample,
            "first_time": first_time,
            "last_time": last_time,
            "outline": outline and outlines.write(outline),
            "manifest": packed.store(tx, task, "batches", batch_id),
        }
        tx.execute(insert(batches), row | facts)
    return batch_id


def get(tx: Transaction, batch_id: str) -> Batch:
    return Batch(*tx.execute(select(*_COLUMNS).where(batches.c.id == batch_id)).one())


def first(tx: Transaction, task: str, fit: str, **wanted: str | bool) -> Batch | None:
    of_fit = select(*_COLUMNS).filter_by(task=task, fit=fit, **wanted)
    row = tx.execute(of_fit.order_by(batches.c.position).limit(1)).first()
    return Batch(*row) if row else None


def digests(tx: Transaction, task: str, fit: str) -> set[str]:
    return set(tx.execute(select(batches.c.digest).filter_by(task=task, fit=fit)).scalars())


def count(tx: Transaction, task: str, fits: Collection[str]) -> int:
    query = select(func.count()).where(batches.c.task == task, batches.c.fit.in_(fits))
    return tx.execute(query).scalar_one()


def has_met_a_dataset(tx: Transaction, task: str, fit: str) -> bool:
    of_fit = select(batches.c.id).filter_by(task=task, fit=fit)
    return tx.execute(of_fit.where(batches.c.dataset.is_not(None)).limit(1)).first() is not None


def on_rows(tx: Transaction, task: str, fit: str, rows_digest: str | None) -> list[Batch]:
    """Newest first."""
    return _newest(tx, task, fit, batches.c.rows_digest == rows_digest) if rows_digest else []


def near(tx: Transaction, task: str, fit: str, rows: Rows | None = None) -> list[Batch]:
    """Newest first: all but those whose times show that they have none of these rows."""
    span = span_of(rows)
    if span is None:
        return _newest(tx, task, fit)
    return _newest(tx, task, fit, may_reach(batches, *span))


def screened(
    tx: Transaction, task: str, fit: str, passes: outlines.Passes
) -> Iterator[tuple[str, Outline | None]]:
    """Newest first, with their ids. Models predict no rows of their own, and are left out."""
    query = select(batches.c.id, batches.c.outline).filter_by(task=task, fit=fit)
    query = query.where(batches.c.kind != "model").order_by(batches.c.position.desc())
    return outlines.screened(tx, query, passes)


def _newest(tx: Transaction, task: str, fit: str, *conditions: ColumnElement[bool]) -> list[Batch]:
    query = select(*_COLUMNS).filter_by(task=task, fit=fit).where(*conditions)
    # `+ 0` keeps SQLite from reading all the fit's batches for the sake of their order.
    return [Batch(*row) for row in tx.execute(query.order_by((batches.c.position + 0).desc()))]


def may_reach(table: Table, first: float, last: float) -> ColumnElement[bool]:
    """Its records whose times overlap these, or are not known."""
    overlaps = (table.c.first_time <= last) & (table.c.last_time >= first)
    return overlaps | table.c.first_time.is_(None)


def span_of(rows: Rows | None) -> tuple[float, float] | None:
    return None if rows is None else rows.span
