"""Steps: the groups of rows that each count as one piece of evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from gate.policy import Policy
from scoring.arrays import FloatArray, IntArray
from scoring.labels import Labels
from scoring.objectives import is_classifier
from scoring.rows import Rows
from scoring.times import time_values
from scoring.trace import Trace
from scoring.weights import relative_weights

# `cluster` is the column that the policy names, and `group` one that the gate found.
Unit = Literal["row", "time", "cluster", "group", "seed", "origin"]
# `unknown`: the steps have an order but no time, so their autocorrelation decides.
Dependence = Literal["series", "independent", "unknown"]


@dataclass(frozen=True, eq=False)
class Steps:
    rows: Rows
    unit: Unit
    dependence: Dependence
    count: int
    # Each row's step, numbered from 0 in the steps' order; None when that is the rows' own.
    of_row: IntArray | None = None
    column: str | None = None
    # The factor on the SE for luck that rows of different steps share through another grouping.
    widening: float = 1.0

    @cached_property
    def weights(self) -> FloatArray | None:
        """Each row's weight over the mean weight."""
        return relative_weights(self.rows)

    def weighted(self, values: FloatArray | float) -> FloatArray:
        return np.asarray(values if self.weights is None else values * self.weights)

    @property
    def effective_count(self) -> int:
        """Kish's effective sample size, (sum w)^2 / sum w^2, of the steps' mean weights."""
        if self.weights is None:
            return self.count
        weights = self.sums(self.weights) / self.sizes
        return round(float(weights.sum() ** 2 / (weights @ weights)))

    def sums(self, values: FloatArray) -> FloatArray:
        if self.of_row is None:
            return values
        return np.bincount(self.of_row, values, self.count).astype(np.float64, copy=False)

    @cached_property
    def sizes(self) -> IntArray:
        return np.ones(self.count, np.intp) if self.of_row is None else np.bincount(self.of_row)

    def labels(self, steps: IntArray) -> list[str]:
        """A few steps, as a person would look them up."""
        if self.of_row is not None:
            steps = np.array([np.argmax(self.of_row == step) for step in steps], dtype=np.intp)
        first = self.rows[steps]
        if self.column is not None:
            values = zip(first.columns[self.column].tolist(), first.names(), strict=True)
            return [row if value is None else f"{self.column}={value}" for value, row in values]
        if self.unit == "time" and first.time is not None:
            return [f"time={value}" for value in time_values(first.time)]
        return first.names()


def plain_steps(rows: Rows, policy: Policy, classification: bool) -> Steps:
    """The policy's clusters, or else the times, or else the rows. Equal times are adjacent."""
    if policy.cluster is not None and len(rows):
        return steps_by(rows, policy.cluster, "cluster", "independent")
    if rows.time is not None and rows.timed:
        dependence: Dependence = "independent" if policy.independent else "series"
        changes = rows.time[1:] != rows.time[:-1]
        if changes.all():
            return Steps(rows, "time", dependence, len(rows))
        of_row = np.concatenate(([0], np.cumsum(changes)))
        return Steps(rows, "time", dependence, int(of_row[-1]) + 1, of_row)
    independent = policy.independent or classification
    return Steps(rows, "row", "independent" if independent else "unknown", len(rows))


def steps_by(rows: Rows, column: str, unit: Unit, dependence: Dependence) -> Steps:
    """One step for each value of a column, in natural order.

    Nothing ties a row with no customer to another, so each is a step. A row with no seed or origin
    still came from one, so those rows are one step together.
    """
    used, of_row = renumbered(rows.columns[column])
    count = len(used)
    if used[0] < 0 and unit in ("cluster", "group"):
        alone = np.flatnonzero(of_row == 0)
        of_row[alone[1:]] = count + np.arange(len(alone) - 1)
        count, dependence = count + len(alone) - 1, "independent"
    return Steps(rows, unit, dependence, count, of_row, column)


def is_classification(trace: Trace) -> bool:
    return is_classifier(trace) or isinstance(trace.y, Labels)


def value_counts(column: Labels) -> IntArray:
    """The rows of each value that occurs."""
    counts = column.counts[1:]
    return counts[counts > 0]


def renumbered(column: Labels) -> tuple[IntArray, IntArray]:
    """The codes that occur in a column, -1 included, and each row's position among them."""
    present = column.counts > 0
    # The code -1 picks the last.
    return np.flatnonzero(present) - 1, np.roll(np.cumsum(present) - 1, -1).take(column.codes)
