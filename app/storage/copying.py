"""Copies every table from one database to another."""

from sqlalchemy import LargeBinary, delete, insert, select

from app.storage.database import Transaction
from app.storage.tables import metadata, sequences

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
            target.execute(insert(table), [dict(row) for row in batch])
