"""Submitting a round or outcomes, whose costly work becomes a job; following and cancelling it."""

import secrets
from datetime import UTC, datetime, timedelta

from app.errors import ConflictError, NotFoundError
from app.schemas.jobs import Job, JobKind, JobStatus
from app.schemas.results import Page, RoundOut
from app.schemas.submissions import RoundIn
from app.schemas.trials import LookOut, OutcomesAdded, OutcomesIn
from app.services.auth.access import Caller
from app.services.fate import as_judged
from app.services.jobs.requests import request_digest, store_origin, store_request
from app.services.rounds.dry_run import dry_run
from app.services.rounds.effort import require_quick
from app.services.rounds.score import RoundCost
from app.services.rounds.submit import PlannedRound, plan_round, play_round
from app.services.state import task_state
from app.services.trials.cost import look_cost
from app.services.trials.looks import look
from app.services.trials.outcomes import add_outcomes
from app.services.uploads import Upload
from app.storage import jobs, rounds, tasks
from app.storage.database import Database, Transaction
from scoring.hashing import digest

MAX_OPEN_JOBS = 100
# Enough for a worker to start up.
_USUAL_WAIT = timedelta(seconds=30)


def submit_round(
    database: Database,
    caller: Caller,
    task: str,
    upload: Upload,
    threshold_seconds: float,
    quick_only: bool = False,
) -> Job | tuple[RoundOut, bool]:
    """A job; or else the round, and whether it is new."""
    plan = plan_round(database, caller, task, upload.parse(RoundIn), upload.file)
    if plan.cost.seconds <= threshold_seconds:
        if quick_only:
            require_quick(plan.resolved.fits, plan.cost)
        # The round is parsed. A database on this machine can reuse the memory that cached them.
        upload.discard_files()
        return play_round(database, plan)
    same_request = request_digest(upload)
    with database.read() as tx:
        if earlier := _earlier(tx, plan, same_request):
            return earlier
    dry_run(plan)
    with database.write() as tx:
        tasks.get(tx, task, lock=True)
        if earlier := _earlier(tx, plan, same_request):
            return earlier
        if jobs.count_open(tx, task) >= MAX_OPEN_JOBS:
            raise ConflictError(
                "too_many_jobs",
                f"Task '{task}' has {MAX_OPEN_JOBS} unfinished jobs; wait, or cancel some.",
            )
        job = _new_job("round", caller, task, plan.cost)
        jobs.add(tx, job, same_request, caller.role)
        store_request(tx, job.id, upload)
    return job


def submit_outcomes(
    database: Database, caller: Caller, task: str, upload: Upload, threshold_seconds: float
) -> tuple[OutcomesAdded, Job | LookOut]:
    """The outcomes never wait in the queue, where a prediction could overtake them."""
    request = upload.parse(OutcomesIn)
    added = add_outcomes(database, caller, task, request, upload.file)
    with database.read() as tx:
        cost = look_cost(tx, task_state(tx, task))
    # Also when nothing is new: a server may have died between the outcomes and their look.
    if cost.seconds <= threshold_seconds:
        return added, look(database, caller, task, request)
    same_request = digest("look", caller.name)
    with database.write() as tx:
        tasks.get(tx, task, lock=True)
        job = jobs.latest_for_request(tx, task, same_request)
        # A look that has yet to start will see these outcomes too.
        if job is None or job.status != "queued":
            job = _new_job("look", caller, task, cost)
            jobs.add(tx, job, same_request, caller.role)
        store_origin(tx, job.id, request)
        return added, _explained(tx, job)


def get_job(database: Database, caller: Caller, task: str, job_id: str) -> Job:
    caller.require("reader", task)
    with database.read() as tx:
        return _explained(tx, _job(tx, task, job_id))


def list_jobs(
    database: Database, caller: Caller, task: str, status: JobStatus | None, after: int, limit: int
) -> Page[Job]:
    caller.require("reader", task)
    with database.read() as tx:
        tasks.get(tx, task)
        found = jobs.page(tx, task, status, after, limit)
        items = [_explained(tx, job) for job in found.values()]
    return Page[Job](items=items, next=str(max(found, default=after)))


def cancel_job(database: Database, caller: Caller, task: str, job_id: str) -> Job:
    caller.require("submitter", task)
    with database.write() as tx:
        jobs.end(tx, _job(tx, task, job_id).id, "cancelled")
        job = _job(tx, task, job_id)
    if job.status != "cancelled":
        raise ConflictError("job_ended", f"It is too late to cancel: the job has {job.status}.")
    return job


def _new_job(kind: JobKind, caller: Caller, task: str, cost: RoundCost) -> Job:
    now = datetime.now(UTC)
    return Job(
        id=f"job_{secrets.token_hex(12)}",
        task=task,
        kind=kind,
        status="queued",
        passes_total=cost.passes,
        estimated_seconds=cost.seconds,
        cost=list(cost.lines),
        submitted_by=caller.name,
        created_at=now,
        changed_at=now,
    )


def _earlier(
    tx: Transaction, plan: PlannedRound, same_request: str
) -> Job | tuple[RoundOut, bool] | None:
    """The same request's job; or its round, unless the policy or champion has changed since."""
    job = jobs.latest_for_request(tx, plan.state.task, same_request)
    if job is not None and job.status in ("queued", "running"):
        return _explained(tx, job)
    stored = rounds.find(tx, job.round_id) if job and job.round_id else None
    if stored is None:
        return None
    # The job may have crowned the task's first champion since the plan was made.
    standings = (plan.state, task_state(tx, plan.state.task))
    current = [(each.policy_version, each.head.position) for each in standings if each.head]
    judged_under = (stored.key.policy_version, stored.key.ledger_position)
    return (as_judged(stored.answer), False) if judged_under in current else None


def _job(tx: Transaction, task: str, job_id: str) -> Job:
    job = jobs.find(tx, task, job_id)
    if job is None:
        raise NotFoundError("job_not_found", "There is no such job.")
    return job


def _explained(tx: Transaction, job: Job) -> Job:
    if job.status != "queued" or datetime.now(UTC) - job.changed_at < _USUAL_WAIT:
        return job
    if jobs.any_running(tx):
        note = "The workers are busy with other jobs."
    else:
        note = "No worker is taking jobs; start `dethrone worker`, or see the service's log."
    return job.model_copy(update={"note": note})
