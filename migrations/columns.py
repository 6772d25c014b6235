"""Shorthand for columns. Past migrations are written in it too, so what each builds is fixed."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, DateTime, ForeignKey, Text, false


def key(*names: str, kind: Any = Text) -> list[Column[Any]]:
    return [Column(name, kind, primary_key=True) for name in names]


def required(*names: str, kind: Any = Text) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def optional(*names: str, kind: Any = Text) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


def task_column(*, primary_key: bool = False) -> Column[str]:
    return Column("task", Text, ForeignKey("tasks.name"), nullable=False, primary_key=primary_key)


def position_column() -> Column[int]:
    return Column("position", BigInteger, primary_key=True, autoincrement=False)


def created_at() -> Column[Any]:
    return Column("created_at", DateTime, nullable=False)
