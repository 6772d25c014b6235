"""A verdict, and the round that it belongs to."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response

from app.api.context import Db
from app.api.parameters import Reference
from app.api.routes.reports import get_pointwise
from app.dashboard.plots.trial import trial_figure
from app.dashboard.verdict_page import verdict_pages
from app.dashboard.views.pages import HEADERS, page
from app.dashboard.views.visitors import SignedIn
from app.services import browsing, history

router = APIRouter()


@router.get("/verdicts/{id}")
def verdict_page(request: Request, visitor: SignedIn, id: Reference, database: Db) -> Response:
    answer, verdict = history.round_of_verdict(database, visitor.caller, id)
    scored = history.scored_verdict(database, visitor.caller, verdict)
    (shown,) = verdict_pages(answer, [verdict], scored)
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
        later_look=latest if latest != id else None,
    )


@router.get("/verdicts/{id}/rows.csv")
def rows_file(visitor: SignedIn, id: Reference, database: Db) -> Response:
    download = get_pointwise(visitor.caller, id, database, "csv")
    download.headers.update(HEADERS)
    return download


@router.get("/rounds/{id}")
def round_page(request: Request, visitor: SignedIn, id: Reference, database: Db) -> Response:
    answer = browsing.find_round(database, visitor.caller, id)
    return page(request, "round.html", answer=answer)
