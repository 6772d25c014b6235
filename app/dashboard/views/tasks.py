"""The list of tasks, and one task's history."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response

from app.api.context import Db, base_url
from app.api.parameters import Reference
from app.dashboard.templating import static_version
from app.dashboard.views.pages import HEADERS, page, with_query
from app.dashboard.views.visitors import SignedIn
from app.reports.spreadsheet import to_csv
from app.schemas.tasks import LedgerEntry
from app.services import browsing, history
from app.storage.verdicts import Selection

router = APIRouter()

VERDICTS_SHOWN = 25
Position = Annotated[int | None, Query(ge=0, le=2**62)]
Outcome = Literal["", "passed", "ahead", "refused", "tie", "worse"]
_OUTCOMES: dict[Outcome, tuple[str, dict[str, Any]]] = {
    "": ("Any", {}),
    "passed": ("Passed the gate", {"promote": True}),
    "ahead": ("Challenger ahead", {"favored": "challenger"}),
    "refused": ("Refused, for any reason", {"promote": False}),
    "tie": ("Neither ahead", {"favored": "tie"}),
    "worse": ("Champion ahead", {"favored": "champion"}),
}


@router.get("/")
def tasks_page(request: Request, visitor: SignedIn, database: Db) -> Response:
    lines = browsing.task_lines(database, visitor.caller)
    return page(request, "tasks.html", lines=lines, base_url=base_url(request))


@router.get("/tasks/{task}")
def task_page(
    request: Request,
    visitor: SignedIn,
    task: Reference,
    database: Db,
    outcome: Outcome = "",
    challenger: Annotated[str, Query(pattern=r"^[^\x00]*$", max_length=200)] = "",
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
        before=before,
        limit=VERDICTS_SHOWN,
        challenger=challenger.strip() or None,
        **_OUTCOMES[outcome][1],
    )
    response = page(
        request,
        "task.html",
        task=task,
        history=browsing.task_history(database, visitor.caller, task, selection, entries_before),
        outcomes={value: label for value, (label, _) in _OUTCOMES.items()},
        asked={"outcome": outcome, "challenger": challenger, "before": before},
        entries_before=entries_before,
        changed=changed,
        here=partial(with_query, f"/tasks/{task}", outcome=outcome, challenger=challenger),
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
