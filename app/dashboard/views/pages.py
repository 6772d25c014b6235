"""Answers that a browser gets: pages and redirects, under one strict security policy."""

import re
from typing import Any
from urllib.parse import urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from app.api.context import context_of
from app.dashboard.templating import environment, static_version

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Browsers read a backslash as a slash, and skip white space; either could lead to another host.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,2000}")


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    html = environment().get_template(template)
    shared = {
        "root": _root(request),
        "static_version": static_version(),
        "answers_form": request.method == "POST",
        "visitor": getattr(request.state, "visitor", None),
    }
    return HTMLResponse(html.render(shared | values), status, HEADERS)


def redirect(request: Request, path: str) -> Response:
    return RedirectResponse(_root(request) + own_path(path), 303, HEADERS)


def own_path(path: str) -> str:
    return path if _OWN_PATH.fullmatch(path) else "/"


def with_query(path: str, **parameters: object) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value}, safe="/")
    return f"{path}?{query}" if query else path


def _root(request: Request) -> str:
    """The path under which a proxy serves the service, if it does."""
    return urlsplit(context_of(request).settings.public_url or "").path.rstrip("/")
