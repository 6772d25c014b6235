"""Tasks and the versions of their policies."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import Row, exc, insert, select, update

from app.errors import ConflictError, NotFoundError
from app.schemas.tasks import PolicyVersion
from app.storage import checksums, formats
from app.storage.database import Transaction
from app.storage.tables import policies, tasks
from gate import Policy
from scoring.options import Objective

_EXISTS = tasks.c.deleted_at.is_(None)


@dataclass(frozen=True)
class Task:
    name: str
    default_objective: Objective | None
    created_at: datetime


def add(tx: Transaction, name: str, now: datetime) -> None:
    deleted = update(tasks).where(tasks.c.name == name, ~_EXISTS)
    unfixed = {"default_objective": None, "checksum": checksums.checksum((), {})}
    if tx.execute(deleted.values(created_at=now, deleted_at=None, **unfixed)).rowcount:
        return
    try:
        tx.execute(insert(tasks), {"name": name, "created_at": now})
    except exc.IntegrityError:
        raise ConflictError("task_exists", f"Task '{name}' exists already.") from None


def get(tx: Transaction, name: str, *, lock: bool = False) -> Task:
    """Every write to a task begins by taking its `lock`, which lasts until the commit."""
    columns = [tasks.c[field.name] for field in fields(Task)]
    named = _EXISTS & (tasks.c.name == name)
    if lock:
        advance = update(tasks).where(named).values(revision=tasks.c.revision + 1)
        row = tx.execute(advance.returning(*columns)).first()
    else:
        row = tx.execute(select(*columns).where(named)).first()
    if row is None:
        raise NotFoundError("task_not_found", f"There is no task '{name}'; an admin can create it.")
    return Task(**row._mapping)


def names(tx: Transaction) -> list[str]:
    return sorted(tx.execute(select(tasks.c.name).where(_EXISTS)).scalars())


def fix_objective(tx: Transaction, name: str, objective: Objective) -> None:
    if get(tx, name).default_objective is None:
        checksums.rewrite(tx, tasks, {"name": name}, default_objective=objective)


def add_policy(tx: Transaction, task: str, version: PolicyVersion) -> None:
    row = {**dict(version), "task": task, "policy": formats.write_model(version.policy)}
    tx.execute(insert(policies), row)


def current_policy(tx: Transaction, task: str) -> PolicyVersion:
    query = select(policies).where(policies.c.task == task).order_by(policies.c.version.desc())
    return _version(tx.execute(query.limit(1)).one())


def policy_versions(tx: Transaction, task: str) -> list[PolicyVersion]:
    query = select(policies).where(policies.c.task == task).order_by(policies.c.version)
    return [_version(row) for row in tx.execute(query)]


def _version(row: Row[Any]) -> PolicyVersion:
    return PolicyVersion(
        version=row.version,
        policy=formats.read_model(Policy, "policy", row.policy),
        created_by=row.created_by,
        created_at=row.created_at,
    )
