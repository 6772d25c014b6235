from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from app.api.answers import or_repeated, stored
from app.api.bodies import JsonOrFiles
from app.api.context import Db, Offload, Reader, Submitter, context_of
from app.api.offloading import Offloader, ResultT
from app.api.parameters import Reference
from app.api.polling import After, Limit
from app.api.routes.jobs import JobOut, accepted
from app.limits import MAX_COMPARE_SECONDS
from app.schemas.jobs import Job
from app.schemas.results import Page, RoundOut
from app.schemas.submissions import CompareIn, RoundIn
from app.services import history
from app.services.jobs import lifecycle
from app.services.rounds.compare import prepare_comparison
from app.services.rounds.effort import NotQuickError, require_quick
from app.services.uploads import Upload
from app.storage.database import Database

router = APIRouter(tags=["rounds"])


async def _scored(
    offloader: Offloader, large: bool, work: Callable[..., ResultT], *arguments: Any
) -> ResultT:
    """A small body that proves costly starts over as a large one. `work` ends in `quick_only`."""
    if not large:
        with suppress(NotQuickError):
            return await offloader.run(False, work, *arguments, True)
    return await offloader.run(True, work, *arguments, False)


@router.post("/compare")
async def compare(
    _caller: Reader,
    upload: Annotated[Upload, Depends(JsonOrFiles(CompareIn, "round"))],
    offloader: Offload,
) -> RoundOut:
    """Judges a round under the policy that it brings. Stores nothing, promotes nothing."""
    return await _scored(offloader, upload.large, _compare, upload)


def _compare(_database: Database, upload: Upload, quick_only: bool) -> RoundOut:
    comparison = prepare_comparison(upload.parse(CompareIn), upload.file)
    comparison.cost.refuse_over(MAX_COMPARE_SECONDS, "submit it to a task, or compare offline")
    if quick_only:
        require_quick(comparison.fits, comparison.cost)
    return comparison.run()[0]


@router.post(
    "/tasks/{task}/rounds",
    status_code=201,
    response_model=RoundOut,
    responses={
        **or_repeated(RoundOut),
        202: {"model": JobOut, "description": "A costly round: follow the job at `Location`."},
    },
)
async def submit_round(
    caller: Submitter,
    task: Reference,
    upload: Annotated[Upload, Depends(JsonOrFiles(RoundIn, "round"))],
    offloader: Offload,
    request: Request,
    response: Response,
) -> RoundOut | Response:
    """Scores, judges and stores. A task's first round crowns its `champion`: promoters only."""
    threshold = context_of(request).settings.job_threshold_seconds
    outcome = await _scored(
        offloader, upload.large, lifecycle.submit_round, caller, task, upload, threshold
    )
    return accepted(outcome) if isinstance(outcome, Job) else stored(response, outcome)


@router.get("/tasks/{task}/rounds")
def list_rounds(
    caller: Reader, task: Reference, database: Db, after: After = 0, limit: Limit = 20
) -> Page[RoundOut]:
    return history.list_rounds(database, caller, task, after, limit)


@router.get("/tasks/{task}/rounds/{id}")
def get_round(caller: Reader, task: Reference, id: Reference, database: Db) -> RoundOut:
    return history.get_round(database, caller, task, id)
