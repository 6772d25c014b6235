"""Gives each request an id, a log line and a place in the metrics."""

import re
import secrets
import time
from http import HTTPMethod

import structlog
from prometheus_client import Counter, Histogram
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.problems import Problem, Respond, headers_of, problem_of
from app.errors import UnavailableError
from scoring.errors import DethroneError

_log = structlog.get_logger()
_REQUEST_ID = re.compile(r"[A-Za-z0-9-]{8,64}")
_REQUESTS = Counter("dethrone_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "dethrone_request_seconds",
    "Time taken to answer a request.",
    ["method", "route"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)


class RequestLogging:
    def __init__(self, app: ASGIApp, respond: Respond) -> None:
        self._app, self._respond = app, respond

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        status, start = 0, time.perf_counter()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
                message = {**message, "headers": headers}
            await send(message)

        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                await self._app(scope, receive, send_with_id)
            except Exception as error:
                problem = _logged(error, request_id)
                if not status:
                    response = self._respond(Request(scope), problem, headers_of(problem))
                    await response(scope, receive, send_with_id)
            finally:
                _record(scope, status, time.perf_counter() - start)


def _logged(error: Exception, request_id: str) -> Problem:
    if isinstance(error, UnavailableError):
        _log.error(error.code, cause=error.cause)
        return problem_of(error)
    _log.exception("request failed")
    message = f"The service failed; its log has the details under {request_id}."
    return problem_of(DethroneError("internal_error", message), 500)


def _record(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "OTHER"
    # A path or a query could hold a secret, and has no end of values.
    route = getattr(scope.get("route"), "name", "none")
    _REQUESTS.labels(method, route, status).inc()
    _SECONDS.labels(method, route).observe(seconds)
    caller = scope.get("state", {}).get("caller")
    _log.info(
        "request",
        method=method,
        route=route,
        task=scope.get("path_params", {}).get("task") if status < 400 else None,
        status=status,
        milliseconds=round(seconds * 1000, 1),
        caller=caller,
    )
