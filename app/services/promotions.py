"""Every change of champion: a compare-and-swap under the task's lock, written to the ledger."""

from collections.abc import Iterator
from typing import Any, TypeVar

from app.errors import ConflictError, ForbiddenError, NotFoundError
from app.schemas.results import Fate, FitOut, VerdictOut
from app.schemas.submissions import FitIn, Origin
from app.schemas.tasks import Change, EntryKind, LedgerEntry, PromotionIn, RollbackIn
from app.services.auth.access import Caller
from app.services.fate import obstacle_to
from app.services.fits import as_deployed, register_spec, stored_fit
from app.services.state import TaskState, task_state
from app.services.webhooks.events import announce_change
from app.storage import feeds, fits, ledger, rounds, soundness, trials, verdicts
from app.storage.database import Database, Transaction
from scoring.errors import RefusalError

ChangeT = TypeVar("ChangeT", bound=Change)


def promote(
    database: Database,
    caller: Caller,
    task: str,
    request: PromotionIn,
    idempotency_key: str | None = None,
) -> tuple[LedgerEntry, bool]:
    """The ledger entry, and whether it is new rather than the answer to a repeat."""
    caller.require("promoter", task)
    if request.fit is not None:
        caller.require("admin", doing="An override")
    with database.write() as tx:
        state, request = task_state(tx, task, lock=True), _by_name(tx, task, request)
        if repeated := _repeated(tx, task, idempotency_key, request):
            return repeated, False
        if request.fit is not None:
            return _override(tx, caller, state, request, request.fit, idempotency_key), True
        verdict = _own_verdict(tx, task, str(request.verdict_id))
        stands = _change_that_stands(tx, state.head)
        if stands is not None and (stands.kind, stands.verdict_id) == ("gate", verdict.id):
            return stands, False
        if obstacle := obstacle_to(tx, state, verdict):
            raise obstacle
        _check_expectations(state, request)
        if state.policy.require_approval:
            _check_approver(tx, caller, verdict)
        return crown(tx, caller, state, verdict, request, idempotency_key), True


def crown(
    tx: Transaction,
    caller: Caller,
    state: TaskState,
    verdict: VerdictOut,
    change: Change,
    idempotency_key: str | None = None,
) -> LedgerEntry:
    """The caller holds the task's lock, and has found no `obstacle_to` the verdict."""
    soundness.check_state(tx, state.task, state.policy_version, state.head)
    soundness.check_verdict(tx, str(verdict.id))
    soundness.check_fits(tx, state.task, [verdict.challenger], ())
    fit = stored_fit(tx, state.task, verdict.challenger).summary
    grounds = Fate.PROMOTED.told_in(verdict.summary)
    marks = {"reason": change.reason or grounds, "idempotency_key": idempotency_key}
    return _append(tx, caller, state, "gate", fit, change, **marks, **_link_to(tx, verdict))


def roll_back(
    database: Database,
    caller: Caller,
    task: str,
    request: RollbackIn,
    idempotency_key: str | None = None,
) -> tuple[LedgerEntry, bool]:
    caller.require("promoter", task)
    with database.write() as tx:
        state, request = task_state(tx, task, lock=True), _by_name(tx, task, request)
        if repeated := _repeated(tx, task, idempotency_key, request):
            return repeated, False
        _check_expectations(state, request)
        head = state.head
        # A job that is run again looks up the champion anew, and has a new key.
        if head is not None and (head.kind, head.reason) == ("rollback", request.reason):
            return head, False
        undone = _change_that_stands(tx, head)
        if undone is None or undone.previous_champion is None:
            raise ConflictError(
                "nothing_to_roll_back",
                f"'{state.champion}' is the first champion of '{task}'; none came before.",
            )
        restored = stored_fit(tx, task, undone.previous_champion).summary
        marks = {"undoes": undone.position, "idempotency_key": idempotency_key}
        return _append(tx, caller, state, "rollback", restored, request, **marks), True


def record_bootstrap(
    tx: Transaction, caller: Caller, task: str, fit: FitOut, origin: Origin
) -> LedgerEntry:
    change = Change(**dict(origin), reason="The champion of the task's first round.")
    return _append(tx, caller, task_state(tx, task), "bootstrap", fit, change)


def rollback_target(tx: Transaction, state: TaskState) -> str | None:
    """Whom a rollback would restore."""
    stands = _change_that_stands(tx, state.head)
    return stands.previous_champion if stands else None


def is_own_submission(tx: Transaction, caller: Caller, verdict: VerdictOut) -> bool:
    submitters = {rounds.without_verdicts(tx, str(verdict.round_id)).submitted_by}
    if trials.is_look(tx, verdict.round_id):
        judged = rounds.key_of(tx, str(verdict.round_id))
        submitters |= feeds.observers_since(tx, judged.task, judged.ledger_position)
        submitters |= feeds.submitters(tx, judged.task, verdict.challenger)
        if verdict.conditioning != "prospective":
            # The champion's own scores stand where outcomes would.
            submitters |= feeds.submitters(tx, judged.task, verdict.champion)
    return caller.name in submitters


