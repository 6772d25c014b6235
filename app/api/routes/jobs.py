from fastapi import APIRouter, Response
from pydantic import Field

from app.api.context import Db, Reader, Submitter
from app.api.parameters import Reference
from app.api.polling import After, Limit
from app.api.problems import STATUSES, Problem, problem_of
from app.schemas.jobs import FAILURE_KINDS, Failure, Job, JobFacts, JobStatus
from app.schemas.results import Page
from app.schemas.trials import OutcomesAdded
from app.services.jobs import lifecycle
from scoring.errors import DethroneError

router = APIRouter(prefix="/tasks/{task}/jobs", tags=["jobs"])
_STATUS_BY_NAME = {name: STATUSES[kind] for kind, name in FAILURE_KINDS.items()}


class JobOut(JobFacts):
    problem: Problem | None = Field(description="Why the job failed.")


class OutcomesJobOut(JobOut, OutcomesAdded):
    """The outcomes are stored, and their look is a job."""


@router.get("")
def list_jobs(
    caller: Reader,
    task: Reference,
    database: Db,
    status: JobStatus | None = None,
    after: After = 0,
    limit: Limit = 100,
) -> Page[JobOut]:
    page = lifecycle.list_jobs(database, caller, task, status, after, limit)
    return Page[JobOut](items=list(map(_shown, page.items)), next=page.next)


@router.get("/{id}")
def get_job(caller: Reader, task: Reference, id: Reference, database: Db) -> JobOut:
    return _shown(lifecycle.get_job(database, caller, task, id))


@router.post("/{id}/cancel")
def cancel_job(caller: Submitter, task: Reference, id: Reference, database: Db) -> JobOut:
    """A cancelled job stores no round or look. One that has succeeded or failed answers 409."""
    return _shown(lifecycle.cancel_job(database, caller, task, id))


def accepted(job: Job, added: OutcomesAdded | None = None) -> Response:
    headers = {"Location": f"/v1/tasks/{job.task}/jobs/{job.id}"}
    body = OutcomesJobOut(**dict(_shown(job)), **dict(added)) if added else _shown(job)
    return Response(body.model_dump_json(), 202, headers, "application/json")


def _shown(job: Job) -> JobOut:
    problem = _problem(job.failure) if job.failure else None
    return JobOut(**job.model_dump(exclude={"failure"}), problem=problem)


def _problem(failure: Failure) -> Problem:
    error = DethroneError(failure.code, failure.message, failure.rows)
    return problem_of(error, _STATUS_BY_NAME.get(failure.kind, 500))
