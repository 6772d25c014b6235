"""What a task is to lose, and the carrying out of it, under the task's lock."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from app.schemas.deletions import Deletion, DeletionKind, Removed, VerdictChange
from app.services.auth.access import Caller
from app.services.forgetting.redaction import redacted_round, redacted_verdict
from app.storage import batches, blobs, deletions, forgotten_batches, ledger, verdicts
from app.storage.database import Transaction
from app.storage.forgetting import quotations, removal
from app.storage.forgetting.attempts import reduce_attempts
from app.storage.forgetting.inventory import Inventory, crowned_or_passed
from app.storage.manifests import Unpacker, pack


@dataclass(frozen=True)
class Loss:
    datasets: Set[str]
    batches: Set[str]
    # Those that cannot be shown or judged again without the rest.
    rounds: Set[str]
    # Of the live feeds, by position.
    predictions: Set[int] = field(default_factory=frozenset)
    outcomes: Set[int] = field(default_factory=frozenset)

    @classmethod
    def of(cls, inventory: Inventory, datasets: Set[str], lost_batches: Set[str]) -> "Loss":
        rounds = {
            each.id
            for each in inventory.rounds
            if not each.forgotten and (each.dataset in datasets or each.batches & lost_batches)
        }
        return cls(datasets, lost_batches, rounds)

    def counted(self, jobs: int = 0, deliveries: int = 0) -> Removed:
        return Removed(
            datasets=sorted(self.datasets),
            rounds=len(self.rounds),
            batches=len(self.batches) + len(self.predictions),
            outcomes=len(self.outcomes),
            jobs=jobs,
            deliveries=deliveries,
        )


def carry_out(
    tx: Transaction, caller: Caller, task: str, kind: DeletionKind, loss: Loss, **said: Any
) -> Deletion:
    done = "pruned" if kind == "prune" else "deleted"
    note = (
        f"Its rows were {done} by '{caller.name}' on {datetime.now(UTC):%Y-%m-%d}, with all that "
        "this verdict quoted of them."
    )
    with verdict_changes(tx, task) as changes:
        pending = quotations.pending_subjects(tx, task)
        for round_id in loss.rounds:
            redact = partial(redacted_verdict, note=note)
            redacted = quotations.redact_round(tx, round_id, redacted_round, redact)
            for verdict_id in redacted.keys() & pending:
                quotations.restate_deliveries(tx, task, redacted[verdict_id])
    _drop_batches(tx, task, loss.batches)
    removal.drop_datasets(tx, task, loss.datasets)
    removal.empty_outcome_batches(tx, task, loss.outcomes)
    removal.empty_live_batches(tx, task, loss.predictions)
    return conclude(tx, caller, task, kind, loss.rounds, verdicts=changes, **said)


def conclude(
    tx: Transaction,
    caller: Caller,
    task: str,
    kind: DeletionKind,
    lost_rounds: Set[str] = frozenset(),
    **said: Any,
) -> Deletion:
    deletion = deletions.append(tx, task=task, kind=kind, actor=caller.name, **said)
    quotations.mark_forgotten(tx, lost_rounds, deletion.position)
    reduce_attempts(tx, task)
    blobs.drop_unused(tx, task)
    return deletion


@contextmanager
def verdict_changes(tx: Transaction, task: str) -> Iterator[dict[str, VerdictChange]]:
    """Filled at the end, with what the block did to verdicts that the ledger rests on.

    Each digest is noted as it is found, so that a deletion hides no earlier tampering.
    """
    rested_on = {each.verdict_id for each in ledger.page(tx, task, 0, None) if each.verdict_id}
    found = {each: verdicts.stored_digest(tx, each) for each in sorted(rested_on)}
    changes: dict[str, VerdictChange] = {}
    yield changes
    for verdict_id, before in found.items():
        if (after := verdicts.stored_digest(tx, verdict_id)) != before:
            changes[verdict_id] = VerdictChange(before=before, after=after)


def _drop_batches(tx: Transaction, task: str, ids: Set[str]) -> None:
    """A model's parameters stay, since its name stands for them and it can be run on new rows."""
    lost = [batches.get(tx, each) for each in ids]
    may_reign = crowned_or_passed(tx, task)
    for each in lost:
        forgotten_batches.add(tx, task, each, may_reign=each.fit in may_reign)
    names = {each.fit for each in lost if each.kind == "model"}
    models = [batches.first(tx, task, name, kind="model") for name in sorted(names)]
    removal.drop_batches(tx, task, ids)
    for batch in models:
        if batch is not None and batches.first(tx, task, batch.fit, kind="model") is None:
            sent = Unpacker(tx, task).unpack(batch.manifest)
            model = replace(sent, rows=None, y=None, elpd_pointwise=None, details={}, notes=())
            batches.add(tx, task, model, pack(model), None, digest=batch.digest, ahead=False)
