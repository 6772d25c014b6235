"""Tasks, their policies and their champions."""

from collections.abc import Iterable
from datetime import UTC, datetime

from pydantic_core import to_json

from app.errors import NotFoundError
from app.schemas.parsing import parse_json
from app.schemas.tasks import ChampionOut, LedgerEntry, PolicyVersion, TaskIn, TaskOut
from app.services.auth.access import Caller
from app.services.fits import as_deployed, stored_fit
from app.storage import datasets, ledger, soundness, tasks
from app.storage.database import Database, Transaction
from gate import Policy
from scoring.errors import RefusalError


def create_task(database: Database, caller: Caller, request: TaskIn) -> TaskOut:
    caller.require("admin", request.name)
    with database.write() as tx:
        tasks.add(tx, request.name, datetime.now(UTC))
        _add_policy(tx, caller, request.name, request.policy, version=1)
        return _described(tx, request.name)


def change_policy(database: Database, caller: Caller, name: str, changes: Policy) -> TaskOut:
    """Only the fields that `changes` sets are changed. No change makes no new version.

    Naming the objective that was the default is a change, since it is then no longer a guess.
    """
    caller.require("admin", name)
    with database.write() as tx:
        tasks.get(tx, name, lock=True)
        current = tasks.current_policy(tx, name)
        soundness.check_state(tx, name, current.version, None)
        policy = amended(current.policy, changes)
        if policy != current.policy:
            _add_policy(tx, caller, name, policy, current.version + 1)
        return _described(tx, name)


def get_task(database: Database, caller: Caller, name: str) -> TaskOut:
    caller.require("reader", name)
    with database.read() as tx:
        return _described(tx, name)


def list_tasks(
    database: Database, caller: Caller, search: str = "", after: str = "", limit: int | None = None
) -> list[TaskOut]:
    """By name. With no limit, all of them."""
    with database.read() as tx:
        names = [name for name in visible_names(tx, caller, search) if name > after][:limit]
        return [_described(tx, name) for name in names]


def visible_names(tx: Transaction, caller: Caller, search: str) -> list[str]:
    return list(filter(caller.sees, matching(tasks.names(tx), search)))


def matching(names: Iterable[str], search: str) -> list[str]:
    """Those that hold this text, in any case. SQLite would fold only ASCII letters."""
    part = search.strip().casefold()
    return [name for name in names if part in name.casefold()]


def policy_versions(database: Database, caller: Caller, name: str) -> list[PolicyVersion]:
    caller.require("reader", name)
    with database.read() as tx:
        tasks.get(tx, name)
        return tasks.policy_versions(tx, name)


def get_champion(
    database: Database, caller: Caller, name: str, at: datetime | None = None
) -> ChampionOut:
    caller.require("reader", name)
    with database.read() as tx:
        tasks.get(tx, name)
        entry = ledger.latest(tx, name, at=at)
        if entry is None:
            when = "has no champion yet" if at is None else "had no champion at that time"
            raise NotFoundError("no_champion", f"Task '{name}' {when}.")
        return _champion(tx, entry, at)


def amended(policy: Policy, changes: Policy) -> Policy:
    fields = policy.model_dump() | changes.model_dump(exclude_unset=True)
    return parse_json(Policy, to_json(fields))


def in_force(task: tasks.Task, policy: Policy) -> Policy:
    """The policy with the objective that the task's first round fixed, if it names none."""
    return policy.model_copy(update={"objective": policy.objective or task.default_objective})


def _add_policy(tx: Transaction, caller: Caller, task: str, policy: Policy, version: int) -> None:
    if policy.dataset is not None and datasets.find(tx, task, policy.dataset) is None:
        raise RefusalError(
            "dataset_not_found", "The policy's `dataset` is not stored in this task; post it first."
        )
    now = datetime.now(UTC)
    tasks.add_policy(
        tx,
        task,
        PolicyVersion(version=version, policy=policy, created_by=caller.name, created_at=now),
    )


def _described(tx: Transaction, name: str) -> TaskOut:
    task = tasks.get(tx, name)
    current = tasks.current_policy(tx, name)
    entry = ledger.latest(tx, name)
    return TaskOut(
        name=name,
        policy=in_force(task, current.policy),
        policy_version=current.version,
        champion=_champion(tx, entry) if entry else None,
        created_at=task.created_at,
    )


def _champion(tx: Transaction, entry: LedgerEntry, at: datetime | None = None) -> ChampionOut:
    fit = stored_fit(tx, entry.task, entry.champion).summary
    # What gets deployed comes from the ledger, which the hash chain protects, or from a live batch.
    artifact = {"artifact_uri": entry.artifact_uri, "artifact_digest": entry.artifact_digest}
    return ChampionOut(
        **dict(as_deployed(tx, entry.task, fit.model_copy(update=artifact), at)),
        since=entry.created_at,
        kind=entry.kind,
        position=entry.position,
        verdict_id=entry.verdict_id,
    )
