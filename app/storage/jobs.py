"""Jobs and their requests. These tables alone say what is left to do; the queue can be rebuilt."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any, BinaryIO

from sqlalchemy import Row, delete, func, insert, select, update

from app.schemas.jobs import Job, JobStatus
from app.schemas.tokens import Role
from app.schemas.trials import LookOut
from app.storage import formats
from app.storage.database import Transaction
from app.storage.tables import job_files, jobs

_PART_BYTES = 16 << 20
IS_OPEN = jobs.c.status.in_(["queued", "running"])
_OPEN_IDS = select(jobs.c.id).where(IS_OPEN).order_by(jobs.c.created_at)


def add(tx: Transaction, job: Job, request_digest: str, role: Role) -> None:
    """The caller holds the task's lock."""
    last = tx.execute(select(func.max(jobs.c.position)).where(jobs.c.task == job.task)).scalar()
    marks = {"position": (last or 0) + 1, "request_digest": request_digest, "role": role}
    tx.execute(insert(jobs), job.model_dump(exclude={"note"}) | marks)


def find(tx: Transaction, task: str, job_id: str) -> Job | None:
    row = tx.execute(select(jobs).where(jobs.c.task == task, jobs.c.id == job_id)).first()
    return _job(row) if row else None


def latest_for_request(tx: Transaction, task: str, request_digest: str) -> Job | None:
    same = select(jobs).where(jobs.c.task == task, jobs.c.request_digest == request_digest)
    row = tx.execute(same.order_by(jobs.c.position.desc()).limit(1)).first()
    return _job(row) if row else None


def page(
    tx: Transaction, task: str, status: JobStatus | None, after: int, limit: int
) -> dict[int, Job]:
    query = select(jobs).where(jobs.c.task == task, jobs.c.position > after)
    if status is not None:
        query = query.where(jobs.c.status == status)
    rows = tx.execute(query.order_by(jobs.c.position).limit(limit))
    return {row.position: _job(row) for row in rows}


def open_ids(tx: Transaction) -> list[str]:
    """Oldest first."""
    return list(tx.execute(_OPEN_IDS).scalars())


def any_running(tx: Transaction) -> bool:
    return tx.execute(select(jobs.c.id).where(jobs.c.status == "running")).first() is not None


def count_open(tx: Transaction, task: str) -> int:
    return tx.execute(select(func.count()).where(jobs.c.task == task, IS_OPEN)).scalar_one()


def start(tx: Transaction, job_id: str, worker: str) -> tuple[Job, Role] | None:
    """Records whom the queue has given the job to. None if it has ended."""
    taken = update(jobs).where(jobs.c.id == job_id, IS_OPEN).values(_becoming("running", worker))
    row = tx.execute(taken.returning(jobs)).first()
    return (_job(row), row.role) if row else None


def note_progress(tx: Transaction, job_id: str, worker: str, done: int, total: int) -> bool:
    """False if the job is no longer this worker's."""
    held = update(jobs).where(jobs.c.id == job_id, jobs.c.worker == worker)
    return tx.execute(held.values(passes_done=done, passes_total=total)).rowcount > 0


def release(tx: Transaction, worker: str, *, died: bool) -> list[Job]:
    """Shows a worker's jobs as queued again, and returns them."""
    held = update(jobs).where(IS_OPEN, jobs.c.worker == worker).values(_becoming("queued"))
    released = held.values(passes_done=0, interruptions=jobs.c.interruptions + int(died))
    return [_job(row) for row in tx.execute(released.returning(jobs))]


def end(
    tx: Transaction,
    job_id: str,
    status: JobStatus,
    held_by: str | None = None,
    look: LookOut | None = None,
    **outcome: object,
) -> bool:
    """Also drops the request. False if the job has ended already, or is not `held_by` that one."""
    ending = update(jobs).where(jobs.c.id == job_id, IS_OPEN)
    if held_by is not None:
        ending = ending.where(jobs.c.worker == held_by)
    if status == "succeeded":
        outcome |= {"passes_done": jobs.c.passes_total, "look": look and formats.write_model(look)}
    ended = tx.execute(ending.values(_becoming(status) | outcome)).rowcount > 0
    if ended:
        tx.execute(delete(job_files).where(job_files.c.job == job_id))
    return ended


def add_file(tx: Transaction, job_id: str, name: str, content: BinaryIO) -> None:
    read = partial(content.read, _PART_BYTES)
    row = {"job": job_id, "name": name}
    # An empty file has a first part too.
    tx.execute(insert(job_files), {**row, "part": 0, "data": read()})
    for part, data in enumerate(iter(read, b""), start=1):
        tx.execute(insert(job_files), {**row, "part": part, "data": data})


def replace_file(tx: Transaction, job_id: str, name: str, content: BinaryIO) -> None:
    """Does nothing once the job has ended."""
    if tx.execute(select(jobs.c.id).where(jobs.c.id == job_id, IS_OPEN).with_for_update()).first():
        tx.execute(delete(job_files).filter_by(job=job_id, name=name))
        add_file(tx, job_id, name, content)


def file_parts(tx: Transaction, job_id: str) -> Iterator[tuple[str, bytes]]:
    """Each file's name and a part of its content, in order, with one part in memory at a time."""
    of_job, name, part = job_files.c.job == job_id, job_files.c.name, job_files.c.part
    for key in tx.execute(select(name, part).where(of_job).order_by(name, part)).all():
        data = select(job_files.c.data).where(of_job, name == key.name, part == key.part)
        yield key.name, tx.execute(data).scalar_one()


def _becoming(status: JobStatus, worker: str | None = None) -> dict[str, object]:
    return {"status": status, "worker": worker, "changed_at": datetime.now(UTC)}


def _job(row: Row[Any]) -> Job:
    facts = {name: value for name, value in row._asdict().items() if name in Job.model_fields}
    return Job(**facts | {"look": row.look and formats.read_model(LookOut, "job_look", row.look)})
