"""On a page, the API's problem document becomes a page, or a way to sign in."""

from collections.abc import Mapping

from fastapi import Request, Response

from app.api.problems import Problem, as_document
from app.dashboard.views.pages import own_path, page, redirect, with_query
from app.dashboard.views.signing_in import form_page


async def mark_as_page(request: Request) -> None:
    request.state.is_page = True


def page_or_document(request: Request, problem: Problem, headers: Mapping[str, str]) -> Response:
    if not _is_page(request):
        return as_document(request, problem, headers)
    here = f"{request.url.path}?{request.url.query}".removesuffix("?")
    typed = getattr(request.state, "typed", None)
    if typed and problem.code == "bad_csrf" and hasattr(request.state, "visitor"):
        return page(request, "unsent.html", problem.status, address=own_path(here), typed=typed)
    if problem.status == 401 and not _has_bearer(request):
        if typed:
            return form_page(request, here, typed=typed)
        return redirect(request, with_query("/sign-in", next=here if here != "/" else None))
    shown = page(request, "error.html", problem.status, problem=problem, typed=typed)
    shown.headers.update(headers)
    return shown


def _is_page(request: Request) -> bool:
    """A route of the dashboard, or a browser that has strayed anywhere but into the API."""
    strayed = "text/html" in request.headers.get("accept", "")
    in_api = request.url.path.split("/")[1:2] in (["v1"], ["healthz"], ["readyz"])
    return getattr(request.state, "is_page", False) or (strayed and not in_api)


def _has_bearer(request: Request) -> bool:
    return request.headers.get("authorization", "").lower().startswith("bearer ")
