"""The table of observations, and the training rows that may come before it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.readers.cells.column import listed
from app.readers.cells.table import Table
from app.readers.join.attributes import described
from app.readers.join.keys import Side
from app.readers.join.linking import check_spelling, stacked_rows
from app.readers.layouts.lines import Identity, RowLines
from scoring.arrays import FloatArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.labels import Labels
from scoring.rows import Rows
from scoring.series import is_of_forecast, origins
from scoring.stacking import stack_outcomes
from scoring.times import moment_value


def y_column(table: Table) -> str:
    column = table.role("y")
    if column is None:
        raise table.lacks(
            "column of observations", "call it `y`, `observed` or `actual`, or pass `--y-column`"
        )
    return column


def read_dataset(side: Side, rows: Rows, *, classes: bool = False) -> Dataset:
    y = side.table.outcomes(y_column(side.table), classes=classes)
    # A wide table has no covariates.
    numbers = {*side.spare, None if side.used else side.weight} - rows.keys.keys()
    covariates = _covariates(side.table, [name for name in side.table.columns if name in numbers])
    return Dataset(y, described(RowLines(side.table, rows), side), covariates)


def after_training(holdout: Dataset, table: Table) -> Dataset:
    """The training rows, then the holdout, with `holdout_after` between them.

    A backtest has no one such time, so there they are its `history`.
    """
    if holdout.rows.time is None or table.time is None:
        raise RefusalError(
            "bad_time",
            f"{table.name} and the holdout both need a time, which shows that training came first; "
            "name its column with `--time-column`.",
        )
    identity = Identity(True, tuple(holdout.rows.keys)).within(table)
    rows = identity.rows(table)
    check_spelling(rows, table.name, holdout.rows)
    end = table.time.max()
    early = np.asarray(holdout.rows.time <= end)
    origin = origins(holdout.rows)
    backtest = origin is not None and bool((origin != origin[0]).any())
    if early.any() and not backtest:
        raise RefusalError(
            "leakage",
            f"{table.name} runs through {moment_value(end)}, but {early.sum()} holdout rows are no "
            "later than that; the holdout must lie wholly after the training rows.",
            holdout.rows.describe(early),
        )
    lacking = [key for key in holdout.rows.keys if key not in identity.keys]
    if of_series := [key for key in lacking if not is_of_forecast(key)]:
        raise table.lacks(listed(of_series), "it needs the keys that the holdout has")
    y = table.outcomes(y_column(table), classes=isinstance(holdout.y, Labels))
    if lacking or early.any():
        return replace(holdout, history=Dataset(y, rows))
    before = _covariates(table, [name for name in holdout.covariates if name in table.columns])
    every = np.arange(len(rows) + len(holdout.rows))
    if isinstance(y, Labels) and not isinstance(holdout.y, Labels):
        raise RefusalError("bad_number", f"{table.name} mixes observed numbers and classes.")
    parts = _described_like(holdout.rows, rows, table), holdout.rows
    return replace(
        holdout,
        y=stack_outcomes([y, holdout.y]),
        rows=stacked_rows(parts, every, table.name),
        covariates={name: np.r_[before[name], holdout.covariates[name]] for name in before},
        holdout_after=end if isinstance(end, np.datetime64) else float(end),
    )


def _described_like(holdout: Rows, rows: Rows, table: Table) -> Rows:
    """The training rows, with those of the holdout's attributes and weights that they have."""
    attributes = {name: table.labels(name) for name in holdout.attributes if name in table.columns}
    weight = None if holdout.weights is None else table.role("weight")
    return replace(rows, attributes=attributes, weights=table.numbers(weight) if weight else None)


def _covariates(table: Table, names: Sequence[str]) -> dict[str, FloatArray]:
    found = {}
    for name in names:
        if table.content(name) != "text":
            found[name] = table.numbers(name)
        elif table.is_truth(name):
            found[name] = np.asarray(table.outcomes(name))
    return {name: values for name, values in found.items() if not np.isnan(values).all()}
