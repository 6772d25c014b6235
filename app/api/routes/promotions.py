import re
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import AfterValidator, BeforeValidator

from app.api.answers import or_repeated, stored
from app.api.bodies import Json
from app.api.context import Db, Promoter, Reader
from app.api.parameters import IdempotencyKey, Reference
from app.api.polling import NOT_MODIFIED, After, Limit, unless_unchanged
from app.schemas.results import Page
from app.schemas.tasks import ChampionOut, LedgerEntry, PromotionIn, RollbackIn
from app.services import history, promotions, tasks
from scoring.hashing import digest

router = APIRouter(prefix="/tasks/{task}", tags=["champions"])


def _with_plus(text: str) -> str:
    """The `+` of a zone arrives as a space when it was put in the query unescaped."""
    return re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("out of range") from None


@router.post("/promotions", status_code=201, responses=or_repeated(LedgerEntry))
def promote(
    caller: Promoter,
    task: Reference,
    body: Annotated[PromotionIn, Depends(Json(PromotionIn))],
    database: Db,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> LedgerEntry:
    """Promotes a passing verdict that is not stale. An admin may name a `fit` instead."""
    return stored(response, promotions.promote(database, caller, task, body, idempotency_key))


@router.post("/rollbacks", status_code=201, responses=or_repeated(LedgerEntry))
def roll_back(
    caller: Promoter,
    task: Reference,
    body: Annotated[RollbackIn, Depends(Json(RollbackIn))],
    database: Db,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> LedgerEntry:
    """Undoes the latest change of champion that still stands."""
    return stored(response, promotions.roll_back(database, caller, task, body, idempotency_key))


@router.get("/promotions", response_model=Page[LedgerEntry], responses=NOT_MODIFIED)
def list_promotions(
    caller: Reader,
    task: Reference,
    request: Request,
    database: Db,
    after: After = 0,
    limit: Limit = 100,
) -> Response:
    """The task's ledger, oldest first."""
    page = history.list_promotions(database, caller, task, after, limit)
    return unless_unchanged(request, page.next, lambda: page)


@router.get("/champion", response_model=ChampionOut, responses=NOT_MODIFIED)
def get_champion(
    caller: Reader,
    task: Reference,
    request: Request,
    database: Db,
    at: Annotated[
        Annotated[datetime, BeforeValidator(_with_plus), AfterValidator(_in_utc)] | None,
        Query(description="Default: now. UTC unless it names a zone."),
    ] = None,
) -> Response:
    champion = tasks.get_champion(database, caller, task, at)
    # A reigning champion may gain its `n_params`, or be retrained.
    return unless_unchanged(request, digest(champion.model_dump_json())[:32], lambda: champion)
