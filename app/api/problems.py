"""Every failure as an RFC 9457 problem document."""

import errno
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app import errors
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
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


class Problem(Record):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: programs may rely on it.")
    detail: str
    rows: list[str] = Field([], description="The first rows at fault.")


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
        title=title, status=status, code=error.code, detail=str(error), rows=list(error.rows)
    )


def problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    headers = headers or _HEADERS.get(problem.status)
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(DethroneError)
    async def known(_request: Request, error: DethroneError) -> Response:
        if isinstance(error, errors.UnavailableError):
            structlog.get_logger().error(error.code, cause=error.cause)
        return problem_response(problem_of(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        return problem_response(problem_of(invalid_request(list(error.errors()))))

    @app.exception_handler(HTTPException)
    async def unrouted(_request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        problem = problem_of(DethroneError(code, error.detail), error.status_code)
        return problem_response(problem, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(_request: Request, _error: ClientDisconnect) -> Response:
        return problem_response(problem_of(DethroneError("cut_off", "The body ended early."), 400))

    @app.exception_handler(OSError)
    async def out_of_space(_request: Request, error: OSError) -> Response:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise error
        message = "The service's disk for uploads is full, so nothing was stored; free some space."
        return problem_response(problem_of(errors.StorageFullError("storage_full", message)))