def standing_changes(tx: Transaction, state: TaskState) -> Iterator[LedgerEntry]:
    """Those that no rollback has undone, newest first."""
    entry = state.head
    while entry := _change_that_stands(tx, entry):
        yield entry
        entry = ledger.latest(tx, state.task, before=entry.position)


def _check_approver(tx: Transaction, caller: Caller, verdict: VerdictOut) -> None:
    if is_own_submission(tx, caller, verdict):
        raise ForbiddenError(
            "approval_required",
            f"The policy has `require_approval`, and token '{caller.name}' submitted this round, "
            "or this trial's outcomes or predictions; have another promoter promote it.",
        )


def _override(
    tx: Transaction,
    caller: Caller,
    state: TaskState,
    request: PromotionIn,
    named: FitIn | str,
    idempotency_key: str | None,
) -> LedgerEntry:
    if request.expected_champion is None and state.champion is not None:
        raise ConflictError(
            "champion_mismatch",
            f"An override must give the champion, '{state.champion}', as `expected_champion`.",
        )
    _check_expectations(state, request)
    if isinstance(named, str):
        fit = stored_fit(tx, state.task, named).summary
    else:
        fit, _ = register_spec(tx, state.task, named)
    if fit.name == state.champion:
        raise ConflictError("already_champion", f"'{fit.name}' is the champion already.")
    kind: EntryKind = "override" if state.head else "bootstrap"
    marks = {"idempotency_key": idempotency_key}
    if request.verdict_id is not None:
        overruled = _own_verdict(tx, state.task, request.verdict_id)
        if overruled.challenger != fit.name:
            message = f"That verdict is on '{overruled.challenger}', not on '{fit.name}'."
            raise RefusalError("invalid_request", message)
        marks |= _link_to(tx, overruled)
    return _append(tx, caller, state, kind, fit, request, **marks)


def _own_verdict(tx: Transaction, task: str, verdict_id: str) -> VerdictOut:
    verdict = verdicts.find(tx, verdict_id)
    if verdict is None or verdict.task != task:
        raise NotFoundError("verdict_not_found", f"Task '{task}' has no such verdict.")
    return verdict


def _link_to(tx: Transaction, verdict: VerdictOut) -> dict[str, str | None]:
    return {"verdict_id": verdict.id, "verdict_digest": verdicts.stored_digest(tx, str(verdict.id))}


def _by_name(tx: Transaction, task: str, request: ChangeT) -> ChangeT:
    """`expected_champion` may be a fit's id."""
    expected = request.expected_champion and _name_of(tx, task, request.expected_champion)
    return request.model_copy(update={"expected_champion": expected})


def _name_of(tx: Transaction, task: str, fit: FitIn | str) -> str:
    given = fit if isinstance(fit, str) else fit.id or fit.name or ""
    stored = fits.find(tx, task, given)
    return stored.summary.name if stored else given


def _check_expectations(state: TaskState, request: Change) -> None:
    head = state.head
    now = (
        f"'{head.champion}' is the champion ({head.kind}, by {head.actor})"
        if head
        else "the task has no champion"
    )
    if request.expected_champion not in (None, state.champion):
        raise ConflictError(
            "champion_mismatch", f"Nothing changed: {now}, not '{request.expected_champion}'."
        )
    if request.expected_position not in (None, state.position):
        raise ConflictError(
            "champion_mismatch", f"Nothing changed: the ledger has moved on, and {now}."
        )


def _change_that_stands(tx: Transaction, head: LedgerEntry | None) -> LedgerEntry | None:
    """The latest change that no rollback has undone."""
    entry = head
    while entry is not None and entry.undoes is not None:
        entry = ledger.latest(tx, entry.task, before=entry.undoes)
    return entry


def _repeated(
    tx: Transaction, task: str, key: str | None, request: PromotionIn | RollbackIn
) -> LedgerEntry | None:
    entry = ledger.with_idempotency_key(tx, task, key) if key else None
    if entry is None:
        return None
    fit = getattr(request, "fit", None)
    same = (
        (entry.kind == "rollback") == isinstance(request, RollbackIn)
        and (entry.kind in ("override", "bootstrap")) == (fit is not None)
        and entry.verdict_id == getattr(request, "verdict_id", None)
        and (fit is None or _name_of(tx, task, fit) == entry.champion)
        and request.reason in (None, entry.reason)
        and request.expected_champion in (None, entry.previous_champion)
    )
    if not same:
        raise ConflictError("key_reused", "This Idempotency-Key was used for another change.")
    return entry


def _append(
    tx: Transaction,
    caller: Caller,
    state: TaskState,
    kind: EntryKind,
    fit: FitOut,
    change: Change,
    **marks: Any,
) -> LedgerEntry:
    fit = as_deployed(tx, state.task, fit)
    fields = {
        "task": state.task,
        "kind": kind,
        "champion": fit.name,
        "previous_champion": state.champion,
        "artifact_uri": fit.artifact_uri,
        "artifact_digest": fit.artifact_digest,
        "actor": caller.name,
        **change.model_dump(include={"reason", "approved_by", "commit", "ci_run_url"}),
        **dict.fromkeys(("verdict_id", "verdict_digest", "undoes", "idempotency_key")),
    }
    entry = ledger.append(tx, **fields | marks)
    announce_change(tx, entry)
    return entry
