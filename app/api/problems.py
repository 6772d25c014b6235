"""Every failure as an RFC 9457 problem document."""

import errno
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app import errors
from app.readers.options import in_request_terms
from app.schemas.parsing import invalid_request
from scoring.errors import DethroneError, RefusalError
from scoring.wire import Record

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type[DethroneError], int] = {
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    RefusalError: 422,
    errors.UnavailableError: 503,
    errors.StorageFullError: 507,
    DethroneError: 500,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


class Problem(Record):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: programs may rely on it.")
    detail: str
    rows: list[str] = Field([], description="The first rows at fault.")


# Makes the answer from a problem and the headers that go with it.
Respond = Callable[[Request, Problem, Mapping[str, str]], Response]
PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {
        "description": description,
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for status, description in (
        ("4XX", "The request was refused, and nothing was stored."),
        ("5XX", "The service failed. Nothing is half-stored, and a retry is safe."),
    )
}


def problem_of(error: DethroneError, status: int | None = None) -> Problem:
    status = status or next(each for kind, each in STATUSES.items() if isinstance(error, kind))
    title = HTTPStatus(status).phrase
    return Problem(
        title=title,
        status=status,
        code=error.code,
        detail=in_request_terms(str(error)),
        rows=list(error.rows),
    )


def headers_of(problem: Problem) -> Mapping[str, str]:
    return _HEADERS.get(problem.status, {})


def as_document(_request: Request, problem: Problem, headers: Mapping[str, str]) -> Response:
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI, respond: Respond) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        problem = _problem_for(error)
        if problem.status in (500, 503):
            structlog.get_logger().error(problem.code, cause=getattr(error, "cause", str(error)))
        headers = getattr(error, "headers", None) or headers_of(problem)
        return respond(request, problem, headers)

    for kind in (DethroneError, RequestValidationError, HTTPException, ClientDisconnect, OSError):
        app.add_exception_handler(kind, handle)


def _problem_for(error: Exception) -> Problem:
    match error:
        case DethroneError():
            return problem_of(error)
        case RequestValidationError():
            return problem_of(invalid_request(list(error.errors())))
        case HTTPException(status_code=status):
            return problem_of(DethroneError(HTTPStatus(status).name.lower(), error.detail), status)
        case ClientDisconnect():
            return problem_of(DethroneError("cut_off", "The body ended early."), 400)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            full = (
                "The service's disk for temporary files is full, so nothing was stored; "
                "free some space."
            )
            return problem_of(errors.StorageFullError("storage_full", full))
    raise error
