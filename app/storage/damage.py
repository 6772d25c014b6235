"""Looks at every stored record, and says in a sentence what is wrong with each that is damaged."""

from collections.abc import Callable, Iterator
from functools import partial

from sqlalchemy import RowMapping, Table, Text, cast, exc, select

from app.storage import blobs, checksums, outlines
from app.storage.database import Transaction
from app.storage.tables import blob_uses, metadata, rounds, traces, verdicts

Check = Callable[[Transaction], Iterator[str]]
_HELD = {
    "attempts": "The reuse guard's hashes of a round's rows",
    "batches": "A fit's predictions",
    "datasets": "A dataset's rows",
    "forgotten_batches": "The hashes of forgotten predictions",
    "live_batches": "Live predictions",
    "outcome_batches": "Live outcomes",
    "traces": "A fit's scores",
}


def found(tx: Transaction) -> Iterator[str]:
    yield from surviving("The database's file", _file, tx)
    for table in metadata.sorted_tables:
        for check in (_contents, _outlines, _references, _owners_of_blobs):
            yield from surviving(f"Table `{table.name}`", partial(check, table), tx)
    yield from surviving("Table `rounds`", _rounds, tx)
    yield from surviving("Table `blobs`", _arrays, tx)


def surviving(subject: str, check: Check, tx: Transaction) -> Iterator[str]:
    """What cannot even be read is a finding too, and does not end the search."""
    try:
        with tx.begin_nested():
            yield from check(tx)
    except exc.DBAPIError as error:
        if error.connection_invalidated:
            raise
        yield f"{subject} cannot be read: {str(error.orig)[:100]!a}."
    except (ValueError, TypeError, exc.NoResultFound) as error:
        yield f"{subject} lacks a value, or holds one that cannot be read ({type(error).__name__})."


def _file(tx: Transaction) -> Iterator[str]:
    if tx.dialect.name == "sqlite":
        for said in tx.exec_driver_sql("PRAGMA integrity_check(10)").scalars().all():
            if said != "ok":
                yield f"The database's file is damaged: {' '.join(said.split())[:300]}."


def _contents(table: Table, tx: Transaction) -> Iterator[str]:
    if table.name == "blobs":
        return
    covered = checksums.covered_columns(table)
    at_once = 1 if "data" in covered else 100
    for row in tx.execute(select(table).execution_options(yield_per=at_once)).mappings():
        if covered and row["checksum"] != checksums.checksum(covered, row):
            yield f"{_named(table, row)} does not match its checksum."


def _outlines(table: Table, tx: Transaction) -> Iterator[str]:
    if "outline" in table.c:
        query = select(*table.primary_key, table.c.outline).where(table.c.outline.is_not(None))
        # With none let through, those are left that cannot be read.
        for record, _ in outlines.screened(tx, query, lambda sound: [False] * len(sound)):
            yield f"Record {record} of `{table.name}` has a damaged outline."


def _references(table: Table, tx: Transaction) -> Iterator[str]:
    for reference in table.foreign_keys:
        own, other = reference.parent, reference.column
        dangling = select(own).distinct().where(own.is_not(None), own.not_in(select(other)))
        for value in tx.execute(dangling).scalars().all():
            yield f"Record {value} of `{other.table.name}` is missing; `{table.name}` refers to it."


def _owners_of_blobs(table: Table, tx: Transaction) -> Iterator[str]:
    if "manifest" not in table.c:
        return
    record = table.c.id if "id" in table.c else cast(table.c.position, Text)
    uses = select(*blob_uses.c["task", "record"]).filter_by(table=table.name)
    for task, name in tx.execute(uses.except_(select(table.c.task, record))).all():
        yield f"Record {name} of `{table.name}` in task '{task}' is missing."


def _rounds(tx: Transaction) -> Iterator[str]:
    for round_id in tx.execute(select(rounds.c.id).except_(select(verdicts.c.round_id))).scalars():
        yield f"The verdicts of round {round_id} are missing."
    stored = set(tx.execute(select(traces.c.id)).scalars())
    whole = select(*rounds.c["id", "traces"]).filter_by(forgotten_by=None)
    for round_id, trace_ids in tx.execute(whole).all():
        if not stored.issuperset(trace_ids):
            yield f"Scores of round {round_id} are missing, and no deletion took them."


def _arrays(tx: Transaction) -> Iterator[str]:
    for task, table, record in sorted(set(blobs.damaged(tx))):
        held = _HELD.get(table, "The rows")
        yield f"{held} (record {record} in `{table}` of task '{task}') were changed or are missing."


def _named(table: Table, row: RowMapping) -> str:
    key = ["id"] if "id" in table.c else [c.name for c in table.primary_key if c.name != "task"]
    name = "/".join(str(row[column]) for column in key) or "1"
    return f"Record {name} of `{table.name}`" + (
        f" in task '{row['task']}'" if "task" in row else ""
    )
