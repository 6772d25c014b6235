"""Deletes a task or a dataset for good, and lists what was deleted."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from app.errors import ConflictError, NotFoundError
from app.schemas.deletions import Deletion
from app.schemas.jobs import FAILURE_KINDS, Failure
from app.schemas.results import Page
from app.services.auth.access import Caller
from app.services.datasets import no_such_dataset
from app.services.forgetting.loss import Loss, carry_out, conclude, verdict_changes
from app.services.forgetting.redaction import WITHHELD
from app.services.state import TaskState, task_state
from app.storage import deletions, forgotten_batches, jobs, ledger
from app.storage.database import Database, Transaction
from app.storage.forgetting import quotations, removal
from app.storage.forgetting.copies import sharing_rows, with_copies
from app.storage.forgetting.erasing import erase
from app.storage.forgetting.inventory import FeedInventory, Inventory

_JOB_ENDED = Failure(
    kind=FAILURE_KINDS[ConflictError],
    code="dataset_deleted",
    message="A dataset of the task was deleted before this job ended, and its request may have "
    "held those rows; submit it again.",
)


def delete_task(database: Database, caller: Caller, task: str) -> Deletion:
    caller.require("admin", task)
    with _deleting(database, task) as (tx, _):
        held, feeds = Inventory.of(tx, task), FeedInventory.of(tx, task)
        rounds = {each.id for each in held.rounds}
        loss = Loss(
            set(held.datasets),
            set(held.batches),
            rounds,
            set(feeds.predictions),
            set(feeds.outcomes),
        )
        removed = loss.counted(*quotations.count_old(tx, task, None))
        entries = ledger.page(tx, task, 0, None)
        with verdict_changes(tx, task) as changes:
            removal.drop_task(tx, task, datetime.now(UTC))
        return conclude(
            tx, caller, task, "task", removed=removed, verdicts=changes, entries=entries
        )


def delete_dataset(database: Database, caller: Caller, task: str, dataset_id: str) -> Deletion:
    caller.require("admin", task)
    with _deleting(database, task) as (tx, state):
        held = Inventory.of(tx, task)
        if not (datasets := with_copies(tx, task, held.datasets, [dataset_id])):
            raise no_such_dataset(task, dataset_id)
        if state.policy.dataset in datasets:
            raise ConflictError(
                "dataset_pinned",
                f"The policy of '{task}' pins these rows, as {state.policy.dataset}; pin others "
                "or clear its `dataset` first.",
            )
        judged = {each.id: each.fit for each in held.batches.values() if each.dataset in datasets}
        digests = [held.datasets[each].digest for each in datasets]
        fits = {*judged.values(), *forgotten_batches.fits_on(tx, task, digests)}
        ahead = [each for each in held.batches.values() if each.ahead and each.kind != "model"]
        sharing = sharing_rows(tx, task, datasets, [e.id for e in ahead if e.fit not in fits])
        loss = Loss.of(held, datasets, {*judged, *sharing, *(e.id for e in ahead if e.fit in fits)})
        # Nothing tells which rows a job's request or failure holds.
        quotations.redact_failures(tx, task, WITHHELD, datetime.max.replace(tzinfo=UTC))
        unfinished = quotations.unfinished_rounds(tx, task)
        ended = [jobs.end(tx, job, "failed", failure=_JOB_ENDED.model_dump()) for job in unfinished]
        return carry_out(tx, caller, task, "dataset", loss, removed=loss.counted(jobs=sum(ended)))


def list_deletions(
    database: Database, caller: Caller, task: str | None, after: int, limit: int
) -> Page[Deletion]:
    caller.require("reader", task)
    with database.read() as tx:
        found = deletions.page(tx, [task] if task else caller.tasks, after, limit)
    return Page[Deletion](items=found, next=str(found[-1].position if found else after))


@contextmanager
def _deleting(database: Database, task: str) -> Iterator[tuple[Transaction, TaskState]]:
    try:
        with database.write() as tx:
            yield tx, task_state(tx, task, lock=True)
    except NotFoundError:
        # This may repeat a request that was cut off after its commit.
        erase(database)
        raise
    erase(database)
