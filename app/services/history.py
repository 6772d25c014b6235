"""Reading back verdicts, rounds and the ledger."""

from dataclasses import replace

from app.errors import NotFoundError, UnavailableError
from app.schemas.results import Page, RoundOut, VerdictOut
from app.schemas.tasks import LedgerEntry
from app.services.auth.access import Caller
from app.services.fate import round_with_fates, with_fates
from app.services.rounds.score import ScoredRound
from app.services.trials.evidence import TrialEvidence
from app.storage import ledger, rounds, sequences, tasks, traces, verdicts
from app.storage.database import Database, Transaction
from app.storage.manifests import Unpacker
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
    """Of the page that `list_verdicts` would give: its cursor, and a mark of its fates if any."""
    with database.read() as tx:
        selection = _scoped(tx, caller, task, selection)
        if found := verdicts.positions(tx, selection):
            return f"{max(found)}.{verdicts.fate_changes(tx, selection.tasks)}"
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


def scored_round(
    database: Database, caller: Caller, round_id: str, challenger: str | None = None
) -> ScoredRound:
    """The traces that the round was judged on, or those that one challenger's verdict needs."""
    with database.read() as tx:
        stored = visible_round(tx, caller, round_id)
        answer, unpacker = stored.answer, Unpacker(tx, stored.key.task)
        if stored.look is not None:
            scored = TrialEvidence.of_look(tx, stored, answer.policy).scored(answer.fits[1].name)
            assert scored is not None
            return scored
        # Under `common_rows`, every fit had a say in the rows.
        whole = challenger is None or answer.policy.common_rows
        ids = [
            trace_id
            for fit, trace_id in zip(answer.fits, stored.trace_ids, strict=True)
            if whole or fit.name in (answer.champion, challenger)
        ]
        found = traces.by_id(tx, ids)
        return ScoredRound(answer.policy, tuple(unpacker.unpack(each.manifest) for each in found))


def scored_verdict(database: Database, caller: Caller, verdict: VerdictOut) -> ScoredRound:
    return scored_round(database, caller, str(verdict.round_id), verdict.challenger)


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
    stored = rounds.find(tx, round_id)
    if stored is None or not caller.sees(stored.key.task):
        raise NotFoundError("round_not_found", "There is no such round.")
    return replace(stored, answer=round_with_fates(tx, stored.answer))
