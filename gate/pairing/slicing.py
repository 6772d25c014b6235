"""The gain in each value of a key column."""

from dataclasses import dataclass

import numpy as np

from gate.pairing.gains import Gains
from gate.pairing.significance import mean_tests, serial_lines, tested_steps
from gate.pairing.steps import Steps, renumbered
from gate.policy import Policy
from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.labels import Labels


@dataclass(frozen=True, eq=False)
class Slicing:
    """One entry per value that occurs in the column, in natural order."""

    column: str
    labels: Labels
    of_row: IntArray
    rows: IntArray
    totals: FloatArray

    @classmethod
    def of(cls, column: str, key: Labels, gains: Gains) -> "Slicing":
        used, of_row = renumbered(key)
        totals = np.bincount(of_row, gains.values).astype(np.float64, copy=False)
        return cls(
            column, Labels(used.astype(np.int32), key.names), of_row, np.bincount(of_row), totals
        )

    def names(self, slices: IntArray) -> list[str]:
        texts: list[str] = self.labels.names.take(self.labels.codes[slices]).to_pylist()
        return texts


@dataclass(frozen=True, eq=False)
class SliceTests:
    """One entry per slice; NaN where it was not tested."""

    steps: IntArray
    p_value: FloatArray
    lower: FloatArray
    upper: FloatArray


def is_id_like(key: Labels) -> bool:
    """Whether the column has under two rows per value, and so names rows, not groups."""
    return 2 * int(np.count_nonzero(np.bincount(key.codes))) > len(key)


def slice_tests(
    slicing: Slicing, chosen: BoolArray, gains: Gains, steps: Steps, policy: Policy
) -> SliceTests:
    """The policy's paired test on each chosen slice's own steps."""
    steps = tested_steps(steps, policy)
    sums, lengths = _step_sums(slicing, chosen, gains.values, steps)
    starts = np.cumsum(lengths) - lengths
    p_value, lower, upper = np.full((3, len(lengths)), np.nan)
    testable = (lengths >= 2) & np.isfinite(slicing.totals)
    # Slices of one length are tested at once, and n rows allow only sqrt(2 n) lengths.
    for length in np.unique(lengths[testable]).tolist():
        batch = np.flatnonzero(testable & (lengths == length))
        lines = sums[starts[batch, None] + np.arange(length)]
        tests = mean_tests(lines, serial_lines(lines, steps, policy), policy)
        per_row = length / slicing.rows[batch]
        lower[batch], upper[batch] = tests.lower * per_row, tests.upper * per_row
        p_value[batch] = tests.p_value
        if length < policy.min_steps:
            # A few equal steps show no spread by luck, so they get the sign test's p-value.
            lucky = batch[tests.p_value < 1e-12]
            p_value[lucky], lower[lucky], upper[lucky] = 2.0 ** (1 - length), np.nan, np.nan
    p_value[testable & (np.abs(slicing.totals) <= gains.resolution * slicing.rows)] = 1.0
    p_value[chosen & np.isinf(slicing.totals)] = 0.0
    return SliceTests(lengths, p_value, lower, upper)


def _step_sums(
    slicing: Slicing, chosen: BoolArray, values: FloatArray, steps: Steps
) -> tuple[FloatArray, IntArray]:
    """The chosen slices' step sums, one slice after another, and how many each has."""
    rows = np.flatnonzero(chosen[slicing.of_row])
    if steps.of_row is not None and steps.unit == "cluster":
        rows = rows[np.argsort(steps.of_row[rows], kind="stable")]
    # NumPy sorts integers of up to 16 bits in linear time.
    narrow = slicing.of_row[rows].astype(np.min_scalar_type(len(chosen)))
    rows = rows[np.argsort(narrow, kind="stable")]
    if steps.of_row is None:
        return values[rows], np.where(chosen, slicing.rows, 0)
    owner, step = slicing.of_row[rows], steps.of_row[rows]
    first = np.flatnonzero(np.r_[True, (owner[1:] != owner[:-1]) | (step[1:] != step[:-1])])
    return np.add.reduceat(values[rows], first), np.bincount(owner[first], minlength=len(chosen))
