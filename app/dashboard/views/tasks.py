"""The list of tasks, and one task's history."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from app.api.context import Db, base_url
from app.api.parameters import Reference
from app.dashboard.explaining import HEADLINES
from app.dashboard.templating import static_version
from app.dashboard.views.pages import HEADERS, page, redirect, with_query
from app.dashboard.views.visitors import SignedIn
from app.errors import NotFoundError
from app.reports.spreadsheet import to_csv
from app.schemas.tasks import LedgerEntry
from app.services import browsing, history, tasks
from app.storage.verdicts import Selection
from gate import Status

router = APIRouter()

VERDICTS_SHOWN = 25
Position = Annotated[int | None, Query(ge=0, le=2**62)]
Search = Annotated[str, Query(max_length=200)]
_FILTERS: dict[str, str] = {
    "": "Any",
    **{status: HEADLINES[status].label for status in Status},
    Status.PASSES: "Passes",
    "looks": "Looks of live trials",
}


@router.get("/")
def tasks_page(
    request: Request,
    visitor: SignedIn,
    database: Db,
    search: Search = "",
    number: Annotated[int, Query(alias="page", ge=1)] = 1,
) -> Response:
    skipped = (number - 1) * browsing.TASKS_SHOWN
    lines, total = browsing.task_lines(database, visitor.caller, search, skipped)
    pages, here = math.ceil(total / browsing.TASKS_SHOWN), partial(with_query, "/", search=search)
    if number > max(pages, 1):
        return redirect(request, here(page=pages))
    return page(
        request,
        "tasks.html",
        lines=lines,
        total=total,
        number=number,
        pages=pages,
        search=search,
        here=here,
        base_url=base_url(request),
    )


@router.get("/tasks/{task}")
def task_page(
    request: Request,
    visitor: SignedIn,
    task: Reference,
    database: Db,
    status: Status | Literal["", "looks"] = "",
    challenger: Search = "",
    at: Search = "",
    before: Position = None,
    entries_before: Position = None,
    changed: Position = None,
) -> Response:
    # Read before the content: a late ETag would hide what came between.
    version = browsing.task_version(database, visitor.caller, task)
    etag = f'"{version}.{static_version()}.{visitor.csrf[:8]}"'
    if etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=HEADERS | {"ETag": etag})
    selection = Selection(
        before=before or None,
        limit=VERDICTS_SHOWN,
        status=status if isinstance(status, Status) else None,
        looks=status == "looks",
    )
    caller, moment, reign = visitor.caller, _moment(at), None
    if moment:
        with suppress(NotFoundError):
            reign = tasks.get_champion(database, caller, task, moment)
    response = page(
        request,
        "task.html",
        task=task,
        history=browsing.task_history(
            database, caller, task, selection, challenger, entries_before
        ),
        statuses=_FILTERS,
        asked={"status": status, "challenger": challenger, "before": before},
        asked_at=at,
        at=moment,
        reign=reign,
        changed=changed,
        here=partial(with_query, f"/tasks/{task}", status=status, challenger=challenger),
        etag=etag,
    )
    response.headers["ETag"] = etag
    return response


@router.get("/tasks/{task}/ledger.csv")
def ledger_file(visitor: SignedIn, task: Reference, database: Db) -> Response:
    ledger = history.list_promotions(database, visitor.caller, task)
    entries = [entry.model_dump(mode="json") for entry in ledger.items]
    columns = {name: [entry[name] for entry in entries] for name in LedgerEntry.model_fields}
    download = {"Content-Disposition": f'attachment; filename="{task}-ledger.csv"'}
    return Response(to_csv(columns), headers=HEADERS | download, media_type="text/csv")


def _moment(text: str) -> datetime | None:
    """The end of that second, so that a time copied from the ledger finds its own entry."""
    try:
        given = datetime.fromisoformat(text.strip())
        given = given.replace(tzinfo=given.tzinfo or UTC, microsecond=given.microsecond or 999_999)
        return given.astimezone(UTC)
    except (ValueError, OverflowError):
        return None
