"""Checks the records that a verdict or a promotion is about to rest on.

Reading alone checks none, so that a damaged task can still be shown, rolled back or deleted.
"""

from collections.abc import Collection

from app.schemas.tasks import LedgerEntry
from app.storage import ledger, tables
from app.storage.checksums import damage_error, require_sound
from app.storage.database import Transaction


def check_state(tx: Transaction, task: str, policy_version: int, head: LedgerEntry | None) -> None:
    require_sound(tx, tables.tasks, name=task)
    require_sound(tx, tables.policies, task=task, version=policy_version)
    if head is not None and ledger.entry_hash(head) != head.hash:
        raise damage_error(f"Entry {head.position} of the ledger does not match its hash")


def check_fits(
    tx: Transaction, task: str, names: Collection[str], batch_ids: Collection[str]
) -> None:
    """`batch_ids` are of the stored predictions that stand in for some of them."""
    require_sound(tx, tables.fits, tables.fits.c.name.in_(names), task=task)
    if batch_ids:
        require_sound(tx, tables.batches, tables.batches.c.id.in_(batch_ids))
        require_sound(tx, tables.traces, tables.traces.c.batch.in_(batch_ids))


def check_dataset(tx: Transaction, task: str, dataset_id: str) -> None:
    require_sound(tx, tables.datasets, task=task, id=dataset_id)


def check_verdict(tx: Transaction, verdict_id: str) -> None:
    require_sound(tx, tables.verdicts, id=verdict_id)
