"""What is kept of batches that were deleted or pruned, by which their fits are still known."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, delete, func, insert, select

from app.storage import datasets, outlines, traces
from app.storage.batches import Batch, span_of
from app.storage.database import Transaction
from app.storage.manifests import Unpacker, pack
from app.storage.row_marks import RowMarks, placed_outcomes
from app.storage.tables import blob_uses, forgotten_batches
from gate.reuse.outline import HashProbe, Outline
from scoring.arrays import HashArray
from scoring.candidate import Candidate
from scoring.errors import DethroneError
from scoring.hashing import digest
from scoring.kinds.base import RowPredictions
from scoring.rows import Rows
from scoring.trace import Trace


@dataclass(frozen=True)
class ForgottenBatch:
    """`tables.py` explains the fields."""

    digest: str
    elpd_digest: str | None
    values_digest: str | None
    in_sample: bool


_COLUMNS = [forgotten_batches.c[field.name] for field in fields(ForgottenBatch)]
_NONE_AWAITED = Rows.build(0), np.empty(0, np.uint64)
_COPIED = "id", "fit", "digest", "elpd_digest", "rows_digest", "in_sample", "ahead"


def add(tx: Transaction, task: str, batch: Batch, *, may_reign: bool) -> None:
    """While its trace is still stored. Only a fit that `may_reign` has each prediction marked."""
    # The same predictions may have been sent again since they were first forgotten.
    tx.execute(delete(forgotten_batches).filter_by(id=batch.id))
    uses = {"task": task, "table": forgotten_batches.name, "record": batch.id}
    tx.execute(delete(blob_uses).filter_by(**uses))
    row = {name: getattr(batch, name) for name in _COPIED} | {"task": task}
    if batch.kind != "model":
        # Damaged rows can be deleted too.
        with suppress(DethroneError):
            row |= _of_rows(Unpacker(tx, task), batch, may_reign)
    tx.execute(insert(forgotten_batches), row)


def _of_rows(unpacker: Unpacker, batch: Batch, may_reign: bool) -> dict[str, Any]:
    rows, y, kept = Rows.build(0), None, dict[str, Any]()
    fingerprints = rows.ids
    if trace := traces.latest_manifest(unpacker.tx, batch.id, None):
        names = "rows", "y", "fingerprints"
        rows, y, fingerprints = (unpacker.unpack_field(trace, name) for name in names)
        kept["values_digest"] = values_digest(fingerprints)
    if batch.rows_digest is None:
        rows, y, fingerprints = rows[:0], None, fingerprints[:0]
    awaited, predictions = _awaited(unpacker, batch, rows) if may_reign else _NONE_AWAITED
    if not (rows or awaited):
        return kept
    marks = RowMarks.of(rows.ids, y, fingerprints if may_reign else None)
    if awaited:
        marks = marks.awaiting(awaited.ids, predictions)
    if spans := list(filter(None, (rows.span, awaited.span))):
        kept["first_time"] = min(first for first, _ in spans)
        kept["last_time"], kept["awaited_through"] = (e.span and e.span[1] for e in (rows, awaited))
    elif may_reign and y is not None:
        hashes = np.concatenate([placed_outcomes(rows.ids, y), awaited.ids])
        kept["outline"] = outlines.write(Outline.of(hashes, b""))
    content: Any = vars(marks)
    manifest = pack(content).store(unpacker.tx, unpacker.task, forgotten_batches.name, batch.id)
    return kept | {"manifest": manifest}


def _awaited(unpacker: Unpacker, batch: Batch, scored: Rows) -> tuple[Rows, HashArray]:
    """The rows that it predicts for a later round to judge, and those predictions' fingerprints."""
    if batch.kind == "unkept":
        return _NONE_AWAITED
    candidate: Candidate = unpacker.unpack(batch.manifest)
    dataset = datasets.load(unpacker, batch.dataset) if batch.dataset else None
    rows, predictions = candidate.rows, candidate.predictions
    if rows is None and dataset is not None:
        whole = predictions.size in (None, len(dataset.rows))
        rows = dataset.rows if whole else dataset.rows[dataset.held_out]
    # Predictions that came ahead with no times belong to the first round that they meet.
    if not rows or not rows.identified or rows.ambiguous or (batch.ahead and rows.time is None):
        return _NONE_AWAITED
    left = scored.positions_of(rows) < 0
    if dataset is not None:
        left &= dataset.rows[~dataset.held_out].positions_of(rows) < 0
    assert isinstance(predictions, RowPredictions)
    return rows[left], predictions.fingerprints(len(rows))[left]


def values_digest(fingerprints: HashArray) -> str:
    return digest(np.sort(fingerprints))


def of_fit(tx: Transaction, task: str, fit: str, **wanted: str | bool) -> list[ForgottenBatch]:
    query = select(*_COLUMNS).filter_by(task=task, fit=fit, **wanted)
    return [ForgottenBatch(*row) for row in tx.execute(query)]


def fits_on(tx: Transaction, task: str, rows_digests: Collection[str]) -> set[str]:
    query = select(forgotten_batches.c.fit).filter_by(task=task)
    return set(tx.execute(query.where(forgotten_batches.c.rows_digest.in_(rows_digests))).scalars())


def judged_through(tx: Transaction, task: str, fit: str) -> float | None:
    query = select(func.max(forgotten_batches.c.last_time)).filter_by(task=task, fit=fit)
    return tx.execute(query).scalar()


def near(
    tx: Transaction, task: str, sent: Trace, *, in_sample: bool
) -> Iterator[tuple[str, RowMarks]]:
    """The digest and marks of each batch of that fit that may have some of these rows."""
    kept = forgotten_batches.c
    own: list[ColumnElement[bool]] = [kept.task == task, kept.fit == sent.name]
    own += [kept.in_sample == in_sample, kept.manifest.is_not(None)]
    if span := span_of(sent.rows):
        lasts = (kept.last_time >= span[0]) | (kept.awaited_through >= span[0])
        reaches = kept.first_time <= span[1], lasts
        found = list(tx.execute(select(kept.id).where(*own, *reaches)).scalars())
    elif sent.y is not None and tx.execute(select(kept.id).where(*own).limit(1)).first():
        probe = HashProbe(np.concatenate([placed_outcomes(sent.rows.ids, sent.y), sent.rows.ids]))
        untimed = select(kept.id, kept.outline).where(*own, kept.first_time.is_(None))
        found = [batch for batch, _ in outlines.screened(tx, untimed, probe.meets)]
    else:
        found = []
    for batch in found:
        row = tx.execute(select(kept.digest, kept.manifest).filter_by(id=batch)).one()
        yield row.digest, RowMarks(**Unpacker(tx, task).unpack(row.manifest))
