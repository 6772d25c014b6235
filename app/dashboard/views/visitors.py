"""Who is looking at a page, and whether a form really came from one of these pages."""

import hmac
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response

from app.api.bodies import limited
from app.api.context import Credentials, base_url, context_of
from app.errors import ForbiddenError, UnauthenticatedError
from app.limits import MAX_SMALL_BODY_BYTES
from app.services.auth.access import Caller, token_hash
from app.services.auth.sign_ins import SESSION_LIFETIME, signed_in_caller

# It protects the sign-in form, before there is a session to do it.
FORM_COOKIE = "dethrone_form"
# A browser sends a host's cookies to all its ports and paths. So each session's cookie has a name
# of its own, and a server picks the one that it knows; replicas need agree on nothing.
_SESSION_COOKIE = "dethrone_session_"
_MOST_SESSIONS = 20
_TYPED = ("reason", "approved_by", "fit")


@dataclass(frozen=True)
class Visitor:
    caller: Caller
    csrf: str
    # False where a bearer header stands in for a session.
    has_session: bool


def form_secret(request: Request) -> str:
    return request.cookies.get(_prefix(request) + FORM_COOKIE, "")


def session_secrets(request: Request) -> list[str]:
    """Of this server or of another on its host."""
    start = _prefix(request) + _SESSION_COOKIE
    found = [value for name, value in request.cookies.items() if name.startswith(start)]
    return found[-_MOST_SESSIONS:]


def session(request: Request) -> tuple[str, Caller] | None:
    for secret in session_secrets(request):
        with suppress(UnauthenticatedError):
            return secret, signed_in_caller(context_of(request).authenticator, secret)
    return None


def session_cookie(secret: str) -> str:
    return _SESSION_COOKIE + hmac.digest(secret.encode(), b"cookie", "sha256").hex()[:8]


def set_cookie(request: Request, response: Response, name: str, value: str) -> None:
    """An empty value removes it. Lax, since links arrive from pull requests on other sites."""
    response.set_cookie(
        _prefix(request) + name,
        value,
        max_age=int(SESSION_LIFETIME.total_seconds()) if value else 0,
        secure=_is_https(request),
        httponly=True,
        samesite="lax",
    )


def csrf_of(secret: str) -> str:
    return hmac.digest(secret.encode(), b"csrf", "sha256").hex()


def typed_in(form: Mapping[str, str]) -> dict[str, str]:
    """What a person wrote into a confirmation, and should not have to write again."""
    return {name: form[name] for name in _TYPED if form.get(name)}


async def sent_form(request: Request) -> Mapping[str, str]:
    """Empty if another site sent it. What was typed is kept for whichever page refuses it."""
    async with limited(request, MAX_SMALL_BODY_BYTES).form(max_files=0, max_fields=20) as form:
        fields = {name: str(value) for name, value in form.items()}
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return {}
    request.state.typed = typed_in(fields)
    return fields


SentForm = Annotated[Mapping[str, str], Depends(sent_form)]


def checked_form(fields: Mapping[str, str], csrf: str | None) -> Mapping[str, str]:
    if not (csrf and hmac.compare_digest(fields.get("csrf", "").encode(), csrf.encode())):
        raise ForbiddenError(
            "bad_csrf",
            "This form has expired or came from another site, so nothing changed. "
            "Reload its page and try again.",
        )
    return fields


def _visitor(request: Request, credentials: Credentials) -> Visitor:
    if credentials is not None:
        secret = credentials.credentials
        caller = context_of(request).authenticator.caller(token_hash(secret))
    elif found := session(request):
        secret, caller = found
    else:
        raise UnauthenticatedError("signed_out", "The sign-in has ended.")
    request.state.caller = caller.name
    visitor = request.state.visitor = Visitor(caller, csrf_of(secret), credentials is None)
    return visitor


SignedIn = Annotated[Visitor, Depends(_visitor)]


def _form(fields: SentForm, visitor: SignedIn) -> Mapping[str, str]:
    return checked_form(fields, visitor.csrf)


Form = Annotated[Mapping[str, str], Depends(_form)]


def _is_https(request: Request) -> bool:
    return request.url.scheme == "https" or base_url(request).lower().startswith("https:")


def _prefix(request: Request) -> str:
    # With this prefix, a browser lets no neighbouring subdomain plant the cookie.
    return "__Host-" if _is_https(request) else ""
