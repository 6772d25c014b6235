from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from app.api.answers import or_repeated, stored
from app.api.bodies import Json, JsonOrFiles
from app.api.context import Db, Offload, Reader, Submitter
from app.api.parameters import Reference
from app.api.viewing import LARGE_ROWS, Download, WholeFile
from app.schemas.results import DatasetOut, Listing, SealOut
from app.schemas.submissions import DatasetUpload, SealIn
from app.services import datasets
from app.services.auth.access import Caller
from app.services.uploads import Upload
from app.storage.database import Database

router = APIRouter(prefix="/tasks/{task}/datasets", tags=["datasets"])


@router.post("", status_code=201, responses=or_repeated(DatasetOut))
async def store_dataset(
    caller: Submitter,
    task: Reference,
    upload: Annotated[Upload, Depends(JsonOrFiles(DatasetUpload, "dataset"))],
    offloader: Offload,
    response: Response,
) -> DatasetOut:
    return stored(response, await offloader.run(upload.large, _store, caller, task, upload))


def _store(
    database: Database, caller: Caller, task: str, upload: Upload
) -> tuple[DatasetOut, bool]:
    return datasets.store_dataset(database, caller, task, upload.parse(DatasetUpload), upload.file)


@router.get("")
def list_datasets(caller: Reader, task: Reference, database: Db) -> Listing[DatasetOut]:
    return Listing(items=datasets.list_datasets(database, caller, task))


@router.get("/{id}")
def get_dataset(caller: Reader, task: Reference, id: Reference, database: Db) -> DatasetOut:
    return datasets.get_dataset(database, caller, task, id)


@router.post("/{id}/seals", status_code=201, response_model=SealOut)
async def seal_dataset(
    caller: Submitter,
    task: Reference,
    id: Reference,
    body: Annotated[SealIn, Depends(Json(SealIn))],
    database: Db,
    offloader: Offload,
    download: Download,
) -> Response:
    """Hands out the training rows. A fit that presents the seal is stamped `hold_out_tail`."""
    rows = (await run_in_threadpool(datasets.get_dataset, database, caller, task, id)).rows
    await offloader.run(rows > LARGE_ROWS, _seal, caller, task, id, body, download.file)
    return WholeFile(download.file, status_code=201, media_type="application/json")


def _seal(database: Database, caller: Caller, task: str, id: str, body: SealIn, file: Path) -> None:
    datasets.seal_dataset(
        database, caller, task, id, body, lambda answer: file.write_bytes(to_json(answer))
    )
