"""A costly round or look, on its way to being judged."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from app import errors
from app.schemas.trials import LookOut
from scoring.errors import RefusalError
from scoring.wire import Record

JobKind = Literal["round", "look"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


# As a job's failure stores them, whatever the classes come to be called.
FAILURE_KINDS = {
    errors.ConflictError: "ConflictError",
    errors.ForbiddenError: "ForbiddenError",
    errors.NotFoundError: "NotFoundError",
    errors.StorageFullError: "StorageFullError",
    errors.TooLargeError: "TooLargeError",
    RefusalError: "RefusalError",
}


class Failure(Record):
    # The name of the error's class.
    kind: str
    code: str
    message: str
    rows: list[str] = []


class JobFacts(Record):
    id: str
    task: str
    kind: JobKind
    status: JobStatus
    passes_done: int = 0
    passes_total: int
    estimated_seconds: float
    cost: list[str] = Field(description="One line for each model to run, or trial to judge.")
    round_id: str | None = Field(None, description="The stored round, once the job has succeeded.")
    look: LookOut | None = Field(None, description="What a look found, once it has succeeded.")
    note: str | None = Field(None, description="Why a queued job has not started.")
    interruptions: int = Field(0, description="How often its worker has died or gone silent.")
    submitted_by: str
    created_at: datetime
    changed_at: datetime = Field(description="When it got its present status.")


class Job(JobFacts):
    failure: Failure | None = None
