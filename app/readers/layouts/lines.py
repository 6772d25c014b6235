"""Lays a fit's lines out as rows: one line a row, or one line a level, draw or class of a row."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from app import limits
from app.readers.cells.table import Table
from app.readers.formats.files import check_limit
from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.errors import RefusalError
from scoring.labels import Labels
from scoring.outcomes import Outcomes, outcomes_differ, unobserved
from scoring.rows import Rows
from scoring.times import TimeArray

Codes = NDArray[np.signedinteger[Any]]
_LEVEL_DIGITS = 10


@dataclass(frozen=True)
class Identity:
    """The columns that say which observation a line is about."""

    timed: bool = False
    keys: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.timed or bool(self.keys)

    def within(self, table: Table) -> "Identity":
        keys = tuple(key for key in self.keys if key in table.columns)
        return Identity(self.timed and bool(table.time_columns), keys)

    def codes(self, table: Table) -> list[Codes]:
        times: list[Codes]
        times = [_ranks(table.time)[0]] if self.timed and table.time is not None else []
        return [*times, *(table.labels(key).codes for key in self.keys)]

    def rows(self, table: Table, lines: IntArray | slice = slice(None)) -> Rows:
        size = len(table) if isinstance(lines, slice) else len(lines)
        check_limit(size, limits.MAX_ROWS, table.name, "rows")
        for key in self.keys:
            if (empty := table.labels(key).missing).any():
                problem = "is a key but has empty cells; fill them, or name the keys with `--keys`"
                raise table.column(key).refusal("missing_key", problem, empty)
        time = table.time[lines] if self.timed and table.time is not None else None
        keys = {key: table.labels(key)[lines] for key in self.keys}
        rows = Rows.build(size, time, keys, table.name)
        return rows if time is None else replace(rows, zoned=table.zoned)


@dataclass(frozen=True)
class Axis:
    """The column that spreads one row over several lines."""

    role: str
    column: str

    def labels(self, table: Table) -> Labels:
        if self.role != "quantile_level":
            labels = table.labels(self.column)
        else:
            values = table.columns[self.column]
            codes, levels = pd.factorize(table.numbers(self.column))
            if values.type == pa.float32():
                levels = levels.astype(np.float32).astype(str).astype(np.float64)
            texts = pa.array([*np.round(levels, _LEVEL_DIGITS), None], pa.float64())
            labels = Labels.from_arrow(texts.cast(pa.string()))[codes]
        if labels.missing.any():
            raise table.column(self.column).refusal("missing_key", "has gaps", labels.missing)
        return labels


@dataclass(frozen=True, eq=False)
class RowLines:
    """A fit's rows, and the lines of its table that hold each of them."""

    table: Table
    rows: Rows
    # rows x places: the line that fills each cell. None where each line is a row.
    lines: IntArray | None = None
    # The level or class of each place.
    places: tuple[str, ...] = ()

    def cells(self, column: str) -> FloatArray:
        numbers = self.table.numbers(column)
        return numbers if self.lines is None else numbers[self.lines]

    def per_row(self, column: str, values: Outcomes) -> Outcomes:
        """A column that repeats the row's one value on each of its lines."""
        if self.lines is None:
            return values
        first = values[self.lines[:, 0]]
        other = values[self.lines.ravel()]
        own = first[np.repeat(np.arange(len(first)), self.lines.shape[1])]
        unequal = outcomes_differ(own, other) | (unobserved(own) != unobserved(other))
        differ = np.asarray(unequal.reshape(self.lines.shape).any(axis=1))
        if differ.any():
            message = f"{self.table.name} gives one row several values of `{column}`."
            raise RefusalError("observations_differ", message, self.rows.describe(differ))
        return first


def group(size: int, columns: Iterable[Codes]) -> tuple[IntArray, int]:
    """A number for each combination of codes, in order of first appearance; and their count."""
    combined, bound = np.zeros(size, dtype=np.int64), 1
    for codes in columns:
        span = int(codes.max()) + 2
        if bound * span >= 2**62:
            combined, bound = pd.factorize(combined)[0], size
        combined *= span
        combined += codes
        bound *= span
    return _ranks(combined)


def _ranks(values: TimeArray) -> tuple[IntArray, int]:
    if not (values[1:] >= values[:-1]).all():
        codes, distinct = pd.factorize(values)
        return codes, len(distinct)
    # Most files are sorted, and counting steps is much faster than hashing.
    codes = np.zeros(len(values), dtype=np.intp)
    np.cumsum(values[1:] != values[:-1], out=codes[1:])
    return codes, int(codes[-1]) + 1


def pivot(table: Table, identity: Identity, axis: Axis) -> RowLines:
    labels = axis.labels(table)
    row_of, size = group(len(table), identity.codes(table))
    counts = np.bincount(row_of)
    order, repeats = _sorted_lines(row_of, labels)
    rows = identity.rows(table, order[np.cumsum(counts) - counts])
    if repeats.size:
        problem = "repeats a line; remove the repeats, or add a key column that tells them apart"
        raise _refusal("duplicate_key", table, problem, axis, rows, _marked(row_of[repeats], size))
    width = int(np.bincount(counts).argmax())
    odd = counts != width
    if not odd.any() and axis.role != "sample_id":
        # Draws may be numbered anew in each row; levels and classes may not.
        codes = labels.codes[order].reshape(size, width)
        odd = (codes != np.median(codes, axis=0)).any(axis=1)
    if odd.any():
        problem = f"has rows whose lines are not the {width} that most rows have"
        raise _refusal("ragged_rows", table, problem, axis, rows, odd)
    lines = order.reshape(size, width)
    return RowLines(table, rows, lines, tuple(map(str, labels[lines[0]].tolist())))


def _sorted_lines(row_of: IntArray, labels: Labels) -> tuple[IntArray, IntArray]:
    """The lines by row and then by place, and those that repeat the one before."""
    cell = row_of * len(labels.names)
    cell += labels.codes
    if (cell[1:] > cell[:-1]).all():
        return np.arange(len(cell)), np.arange(0)
    order = np.argsort(cell, kind="stable")
    return order, order[1:][np.diff(cell[order]) == 0]


def _marked(positions: IntArray, size: int) -> BoolArray:
    return np.bincount(positions, minlength=size) > 0


def _refusal(
    code: str, table: Table, problem: str, axis: Axis, rows: Rows, at_fault: BoolArray
) -> RefusalError:
    message = f"{table.name} needs one line for each row and `{axis.column}`, but {problem}."
    return RefusalError(code, message, rows.describe(at_fault))
