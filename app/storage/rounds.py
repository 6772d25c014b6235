"""Rounds, each with its verdicts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, insert, select

from app.errors import NotFoundError, RowsForgottenError
from app.schemas.results import RoundOut, VerdictOut
from app.storage import formats, sequences, verdicts
from app.storage.database import Transaction
from app.storage.tables import rounds
from scoring.wire import Record


@dataclass(frozen=True)
class RoundKey:
    """What a round is known by: a second one with the same key is a retry."""

    task: str
    content_digest: str
    policy_version: int
    ledger_position: int


class LookMoment(Record):
    """Where a task's feeds stood at a look."""

    # The position of the latest outcomes.
    through: int
    at: datetime
    # How many of the champion's latest rows it scored one by one.
    recent_rows: int
    # The challengers whose trials were running.
    running: tuple[str, ...]

    def rivals_of(self, challenger: str) -> int:
        return len({challenger, *self.running})


@dataclass(frozen=True)
class StoredRound:
    position: int
    key: RoundKey
    answer: RoundOut
    trace_ids: Sequence[str]
    look: LookMoment | None
    # The position of the deletion that took its rows.
    forgotten_by: int | None = None

    def require_rows(self) -> None:
        if self.forgotten_by is not None:
            raise RowsForgottenError(
                "rows_forgotten",
                f"The rows of round {self.answer.id} were deleted or pruned (deletion "
                f"{self.forgotten_by}); only its verdicts remain.",
            )


def add(
    tx: Transaction,
    key: RoundKey,
    answer: RoundOut,
    trace_ids: Sequence[str],
    look: LookMoment | None,
) -> int:
    """Its position."""
    (position,) = sequences.take(tx, "rounds")
    row = {
        "position": position,
        "id": answer.id,
        "champion": answer.champion,
        "traces": list(trace_ids),
        "look": look and formats.write_model(look),
        "document": formats.write_model(answer, exclude={"verdicts"}),
    }
    tx.execute(insert(rounds), asdict(key) | row)
    verdicts.add(tx, answer.verdicts, trial=key.ledger_position if look else 0)
    return position


def find(tx: Transaction, round_id: str) -> StoredRound | None:
    return _first(tx, rounds.c.id == round_id)


def find_by_key(tx: Transaction, key: RoundKey) -> StoredRound | None:
    return _first(tx, *(rounds.c[name] == value for name, value in asdict(key).items()))


def key_of(tx: Transaction, round_id: str) -> RoundKey:
    columns = [rounds.c[field.name] for field in fields(RoundKey)]
    return RoundKey(**_columns_of(tx, round_id, *columns)._mapping)


def page(tx: Transaction, task: str, after: int, limit: int) -> list[StoredRound]:
    query = select(rounds).where(rounds.c.task == task, rounds.c.position > after)
    rows = tx.execute(query.order_by(rounds.c.position).limit(limit)).all()
    return [_stored(tx, row) for row in rows]


def without_verdicts(tx: Transaction, round_id: str) -> RoundOut:
    return _answer(_columns_of(tx, round_id, rounds.c.document).document, [])


def _columns_of(tx: Transaction, round_id: str, *columns: ColumnElement[Any]) -> Row[Any]:
    row = tx.execute(select(*columns).where(rounds.c.id == round_id)).first()
    # Its task may have been deleted since an earlier snapshot named it.
    if row is None:
        raise NotFoundError("round_not_found", "There is no such round.")
    return row


def _first(tx: Transaction, *conditions: ColumnElement[bool]) -> StoredRound | None:
    row = tx.execute(select(rounds).where(*conditions)).first()
    return _stored(tx, row) if row else None


def _stored(tx: Transaction, row: Row[Any]) -> StoredRound:
    key = RoundKey(row.task, row.content_digest, row.policy_version, row.ledger_position)
    answer = _answer(row.document, verdicts.of_round(tx, row.id))
    look = formats.read_model(LookMoment, "look", row.look) if row.look else None
    return StoredRound(row.position, key, answer, row.traces, look, row.forgotten_by)


def _answer(document: str, its_verdicts: list[VerdictOut]) -> RoundOut:
    return RoundOut.model_validate(formats.read("round", document) | {"verdicts": its_verdicts})
