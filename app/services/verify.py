"""Checks the ledger's hash chain, the verdicts that it rests on, and every stored record."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from app.schemas.deletions import Deletion, VerdictChange
from app.schemas.tasks import LedgerEntry
from app.storage import damage, deletions, ledger, sequences, verdicts
from app.storage.database import Database, Transaction


@dataclass(frozen=True)
class Verification:
    entries: int
    deletions: int
    head_hash: str
    problems: tuple[str, ...]


def verify_database(database: Database, known_hash: str | None = None) -> Verification:
    """`known_hash` is a head hash noted earlier: it exposes a chain that was rewritten whole."""
    with database.read() as tx:
        return verify_snapshot(tx, known_hash)


def verify_snapshot(tx: Transaction, known_hash: str | None = None) -> Verification:
    chain = _Chain(known_hash)
    problems = dict.fromkeys([*damage.surviving("The ledger", chain.faults, tx), *damage.found(tx)])
    head_hash = chain.links[-1].hash if chain.links else ledger.GENESIS
    deleted = sum(isinstance(link, Deletion) for link in chain.links)
    return Verification(len(chain.links) - deleted, deleted, head_hash, tuple(problems))


@dataclass
class _Chain:
    known_hash: str | None
    links: list[LedgerEntry | Deletion] = field(default_factory=list)
    # What deletions did to each verdict, with their positions, oldest first.
    changes: dict[str, list[tuple[int, VerdictChange]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def faults(self, tx: Transaction) -> Iterator[str]:
        self.links += ledger.unchecked_entries(tx)
        yield from self._add_deletions(tx)
        yield from self._unexplained_losses(tx)
        self.links.sort(key=lambda link: link.position)
        position, head_hash = 0, ledger.GENESIS
        for link in self.links:
            subject = f"Entry {link.position}"
            if link.position != position + 1:
                yield f"{subject} follows entry {position}: what lay between was removed."
            elif link.previous_hash != head_hash:
                yield (
                    f"{subject} does not link to the entry before it: entries were edited or "
                    "reordered."
                )
            if isinstance(link, LedgerEntry):
                yield from self._entry_faults(tx, link)
            position, head_hash = link.position, link.hash
        if (written := sequences.last_taken(tx, "ledger")) != position:
            yield f"The ledger ends at entry {position}, but {written} were written."
        if self.known_hash not in (None, ledger.GENESIS, *(link.hash for link in self.links)):
            yield f"No entry has the hash {self.known_hash}: the ledger was rewritten or cut."

    def _add_deletions(self, tx: Transaction) -> Iterator[str]:
        for row in deletions.unchecked_rows(tx):
            deletion = deletions.read(row)
            is_in_place = (deletion.position, deletion.task) == (row.position, row.task)
            if deletions.document_hash(row.document) != row.hash or not is_in_place:
                yield f"Deletion {row.position} does not match its hash: it was edited or moved."
            self.links += [deletion, *deletion.entries]
            for verdict_id, change in deletion.verdicts.items():
                self.changes[verdict_id].append((deletion.position, change))

    def _unexplained_losses(self, tx: Transaction) -> Iterator[str]:
        found = (link for link in self.links if isinstance(link, Deletion))
        taken = {(each.task, each.position): each.removed.rounds for each in found}
        for task, position, count in deletions.forgotten_rounds(tx):
            if count != taken.get((task, position)):
                yield (
                    f"The rounds of task '{task}' that lost their rows to deletion {position} "
                    "are not those on its record."
                )

    def _entry_faults(self, tx: Transaction, entry: LedgerEntry) -> Iterator[str]:
        if ledger.entry_hash(entry) != entry.hash:
            yield f"Entry {entry.position} does not match its hash: it was edited or moved."
        if entry.verdict_id and not self._is_as_recorded(tx, entry, entry.verdict_id):
            yield (
                f"Entry {entry.position} rests on verdict {entry.verdict_id}, which was edited or "
                "removed."
            )

    def _is_as_recorded(self, tx: Transaction, entry: LedgerEntry, verdict_id: str) -> bool:
        """Only deletions may change a verdict, each from the digest that the last one left."""
        expected = entry.verdict_digest
        for position, change in self.changes[verdict_id]:
            if position > entry.position:
                if change.before != expected:
                    return False
                expected = change.after
        if verdicts.stored_digest(tx, verdict_id) != expected:
            return False
        # Anyone who can write may append a deletion, so none is believed about the decision.
        if expected is None:
            return entry.position in self._retired
        return entry.decision_digest in (None, ledger.decision_digest(tx, verdict_id))

    @cached_property
    def _retired(self) -> set[int]:
        """The entries of deleted tasks."""
        found = (link for link in self.links if isinstance(link, Deletion))
        return {entry.position for deletion in found for entry in deletion.entries}
