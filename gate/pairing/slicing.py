"""The gain in each value of a column."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from gate.pairing.gains import Gains
from gate.pairing.significance import mean_tests, serial_lines, tested_steps
from gate.pairing.steps import Steps, renumbered, value_counts
from gate.policy import Policy
from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.labels import Labels
from scoring.rows import Rows
from scoring.series import slice_columns

# Of the columns that are neither keys nor guarded. A table of features can have hundreds.
ATTRIBUTES_LISTED, ATTRIBUTES_SEARCHED = 3, 100
MISSING = "(missing)"


@dataclass(frozen=True, eq=False)
class Slicing:
    """One entry per value that occurs in the column, in natural order."""

    column: str
    labels: Labels
    of_row: IntArray
    rows: IntArray
    # In rows of the mean weight.
    weights: FloatArray
    totals: FloatArray
    # The rows' weighted gains, which the totals are of. NaN in a slice that has no gain.
    values: FloatArray

    @classmethod
    def of(cls, column: str, gains: Gains, steps: Steps) -> "Slicing":
        values = slice_labels(steps.rows, column)
        used, of_row = renumbered(values)
        weights, totals = (
            np.bincount(of_row, each).astype(np.float64, copy=False)
            for each in (steps.weights, gains.values)
        )
        labels = Labels(used.astype(np.int32), values.names)
        return cls(column, labels, of_row, np.bincount(of_row), weights, totals, gains.values)

    def with_gains(self, values: FloatArray) -> "Slicing":
        return replace(self, totals=np.bincount(self.of_row, values), values=values)  # type: ignore[arg-type]

    @property
    def deltas(self) -> FloatArray:
        return self.totals / self.weights

    def names(self, slices: IntArray) -> list[str]:
        texts: list[str] = self.labels.names.take(self.labels.codes[slices]).to_pylist()
        return texts

    def splits(self, steps: Steps) -> bool:
        """Whether some slice has more than one of these steps."""
        if steps.of_row is None:
            return True
        one = np.empty(len(self.rows), dtype=np.intp)
        one[self.of_row] = steps.of_row
        return bool((one[self.of_row] != steps.of_row).any())


@dataclass(frozen=True, eq=False)
class SliceTests:
    """One entry per slice; NaN where it was not tested."""

    steps: IntArray
    p_value: FloatArray
    lower: FloatArray
    upper: FloatArray


@dataclass(frozen=True)
class SlicedColumns:
    # The guarded columns, the keys that group rows, and the attributes with the fewest values.
    listed: list[str]
    # The next attributes, which are listed only if they show harm.
    searched: list[str]
    skipped: list[str]


def slice_labels(rows: Rows, column: str) -> Labels:
    """Rows with no value are a slice too, the last one."""
    values = rows.columns[column] if column in rows.columns else slice_columns(rows)[column]
    if not values.missing.any():
        return values
    names = pa.concat_arrays([values.names, pa.array([MISSING], pa.large_string())])
    return Labels(np.where(values.missing, np.int32(len(values.names)), values.codes), names)


def sliced_columns(rows: Rows, policy: Policy, disputed: tuple[str, ...]) -> SlicedColumns:
    columns = slice_columns(rows)
    counts = {name: len(value_counts(column)) for name, column in columns.items()}
    # With under two rows per value, a column names rows, not groups.
    grouping = [name for name, count in counts.items() if 2 * count <= len(rows)]
    # Where the champion's own second metric is at its best, any challenger would seem to do harm.
    grouping = [name for name in grouping if name not in disputed]
    attributes = (
        name for name in grouping if name not in rows.keys and _varies(columns[name], counts[name])
    )
    ranked = sorted(attributes, key=lambda name: (counts[name], name))
    shown = {*rows.keys, *ranked[:ATTRIBUTES_LISTED]}
    listed = {*policy.guard_slices, *shown.intersection(grouping)}
    rest = [name for name in ranked if name not in listed]
    room = ATTRIBUTES_SEARCHED - ATTRIBUTES_LISTED
    return SlicedColumns(sorted(listed), rest[:room], rest[room:])


def _varies(column: Labels, values: int) -> bool:
    """A flag may be set on some rows and missing on the others."""
    return values > 1 or (values == 1 and bool(column.missing.any()))


def slice_tests(
    slicing: Slicing,
    chosen: BoolArray,
    gains: Gains,
    steps: Steps,
    policy: Policy,
    anytime: bool = False,
) -> SliceTests:
    """The policy's paired test on each chosen slice's own steps."""
    steps = tested_steps(steps, policy)
    sums, lengths = _step_sums(slicing, chosen, slicing.values, steps)
    starts = np.cumsum(lengths) - lengths
    p_value, lower, upper = np.full((3, len(lengths)), np.nan)
    testable = (lengths >= 2) & np.isfinite(slicing.totals)
    # Slices of one length are tested at once, and n rows allow only sqrt(2 n) lengths.
    for length in np.unique(lengths[testable]).tolist():
        batch = np.flatnonzero(testable & (lengths == length))
        lines = sums[starts[batch, None] + np.arange(length)]
        tests = mean_tests(lines, serial_lines(lines, steps, policy), policy, anytime=anytime)
        per_row = length / slicing.weights[batch]
        lower[batch], upper[batch] = tests.lower * per_row, tests.upper * per_row
        p_value[batch] = tests.p_value
        if length < policy.min_steps:
            # A few equal steps show no spread by luck, so they get the sign test's p-value.
            lucky = batch[tests.p_value < 1e-12]
            p_value[lucky], lower[lucky], upper[lucky] = 2.0 ** (1 - length), np.nan, np.nan
    p_value[testable & (np.abs(slicing.totals) <= gains.resolution * slicing.weights)] = 1.0
    p_value[chosen & np.isinf(slicing.totals)] = 0.0
    return SliceTests(lengths, p_value, lower, upper)


def _step_sums(
    slicing: Slicing, chosen: BoolArray, values: FloatArray, steps: Steps
) -> tuple[FloatArray, IntArray]:
    """The chosen slices' step sums, one slice after another, and how many each has."""
    if steps.of_row is not None and len(chosen) * steps.count <= 2 * len(values):
        # Most slices have most steps, so a table of them all is quicker than a sort.
        cells, shape = slicing.of_row * steps.count + steps.of_row, (len(chosen), steps.count)
        there = np.zeros(shape, dtype=np.bool_)
        there.ravel()[cells] = True
        there[~chosen] = False
        sums = np.bincount(cells, values, there.size).astype(np.float64, copy=False)
        return sums[there.ravel()], there.sum(axis=1)
    rows = np.flatnonzero(chosen[slicing.of_row])
    if steps.of_row is not None and steps.unit != "time":
        rows = rows[np.argsort(steps.of_row[rows], kind="stable")]
    # NumPy sorts integers of up to 16 bits in linear time.
    narrow = slicing.of_row[rows].astype(np.min_scalar_type(len(chosen)))
    rows = rows[np.argsort(narrow, kind="stable")]
    if steps.of_row is None:
        return values[rows], np.where(chosen, slicing.rows, 0)
    owner, step = slicing.of_row[rows], steps.of_row[rows]
    first = np.flatnonzero(np.r_[True, (owner[1:] != owner[:-1]) | (step[1:] != step[:-1])])
    return np.add.reduceat(values[rows], first), np.bincount(owner[first], minlength=len(chosen))
