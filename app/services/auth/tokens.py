"""Making, listing and revoking tokens."""

import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from app.errors import ConflictError, NotFoundError
from app.schemas.tokens import NewToken, TokenIn, TokenOut
from app.services.auth.access import OPERATOR, Caller, new_token, token_hash
from app.settings import Settings
from app.storage import tokens
from app.storage.database import Database
from scoring.errors import RefusalError


def create_token(database: Database, caller: Caller, request: TokenIn) -> NewToken:
    caller.require_operator()
    if request.name == OPERATOR.name:
        raise ConflictError(
            "token_exists", "'admin' is the service's own token; choose another name."
        )
    secret = new_token()
    token = TokenOut(**dict(request), created_at=datetime.now(UTC))
    with database.write() as tx:
        tokens.add(tx, token, token_hash(secret))
    return NewToken(**dict(token), token=secret)


def list_tokens(database: Database, caller: Caller) -> list[TokenOut]:
    caller.require_operator()
    with database.read() as tx:
        return tokens.every(tx)


def revoke_token(database: Database, caller: Caller, name: str) -> TokenOut:
    caller.require_operator()
    with database.write() as tx:
        token = tokens.revoke(tx, name, datetime.now(UTC))
    if token is None:
        raise NotFoundError("token_not_found", f"There is no token named '{name}'.")
    return token


def admin_token_file(settings: Settings) -> Path:
    return settings.home / "admin-token"


def admin_token(settings: Settings, database: Database) -> str:
    """From the environment; on SQLite, else from a private file that the first start writes."""
    if settings.admin_token is not None:
        token = settings.admin_token.get_secret_value()
    elif database.is_sqlite:
        token = _kept_token(admin_token_file(settings))
    else:
        raise RefusalError(
            "bad_setting", "Set DETHRONE_ADMIN_TOKEN: replicas on PostgreSQL must share one."
        )
    if not token.strip():
        raise RefusalError("bad_setting", "The admin token is blank; set DETHRONE_ADMIN_TOKEN.")
    return token.strip()


def _kept_token(path: Path) -> str:
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Linking a finished file (mode 0600) means that racing starts agree on one whole token.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(new_token(), file=draft, flush=True)
            path.hardlink_to(draft.name)
    return path.read_text()
