"""Signing a browser in. A sign-in stands for a token, and is worth no more than that token is."""

import hmac
import secrets
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from app.errors import UnauthenticatedError
from app.services.auth import access
from app.services.auth.access import Authenticator, Caller
from app.storage import sign_ins
from app.storage.database import Database
from app.storage.sign_ins import Kind

SESSION_LIFETIME = timedelta(hours=12)
LINK_LIFETIME = timedelta(minutes=15)
LINK_PATH = "/sign-in/link"


def one_time_link(database: Database, token_hash: str, base_url: str, next_path: str) -> str:
    """A link that signs one browser in as this token, and then opens `next_path`."""
    code = _issue(database, "link", token_hash, LINK_LIFETIME)
    query = urlencode({"code": code, "next": next_path}, safe="/")
    return f"{base_url.rstrip('/')}{LINK_PATH}?{query}"


def sign_in(authenticator: Authenticator, token_hash: str) -> str:
    """The secret of a new session."""
    authenticator.caller(token_hash)
    return _issue(authenticator.database, "session", token_hash, SESSION_LIFETIME)


def redeem_link(authenticator: Authenticator, code: str) -> str:
    with authenticator.database.write() as tx:
        masked = sign_ins.take(tx, "link", access.token_hash(code), datetime.now(UTC))
    if masked is None:
        raise UnauthenticatedError("link_spent", "That link has been used, or has expired.")
    return sign_in(authenticator, _masked(masked, code))


def signed_in_caller(authenticator: Authenticator, secret: str) -> Caller:
    """Looks the token up every time, so that revoking or replacing it ends the session."""
    with authenticator.database.read() as tx:
        masked = sign_ins.find(tx, "session", access.token_hash(secret), datetime.now(UTC))
    if masked is None:
        raise UnauthenticatedError("signed_out", "The sign-in has ended.")
    return authenticator.caller(_masked(masked, secret))


def sign_out(database: Database, secret: str) -> None:
    with database.write() as tx:
        sign_ins.take(tx, "session", access.token_hash(secret), datetime.now(UTC))


def _issue(database: Database, kind: Kind, token_hash: str, lifetime: timedelta) -> str:
    secret, now = secrets.token_urlsafe(32), datetime.now(UTC)
    with database.write() as tx:
        sign_ins.drop_expired(tx, now)
        masked = _masked(token_hash, secret)
        sign_ins.add(tx, kind, access.token_hash(secret), masked, now + lifetime)
    return secret


def _masked(token_hash: str, secret: str) -> str:
    """Its own inverse. An admin may pick a guessable token, so no backup may hold its bare hash."""
    pad = hmac.digest(secret.encode(), b"token", "sha256")
    return f"{int(token_hash, 16) ^ int.from_bytes(pad):064x}"
