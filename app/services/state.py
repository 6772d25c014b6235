"""Where a task stands: its policy and its champion. A round is judged against one state."""

from dataclasses import dataclass

from app.schemas.tasks import LedgerEntry
from app.services.tasks import in_force
from app.storage import deletions, ledger, tasks
from app.storage.database import Transaction
from gate import Policy


@dataclass(frozen=True)
class TaskState:
    task: str
    policy: Policy
    policy_version: int
    # The task's latest ledger entry; None until it has a champion.
    head: LedgerEntry | None
    # An earlier state, rebuilt to recognize a retry. Nothing new is stored against it.
    past: bool = False
    # False while the objective in `policy` is only the default that the first round fixed.
    objective_named: bool = False
    # The position of the task's latest deletion, so that work begun before one starts over.
    last_deletion: int = 0

    @property
    def champion(self) -> str | None:
        return self.head.champion if self.head else None

    @property
    def position(self) -> int:
        """Of the latest ledger entry; 0 before the first."""
        return self.head.position if self.head else 0


def task_state(tx: Transaction, name: str, *, lock: bool = False) -> TaskState:
    task = tasks.get(tx, name, lock=lock)
    current = tasks.current_policy(tx, name)
    policy, named = in_force(task, current.policy), current.policy.objective is not None
    head, deletion = ledger.latest(tx, name), deletions.latest_position(tx, name)
    return TaskState(
        name, policy, current.version, head, objective_named=named, last_deletion=deletion
    )
