"""A checksum of each record's content, so that `verify` notices damage. It proves no honesty."""

import zlib
from collections.abc import Mapping
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Table, select, update


def checksum_column(*covered: str) -> Column[int]:
    """An insert fills it. An update of a covered column must go through `rewrite`."""

    def of_inserted(context: Any) -> int:
        return checksum(covered, context.get_current_parameters())

    return Column("checksum", BigInteger, default=of_inserted, info={"covers": covered})


def checksum(covered: tuple[str, ...], row: Mapping[Any, Any], total: int = 0) -> int:
    for name in covered:
        value = row.get(name)
        if isinstance(value, int | float):
            # SQLite gives a flag back as 0 or 1, and -0.0 as 0.0.
            value = repr(float(value) + 0.0)
        value = value or b""
        total = zlib.crc32(value.encode() if isinstance(value, str) else value, total)
    return total


def covered_columns(table: Table) -> tuple[str, ...]:
    return table.c.checksum.info["covers"] if "checksum" in table.c else ()


def rewrite(tx: Connection, table: Table, key: Mapping[str, Any], **values: Any) -> None:
    """Changes one record, under its task's lock."""
    covered = covered_columns(table)
    row = tx.execute(select(*table.c[covered]).filter_by(**key)).mappings().one()
    values["checksum"] = checksum(covered, {**row, **values})
    tx.execute(update(table).filter_by(**key).values(**values))
