"""Live trials: predictions now, outcomes later."""

from datetime import datetime
from enum import StrEnum, auto
from math import nan

from pydantic import Field, JsonValue

from app.readers.options import ReadOptions
from app.schemas.results import Listing
from app.schemas.submissions import DatasetIn, FitIn, Origin
from app.schemas.text import Line
from scoring.wire import Number, Record


class PredictionsIn(FitIn):
    hub: Line | None = Field(None, description="An uploaded hubverse hub that holds the fit.")
    read: ReadOptions = ReadOptions()


class OutcomesIn(DatasetIn, Origin):
    hub: Line | None = Field(None, description="An uploaded hubverse hub with its target data.")
    read: ReadOptions = ReadOptions()


class PredictionsOut(Record):
    fit: str
    added: int = Field(description="Rows that were not stored before, the late ones included.")
    late: int = Field(description="Rows whose outcome came first. They are never evidence.")
    reading: list[str]


class LiveBatchOut(Record):
    position: int
    fit: str
    rows: int
    late: bool
    artifact_uri: str | None = None
    artifact_digest: str | None = None
    train_end: str | float | None = None
    metadata: dict[str, JsonValue] | None = None
    submitted_by: str
    created_at: datetime


class TrialState(StrEnum):
    RUNNING = auto()
    WON = auto()
    LOST = auto()
    STOPPED = auto()


class TrialOut(Record):
    """The numbers are those of its latest look, and null before the first."""

    champion: str
    challenger: str
    state: TrialState
    current: bool = Field(description="False once the champion has changed.")
    steps: int = 0
    delta: Number = nan
    ci: tuple[Number, Number] = (nan, nan)
    e_value: Number = nan
    e_threshold: Number = Field(nan, description="The `e_value` at which it can be promoted.")
    more_steps: int | None = Field(None, description="About how long a decision may still take.")
    awaited: int = Field(0, description="The challenger's predictions that have no outcome yet.")
    verdict_id: str | None = None
    summary: str = Field(description="The latest look's decision, or why there is none.")


class ChampionHealth(Record):
    """The champion on the rows of the latest outcomes."""

    champion: str
    objective: str
    rows: int
    score: Number
    coverage: Number
    alerts: list[str] = Field(description="The policy's `alerts` that it breaks.")


class Trials(Listing[TrialOut]):
    health: ChampionHealth | None


class OutcomesAdded(Record):
    added: int
    revised: int
    unmatched: int = Field(description="Of the added ones, those that no fit had predicted.")
    notes: list[str]
    reading: list[str]


class LookOut(Record):
    trials: list[TrialOut] = Field(description="Those that these outcomes were for.")
    promoted: str | None = Field(description="The fit that `auto_promote` made the champion.")


class OutcomesOut(LookOut, OutcomesAdded):
    pass
