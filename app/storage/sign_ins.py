"""Browsers that are signed in, and the single-use links that sign one in."""

from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, delete, insert, select

from app.storage.database import Transaction
from app.storage.tables import sign_ins

Kind = Literal["session", "link"]


def add(
    tx: Transaction, kind: Kind, secret_hash: str, masked_token: str, expires_at: datetime
) -> None:
    row = {"secret_hash": secret_hash, "masked_token": masked_token, "expires_at": expires_at}
    tx.execute(insert(sign_ins), {**row, "kind": kind})


def find(tx: Transaction, kind: Kind, secret_hash: str, now: datetime) -> str | None:
    query = select(sign_ins.c.masked_token).where(_live(kind, secret_hash, now))
    return tx.execute(query).scalar()


def take(tx: Transaction, kind: Kind, secret_hash: str, now: datetime) -> str | None:
    """Finds and deletes in one statement, so that one of two racing callers gets nothing."""
    query = delete(sign_ins).where(_live(kind, secret_hash, now)).returning(sign_ins.c.masked_token)
    return tx.execute(query).scalar()


def drop_expired(tx: Transaction, now: datetime) -> None:
    tx.execute(delete(sign_ins).where(sign_ins.c.expires_at <= now))


def _live(kind: Kind, secret_hash: str, now: datetime) -> ColumnElement[bool]:
    columns = sign_ins.c
    return (
        (columns.secret_hash == secret_hash) & (columns.kind == kind) & (columns.expires_at > now)
    )
