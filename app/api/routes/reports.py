import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.api.context import Db, Reader, base_url
from app.api.parameters import Reference
from app.api.viewing import Download
from app.reports import FailOn, render
from app.reports.pointwise import json_chunks, verdict_table
from app.reports.spreadsheet import csv_chunks
from app.schemas.results import RoundOut, VerdictOut
from app.services import history
from app.services.auth.access import Caller
from app.services.verdict_rows import row_count, scored_verdict
from app.storage.database import Database
from gate import pointwise

router = APIRouter(tags=["reports"])

FormatT = TypeVar("FormatT")
ReportFormat = Literal["text", "markdown", "junit"]
_MEDIA_TYPES: dict[ReportFormat, str] = {
    "text": "text/plain",
    "markdown": "text/markdown",
    "junit": "application/xml",
}
# Users' text is in these answers, so a browser must not take them for a page.
_HEADERS = {"X-Content-Type-Options": "nosniff", "Vary": "Accept"}
_TABLE_TYPES = {"json": "application/json", "csv": "text/csv"}
_TEXT = {"schema": {"type": "string"}}
_REPORT: dict[int | str, dict[str, Any]] = {
    200: {"description": "The report.", "content": dict.fromkeys(_MEDIA_TYPES.values(), _TEXT)}
}
_COLUMNS = {"schema": {"type": "object", "additionalProperties": {"type": "array", "items": {}}}}
_POINTWISE: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "A table with one line a row; in JSON, one array a column.",
        "content": {"application/json": _COLUMNS, "text/csv": _TEXT},
    }
}


@dataclass
class _Reporting:
    request: Request
    format: Annotated[
        ReportFormat | None, Query(description="Default: by `Accept`, else text.")
    ] = None
    fail_on: Annotated[FailOn, Query(description="With `worse`, a tie passes in JUnit.")] = "stay"

    def of(self, answer: RoundOut, verdict_id: str | None = None) -> Response:
        accept, links = self.request.headers.get("accept", ""), base_url(self.request)
        shape = self.format or _preferred(accept, _MEDIA_TYPES)
        report = render(answer, shape, verdict_id=verdict_id, base_url=links, fail_on=self.fail_on)
        return Response(report, headers=_HEADERS, media_type=_MEDIA_TYPES[shape])


Reporting = Annotated[_Reporting, Depends()]


@router.get("/verdicts/{id}/report", response_class=Response, responses=_REPORT)
def get_verdict_report(caller: Reader, id: Reference, database: Db, report: Reporting) -> Response:
    answer, verdict = history.round_of_verdict(database, caller, id)
    return report.of(answer, verdict.id)


@router.get("/tasks/{task}/rounds/{id}/report", response_class=Response, responses=_REPORT)
def get_round_report(
    caller: Reader, task: Reference, id: Reference, database: Db, report: Reporting
) -> Response:
    return report.of(history.get_round(database, caller, task, id))


@router.get("/verdicts/{id}/pointwise", response_class=Response, responses=_POINTWISE)
async def get_pointwise(
    caller: Reader,
    id: Reference,
    database: Db,
    download: Download,
    format: Annotated[
        Literal["json", "csv"] | None, Query(description="Default: by `Accept`, else JSON.")
    ] = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """Both fits' scores on each judged row, and the challenger's gain there as `delta`."""
    verdict = await run_in_threadpool(history.get_verdict, database, caller, id)
    shape: str = format or _preferred(accept, _TABLE_TYPES)
    headers = dict(_HEADERS)
    if shape == "csv":
        headers["Content-Disposition"] = f'attachment; filename="{verdict.id}.csv"'
    rows, media_type = row_count(verdict), _TABLE_TYPES[shape]
    return await download.answer(
        rows, _pointwise_chunks, caller, verdict, shape, headers=headers, media_type=media_type
    )


def _pointwise_chunks(
    database: Database, caller: Caller, verdict: VerdictOut, shape: str
) -> Iterator[bytes]:
    scored = scored_verdict(database, caller, verdict)
    judged = pointwise(scored.traces[0], scored.traces[1:], scored.policy)
    table = verdict_table(judged, verdict.challenger)
    return csv_chunks(table) if shape == "csv" else json_chunks(table)


def _preferred(accept: str, media_types: Mapping[FormatT, str]) -> FormatT:
    """The first format, unless `Accept` rates another higher."""
    offers = re.findall(r"([\w/]+)(?:[^,]*?;\s*q=([01](?:\.\d+)?))?[^,]*", accept.lower())
    weights = {media_type: float(weight or 1) for media_type, weight in offers}
    return max(media_types, key=lambda shape: weights.get(media_types[shape], 0))
