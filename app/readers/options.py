"""How to read a round's files. Each field but `or_stored` is also a command-line option."""

import re
from typing import Literal

from pydantic import Field

from scoring.wire import Record

_SOURCES = {"observed": "`dataset.file`", "hub": "a `hub` upload", "table": "a `table` upload"}


class ReadOptions(Record):
    y_column: str | None = Field(default=None, description="The column of observations.")
    time_column: str | None = Field(default=None, description="The column of times.")
    keys: tuple[str, ...] = Field(
        default=(), description="The columns that, with the time, tell rows apart."
    )
    weight_column: str | None = Field(
        default=None, description="The column of the rows' weights, or `none`."
    )
    prediction_column: str | None = Field(default=None, description="The column of predictions.")
    quantile_level_column: str | None = Field(
        default=None, description="The column of quantile levels."
    )
    sample_id_column: str | None = Field(default=None, description="The column of sample ids.")
    class_column: str | None = Field(default=None, description="The column of predicted classes.")
    log_score_column: str | None = Field(default=None, description="The column of log scores.")
    crps_column: str | None = Field(default=None, description="The column of CRPS values.")
    pit_column: str | None = Field(default=None, description="The column of PIT values.")
    loss_column: str | None = Field(default=None, description="The column of losses.")
    score_column: str | None = Field(
        default=None, description="The column of your own scores, where higher is better."
    )
    interval_level: str | None = Field(
        default=None,
        description="The coverage of `lower` to `upper`, such as 0.8; `none` reads points only.",
        coerce_numbers_to_str=True,
    )
    elpd_pointwise_column: str | None = Field(
        default=None, description="The column of pointwise LOO or WAIC values."
    )
    family: str | None = Field(
        default=None, description="The distribution that the columns describe."
    )
    family_column: str | None = Field(default=None, description="The column that names the family.")
    parameter_columns: tuple[str, ...] = Field(
        default=(), description="Columns of a family's parameters, each as parameter=column."
    )
    table_holds: (
        Literal["prediction", "log_score", "crps", "loss", "score", "elpd_pointwise"] | None
    ) = Field(default=None, description="What the models' columns of a wide table hold.")

    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="How to read a date like 01/02/2025 when no other date tells."
    )
    time_zone: str | None = Field(
        default=None, description="The zone of times that name none, such as Europe/Berlin."
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark, when no number in the file tells."
    )
    encoding: str | None = Field(
        default=None, description="The encoding of text files that are not Unicode, such as cp1250."
    )
    sheet: str | None = Field(default=None, description="The sheet to read from a workbook.")

    target: str | None = Field(default=None, description="The hub's target to score.")
    horizons: tuple[int, ...] = Field(
        default=(), description="The hub's horizons to score; all of them by default."
    )
    output_type: Literal["quantile", "sample", "pmf", "mean", "median"] = Field(
        default="quantile", description="The hub's output type to score."
    )
    where: tuple[str, ...] = Field(
        default=(), description="Keep the hub's forecasts with column=value; may be repeated."
    )
    target_file: str | None = Field(
        default=None, description="The file in the hub's target-data folder to score against."
    )

    elpd: Literal["loo", "waic"] | None = Field(
        default=None, description="The estimate made from a log-likelihood; loo by default."
    )
    variable: str | None = Field(
        default=None, description="The observed variable of an ArviZ file that has several."
    )
    held_out: tuple[str, ...] = Field(
        default=(), description="The fits whose unstamped camdl trace was scored on held-out rows."
    )
    or_stored: tuple[str, ...] = Field(
        default=(), description="The fits to take from the task's record if `table` lacks them."
    )


def flag(field: str) -> str:
    """A field as the command line spells it."""
    return f"`--{field.replace('_', '-')}`"


def in_request_terms(message: str) -> str:
    """A refusal with each command-line option as the request's field. `dethrone-ci` undoes this."""

    def field(found: re.Match[str]) -> str:
        name, value = found[1].replace("-", "_"), found[2]
        if name in ReadOptions.model_fields:
            return f"`read.{name}:{value}`" if value else f"`read.{name}`"
        return _SOURCES.get(name, found[0])

    return re.sub(r"`--([a-z-]+)( [^`]+)?`", field, message)
