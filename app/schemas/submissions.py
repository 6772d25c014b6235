"""Datasets, fits and rounds as users send them."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, JsonValue, StrictBool, model_validator
from pydantic_core import to_json

from app.limits import (
    MAX_CHALLENGERS,
    MAX_KEY_COLUMNS,
    MAX_METADATA_BYTES,
    MAX_METADATA_DEPTH,
    MAX_ROWS,
)
from app.readers.options import ReadOptions
from app.schemas.text import Line, Name
from gate import Policy
from scoring.kinds.fields import Vector
from scoring.predictions import Predictions
from scoring.trace import Provenance
from scoring.wire import Record

Time = float | str
Times = Annotated[list[Time], Field(max_length=MAX_ROWS, fail_fast=True)]
Cells = Annotated[
    list[str | int | float | StrictBool | None], Field(max_length=MAX_ROWS, fail_fast=True)
]
Keys = Annotated[dict[Name, Cells], Field(max_length=MAX_KEY_COLUMNS)]


def _depth(value: JsonValue) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _small(metadata: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if len(to_json(metadata)) > MAX_METADATA_BYTES or _depth(metadata) > MAX_METADATA_DEPTH:
        raise ValueError(f"over {MAX_METADATA_BYTES:,} bytes or {MAX_METADATA_DEPTH} levels deep")
    return metadata


class DatasetIn(Record):
    """Observed rows: given here, in an uploaded `file`, or by the `id` of a stored dataset."""

    y: Cells | None = Field(None, description="Numbers or class labels; null if not yet observed.")
    time: Times | None = Field(None, description="Numbers or ISO 8601 dates.")
    keys: Keys | None = None
    weight: Vector | None = Field(None, description="How much each row counts. Default: alike.")
    covariates: dict[Name, Vector] | None = None
    holdout_after: Time | None = Field(
        None, description="Score only later rows: a number, a date or `last_obs - 4 weeks`."
    )
    id: Name | None = None
    file: Line | None = None
    training_file: Line | None = Field(None, description="Rows before those of `file`.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.y, self.file, self.id)) > 1:
            raise ValueError("give only one of `y`, `file` and `id`")
        beside = self.time, self.keys, self.weight, self.covariates
        if self.y is None and any(part is not None and len(part) for part in beside):
            raise ValueError("`time`, `keys`, `weight` and `covariates` need `y` beside them")
        if self.training_file is not None and (self.y is not None or self.id is not None):
            raise ValueError(
                "`training_file` needs the holdout in `file`, or in the round's `table`"
            )
        if self.training_file is not None and self.holdout_after is not None:
            raise ValueError("give `holdout_after` or a training table, not both")
        return self


class RowsIn(Record):
    """A fit's own rows, when they are not the dataset's rows in the dataset's order."""

    time: Times | None = None
    keys: Keys | None = None
    y: Cells | None = None


class FitIn(Record):
    """A fit with its `predictions` or their `file`; with neither, a stored fit or a hub's model."""

    name: Name | None = Field(None, description="Default: the name of `file`.")
    id: Name | None = Field(None, description="A stored fit's id, in place of `name`.")
    artifact_uri: Line | None = None
    artifact_digest: Line | None = None
    n_params: int | None = Field(None, ge=0, lt=2**53)
    metadata: Annotated[dict[str, JsonValue], AfterValidator(_small)] | None = None
    predictions: Predictions | None = None
    file: Line | None = None
    rows: RowsIn | None = None
    elpd_pointwise: Vector | None = None
    train_end: Time | None = None
    in_sample: bool = False
    seal: Name | None = None
    provenance: Provenance | None = None
    nonnested: bool = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file is not None and (self.predictions is not None or self.rows is not None):
            raise ValueError("give `predictions` or `file`, not both")
        return self


# Pydantic's default, which weighs every branch, takes a third longer on large predictions.
FitOrName = Annotated[FitIn | Name, Field(union_mode="left_to_right")]


class Origin(Record):
    """Where a request came from; the ledger keeps it."""

    commit: Line | None = None
    ci_run_url: Line | None = None


class DatasetUpload(DatasetIn):
    read: ReadOptions = ReadOptions()


class RoundIn(Origin):
    dataset: DatasetIn | Name | None = Field(None, description="The rows, or their stored id.")
    champion: FitOrName | None = Field(None, description="May be left out once it is stored.")
    challengers: list[FitOrName] = Field(min_length=1, max_length=MAX_CHALLENGERS)
    in_sample: bool = Field(False, description="Score every fit on the whole series.")
    hub: Line | None = Field(None, description="An uploaded hubverse hub that holds the fits.")
    table: Line | None = Field(None, description="An uploaded table with one column a fit.")
    read: ReadOptions = ReadOptions()


class CompareIn(RoundIn):
    champion: FitIn
    policy: Policy = Policy()


class SealIn(Record):
    holdout_after: Time | None = Field(None, description="Default: the dataset's own.")
