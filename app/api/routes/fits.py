from typing import Annotated

from fastapi import APIRouter, Depends, Response

from app.api.answers import or_repeated, stored
from app.api.bodies import JsonOrFiles
from app.api.context import Db, Offload, Reader, Submitter
from app.api.parameters import Reference
from app.schemas.results import FitOut, Listing
from app.schemas.submissions import FitIn
from app.services import fits
from app.services.auth.access import Caller
from app.services.uploads import Upload
from app.storage.database import Database

router = APIRouter(prefix="/tasks/{task}/fits", tags=["fits"])


@router.post("", status_code=201, responses=or_repeated(FitOut))
async def store_fit(
    caller: Submitter,
    task: Reference,
    upload: Annotated[Upload, Depends(JsonOrFiles(FitIn, "fit"))],
    offloader: Offload,
    response: Response,
) -> FitOut:
    """A round may then name the fit, or give its id, in place of sending it."""
    return stored(response, await offloader.run(upload.large, _store, caller, task, upload))


def _store(database: Database, caller: Caller, task: str, upload: Upload) -> tuple[FitOut, bool]:
    return fits.store_fit(database, caller, task, upload.parse(FitIn))


@router.get("")
def list_fits(caller: Reader, task: Reference, database: Db) -> Listing[FitOut]:
    return Listing(items=fits.list_fits(database, caller, task))


@router.get("/{fit:path}")
def get_fit(caller: Reader, task: Reference, fit: Reference, database: Db) -> FitOut:
    """By name or by id."""
    return fits.get_fit(database, caller, task, fit)
