"""Cursors and ETags, for the lists that dashboards poll."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import BaseModel, BeforeValidator

After = Annotated[
    int,
    BeforeValidator(lambda value: value or 0),
    Query(ge=0, le=2**62, description="The `next` of the page before; leave out at first."),
]
Limit = Annotated[int, Query(ge=1, le=1000)]
NOT_MODIFIED: dict[int | str, dict[str, Any]] = {304: {"description": "The ETag still holds."}}


def unless_unchanged(request: Request, version: object, load: Callable[[], BaseModel]) -> Response:
    """`version` must be read before the content: a late ETag would hide what came between."""
    tag = f'"{version}"'
    headers = {"ETag": tag, "Cache-Control": "private, no-cache"}
    known = request.headers.get("if-none-match", "")
    tags = [each.strip().removeprefix("W/") for each in known.split(",")]
    # What follows a dot marks the state of a page's items, and an empty page has none.
    if any(each in (tag, "*") or each.startswith(f'"{version}.') for each in tags):
        return Response(status_code=304, headers=headers)
    return Response(load().model_dump_json(), headers=headers, media_type="application/json")
