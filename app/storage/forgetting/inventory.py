"""Which of a task's records hold rows, and which of them need which."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from sqlalchemy import Row, select

from app.schemas.results import DatasetOut
from app.storage import datasets, formats
from app.storage.database import Transaction
from app.storage.tables import (
    batches,
    ledger,
    live_batches,
    matches,
    outcome_batches,
    rounds,
    seals,
    traces,
    verdicts,
)


@dataclass(frozen=True)
class RoundRecord:
    id: str
    created_at: datetime
    ledger_position: int
    policy_version: int
    dataset: str | None
    # Those that are still stored.
    batches: frozenset[str]
    is_look: bool
    forgotten: bool


@dataclass(frozen=True)
class Inventory:
    datasets: dict[str, DatasetOut]
    sealed_digests: frozenset[str]
    # Without their manifests.
    batches: dict[str, Row[Any]]
    # Oldest first.
    rounds: list[RoundRecord]

    @classmethod
    def of(cls, tx: Transaction, task: str) -> Self:
        facts = batches.c["id", "fit", "kind", "dataset", "ahead", "in_sample", "last_time"]
        return cls(
            {each.id: each for each in datasets.every(tx, task)},
            frozenset(tx.execute(select(seals.c.dataset_digest).filter_by(task=task)).scalars()),
            {row.id: row for row in tx.execute(select(*facts).filter_by(task=task))},
            _rounds(tx, task),
        )


def crowned_or_passed(tx: Transaction, task: str) -> set[str]:
    """The names of those fits."""
    crowned = select(ledger.c.champion).filter_by(task=task)
    passed = select(verdicts.c.challenger).filter_by(task=task, promote=True)
    return set(tx.execute(crowned.union(passed)).scalars())


def _rounds(tx: Transaction, task: str) -> list[RoundRecord]:
    scored = tx.execute(select(*traces.c["id", "batch"]).filter_by(task=task))
    batch_of = {row.id: row.batch for row in scored}
    query = select(rounds).filter_by(task=task).order_by(rounds.c.position)
    found = []
    for row in tx.execute(query.execution_options(yield_per=100)):
        answer = formats.read("round", row.document)
        found.append(
            RoundRecord(
                row.id,
                datetime.fromisoformat(answer["created_at"]),
                row.ledger_position,
                row.policy_version,
                answer.get("dataset"),
                frozenset(batch_of[each] for each in row.traces if each in batch_of),
                is_look=row.look is not None,
                forgotten=row.forgotten_by is not None,
            )
        )
    return found


@dataclass(frozen=True)
class FeedInventory:
    """The batches that are not yet pruned, by position."""

    predictions: dict[int, Row[Any]]
    outcomes: dict[int, Row[Any]]
    # For each batch of predictions, how many of its rows each batch of outcomes first observed.
    met: dict[int, dict[int, int]]

    @classmethod
    def of(cls, tx: Transaction, task: str) -> Self:
        predictions, outcomes = (
            {row.position: row for row in tx.execute(query.filter_by(task=task, pruned=False))}
            for query in (
                select(*live_batches.c["position", "created_at", "fit", "rows", "late"]),
                select(*outcome_batches.c["position", "created_at", "ledger_position"]),
            )
        )
        met: dict[int, dict[int, int]] = {position: {} for position in predictions}
        for match in tx.execute(select(matches).filter_by(task=task)):
            if match.batch in predictions and match.outcomes in outcomes:
                met[match.batch][match.outcomes] = match.added
        return cls(predictions, outcomes, met)

    def awaits_outcomes(self, position: int) -> bool:
        batch = self.predictions[position]
        return not batch.late and bool(batch.rows > sum(self.met[position].values()))
