"""Which rows count as one observation, and whether those observations form a series."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gate.policy import Policy
from scoring.arrays import FloatArray, IntArray
from scoring.labels import Labels
from scoring.rows import Rows
from scoring.times import time_values
from scoring.trace import Trace

Unit = Literal["row", "time", "cluster"]
# `unknown`: the rows have an order but no time, so their autocorrelation decides.
Dependence = Literal["series", "independent", "unknown"]


@dataclass(frozen=True, eq=False)
class Steps:
    rows: Rows
    unit: Unit
    dependence: Dependence
    count: int
    # Each row's step, numbered from 0 in order; None when every row is its own.
    of_row: IntArray | None = None
    cluster: str | None = None

    def sums(self, values: FloatArray) -> FloatArray:
        if self.of_row is None:
            return values
        return np.bincount(self.of_row, values, self.count).astype(np.float64, copy=False)

    def sizes(self) -> IntArray:
        return np.ones(self.count, np.intp) if self.of_row is None else np.bincount(self.of_row)

    def labels(self, steps: IntArray) -> list[str]:
        """A few steps, as a person would look them up."""
        if self.of_row is not None:
            steps = np.array([np.argmax(self.of_row == step) for step in steps], dtype=np.intp)
        first = self.rows[steps]
        if self.cluster is not None:
            return [f"{self.cluster}={name}" for name in first.keys[self.cluster].tolist()]
        if self.unit == "time" and first.time is not None:
            return [f"time={value}" for value in time_values(first.time)]
        return first.names()


def steps_of(trace: Trace, policy: Policy, classification: bool) -> Steps:
    """The trace's rows are in canonical order, so equal times are adjacent."""
    rows = trace.rows
    if policy.cluster is not None and len(rows):
        used, of_row = renumbered(rows.keys[policy.cluster])
        return Steps(rows, "cluster", "independent", len(used), of_row, policy.cluster)
    if rows.time is not None and rows.timed:
        dependence: Dependence = "independent" if policy.independent else "series"
        changes = rows.time[1:] != rows.time[:-1]
        if changes.all():
            return Steps(rows, "time", dependence, len(rows))
        of_row = np.concatenate(([0], np.cumsum(changes)))
        return Steps(rows, "time", dependence, int(of_row[-1]) + 1, of_row)
    independent = policy.independent or classification
    return Steps(rows, "row", "independent" if independent else "unknown", len(rows))


def is_classification(trace: Trace) -> bool:
    return trace.kind == "probabilities" or isinstance(trace.y, Labels)


def renumbered(column: Labels) -> tuple[IntArray, IntArray]:
    """The codes that occur in a column, and each row's position among them."""
    present = np.bincount(column.codes) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[column.codes]
