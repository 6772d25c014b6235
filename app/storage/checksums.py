"""A checksum of each record's content, so that damage is noticed. It proves no honesty."""

import zlib
from collections.abc import Mapping
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Table, select, update

from scoring.errors import DethroneError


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


def require_sound(tx: Connection, table: Table, *conditions: Any, **key: Any) -> None:
    """Of the records that a decision is about to rest on."""
    covered = covered_columns(table)
    query = select(*table.c[(*covered, "checksum")]).filter_by(**key).where(*conditions)
    if any(row["checksum"] != checksum(covered, row) for row in tx.execute(query).mappings().all()):
        raise damage_error(f"A record of `{table.name}` does not match its checksum")


def damage_error(finding: str) -> DethroneError:
    message = f"{finding}, so nothing was decided; run `dethrone verify`, and restore a backup."
    return DethroneError("storage_damaged", message)


def rewrite(tx: Connection, table: Table, key: Mapping[str, Any], **values: Any) -> None:
    """Changes one record, under its task's lock. One that was damaged still shows it."""
    covered = covered_columns(table)
    row = tx.execute(select(*table.c[(*covered, "checksum")]).filter_by(**key)).mappings().one()
    mismatch = (row["checksum"] or 0) ^ checksum(covered, row)
    values["checksum"] = checksum(covered, {**row, **values}) ^ mismatch
    tx.execute(update(table).filter_by(**key).values(**values))
