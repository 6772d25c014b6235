from typing import Annotated

from fastapi import APIRouter, Depends, Query

from app.api.bodies import Json
from app.api.context import Admin, Db, Reader
from app.api.parameters import Reference
from app.schemas.results import Listing, Page
from app.schemas.tasks import PolicyVersion, TaskIn, TaskOut, TaskPatch
from app.services import tasks
from scoring.errors import RefusalError

router = APIRouter(prefix="/tasks", tags=["tasks"])


@router.post("", status_code=201)
def create_task(
    caller: Admin, body: Annotated[TaskIn, Depends(Json(TaskIn))], database: Db
) -> TaskOut:
    return tasks.create_task(database, caller, body)


@router.get("")
def list_tasks(
    caller: Reader,
    database: Db,
    search: Annotated[str, Query(description="Part of the name, in any case.")] = "",
    after: Annotated[str, Query(description="The `next` of the page before.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 30,
) -> Page[TaskOut]:
    """In the order of their names."""
    items = tasks.list_tasks(database, caller, search, after, limit)
    return Page(items=items, next=items[-1].name if items else after)


@router.get("/{task}")
def get_task(caller: Reader, task: Reference, database: Db) -> TaskOut:
    return tasks.get_task(database, caller, task)


@router.patch("/{task}")
def change_policy(
    caller: Admin,
    task: Reference,
    body: Annotated[TaskPatch, Depends(Json(TaskPatch))],
    database: Db,
) -> TaskOut:
    """Makes a new version of the policy. Verdicts given under earlier versions become stale."""
    if body.name not in (None, task):
        raise RefusalError("invalid_request", "`name`: a task cannot be renamed.")
    return tasks.change_policy(database, caller, task, body.policy)


@router.get("/{task}/policies")
def list_policy_versions(caller: Reader, task: Reference, database: Db) -> Listing[PolicyVersion]:
    return Listing(items=tasks.policy_versions(database, caller, task))
