from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.api.context import Db, Reader
from app.api.parameters import Reference
from app.api.polling import NOT_MODIFIED, After, Limit, unless_unchanged
from app.schemas.results import Page, VerdictOut
from app.services import history
from app.storage.verdicts import Selection

router = APIRouter(prefix="/verdicts", tags=["verdicts"])


@router.get("", response_model=Page[VerdictOut], responses=NOT_MODIFIED)
def list_verdicts(
    caller: Reader,
    request: Request,
    database: Db,
    task: Annotated[str, Query(pattern=r"^[^\x00]*$", description="Default: every task.")] = "",
    after: After = 0,
    limit: Limit = 100,
) -> Response:
    """Oldest first. A poller that follows `next` sees every verdict once."""
    selection = Selection(after=after, limit=limit)

    def page() -> Page[VerdictOut]:
        found = history.list_verdicts(database, caller, task or None, selection)
        return Page[VerdictOut](items=list(found.values()), next=str(max(found, default=after)))

    version = history.verdict_version(database, caller, task or None, selection)
    return unless_unchanged(request, version, page)


@router.get("/{id}")
def get_verdict(caller: Reader, id: Reference, database: Db) -> VerdictOut:
    return history.get_verdict(database, caller, id)
