"""What is kept of batches that were deleted or pruned, by which their fits are still known."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, delete, func, insert, select

from app.storage import datasets, outlines, traces
from app.storage.batches import Batch
from app.storage.database import Transaction
from app.storage.manifests import DAMAGE, Unpacker, pack
from app.storage.row_marks import RowMarks, placed_outcomes
from app.storage.tables import blob_uses, forgotten_batches
from gate.reuse.outline import HashProbe, Outline
from scoring.arrays import HashArray
from scoring.candidate import Candidate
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
_NO_ROWS, _NO_HASHES = Rows.build(0), np.empty(0, np.uint64)
_COPIED = "id", "fit", "digest", "elpd_digest", "rows_digest", "in_sample", "ahead"


def add(tx: Transaction, task: str, batch: Batch, *, may_reign: bool) -> None:
    """While its trace is still stored. Only a fit that `may_reign` has each prediction marked."""
    # The same predictions may have been sent again since they were first forgotten.
    tx.execute(delete(forgotten_batches).filter_by(id=batch.id))
    uses = {"task": task, "table": forgotten_batches.name, "record": batch.id}
    tx.execute(delete(blob_uses).filter_by(**uses))
    row = {name: getattr(batch, name) for name in _COPIED} | {"task": task}
    if batch.kind != "model":
        with suppress(*DAMAGE):
            row |= _of_rows(Unpacker(tx, task), batch, may_reign)
    tx.execute(insert(forgotten_batches), row)


def _of_rows(unpacker: Unpacker, batch: Batch, may_reign: bool) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    rows, y, fingerprints = _NO_ROWS, None, _NO_HASHES
    if trace := traces.latest_manifest(unpacker.tx, batch.id, None):
        scored = [unpacker.unpack_field(trace, name) for name in ("rows", "y", "fingerprints")]
        kept["values_digest"] = values_digest(scored[2])
        if batch.rows_digest is not None:
            rows, y, fingerprints = scored
    marks, awaited = RowMarks.of(rows.ids, y, fingerprints if may_reign else None), _NO_ROWS
    with suppress(*DAMAGE):
        if may_reign and (found := _awaited(unpacker, batch, rows)):
            awaited, marks = found[0], marks.awaiting(found[0].ids, found[1])
    if not (rows or awaited):
        return kept
    spans = {"last_time": rows.span, "awaited_through": awaited.span}
    if known := {column: span for column, span in spans.items() if span}:
        kept |= {column: last for column, (_, last) in known.items()}
        kept["first_time"] = min(first for first, _ in known.values())
    elif may_reign and y is not None:
        hashes = np.concatenate([placed_outcomes(rows.ids, y), awaited.ids])
        kept["outline"] = outlines.write(Outline.of(hashes, b""))
    content: Any = vars(marks)
    manifest = pack(content).store(unpacker.tx, unpacker.task, forgotten_batches.name, batch.id)
    return kept | {"manifest": manifest}


def _awaited(unpacker: Unpacker, batch: Batch, scored: Rows) -> tuple[Rows, HashArray] | None:
    """The rows that it predicts for a later round to judge, and those predictions' fingerprints."""
    named: Rows | None = unpacker.unpack_field(batch.manifest, "rows")
    dataset = datasets.load(unpacker, batch.dataset) if batch.dataset else None
    rows = named or (dataset.rows if dataset else None)
    if not rows or not rows.identified or rows.ambiguous or len(rows) == len(scored):
        return None
    # Predictions that came ahead with no times belong to the first round that they meet.
    if batch.kind == "unkept" or (batch.ahead and rows.time is None):
        return None
    candidate: Candidate = unpacker.unpack(batch.manifest)
    if dataset and not named and candidate.predictions.size not in (None, len(rows)):
        rows = rows[dataset.held_out]
    if candidate.predictions.size not in (None, len(rows)):
        return None
    given = candidate.given_on(rows)
    assert given.rows is not None
    assert isinstance(given.predictions, RowPredictions)
    left = scored.positions_of(given.rows) < 0
    if dataset is not None:
        left &= dataset.rows[~dataset.held_out].positions_of(given.rows) < 0
    fingerprints = given.predictions.fingerprints(len(given.rows))
    return (given.rows[left], fingerprints[left]) if left.any() else None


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
    if span := sent.rows.span:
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
