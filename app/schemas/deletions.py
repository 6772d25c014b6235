"""What a deletion or a pruning took, and who asked for it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from app.schemas.tasks import LedgerEntry
from scoring.wire import Record

DeletionKind = Literal["task", "dataset", "prune"]


class Removed(Record):
    datasets: list[str]
    rounds: int = Field(description="Rounds and looks that lost their rows.")
    batches: int = Field(description="Batches of predictions.")
    outcomes: int = Field(0, description="Batches of live outcomes.")
    jobs: int = 0
    deliveries: int = 0

    @property
    def is_nothing(self) -> bool:
        return not any(value for _, value in self)


class VerdictChange(Record):
    """The digests of a verdict that a ledger entry rests on. Null where there is no verdict."""

    before: str | None
    after: str | None


class Deletion(Record):
    position: int = Field(description="In the ledger's hash chain.")
    task: str
    kind: DeletionKind
    older_than: datetime | None = Field(None, description="For a pruning, what counted as old.")
    removed: Removed
    verdicts: dict[str, VerdictChange]
    entries: list[LedgerEntry] = Field(description="The ledger of a task that was deleted.")
    actor: str
    created_at: datetime
    previous_hash: str
    hash: str
