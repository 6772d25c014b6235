"""What is kept of batches that were deleted or pruned, by which their fits are still known."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, delete, func, insert, select

from app.storage import outlines, traces
from app.storage.batches import Batch, span_of
from app.storage.database import Transaction
from app.storage.manifests import Unpacker, pack
from app.storage.row_marks import RowMarks, placed_outcomes
from app.storage.tables import blob_uses, forgotten_batches
from gate.reuse.outline import HashProbe, Outline
from scoring.arrays import HashArray
from scoring.errors import DethroneError
from scoring.hashing import digest
from scoring.trace import Trace


@dataclass(frozen=True)
class ForgottenBatch:
    """`tables.py` explains the fields."""

    digest: str
    elpd_digest: str | None
    values_digest: str | None
    in_sample: bool


_COLUMNS = [forgotten_batches.c[field.name] for field in fields(ForgottenBatch)]
_COPIED = "id", "fit", "digest", "elpd_digest", "rows_digest", "in_sample", "ahead"


def add(tx: Transaction, task: str, batch: Batch, *, may_reign: bool) -> None:
    """While its trace is still stored. Only a fit that `may_reign` has each prediction marked."""
    # The same predictions may have been sent again since they were first forgotten.
    tx.execute(delete(forgotten_batches).filter_by(id=batch.id))
    uses = {"task": task, "table": forgotten_batches.name, "record": batch.id}
    tx.execute(delete(blob_uses).filter_by(**uses))
    row = {name: getattr(batch, name) for name in _COPIED} | {"task": task}
    trace = traces.latest_manifest(tx, batch.id, None)
    if trace and batch.kind != "model":
        # Damaged rows can be deleted too.
        with suppress(DethroneError):
            row |= _of_rows(Unpacker(tx, task), batch, trace, may_reign)
    tx.execute(insert(forgotten_batches), row)


def _of_rows(unpacker: Unpacker, batch: Batch, trace: str, may_reign: bool) -> dict[str, Any]:
    rows, y, fingerprints = (unpacker.unpack_field(trace, n) for n in ("rows", "y", "fingerprints"))
    kept: dict[str, Any] = {"values_digest": values_digest(fingerprints)}
    if batch.rows_digest is None:
        return kept
    if span := span_of(rows):
        kept["first_time"], kept["last_time"] = span
    elif may_reign and y is not None:
        kept["outline"] = outlines.write(Outline.of(placed_outcomes(rows.ids, y), b""))
    marks: Any = vars(RowMarks.of(rows.ids, y, fingerprints if may_reign else None))
    manifest = pack(marks).store(unpacker.tx, unpacker.task, forgotten_batches.name, batch.id)
    return kept | {"manifest": manifest}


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
        reaches = kept.first_time <= span[1], kept.last_time >= span[0]
        found = list(tx.execute(select(kept.id).where(*own, *reaches)).scalars())
    elif sent.y is not None and tx.execute(select(kept.id).where(*own).limit(1)).first():
        probe = HashProbe(placed_outcomes(sent.rows.ids, sent.y))
        untimed = select(kept.id, kept.outline).where(*own, kept.first_time.is_(None))
        found = [batch for batch, _ in outlines.screened(tx, untimed, probe.meets)]
    else:
        found = []
    for batch in found:
        row = tx.execute(select(kept.digest, kept.manifest).filter_by(id=batch)).one()
        yield row.digest, RowMarks(**Unpacker(tx, task).unpack(row.manifest))
