"""Rewrites the stored texts that may quote rows, under the task's lock."""

import json
from collections.abc import Callable, Collection
from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, select, update

from app.storage import checksums, formats
from app.storage.database import Transaction
from app.storage.formats import Content
from app.storage.jobs import IS_OPEN
from app.storage.tables import deliveries, jobs, rounds, trials, verdicts

Redact = Callable[[Content], Content]


def redact_round(
    tx: Transaction, round_id: str, of_round: Redact, of_verdict: Redact
) -> dict[str, Content]:
    """Its verdicts as they now are, by id."""
    document = tx.execute(select(rounds.c.document).filter_by(id=round_id)).scalar_one()
    answer = formats.write(of_round(formats.read("round", document)))
    checksums.rewrite(tx, rounds, {"id": round_id}, document=answer)
    stored = tx.execute(select(*verdicts.c["id", "document"]).filter_by(round_id=round_id))
    redacted = {row.id: of_verdict(formats.read("verdict", row.document)) for row in stored}
    for verdict_id, verdict in redacted.items():
        checksums.rewrite(tx, verdicts, {"id": verdict_id}, document=formats.write(verdict))
    return redacted


def mark_forgotten(tx: Transaction, round_ids: Collection[str], deletion: int) -> None:
    for round_id in round_ids:
        tx.execute(update(rounds).filter_by(id=round_id).values(forgotten_by=deletion))


def pending_subjects(tx: Transaction, task: str) -> set[str]:
    query = select(deliveries.c.subject).filter_by(task=task, status="pending")
    return set(tx.execute(query).scalars())


def restate_deliveries(tx: Transaction, task: str, verdict: Content) -> None:
    """Those still to be sent announce the verdict as it now is."""
    pending = {"task": task, "subject": verdict["id"], "status": "pending"}
    if payload := tx.execute(select(deliveries.c.payload).filter_by(**pending)).scalar():
        event = json.loads(payload)
        event["data"] = {name: verdict.get(name, said) for name, said in event["data"].items()}
        text = json.dumps(event, separators=(",", ":"))
        tx.execute(update(deliveries).filter_by(**pending).values(payload=text))


def redact_failures(tx: Transaction, task: str, message: str, before: datetime) -> None:
    failed = select(*jobs.c["id", "failure"]).filter_by(task=task, status="failed")
    for job_id, failure in tx.execute(failed.where(jobs.c.changed_at < before)).all():
        redacted = failure | {"message": message, "rows": []}
        tx.execute(update(jobs).filter_by(id=job_id).values(failure=redacted))


def latest_job_quotes(tx: Transaction, task: str, redacted: str, before: datetime) -> bool:
    """Whether the one old job that stays has yet to lose its failure's message, or its look."""
    query = select(jobs).filter_by(task=task).order_by(jobs.c.position.desc()).limit(1)
    job = tx.execute(query).first()
    if job is None or job.changed_at >= before:
        return False
    return bool(job.look or (job.failure and job.failure["message"] != redacted))


def drop_old_looks(tx: Transaction, task: str, before: datetime) -> None:
    """What the jobs of looks found."""
    old = update(jobs).filter_by(task=task).where(jobs.c.changed_at < before)
    tx.execute(old.values(look=None))


def redact_problems(tx: Transaction, task: str, reigns: Collection[int], message: str) -> int:
    """How many trials had one."""
    troubled = update(trials).filter_by(task=task).where(trials.c.problem != message)
    redact = troubled.where(trials.c.ledger_position.in_(reigns)).values(problem=message)
    return tx.execute(redact).rowcount


def unfinished_rounds(tx: Transaction, task: str) -> list[str]:
    query = select(jobs.c.id).filter_by(task=task, kind="round").where(IS_OPEN)
    return list(tx.execute(query).scalars())


def count_old(tx: Transaction, task: str, before: datetime | None) -> tuple[int, int]:
    """Of jobs and of deliveries. With no time, all count."""
    old_jobs, old_deliveries = (
        tx.execute(select(func.count()).where(each)).scalar_one() for each in _old(task, before)
    )
    return old_jobs, old_deliveries


def drop_old(tx: Transaction, task: str, before: datetime) -> None:
    for table, is_old in zip((jobs, deliveries), _old(task, before), strict=True):
        tx.execute(delete(table).where(is_old))


def _old(task: str, before: datetime | None) -> tuple[ColumnElement[bool], ColumnElement[bool]]:
    job, delivery = jobs.c.task == task, deliveries.c.task == task
    if before is None:
        return job, delivery
    # The task's latest job stays: the next takes its position from it, which cursors rely on.
    own = jobs.alias()
    latest = select(func.max(own.c.position)).filter_by(task=task).scalar_subquery()
    return (
        job & ~IS_OPEN & (jobs.c.changed_at < before) & (jobs.c.position < latest),
        delivery & (deliveries.c.status != "pending") & (deliveries.c.created_at < before),
    )
