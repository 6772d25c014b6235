"""The two feeds of live trials, predictions and outcomes, and which of their batches match.

Both only grow, under the task's lock. A batch of predictions is matched only with outcomes that
were committed after it. A batch that was pruned keeps its place, but is no longer read.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Table,
    func,
    insert,
    select,
    true,
)

from app.schemas.trials import LiveBatchOut
from app.storage import formats
from app.storage.batches import may_reach, span_of
from app.storage.database import Transaction
from app.storage.manifests import Packed, Unpacker
from app.storage.tables import live_batches, matches, outcome_batches
from scoring.rows import Rows


@dataclass(frozen=True)
class Match:
    batch: int
    outcomes: int
    added: int
    last_time: float | None


@dataclass(frozen=True)
class MatchedBatch:
    """A batch of predictions with the outcomes that it has met."""

    position: int
    fit: str
    first_time: float | None
    last_time: float | None
    created_at: datetime
    matches: list[Match]


def last_position(tx: Transaction, feed: Table, task: str) -> int:
    return tx.execute(select(func.max(feed.c.position)).where(feed.c.task == task)).scalar() or 0


def version(tx: Transaction, task: str) -> tuple[int, int]:
    return last_position(tx, live_batches, task), last_position(tx, outcome_batches, task)


def add_predictions(
    tx: Transaction, task: str, rows: Rows, packed: Packed, form: str, width: int, **said: Any
) -> None:
    position = last_position(tx, live_batches, task) + 1
    summary = LiveBatchOut(position=position, rows=len(rows), created_at=datetime.now(UTC), **said)
    _add(
        tx,
        live_batches,
        task,
        rows,
        packed,
        **summary.model_dump(include={"position", "fit", "rows", "late", "created_at"}),
        form=form,
        width=width,
        names_artifact=bool(summary.artifact_uri or summary.artifact_digest),
        document=formats.write_model(summary),
    )


def add_outcomes(
    tx: Transaction, task: str, rows: Rows, packed: Packed, found: Sequence[Match], **marks: Any
) -> None:
    position, now = last_position(tx, outcome_batches, task) + 1, datetime.now(UTC)
    _add(tx, outcome_batches, task, rows, packed, position=position, created_at=now, **marks)
    for match in found:
        tx.execute(insert(matches), vars(match) | {"task": task, "outcomes": position})


def _add(
    tx: Transaction, feed: Table, task: str, rows: Rows, packed: Packed, /, **row: Any
) -> None:
    first_time, last_time = span_of(rows) or (None, None)
    manifest = packed.store(tx, task, feed.name, str(row["position"]))
    marks = {"task": task, "first_time": first_time, "last_time": last_time, "manifest": manifest}
    tx.execute(insert(feed), row | marks)


def manifests_near(tx: Transaction, feed: Table, task: str, rows: Rows, **wanted: Any) -> list[Any]:
    """The feed's records, oldest first, but for those whose times rule out all of these rows."""
    reaches: ColumnElement[bool] = true()
    if span := span_of(rows):
        reaches = may_reach(feed, *span)
    query = select(feed).filter_by(task=task, pruned=False, **wanted).where(reaches)
    return list(tx.execute(query.order_by(feed.c.position)))


def at(tx: Transaction, feed: Table, task: str, positions: Collection[int]) -> list[Any]:
    """Oldest first."""
    query = select(feed).filter_by(task=task, pruned=False).where(feed.c.position.in_(positions))
    return list(tx.execute(query.order_by(feed.c.position)))


def latest(tx: Transaction, feed: Table, task: str, **wanted: Any) -> Any:
    query = select(feed).filter_by(task=task, pruned=False, **wanted)
    return tx.execute(query.order_by(feed.c.position.desc()).limit(1)).first()


def latest_rows(tx: Transaction, feed: Table, task: str, **wanted: Any) -> Rows | None:
    record = latest(tx, feed, task, **wanted)
    return Unpacker(tx, task).unpack_field(record.manifest, "rows") if record else None


def awaiting_outcomes(tx: Transaction, task: str, fit: str) -> list[Any]:
    """The fit's batches in which some row has none yet, oldest first."""
    met = select(func.coalesce(func.sum(matches.c.added), 0)).where(_MATCHED).scalar_subquery()
    query = select(live_batches).filter_by(task=task, fit=fit, late=False)
    return list(tx.execute(query.where(live_batches.c.rows > met).order_by("position")))


