"""A verdict, and the round that it belongs to."""

from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from app.api.context import Db
from app.api.parameters import Reference
from app.api.routes.reports import get_pointwise
from app.api.viewing import Download, view
from app.dashboard.page_cache import PageCache
from app.dashboard.plots.trial import trial_figure
from app.dashboard.verdict_page import VerdictPage, verdict_pages
from app.dashboard.views.pages import HEADERS, page
from app.dashboard.views.visitors import SignedIn
from app.errors import RowsForgottenError
from app.reports.view import as_shown
from app.services import browsing, history
from app.services.auth.access import Caller
from app.services.verdict_rows import row_count, scored_verdict
from app.storage.database import Database

router = APIRouter()


@router.get("/verdicts/{id}")
async def verdict_page(
    request: Request, visitor: SignedIn, id: Reference, database: Db
) -> Response:
    verdict = await run_in_threadpool(history.get_verdict, database, visitor.caller, id)
    draw = partial(view, request, row_count(verdict), _draw, visitor.caller, id)
    cache: PageCache = request.app.state.verdict_pages
    while True:
        try:
            drawn = await cache.page(database, id, draw)
        except ClientDisconnect:
            # A drawing is shared, so it may have been another visitor who left.
            if await request.is_disconnected():
                raise
        else:
            return await run_in_threadpool(_as_it_stands, request, visitor, id, database, drawn)


def _draw(database: Database, caller: Caller, id: str) -> VerdictPage | None:
    answer, verdict = history.round_of_verdict(database, caller, id)
    try:
        return verdict_pages(answer, [verdict], scored_verdict(database, caller, verdict))[0]
    except RowsForgottenError:
        return None


def _as_it_stands(
    request: Request, visitor: SignedIn, id: str, database: Db, drawn: VerdictPage | None
) -> Response:
    """All but the plots is read now, as they may be old or may have waited long for their turn."""
    answer, verdict = history.round_of_verdict(database, visitor.caller, id)
    if drawn is None or not history.has_rows(database, visitor.caller, verdict):
        shown = VerdictPage(answer, as_shown(verdict), rows_gone=True)
    else:
        shown = replace(drawn, answer=answer, verdict=as_shown(verdict))
    overview = browsing.task_overview(database, visitor.caller, str(verdict.task))
    judged_at = browsing.position_when_judged(database, visitor.caller, verdict)
    looks, latest = browsing.trial_around(database, visitor.caller, verdict, judged_at)
    if trial := trial_figure(looks, answer.policy):
        shown = replace(shown, figures=[trial, *shown.figures])
    return page(
        request,
        "verdict.html",
        page=shown,
        overview=overview,
        judged_at=judged_at,
        own_submission=browsing.needs_another_promoter(database, visitor.caller, verdict),
        stopped=browsing.has_stopped(database, visitor.caller, verdict),
        later_look=latest if latest != id else None,
    )


@router.get("/verdicts/{id}/rows.csv")
async def rows_file(visitor: SignedIn, id: Reference, database: Db, download: Download) -> Response:
    answer = await get_pointwise(visitor.caller, id, database, download, "csv")
    answer.headers.update(HEADERS)
    return answer


@router.get("/rounds/{id}")
def round_page(request: Request, visitor: SignedIn, id: Reference, database: Db) -> Response:
    answer = browsing.find_round(database, visitor.caller, id)
    return page(request, "round.html", answer=answer)
