"""What looks leave behind besides their verdicts. All of it could be derived from the feeds."""

from dataclasses import asdict, astuple, dataclass, fields
from typing import Any

import numpy as np
from sqlalchemy import Table, delete, insert, select

from app.schemas.trials import ChampionHealth
from app.storage import formats
from app.storage.database import Transaction
from app.storage.tables import champion_health, past_steps, rounds, trials
from gate import PastSteps


@dataclass(frozen=True)
class StoredTrial:
    ledger_position: int
    challenger: str
    champion: str
    verdict_id: str | None = None
    evidence_digest: str | None = None
    problem: str | None = None


def put(tx: Transaction, task: str, trial: StoredTrial) -> None:
    _replace(tx, trials, {"task": task, **asdict(trial)})


def latest_look(tx: Transaction, task: str, ledger_position: int, challenger: str) -> str | None:
    """Its verdict's id, or words that stand for one."""
    for trial in newest(tx, task, 1, ledger_position=ledger_position, challenger=challenger):
        return "which could not be judged" if trial.problem else trial.verdict_id
    return None


def is_look(tx: Transaction, round_id: str | None) -> bool:
    return tx.execute(select(rounds.c.look).where(rounds.c.id == round_id)).scalar() is not None


def newest(tx: Transaction, task: str, limit: int | None, **wanted: Any) -> list[StoredTrial]:
    columns = (trials.c[field.name] for field in fields(StoredTrial))
    query = select(*columns).filter_by(task=task, **wanted)
    order = trials.c.ledger_position.desc(), trials.c.challenger
    return [StoredTrial(*row) for row in tx.execute(query.order_by(*order).limit(limit))]


def put_past_steps(
    tx: Transaction, task: str, challenger: str, batch: int, digest: str, steps: PastSteps
) -> None:
    row = {"task": task, "challenger": challenger, "batch": batch, "digest": digest}
    _replace(tx, past_steps, row | {"sums": np.array(astuple(steps), "<f8").tobytes()})


def stored_past_steps(tx: Transaction, task: str, challenger: str) -> dict[str, PastSteps]:
    """By digest. Sums with other fields than today's have another."""
    query = select(past_steps.c.digest, past_steps.c.sums).filter_by(
        task=task, challenger=challenger
    )
    count = len(fields(PastSteps))
    return {
        digest: PastSteps(*np.frombuffer(sums, "<f8").reshape(count, -1))
        for digest, sums in tx.execute(query.where(past_steps.c.digest.startswith(f"{count}:")))
    }


def put_health(
    tx: Transaction, task: str, ledger_position: int, through: int, health: ChampionHealth | None
) -> None:
    row = {"task": task, "ledger_position": ledger_position, "through": through}
    _replace(tx, champion_health, row | {"document": health and formats.write_model(health)})


def health(tx: Transaction, task: str, ledger_position: int) -> tuple[int, ChampionHealth | None]:
    """The outcomes that this champion was last looked at on, and how it did."""
    query = select(champion_health).filter_by(task=task, ledger_position=ledger_position)
    row = tx.execute(query).first()
    if row is None or row.document is None:
        return row.through if row else 0, None
    return row.through, formats.read_model(ChampionHealth, "health", row.document)


def _replace(tx: Transaction, table: Table, row: dict[str, Any]) -> None:
    """Under the task's lock."""
    tx.execute(delete(table).filter_by(**{key.name: row[key.name] for key in table.primary_key}))
    tx.execute(insert(table), row)
