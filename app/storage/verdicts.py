"""Verdicts, in the order of their commits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, func, insert, select

from app.schemas.results import VerdictOut
from app.storage import formats, sequences
from app.storage.database import Transaction
from app.storage.tables import champion_health, ledger, outcome_batches, policies, rounds, verdicts
from gate import Status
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
    challengers: Collection[str] | None = None
    status: Status | None = None
    # Only the looks of live trials, or only the verdicts of rounds.
    looks: bool | None = None


def add(tx: Transaction, new: Sequence[VerdictOut], trial: int = 0) -> None:
    """`trial` is the ledger position of the trial that these are looks at."""
    rows = [
        {name: getattr(verdict, name) for name in _COPIED}
        | {"document": formats.write_model(verdict, exclude={"fate"}), "status": verdict.status}
        | {"trial": trial, "look": trial and _last_look(tx, verdict, trial) + 1}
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
    refused = {"task": verdict.task, "challenger": verdict.challenger, "promote": False}
    later = select(verdicts.c.document).filter_by(**refused).where(verdicts.c.position > own)
    return list(map(_verdict, tx.execute(later).scalars()))


def looks_through(tx: Transaction, verdict_id: str, most: int) -> list[VerdictOut]:
    """Evenly spaced looks of its trial, from the first to this one. A round's verdict has none."""
    trial = (verdicts.c.task, verdicts.c.trial, verdicts.c.challenger)
    found = tx.execute(select(*trial, verdicts.c.look).filter_by(id=verdict_id)).first()
    if found is None or not found.look:
        return []
    *own, last = found
    numbers = {1 + (last - 1) * n // (most - 1) for n in range(most)}
    query = select(verdicts.c.document).where(*(c == v for c, v in zip(trial, own, strict=True)))
    query = query.where(verdicts.c.look.in_(numbers)).order_by(verdicts.c.look)
    return [_verdict(document) for document in tx.execute(query).scalars()]


def passes_under(
    tx: Transaction, task: str, ledger_position: int, policy_version: int, most: int
) -> list[VerdictOut]:
    """Of the latest passes of rounds, those that were judged in this state of the task."""
    latest = Selection([task], newest_first=True, limit=most, status=Status.PASSES, looks=False)
    passes = _narrowed(select(verdicts.c.position), latest).correlate(None)
    query = select(verdicts.c.document).join(rounds).where(verdicts.c.position.in_(passes))
    query = query.filter_by(ledger_position=ledger_position, policy_version=policy_version)
    return [_verdict(document) for document in tx.execute(query).scalars()]


def positions(tx: Transaction, selection: Selection) -> list[int]:
    """Those of `page`, from an index alone."""
    return list(tx.execute(_narrowed(select(verdicts.c.position), selection)).scalars())


def fate_changes(tx: Transaction, tasks: Collection[str] | None) -> int:
    """A count that rises whenever a verdict of these tasks may have met another fate."""
    marks = {
        ledger: select(func.count()).select_from(ledger),
        champion_health: select(func.sum(champion_health.c.through)),
        outcome_batches: select(func.count()).where(outcome_batches.c.revises),
        policies: select(func.count()).select_from(policies),
        verdicts: select(func.max(verdicts.c.position)),
    }
    scoped = (q if tasks is None else q.where(t.c.task.in_(tasks)) for t, q in marks.items())
    found = tx.execute(select(*(query.scalar_subquery() for query in scoped))).one()
    return int(sum(filter(None, found)))


def page(tx: Transaction, selection: Selection) -> dict[int, VerdictOut]:
    rows = tx.execute(_narrowed(select(verdicts.c.position, verdicts.c.document), selection))
    return {row.position: _verdict(row.document) for row in rows}


def _last_look(tx: Transaction, verdict: VerdictOut, trial: int) -> int:
    same = {"task": verdict.task, "trial": trial, "challenger": verdict.challenger}
    return tx.execute(select(func.max(verdicts.c.look)).filter_by(**same)).scalar() or 0


def _verdict(document: str) -> VerdictOut:
    return formats.read_model(VerdictOut, "verdict", document)


def _narrowed(query: Select[*tuple[Any, ...]], selection: Selection) -> Select[*tuple[Any, ...]]:
    position = verdicts.c.position
    query = query.where(position > selection.after)
    if selection.before is not None:
        query = query.where(position < selection.before)
    if selection.tasks is not None:
        query = query.where(verdicts.c.task.in_(selection.tasks))
    if selection.challengers is not None:
        query = query.where(verdicts.c.challenger.in_(selection.challengers))
    if selection.status is not None:
        query = query.where(verdicts.c.status == selection.status)
    if selection.looks is not None:
        # A search by name is to use the index of names, which `+ 0` makes the only one that fits.
        trial = verdicts.c.trial if selection.challengers is None else verdicts.c.trial + 0
        query = query.where(trial != 0 if selection.looks else trial == 0)
    order = position.desc() if selection.newest_first else position
    return query.order_by(order).limit(selection.limit)
