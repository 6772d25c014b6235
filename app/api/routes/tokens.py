from typing import Annotated

from fastapi import APIRouter, Depends

from app.api.bodies import Json
from app.api.context import Admin, Db
from app.api.parameters import Reference
from app.schemas.results import Listing
from app.schemas.tokens import NewToken, TokenIn, TokenOut
from app.services.auth import tokens

router = APIRouter(prefix="/tokens", tags=["tokens"])


@router.post("", status_code=201)
def create_token(
    caller: Admin, body: Annotated[TokenIn, Depends(Json(TokenIn))], database: Db
) -> NewToken:
    return tokens.create_token(database, caller, body)


@router.get("")
def list_tokens(caller: Admin, database: Db) -> Listing[TokenOut]:
    return Listing(items=tokens.list_tokens(database, caller))


@router.delete("/{name}")
def revoke_token(caller: Admin, name: Reference, database: Db) -> TokenOut:
    return tokens.revoke_token(database, caller, name)
