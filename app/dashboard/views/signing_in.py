"""Exchanging a token, or a single-use link, for a session cookie."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from app.api.context import context_of
from app.dashboard.views.pages import own_path, page, redirect, with_query
from app.dashboard.views.visitors import checked_form, cookie, csrf_of, set_cookie
from app.errors import UnauthenticatedError
from app.services.auth import sign_ins
from app.services.auth.access import token_hash

router = APIRouter()


async def _sign_in_form(request: Request) -> Mapping[str, str]:
    secret = cookie(request, "form")
    return await checked_form(request, csrf_of(secret) if secret else None)


async def _sign_out_form(request: Request) -> None:
    if secret := cookie(request, "session"):
        await checked_form(request, csrf_of(secret))


@router.get("/sign-in")
def sign_in_page(request: Request, next: str = "/") -> Response:
    return redirect(request, next) if _is_signed_in(request) else _form_page(request, next)


@router.post("/sign-in")
def sign_in(
    request: Request, form: Annotated[Mapping[str, str], Depends(_sign_in_form)], next: str = "/"
) -> Response:
    presented = token_hash(form.get("token", "").strip())
    try:
        secret = sign_ins.sign_in(context_of(request).authenticator, presented)
    except UnauthenticatedError as error:
        return _form_page(request, next, error)
    return _enter(request, secret, next)


@router.get(sign_ins.LINK_PATH)
def follow_link(request: Request, code: str = "", next: str = "/") -> Response:
    try:
        secret = sign_ins.redeem_link(context_of(request).authenticator, code)
    except UnauthenticatedError as error:
        # Whoever used the link a moment ago may well click it again.
        return (
            redirect(request, next) if _is_signed_in(request) else _form_page(request, next, error)
        )
    return _enter(request, secret, next)


@router.post("/sign-out", dependencies=[Depends(_sign_out_form)])
def sign_out(request: Request) -> Response:
    response = redirect(request, "/sign-in")
    if _end_session(request):
        set_cookie(request, response, "session", "")
    return response


def _is_signed_in(request: Request) -> bool:
    with suppress(UnauthenticatedError):
        sign_ins.signed_in_caller(context_of(request).authenticator, cookie(request, "session"))
        return True
    return False


def _end_session(request: Request) -> bool:
    if secret := cookie(request, "session"):
        sign_ins.sign_out(context_of(request).database, secret)
    return bool(secret)


def _enter(request: Request, secret: str, next_path: str) -> Response:
    _end_session(request)
    response = redirect(request, next_path)
    set_cookie(request, response, "session", secret)
    return response


def _form_page(
    request: Request, next_path: str, error: UnauthenticatedError | None = None
) -> Response:
    secret = cookie(request, "form") or secrets.token_urlsafe(32)
    response = page(
        request,
        "sign_in.html",
        401 if error else 200,
        action=with_query("/sign-in", next=own_path(next_path)),
        csrf=csrf_of(secret),
        error=error,
    )
    set_cookie(request, response, "form", secret)
    return response
