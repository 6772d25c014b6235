"""Who is looking at a page, and whether a form really came from one of these pages."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Request, Response

from app.api.bodies import limited
from app.api.context import Credentials, base_url, context_of
from app.errors import ForbiddenError
from app.limits import MAX_SMALL_BODY_BYTES
from app.services.auth.access import Caller, token_hash
from app.services.auth.sign_ins import SESSION_LIFETIME, signed_in_caller

# `form` protects the sign-in form, before there is a session to do it.
Cookie = Literal["session", "form"]


@dataclass(frozen=True)
class Visitor:
    caller: Caller
    csrf: str
    # False where a bearer header stands in for a session.
    has_session: bool


def cookie(request: Request, name: Cookie) -> str:
    return request.cookies.get(_cookie_name(request, name), "")


def set_cookie(request: Request, response: Response, name: Cookie, value: str) -> None:
    """An empty value removes it. Lax, since links arrive from pull requests on other sites."""
    response.set_cookie(
        _cookie_name(request, name),
        value,
        max_age=int(SESSION_LIFETIME.total_seconds()) if value else 0,
        secure=_is_https(request),
        httponly=True,
        samesite="lax",
    )


def csrf_of(secret: str) -> str:
    return hmac.digest(secret.encode(), b"csrf", "sha256").hex()


async def checked_form(request: Request, csrf: str | None) -> Mapping[str, str]:
    async with limited(request, MAX_SMALL_BODY_BYTES).form(max_files=0, max_fields=20) as form:
        fields = {name: str(value) for name, value in form.items()}
    from_here = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    if not (
        from_here and csrf and hmac.compare_digest(fields.get("csrf", "").encode(), csrf.encode())
    ):
        raise ForbiddenError(
            "bad_csrf",
            "This form has expired or came from another site, so nothing changed. "
            "Reload its page and try again.",
        )
    return fields


def _visitor(request: Request, credentials: Credentials) -> Visitor:
    authenticator = context_of(request).authenticator
    if credentials is None:
        secret = cookie(request, "session")
        caller = signed_in_caller(authenticator, secret)
    else:
        secret = credentials.credentials
        caller = authenticator.caller(token_hash(secret))
    request.state.caller = caller.name
    visitor = request.state.visitor = Visitor(caller, csrf_of(secret), credentials is None)
    return visitor


SignedIn = Annotated[Visitor, Depends(_visitor)]


async def _form(request: Request, visitor: SignedIn) -> Mapping[str, str]:
    return await checked_form(request, visitor.csrf)


Form = Annotated[Mapping[str, str], Depends(_form)]


def _is_https(request: Request) -> bool:
    return request.url.scheme == "https" or base_url(request).lower().startswith("https:")


def _cookie_name(request: Request, name: Cookie) -> str:
    # With this prefix, a browser lets no neighbouring subdomain plant the cookie.
    return f"{'__Host-' if _is_https(request) else ''}dethrone_{name}"
