"""Tasks, their policies, and changes of champion."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from app.schemas.results import FitOut
from app.schemas.submissions import FitIn, Origin
from app.schemas.text import Name, Paragraph, TaskName
from gate import Policy
from scoring.wire import Record

EntryKind = Literal["bootstrap", "gate", "override", "rollback"]


class TaskIn(Record):
    name: TaskName
    policy: Policy = Policy()


class TaskPatch(Record):
    name: TaskName | None = Field(None, description="Only the task's own: it cannot be renamed.")
    policy: Policy = Field(description="The fields to change; the others stay as they are.")


class PolicyVersion(Record):
    version: int
    policy: Policy
    created_by: str
    created_at: datetime


class ChampionOut(FitOut):
    since: datetime
    kind: EntryKind
    position: int = Field(description="Of the ledger entry that made it the champion.")
    verdict_id: str | None


class TaskOut(Record):
    name: str
    policy: Policy
    policy_version: int
    champion: ChampionOut | None
    created_at: datetime


class Change(Origin):
    reason: Paragraph | None = None
    approved_by: Name | None = None
    expected_champion: Name | None = Field(
        None, description="Refuse if another fit holds the title."
    )
    expected_position: int | None = Field(
        None, ge=0, description="Refuse if the task's latest ledger entry is another."
    )


class PromotionIn(Change):
    """A `verdict_id`; or, for an override, a `fit`, a `reason` and the `expected_champion`.

    An override may give the `verdict_id` that it overrules too, which the ledger then links to.
    """

    verdict_id: Name | None = None
    fit: FitIn | Name | None = None

    @model_validator(mode="after")
    def _one_ground(self) -> Self:
        if self.verdict_id is None and self.fit is None:
            raise ValueError("give `verdict_id`, or `fit` for an override")
        if self.fit is not None and self.reason is None:
            raise ValueError("an override needs a `reason`")
        return self


class RollbackIn(Change):
    reason: Paragraph
    expected_champion: Name


class LedgerEntry(Record):
    position: int
    task: str
    kind: EntryKind
    champion: str
    previous_champion: str | None
    artifact_uri: str | None
    artifact_digest: str | None
    verdict_id: str | None
    verdict_digest: str | None
    decision_digest: str | None = Field(
        None, description="Of the part of that verdict which no deletion of its rows changes."
    )
    undoes: int | None = Field(description="For a rollback, the position of the entry it undid.")
    actor: str = Field(description="The name of the token that made the change.")
    reason: str
    approved_by: str | None
    commit: str | None
    ci_run_url: str | None
    idempotency_key: str | None
    created_at: datetime
    previous_hash: str
    hash: str
