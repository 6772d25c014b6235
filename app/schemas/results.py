"""Datasets, fits, verdicts and rounds as the service gives them back."""

from datetime import datetime
from enum import StrEnum
from typing import Generic, TypeVar

from pydantic import Field, JsonValue

from gate import Policy, Remark, TableRow, Verdict
from scoring.options import Objective
from scoring.wire import Number, Omittable, Record

ItemT = TypeVar("ItemT")


class Listing(Record, Generic[ItemT]):
    items: list[ItemT]


class Page(Listing[ItemT], Generic[ItemT]):
    next: str = Field(description="Pass it as `after` to get what follows, now or later.")


class DatasetOut(Record):
    id: str
    digest: str = Field(description="Of the values; unlike `id`, it ignores keyed rows' order.")
    rows: int
    scored_rows: int
    keys: list[str]
    covariates: list[str]
    holdout_after: str | float | None
    created_at: datetime


class TrainingRows(Record):
    y: list[Number] | list[str | None]
    time: list[str] | list[int] | list[float]
    keys: dict[str, list[str]]
    weight: Omittable[list[Number]] = None
    covariates: dict[str, list[Number]]


class SealOut(Record):
    seal: str
    dataset: str = Field(description="The id of the dataset, split at this seal's window.")
    train_end: str | float
    holdout_rows: int
    training: TrainingRows


class FitOut(Record):
    """`id` and `created_at` are null in a comparison, which stores nothing."""

    id: str | None = None
    name: str
    artifact_uri: str | None = None
    artifact_digest: str | None = None
    n_params: int | None = None
    metadata: dict[str, JsonValue] = {}
    created_at: datetime | None = None


class Fate(StrEnum):
    """What has become of a verdict since its round."""

    WAITING = "waiting"
    PROMOTED = "promoted"
    OVERRIDDEN = "overridden"
    ROLLED_BACK = "rolled_back"
    STALE = "stale"

    @property
    def words(self) -> str:
        """Of a challenger that passed."""
        return {
            Fate.WAITING: "can be promoted",
            Fate.PROMOTED: "was promoted",
            Fate.OVERRIDDEN: "became the champion by override",
            Fate.ROLLED_BACK: "became the champion, but was rolled back",
            Fate.STALE: "passed, but this verdict is now stale",
        }[self]

    def told_in(self, sentence: str) -> str:
        """The gate's sentence about a pass, with this fate in place of its offer."""
        start = sentence.removesuffix(f"{Fate.WAITING.words}.")
        return sentence if start == sentence else f"{start}{self.words}."


class VerdictOut(Verdict):
    fate: Fate | None = Field(None, description="Null while a refusal stands, and in a comparison.")
    # Whether it is a live trial's. Like `fate`, it is derived when the verdict is read.
    is_look: bool = Field(False, exclude=True)
    # Today's champion, if the task's champion has changed since, be it back to the same one.
    champion_since: str | None = Field(None, exclude=True)
    id: str | None = None
    round_id: str | None = None
    task: str | None = None
    created_at: datetime | None = None


class RoundOut(Record):
    """`id`, `task` and the other marks of a stored round are null in a comparison."""

    id: str | None = None
    task: str | None = None
    champion: str
    winner: str | None
    try_number: int = Field(alias="try")
    objective: Objective
    table: list[TableRow]
    caveats: list[Remark]
    verdicts: list[VerdictOut]
    fits: list[FitOut] = Field(description="The champion, then the challengers.")
    reading: list[str] = Field(description="How the files were read.")
    dataset: str | None = None
    dataset_digest: str | None = None
    policy: Policy
    policy_version: int | None = None
    submitted_by: str | None = None
    commit: str | None = None
    ci_run_url: str | None = None
    created_at: datetime | None = None
