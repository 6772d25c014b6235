"""Checks the ledger's hash chain, the verdicts that it rests on, and every stored array."""

from collections.abc import Iterator
from dataclasses import dataclass

from app.schemas.tasks import LedgerEntry
from app.storage import blobs, ledger, sequences, verdicts
from app.storage.database import Database, Transaction


@dataclass(frozen=True)
class Verification:
    entries: int
    head_hash: str
    problems: tuple[str, ...]


def verify_ledger(database: Database, known_hash: str | None = None) -> Verification:
    """`known_hash` is a head hash noted earlier: it exposes a chain that was rewritten whole."""
    problems: list[str] = []
    count, position, head_hash = 0, 0, ledger.GENESIS
    unseen = {known_hash} - {None, ledger.GENESIS}
    with database.read() as tx:
        for entry in ledger.unchecked_entries(tx):
            faults = _faults(tx, entry, position, head_hash)
            problems.extend(f"Entry {entry.position} {fault}." for fault in faults)
            count, position, head_hash = count + 1, entry.position, entry.hash
            unseen.discard(entry.hash)
        problems += [
            f"The rows of {record} in `{table}` of task '{task}' were changed or are missing."
            for task, table, record in sorted(set(blobs.damaged(tx)))
        ]
        written = sequences.last_taken(tx, "ledger")
    if written != position:
        problems.append(f"The ledger ends at entry {position}, but {written} were written.")
    if unseen:
        problems.append(f"No entry has the hash {known_hash}: the ledger was rewritten or cut.")
    return Verification(count, head_hash, tuple(problems))


def _faults(tx: Transaction, entry: LedgerEntry, position: int, head_hash: str) -> Iterator[str]:
    if entry.position != position + 1:
        yield f"follows entry {position}: what lay between was removed"
    elif entry.previous_hash != head_hash:
        yield "does not link to the entry before it: entries were edited or reordered"
    if ledger.entry_hash(entry) != entry.hash:
        yield "does not match its hash: it was edited or moved"
    if entry.verdict_id and verdicts.stored_digest(tx, entry.verdict_id) != entry.verdict_digest:
        yield f"rests on verdict {entry.verdict_id}, which was edited or removed"
