from typing import Annotated

from fastapi import APIRouter, Query

from app.api.context import Admin, Db, Reader
from app.api.parameters import Reference
from app.api.polling import After, Limit
from app.schemas.deletions import Deletion
from app.schemas.results import Page
from app.schemas.text import LINE_PATTERN
from app.services.forgetting import deleting

router = APIRouter(tags=["deletions"])


@router.delete("/tasks/{task}")
def delete_task(caller: Admin, task: Reference, database: Db) -> Deletion:
    """For good, with all its rows, fits and verdicts. The answer holds its ledger, which stays."""
    return deleting.delete_task(database, caller, task)


@router.delete("/tasks/{task}/datasets/{id}")
def delete_dataset(caller: Admin, task: Reference, id: Reference, database: Db) -> Deletion:
    """For good, with the predictions and scores on it. Verdicts stay, without what they quote."""
    return deleting.delete_dataset(database, caller, task, id)


@router.get("/deletions")
def list_deletions(
    caller: Reader,
    database: Db,
    task: Annotated[str | None, Query(pattern=LINE_PATTERN, max_length=200)] = None,
    after: After = 0,
    limit: Limit = 100,
) -> Page[Deletion]:
    """Who deleted or pruned what, oldest first."""
    return deleting.list_deletions(database, caller, task, after, limit)
