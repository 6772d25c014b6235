"""Who is asking, and what they may do."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from typing import get_args

from app.errors import ForbiddenError, UnauthenticatedError
from app.schemas.tokens import Role
from app.storage import tokens
from app.storage.database import Database

_RANK = {role: rank for rank, role in enumerate(get_args(Role))}


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    # None is every task.
    tasks: frozenset[str] | None = None

    def sees(self, task: str | None) -> bool:
        return self.tasks is None or task in self.tasks

    def is_at_least(self, role: Role) -> bool:
        return _RANK[self.role] >= _RANK[role]

    def require(self, role: Role, task: str | None = None, doing: str = "This") -> None:
        if not self.is_at_least(role):
            raise ForbiddenError(
                "role_too_low",
                f"{doing} needs the {role} role; token '{self.name}' is a {self.role}.",
            )
        if task is not None and not self.sees(task):
            raise ForbiddenError("other_task", f"Token '{self.name}' is limited to other tasks.")

    def require_operator(self) -> None:
        """For what reaches beyond single tasks, such as making tokens."""
        self.require("admin")
        self.require_every_task()

    def require_every_task(self) -> None:
        if self.tasks is not None:
            raise ForbiddenError(
                "other_task",
                f"This needs a token for every task; '{self.name}' is limited to some.",
            )


# The holder of the service's own admin token, or of the database itself.
OPERATOR = Caller("admin", "admin")


def new_token() -> str:
    return f"dth_{secrets.token_urlsafe(32)}"


def token_hash(token: str) -> str:
    """A fast hash is enough: the tokens that are stored hold 256 random bits."""
    return hashlib.sha256(token.encode()).hexdigest()


@dataclass(frozen=True)
class Authenticator:
    database: Database
    admin_hash: str

    def caller(self, presented_hash: str) -> Caller:
        if hmac.compare_digest(presented_hash, self.admin_hash):
            return OPERATOR
        with self.database.read() as tx:
            token = tokens.live(tx, presented_hash)
        if token is None:
            raise UnauthenticatedError("bad_token", "The token is unknown or was revoked.")
        return Caller(
            token.name, token.role, None if token.tasks is None else frozenset(token.tasks)
        )
