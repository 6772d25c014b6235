"""Exchanging a token, or a single-use link, for a session cookie."""

import secrets
from collections.abc import Mapping

from fastapi import APIRouter, Request, Response

from app.api.context import context_of
from app.dashboard.views import visitors
from app.dashboard.views.pages import own_path, page, redirect, with_query
from app.dashboard.views.visitors import SentForm, checked_form, csrf_of, session, set_cookie
from app.errors import UnauthenticatedError
from app.services.auth import sign_ins
from app.services.auth.access import token_hash

router = APIRouter()


@router.get("/sign-in")
def sign_in_page(request: Request, next: str = "/") -> Response:
    return redirect(request, next) if session(request) else form_page(request, next)


@router.post("/sign-in")
def sign_in(request: Request, form: SentForm, next: str = "/") -> Response:
    own = visitors.form_secret(request)
    checked_form(form, csrf_of(own) if own else None)
    authenticator, typed = context_of(request).authenticator, visitors.typed_in(form)
    try:
        secret = sign_ins.sign_in(authenticator, token_hash(form.get("token", "").strip()))
    except UnauthenticatedError as error:
        return form_page(request, next, error, typed)
    if not typed:
        return _enter(request, secret, redirect(request, next))
    visitor = visitors.Visitor(
        sign_ins.signed_in_caller(authenticator, secret), csrf_of(secret), True
    )
    resume = page(request, "unsent.html", visitor=visitor, address=own_path(next), typed=typed)
    return _enter(request, secret, resume)


@router.get(sign_ins.LINK_PATH)
def follow_link(request: Request, code: str = "", next: str = "/") -> Response:
    try:
        secret = sign_ins.redeem_link(context_of(request).authenticator, code)
    except UnauthenticatedError as error:
        # Whoever used the link a moment ago may well click it again.
        return redirect(request, next) if session(request) else form_page(request, next, error)
    return _enter(request, secret, redirect(request, next))


@router.post("/sign-out")
def sign_out(request: Request, form: SentForm) -> Response:
    if found := session(request):
        checked_form(form, csrf_of(found[0]))
    return _end_session(request, redirect(request, "/sign-in"))


def form_page(
    request: Request,
    next_path: str,
    error: UnauthenticatedError | None = None,
    typed: Mapping[str, str] | None = None,
) -> Response:
    """`typed` is what a confirmation held when it was sent with no session."""
    secret = visitors.form_secret(request) or secrets.token_urlsafe(32)
    response = page(
        request,
        "sign_in.html",
        401 if error or typed else 200,
        action=with_query("/sign-in", next=own_path(next_path)),
        csrf=csrf_of(secret),
        error=error,
        typed=typed,
    )
    set_cookie(request, response, visitors.FORM_COOKIE, secret)
    return response


def _end_session(request: Request, response: Response) -> Response:
    if found := session(request):
        set_cookie(request, response, visitors.session_cookie(found[0]), "")
    # Also one whose token no longer counts, lest it come back with that token.
    for secret in visitors.session_secrets(request):
        sign_ins.sign_out(context_of(request).database, secret)
    return response


def _enter(request: Request, secret: str, response: Response) -> Response:
    set_cookie(request, _end_session(request, response), visitors.session_cookie(secret), secret)
    return response