def latest_artifact(
    tx: Transaction, task: str, fit: str, moment: datetime | None = None
) -> LiveBatchOut | None:
    query = select(live_batches.c.document).filter_by(task=task, fit=fit, names_artifact=True)
    if moment is not None:
        query = query.where(live_batches.c.created_at <= moment)
    document = tx.execute(query.order_by(live_batches.c.position.desc()).limit(1)).scalar()
    return _summary(document) if document else None


def latest_with_metadata(tx: Transaction, task: str, fit: str) -> LiveBatchOut | None:
    query = select(live_batches.c.document).filter_by(task=task, fit=fit)
    # Quotes within a JSON string are escaped, so this finds only metadata that has a field.
    query = query.where(live_batches.c.document.contains('"metadata":{"'))
    document = tx.execute(query.order_by(live_batches.c.position.desc()).limit(1)).scalar()
    return _summary(document) if document else None


def submitters(tx: Transaction, task: str, fit: str) -> set[str]:
    documents = tx.execute(select(live_batches.c.document).filter_by(task=task, fit=fit)).scalars()
    return {_summary(document).submitted_by for document in documents}


def observers_since(tx: Transaction, task: str, ledger_position: int) -> set[str]:
    since = outcome_batches.c.task == task, outcome_batches.c.ledger_position >= ledger_position
    return set(tx.execute(select(outcome_batches.c.submitted_by).where(*since)).scalars())


def is_revised_after(tx: Transaction, task: str, position: int) -> bool:
    revisions = select(outcome_batches.c.position).filter_by(task=task, revises=True)
    return tx.execute(revisions.where(outcome_batches.c.position > position)).first() is not None


def page(tx: Transaction, task: str, after: int, limit: int) -> list[LiveBatchOut]:
    query = select(live_batches.c.document).filter_by(task=task)
    query = query.where(live_batches.c.position > after).order_by(live_batches.c.position)
    return list(map(_summary, tx.execute(query.limit(limit)).scalars()))


@dataclass(frozen=True)
class LiveFit:
    first_batch: int
    width: int
    awaited: int
    # The first and the latest outcomes that were new to one of its rows.
    first_observed: int
    last_observed: int


def live_fits(tx: Transaction, task: str) -> dict[str, LiveFit]:
    batch = live_batches.c
    sent = select(batch.fit, func.min(batch.position), func.max(batch.width), func.sum(batch.rows))
    met = matches.c.outcomes
    seen = select(batch.fit, func.sum(matches.c.added), func.min(met), func.max(met))
    seen = seen.where(_MATCHED, matches.c.task == task, matches.c.added > 0).group_by(batch.fit)
    observed = {fit: (int(rows), *span) for fit, rows, *span in tx.execute(seen)}
    found = {}
    for fit, first, width, rows in tx.execute(
        sent.where(batch.task == task, ~batch.late).group_by(batch.fit).order_by(batch.fit)
    ):
        added, *span = observed.get(fit, (0, 0, 0))
        found[fit] = LiveFit(first, width, int(rows) - added, *span)
    return found


def first_outcomes_since(tx: Transaction, task: str, ledger_position: int) -> int | None:
    since = outcome_batches.c.task == task, outcome_batches.c.ledger_position >= ledger_position
    return tx.execute(select(func.min(outcome_batches.c.position)).where(*since)).scalar()


def matched_batches(tx: Transaction, task: str, fit: str, through: int) -> list[MatchedBatch]:
    """Oldest first, as they stood after the outcomes at `through`."""
    batch, match = live_batches.c, matches.c
    query = select(
        *(batch.position, batch.fit, batch.first_time, batch.last_time, batch.created_at),
        *(match.batch, match.outcomes, match.added, match.last_time),
    ).where(_MATCHED, batch.task == task, batch.fit == fit, match.outcomes <= through)
    found: dict[int, MatchedBatch] = {}
    for row in tx.execute(query.where(~batch.pruned).order_by(batch.position, match.outcomes)):
        found.setdefault(row[0], MatchedBatch(*row[:5], [])).matches.append(Match(*row[5:]))
    return list(found.values())


_MATCHED = (matches.c.task == live_batches.c.task) & (matches.c.batch == live_batches.c.position)


def _summary(document: str) -> LiveBatchOut:
    return formats.read_model(LiveBatchOut, "live_batch", document)
