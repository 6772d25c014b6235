"""Copies every table from one database to another."""

from sqlalchemy import LargeBinary, delete, exc, insert, select

from app.storage.database import Transaction
from app.storage.tables import metadata, sequences
from scoring.errors import RefusalError

_ROWS_AT_ONCE = 500


def is_empty(tx: Transaction) -> bool:
    tables = (table for table in metadata.sorted_tables if table is not sequences)
    return not any(tx.execute(select(table).limit(1)).first() for table in tables)


def copy_all(source: Transaction, target: Transaction) -> None:
    target.execute(delete(sequences))
    for table in metadata.sorted_tables:
        holds_blobs = any(isinstance(column.type, LargeBinary) for column in table.c)
        rows = source.execute(
            select(table).execution_options(yield_per=1 if holds_blobs else _ROWS_AT_ONCE)
        )
        for batch in rows.mappings().partitions():
            try:
                target.execute(insert(table), [dict(row) for row in batch])
            except exc.IntegrityError as error:
                message = f"Table `{table.name}` lacks a value, or refers to a missing record."
                raise RefusalError("ledger_damaged", f"{message} Nothing was copied.") from error
