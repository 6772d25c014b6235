"""How much each row counts. A row of no weight counts for nothing, even an infinite one."""

import math
from typing import TYPE_CHECKING

import numpy as np

from scoring.arrays import BoolArray, FloatArray
from scoring.errors import RefusalError

if TYPE_CHECKING:
    from scoring.rows import Rows


def relative_weights(rows: "Rows") -> FloatArray | None:
    """Each row's weight over the mean weight; None where all rows count alike."""
    if rows.weights is None or not len(rows):
        return None
    largest = rows.weights.max()
    if not largest > 0:
        raise RefusalError("bad_weight", "Every row that can be judged has a weight of 0.")
    scaled = rows.weights / largest
    return None if scaled.min() == 1 else np.asarray(scaled / scaled.mean())


def weighted(values: FloatArray, weights: FloatArray | None) -> FloatArray:
    return values if weights is None else np.where(weights > 0, values, 0) * weights


def weighted_mean(values: FloatArray, rows: "Rows") -> float:
    """NaN where no row counts."""
    if not len(rows) or (rows.weights is not None and not rows.weights.any()):
        return math.nan
    with np.errstate(over="ignore"):
        return float(weighted(values, relative_weights(rows)).mean())


def weighted_share(marked: BoolArray, rows: "Rows") -> float:
    if rows.weights is None and len(rows):
        return int(np.count_nonzero(marked)) / marked.size
    return weighted_mean(marked.astype(np.float64), rows)


def unit_weights(rows: "Rows") -> FloatArray:
    """The relative weights, also where they are all 1."""
    weights = relative_weights(rows)
    return np.ones(len(rows)) if weights is None else weights
