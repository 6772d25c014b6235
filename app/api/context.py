"""What routes ask for in their signatures: the database, and a caller with a role."""

import asyncio
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.api.offloading import Offloader
from app.errors import UnauthenticatedError
from app.schemas.tokens import Role
from app.services.auth.access import Authenticator, Caller, token_hash
from app.settings import Settings
from app.storage.database import Database
from app.storage.revision import Revision


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    authenticator: Authenticator
    offloader: Offloader
    revision: Revision
    # Bounds how many large verdicts are in memory at once; see `viewing.py`.
    large_views: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))


def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _database(request: Request) -> Database:
    return context_of(request).database


async def _offloader(request: Request) -> Offloader:
    return context_of(request).offloader.for_task(request.path_params.get("task"))


def base_url(request: Request) -> str:
    return (context_of(request).settings.public_url or str(request.base_url)).rstrip("/")


Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


@dataclass(frozen=True)
class _Requires:
    """Routes list this before their body, so that nothing is read from a caller without rights."""

    role: Role

    def __call__(self, request: Request, credentials: Credentials) -> Caller:
        if credentials is None:
            raise UnauthenticatedError("no_token", "Send a token as `Authorization: Bearer TOKEN`.")
        caller = context_of(request).authenticator.caller(token_hash(credentials.credentials))
        request.state.caller = caller.name
        caller.require(self.role, request.path_params.get("task"))
        return caller


Db = Annotated[Database, Depends(_database)]
Offload = Annotated[Offloader, Depends(_offloader)]
Reader = Annotated[Caller, Depends(_Requires("reader"))]
Submitter = Annotated[Caller, Depends(_Requires("submitter"))]
Promoter = Annotated[Caller, Depends(_Requires("promoter"))]
Admin = Annotated[Caller, Depends(_Requires("admin"))]
