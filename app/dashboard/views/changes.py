"""Promoting, overriding and rolling back. Each asks for confirmation and a reason first.

Links to an override or a rollback carry the ledger position that their page showed, as `seen`.
A promotion needs none, since a verdict knows what it was judged against.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, TypeVar

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import ValidationError

from app.api.context import Db
from app.api.parameters import Reference
from app.dashboard.views.pages import page, redirect, with_query
from app.dashboard.views.visitors import Form, SignedIn
from app.errors import ConflictError, ForbiddenError, NotFoundError
from app.schemas.results import Fate, RoundOut, VerdictOut
from app.schemas.tasks import Change, LedgerEntry, PromotionIn, RollbackIn
from app.services import browsing, fits, history, promotions
from app.services.auth.access import Caller
from app.services.browsing import TaskOverview
from app.storage.database import Database
from app.storage.verdicts import Selection
from scoring.errors import DethroneError, RefusalError
from scoring.hashing import digest

router = APIRouter()

Seen = Annotated[int, Query(ge=0, le=2**62)]
VerdictId = Annotated[str, Query(pattern=r"^\w*$", max_length=64)]
ChangeT = TypeVar("ChangeT", bound=Change)
_STALE = ("champion_mismatch", "verdict_stale", "key_reused")
_KINDS = {"promote": "gate", "override": "override", "rollback": "rollback"}
_FAULTS = {
    "reason": "The reason is too long, or holds a control character. It may have 4,000 characters.",
    "approved_by": "The approver's name must be one line of at most 200 characters.",
    "fit": "Name a fit: one line of at most 200 characters, with no control character.",
}


@dataclass(frozen=True)
class _Confirmation:
    """One change, from its confirmation page to the ledger."""

    request: Request
    database: Database
    caller: Caller
    task: str
    action: Literal["promote", "override", "rollback"]
    # The ledger's position, and for a verdict the policy's version, that the change builds on.
    seen: int
    policy_version: int | None = None
    # Where it began at a verdict's page.
    answer: RoundOut | None = None
    verdict: VerdictOut | None = None
    # To suggest fits, where it did not.
    recent: Sequence[VerdictOut] = ()

    def open(self) -> Response:
        """Whoever goes back to the confirmation of their own change is told that it was made."""
        later = history.list_promotions(self.database, self.caller, self.task, self.seen, 2).items
        if later and (later[0].kind, later[0].actor) == (_KINDS[self.action], self.caller.name):
            entry = later[0]
            if entry.verdict_id == self.verdict.id if self.verdict else len(later) == 1:
                return page(self.request, "done.html", overview=self._overview(), entry=entry)
        return self.ask({})

    def ask(self, form: Mapping[str, str], error: DethroneError | None = None) -> Response:
        overview = self._overview()
        policy_holds = self.policy_version in (None, overview.state.policy_version)
        lapsed = self.action == "promote" and self.verdict and self.verdict.fate is not Fate.WAITING
        if overview.state.position != self.seen or not policy_holds or lapsed:
            return self._stale(overview)
        promoted = self.verdict if self.action == "promote" else None
        if promoted and browsing.needs_another_promoter(self.database, self.caller, promoted):
            message = "You submitted this, so another promoter must approve it."
            raise ForbiddenError("approval_required", message)
        name = self.verdict.challenger if self.verdict else None
        name = overview.rollback_target if self.action == "rollback" else name
        return page(
            self.request,
            f"{self.action}.html",
            422 if error else 200,
            overview=overview,
            successor=name and fits.get_fit(self.database, self.caller, self.task, name),
            answer=self.answer,
            verdict=self.verdict,
            recent=self.recent,
            form=form,
            error=error,
            nonce=secrets.token_hex(16),
        )

    def carry_out(
        self,
        use_case: Callable[[Database, Caller, str, ChangeT, str], tuple[LedgerEntry, bool]],
        model: type[ChangeT],
        form: Mapping[str, str],
        **fields: str | None,
    ) -> Response:
        if "resume" in form:
            return self.ask(form)
        # The same form sent twice, as by a double click, is one change.
        key = digest(self.caller.name, form.get("nonce") or secrets.token_hex(16))
        try:
            change = _change(model, form, expected_position=self.seen, **fields)
            entry, _ = use_case(self.database, self.caller, self.task, change, key)
        except (ConflictError, NotFoundError, RefusalError) as error:
            return self._stale(self._overview()) if error.code in _STALE else self.ask(form, error)
        if entry.position == self.seen:
            again = "The last rollback had this reason. To go further back, give another."
            return self.ask(form, ConflictError("same_reason", again))
        if entry.idempotency_key != key:
            return self._stale(self._overview())
        return redirect(self.request, with_query(f"/tasks/{self.task}", changed=entry.position))

    def _overview(self) -> TaskOverview:
        return browsing.task_overview(self.database, self.caller, self.task)

    def _stale(self, overview: TaskOverview) -> Response:
        since = (self.seen, self.policy_version or overview.state.policy_version)
        return page(self.request, "stale.html", 409, overview=overview, since=since)


def _change(model: type[ChangeT], form: Mapping[str, str], **fields: object) -> ChangeT:
    if not form.get("reason", "").strip():
        raise RefusalError("invalid_request", "Give a reason; the ledger keeps it.")
    typed = {
        "reason": form["reason"].replace("\r\n", "\n"),
        "approved_by": form.get("approved_by", "").strip() or None,
        "expected_champion": form.get("champion") or None,
    }
    try:
        return model.model_validate(typed | fields)
    except ValidationError as invalid:
        field = str(next(iter(invalid.errors()[0]["loc"]), ""))
        fault = _FAULTS.get(field, "This form is incomplete. Reload its page and try again.")
        raise RefusalError("invalid_request", fault) from None


def _promotion(request: Request, visitor: SignedIn, id: Reference, database: Db) -> _Confirmation:
    caller = visitor.caller
    answer, verdict = history.round_of_verdict(database, caller, id)
    task = str(verdict.task)
    caller.require("promoter", task, "Promoting")
    if not verdict.promote:
        raise ConflictError("verdict_refused", f"The gate refused this one. {verdict.summary}")
    seen, version = browsing.position_when_judged(database, caller, verdict), answer.policy_version
    return _Confirmation(request, database, caller, task, "promote", seen, version, answer, verdict)


def _override(
    request: Request,
    visitor: SignedIn,
    task: Reference,
    database: Db,
    seen: Seen,
    verdict: VerdictId = "",
) -> _Confirmation:
    visitor.caller.require("admin", task, "An override")
    confirmation = _Confirmation(request, database, visitor.caller, task, "override", seen)
    if not verdict:
        latest = Selection(newest_first=True, limit=50)
        recent = history.list_verdicts(database, visitor.caller, task, latest)
        return replace(confirmation, recent=list(recent.values()))
    answer, overruled = history.round_of_verdict(database, visitor.caller, verdict)
    if overruled.task != task:
        raise NotFoundError("verdict_not_found", f"Task '{task}' has no such verdict.")
    return replace(confirmation, answer=answer, verdict=overruled)


def _rollback(
    request: Request, visitor: SignedIn, task: Reference, database: Db, seen: Seen
) -> _Confirmation:
    visitor.caller.require("promoter", task, "Rolling back")
    return _Confirmation(request, database, visitor.caller, task, "rollback", seen)


Promotion = Annotated[_Confirmation, Depends(_promotion)]
Override = Annotated[_Confirmation, Depends(_override)]
Rollback = Annotated[_Confirmation, Depends(_rollback)]


@router.get("/verdicts/{id}/promote")
def confirm_promotion(confirmation: Promotion) -> Response:
    return confirmation.open()


@router.post("/verdicts/{id}/promote")
def promote_from_page(form: Form, confirmation: Promotion, id: Reference) -> Response:
    return confirmation.carry_out(promotions.promote, PromotionIn, form, verdict_id=id)


@router.get("/tasks/{task}/override")
def confirm_override(confirmation: Override) -> Response:
    return confirmation.open()


@router.post("/tasks/{task}/override")
def override_from_page(form: Form, confirmation: Override) -> Response:
    verdict = confirmation.verdict
    fit, overruled = (verdict.challenger, verdict.id) if verdict else (form.get("fit", ""), None)
    return confirmation.carry_out(
        promotions.promote, PromotionIn, form, fit=fit, verdict_id=overruled
    )


@router.get("/tasks/{task}/rollback")
def confirm_rollback(confirmation: Rollback) -> Response:
    return confirmation.open()


@router.post("/tasks/{task}/rollback")
def roll_back_from_page(form: Form, confirmation: Rollback) -> Response:
    return confirmation.carry_out(promotions.roll_back, RollbackIn, form)
