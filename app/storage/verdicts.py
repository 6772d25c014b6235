"""Verdicts, in the order of their commits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, func, insert, select

from app.schemas.results import VerdictOut
from app.storage import formats, sequences
from app.storage.database import Transaction
from app.storage.tables import ledger, policies, verdicts
from scoring.hashing import digest

_COPIED = ("id", "round_id", "task", "challenger", "promote", "favored")


@dataclass(frozen=True)
class Selection:
    """A page of verdicts: oldest first from `after`, or newest first from `before`."""

    # None is every task.
    tasks: Collection[str] | None = None
    after: int = 0
    before: int | None = None
    newest_first: bool = False
    limit: int = 100
    challenger: str | None = None
    promote: bool | None = None
    favored: str | None = None


def add(tx: Transaction, new: Sequence[VerdictOut]) -> None:
    rows = [
        {name: getattr(verdict, name) for name in _COPIED}
        | {"document": formats.write_model(verdict, exclude={"fate"})}
        for verdict in new
    ]
    for row, position in zip(rows, sequences.take(tx, "verdicts", len(rows)), strict=True):
        row["position"] = position
    tx.execute(insert(verdicts), rows)


def find(tx: Transaction, verdict_id: str) -> VerdictOut | None:
    document = tx.execute(select(verdicts.c.document).where(verdicts.c.id == verdict_id)).scalar()
    return _verdict(document) if document else None


def stored_digest(tx: Transaction, verdict_id: str) -> str | None:
    """Of the row as it is stored, which later releases do not rewrite."""
    columns = [verdicts.c[name] for name in (*_COPIED, "document")]
    row = tx.execute(select(*columns).where(verdicts.c.id == verdict_id)).first()
    return digest(*map(str, row)) if row else None


def of_round(tx: Transaction, round_id: str) -> list[VerdictOut]:
    query = select(verdicts.c.document).where(verdicts.c.round_id == round_id)
    documents = tx.execute(query.order_by(verdicts.c.position)).scalars()
    return [_verdict(document) for document in documents]


def later_refusals(tx: Transaction, verdict: VerdictOut) -> list[VerdictOut]:
    """Of the same challenger in the same task."""
    own = select(verdicts.c.position).filter_by(id=verdict.id).scalar_subquery()
    # With `promote` in the query, the index of all the task's refusals would be chosen.
    same = select(verdicts).filter_by(task=verdict.task, challenger=verdict.challenger)
    later = tx.execute(same.where(verdicts.c.position > own))
    return [_verdict(row.document) for row in later if not row.promote]


def positions(tx: Transaction, selection: Selection) -> list[int]:
    """Those of `page`, from an index alone."""
    return list(tx.execute(_narrowed(select(verdicts.c.position), selection)).scalars())


def fate_changes(tx: Transaction, tasks: Collection[str] | None) -> int:
    """A count that rises whenever a verdict of these tasks may have met another fate."""
    marks = {
        ledger: select(func.count()).select_from(ledger),
        policies: select(func.count()).select_from(policies),
        verdicts: select(func.max(verdicts.c.position)),
    }
    scoped = (q if tasks is None else q.where(t.c.task.in_(tasks)) for t, q in marks.items())
    return sum(filter(None, tx.execute(select(*(q.scalar_subquery() for q in scoped))).one()))


def page(tx: Transaction, selection: Selection) -> dict[int, VerdictOut]:
    rows = tx.execute(_narrowed(select(verdicts.c.position, verdicts.c.document), selection))
    return {row.position: _verdict(row.document) for row in rows}


def _verdict(document: str) -> VerdictOut:
    return formats.read_model(VerdictOut, "verdict", document)


def _narrowed(query: Select[*tuple[Any, ...]], selection: Selection) -> Select[*tuple[Any, ...]]:
    position = verdicts.c.position
    query = query.where(position > selection.after)
    if selection.before is not None:
        query = query.where(position < selection.before)
    if selection.tasks is not None:
        query = query.where(verdicts.c.task.in_(selection.tasks))
    for name in ("challenger", "promote", "favored"):
        if (wanted := getattr(selection, name)) is not None:
            query = query.where(verdicts.c[name] == wanted)
    order = position.desc() if selection.newest_first else position
    return query.order_by(order).limit(selection.limit)
