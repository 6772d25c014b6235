"""Reading back verdicts, rounds and the ledger."""

from dataclasses import replace

from app.errors import NotFoundError, UnavailableError
from app.schemas.results import Page, RoundOut, VerdictOut
from app.schemas.tasks import LedgerEntry
from app.services.auth.access import Caller
from app.services.fate import round_with_fates, with_fates
from app.storage import deletions, ledger, rounds, sequences, tasks, verdicts
from app.storage.database import Database, Transaction
from app.storage.rounds import StoredRound
from app.storage.verdicts import Selection


def totals(database: Database) -> dict[str, int] | None:
    """How much is on record; None while the database is down."""
    try:
        with database.read() as tx:
            return {
                "rounds": sequences.last_taken(tx, "rounds"),
                "verdicts": sequences.last_taken(tx, "verdicts"),
                "ledger_entries": sequences.last_taken(tx, "ledger"),
            }
    except UnavailableError:
        return None


def verdict_version(
    database: Database, caller: Caller, task: str | None, selection: Selection
) -> str:
    """Of the page that `list_verdicts` would give: its cursor, and marks of what may change."""
    with database.read() as tx:
        selection = _scoped(tx, caller, task, selection)
        if found := verdicts.positions(tx, selection):
            fates = verdicts.fate_changes(tx, selection.tasks)
            return f"{max(found)}.{fates}.{deletions.latest_position(tx)}"
    return str(selection.after)


def list_verdicts(
    database: Database, caller: Caller, task: str | None, selection: Selection
) -> dict[int, VerdictOut]:
    """By position, in the selection's order."""
    with database.read() as tx:
        found = verdicts.page(tx, _scoped(tx, caller, task, selection))
        return dict(zip(found, with_fates(tx, found.values()), strict=True))


def get_verdict(database: Database, caller: Caller, verdict_id: str) -> VerdictOut:
    with database.read() as tx:
        return _verdict(tx, caller, verdict_id)


def get_round(database: Database, caller: Caller, task: str, round_id: str) -> RoundOut:
    caller.require("reader", task)
    with database.read() as tx:
        return visible_round(tx, replace(caller, tasks=frozenset([task])), round_id).answer


def round_of_verdict(
    database: Database, caller: Caller, verdict_id: str
) -> tuple[RoundOut, VerdictOut]:
    with database.read() as tx:
        verdict = _verdict(tx, caller, verdict_id)
        return visible_round(tx, caller, str(verdict.round_id)).answer, verdict


def has_rows(database: Database, caller: Caller, verdict: VerdictOut) -> bool:
    with database.read() as tx:
        return own_round(tx, caller, str(verdict.round_id)).forgotten_by is None


def latest_deletion(database: Database) -> int:
    with database.read() as tx:
        return deletions.latest_position(tx)


def list_rounds(
    database: Database, caller: Caller, task: str, after: int, limit: int
) -> Page[RoundOut]:
    caller.require("reader", task)
    with database.read() as tx:
        tasks.get(tx, task)
        found = rounds.page(tx, task, after, limit)
        items = [round_with_fates(tx, stored.answer) for stored in found]
    return Page[RoundOut](items=items, next=str(found[-1].position if found else after))


def list_promotions(
    database: Database, caller: Caller, task: str, after: int = 0, limit: int | None = None
) -> Page[LedgerEntry]:
    caller.require("reader", task)
    with database.read() as tx:
        tasks.get(tx, task)
        entries = ledger.page(tx, task, after, limit)
    return Page[LedgerEntry](items=entries, next=str(entries[-1].position if entries else after))


def _scoped(tx: Transaction, caller: Caller, task: str | None, selection: Selection) -> Selection:
    if task is None:
        return replace(selection, tasks=caller.tasks)
    caller.require("reader", task)
    tasks.get(tx, task)
    return replace(selection, tasks=[task])


# What belongs to another task is answered as if it did not exist.
def _verdict(tx: Transaction, caller: Caller, verdict_id: str) -> VerdictOut:
    verdict = verdicts.find(tx, verdict_id)
    if verdict is None or not caller.sees(verdict.task):
        raise NotFoundError("verdict_not_found", "There is no such verdict.")
    return with_fates(tx, [verdict])[0]


def visible_round(tx: Transaction, caller: Caller, round_id: str) -> StoredRound:
    stored = own_round(tx, caller, round_id)
    return replace(stored, answer=round_with_fates(tx, stored.answer))


def own_round(tx: Transaction, caller: Caller, round_id: str) -> StoredRound:
    """As it is stored, without its verdicts' fates."""
    stored = rounds.find(tx, round_id)
    if stored is None or not caller.sees(stored.key.task):
        raise NotFoundError("round_not_found", "There is no such round.")
    return stored
