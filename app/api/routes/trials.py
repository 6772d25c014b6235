from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from app.api.answers import or_repeated, stored
from app.api.bodies import JsonOrFiles
from app.api.context import Db, Offload, Reader, Submitter, context_of
from app.api.parameters import Reference
from app.api.polling import NOT_MODIFIED, After, Limit, unless_unchanged
from app.api.routes.jobs import OutcomesJobOut, accepted
from app.schemas.jobs import Job
from app.schemas.results import Page
from app.schemas.trials import (
    LiveBatchOut,
    OutcomesIn,
    OutcomesOut,
    PredictionsIn,
    PredictionsOut,
    Trials,
)
from app.services.auth.access import Caller
from app.services.jobs import lifecycle
from app.services.trials import listing, predictions
from app.services.uploads import Upload
from app.storage.database import Database
from scoring.hashing import digest

router = APIRouter(prefix="/tasks/{task}", tags=["live trials"])


@router.post("/predictions", status_code=201, responses=or_repeated(PredictionsOut))
async def add_predictions(
    caller: Submitter,
    task: Reference,
    upload: Annotated[Upload, Depends(JsonOrFiles(PredictionsIn, "fit"))],
    offloader: Offload,
    response: Response,
) -> PredictionsOut:
    """Adds a batch to a live fit. A row counts only if its outcome comes later."""
    return stored(response, await offloader.run(upload.large, _predict, caller, task, upload))


def _predict(
    database: Database, caller: Caller, task: str, upload: Upload
) -> tuple[PredictionsOut, bool]:
    request = upload.parse(PredictionsIn)
    return predictions.add_predictions(database, caller, task, request, upload.file)


@router.get("/predictions")
def list_batches(
    caller: Reader, task: Reference, database: Db, after: After = 0, limit: Limit = 100
) -> Page[LiveBatchOut]:
    """Every batch with its artifact, oldest first, without its rows."""
    return predictions.list_batches(database, caller, task, after, limit)


@router.post(
    "/outcomes",
    response_model=OutcomesOut,
    responses={202: {"model": OutcomesJobOut, "description": "A costly look: follow `Location`."}},
)
async def add_outcomes(
    caller: Submitter,
    task: Reference,
    upload: Annotated[Upload, Depends(JsonOrFiles(OutcomesIn, "dataset"))],
    offloader: Offload,
    request: Request,
) -> OutcomesOut | Response:
    """Adds or revises outcomes, and looks at every trial."""
    threshold = context_of(request).settings.job_threshold_seconds
    added, look = await offloader.run(
        upload.large, lifecycle.submit_outcomes, caller, task, upload, threshold
    )
    if isinstance(look, Job):
        return accepted(look, added)
    return OutcomesOut(**dict(added), **dict(look))


@router.get("/trials", response_model=Trials, responses=NOT_MODIFIED)
def list_trials(caller: Reader, task: Reference, request: Request, database: Db) -> Response:
    """Those against today's champion, then those that have ended."""
    trials = listing.list_trials(database, caller, task)
    return unless_unchanged(request, digest(trials.model_dump_json())[:32], lambda: trials)
