"""Drops the rows of old rounds and feeds, but none that the task still needs."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from app.errors import NotFoundError
from app.schemas.deletions import Removed
from app.schemas.results import Fate
from app.services.auth.access import Caller
from app.services.fate import with_fates
from app.services.forgetting.loss import Loss, carry_out
from app.services.forgetting.old_feeds import old_feeds
from app.services.forgetting.redaction import WITHHELD
from app.services.promotions import standing_changes
from app.services.state import TaskState, task_state
from app.storage import forgotten_batches, sign_ins, tasks, traces, verdicts
from app.storage.batches import span_of
from app.storage.database import Database, Transaction
from app.storage.datasets import sent_again_since
from app.storage.forgetting import quotations
from app.storage.forgetting.copies import with_copies
from app.storage.forgetting.erasing import erase
from app.storage.forgetting.inventory import Inventory, RoundRecord
from app.storage.manifests import Unpacker


def prune(
    database: Database, caller: Caller, task: str | None, before: datetime, *, dry_run: bool = False
) -> Iterator[tuple[str, Removed]]:
    """Each task that loses something, in a transaction of its own. None is every task."""
    caller.require("admin", task)
    with database.read() as tx:
        names = [tasks.get(tx, task).name] if task else list(filter(caller.sees, tasks.names(tx)))
    for name in names:
        # It may have been deleted since it was listed.
        with suppress(NotFoundError):
            removed = _prune_task(database, caller, name, before, dry_run=dry_run)
            if not removed.is_nothing:
                yield name, removed
    if not dry_run:
        with database.write() as tx:
            sign_ins.drop_expired(tx, datetime.now(UTC))
        erase(database)


def _prune_task(
    database: Database, caller: Caller, task: str, before: datetime, *, dry_run: bool
) -> Removed:
    with database.read() if dry_run else database.write() as tx:
        state, held = task_state(tx, task, lock=not dry_run), Inventory.of(tx, task)
        loss, feeds = _old_rounds(tx, state, held, before), old_feeds(tx, state, held, before)
        loss = replace(
            loss,
            rounds=loss.rounds | feeds.looks,
            predictions=feeds.predictions,
            outcomes=feeds.outcomes,
        )
        jobs, deliveries = quotations.count_old(tx, task, before)
        jobs += quotations.latest_job_quotes(tx, task, WITHHELD, before)
        removed = loss.counted(jobs, deliveries)
        if not (dry_run or removed.is_nothing):
            quotations.drop_old(tx, task, before)
            quotations.redact_failures(tx, task, WITHHELD, before)
            quoted = quotations.redact_problems(tx, task, feeds.reigns, WITHHELD) or feeds.looks
            # A recent job may repeat what an old look or problem said.
            quotations.drop_old_looks(tx, task, datetime.now(UTC) if quoted else before)
            carry_out(tx, caller, task, "prune", loss, removed=removed, older_than=before)
        return removed


def _old_rounds(tx: Transaction, state: TaskState, held: Inventory, before: datetime) -> Loss:
    # Today's champion, and the one that a rollback would bring back.
    reigns = list(islice(standing_changes(tx, state), 2))
    champions = {entry.champion for entry in reigns}
    won = filter(None, (verdicts.find(tx, e.verdict_id) for e in reigns if e.verdict_id))
    crowning = {verdict.round_id for verdict in won}
    whole = [
        each
        for each in held.rounds
        if not each.is_look
        and (each.created_at >= before or each.id in crowning or _waits(tx, state, each))
    ]
    holdouts = [
        each.id
        for each in held.datasets.values()
        if each.id == state.policy.dataset or each.digest in held.sealed_digests
    ]
    datasets = with_copies(tx, state.task, held.datasets, holdouts)
    datasets |= {each.id for each in held.datasets.values() if each.created_at >= before}
    datasets |= sent_again_since(tx, state.task, before)
    datasets |= {each.dataset for each in whole if each.dataset}
    theirs = {id: batch for id, batch in held.batches.items() if batch.fit in champions}
    latest = {
        (theirs[id].fit, theirs[id].in_sample): id
        for each in held.rounds
        for id in each.batches & theirs.keys()
    }
    kept = {id for each in whole for id in each.batches} | set(latest.values())
    kept |= {id for id, batch in theirs.items() if batch.dataset in datasets}
    kept |= _awaiting(tx, state, held, set(latest.values()))
    datasets |= {held.batches[id].dataset for id in kept}
    return Loss.of(held, held.datasets.keys() - datasets, _all_but(tx, state.task, held, kept))


def _awaiting(tx: Transaction, state: TaskState, held: Inventory, latest: set[str]) -> set[str]:
    """The champion's batches that reach past all that was judged. It may update their forecasts."""
    own = [e for e in held.batches.values() if e.fit == state.champion and not e.ahead]
    timed = {each.id: each.last_time for each in own if each.last_time is not None}

    def later_than(ids: set[str]) -> set[str]:
        through = _judged_through(tx, state.task, str(state.champion), list(ids))
        return {id for id, last_time in timed.items() if last_time > through}

    # Its latest batch rules out most, which spares reading them.
    recent = latest & timed.keys()
    return later_than(recent | later_than(recent))


def _waits(tx: Transaction, state: TaskState, stored: RoundRecord) -> bool:
    if (stored.ledger_position, stored.policy_version) != (state.position, state.policy_version):
        return False
    passes = (each for each in verdicts.of_round(tx, stored.id) if each.promote)
    return any(each.fate is Fate.WAITING for each in with_fates(tx, passes))


def _all_but(tx: Transaction, task: str, held: Inventory, kept: set[str]) -> set[str]:
    """Predictions that came ahead of their rounds go only with the last of those."""
    with_rows = [each for each in held.batches.values() if each.kind != "model" or each.dataset]
    lost = {each.id: each.fit for each in with_rows if not each.ahead and each.id not in kept}
    spent = set(lost.values()) - {held.batches[id].fit for id in kept}
    for each in with_rows:
        if each.ahead and each.fit in spent and each.last_time is not None:
            judged = [id for id, fit in lost.items() if fit == each.fit]
            if each.last_time > _judged_through(tx, task, each.fit, judged):
                spent.remove(each.fit)
    return {*lost, *(each.id for each in with_rows if each.ahead and each.fit in spent)}


def _judged_through(tx: Transaction, task: str, fit: str, batch_ids: list[str]) -> float:
    """The latest time that was scored, in these batches or in those forgotten earlier."""
    scored = filter(None, (traces.latest_manifest(tx, each, None) for each in batch_ids))
    spans = (span_of(Unpacker(tx, task).unpack_field(each, "rows")) for each in scored)
    ends = forgotten_batches.judged_through(tx, task, fit), *(span[1] for span in spans if span)
    return max((end for end in ends if end is not None), default=math.inf)
