"""Forecast errors that are scaled, or taken over the whole sample, as one value per row.

`parts` numbers each row's slice from 0. The weighted mean over a slice is that slice's own metric.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scoring.arrays import FloatArray, IntArray
from scoring.draws import draw_named
from scoring.errors import RefusalError
from scoring.hashing import combine
from scoring.rules.logs import rescaled
from scoring.series import hashed, series_keys
from scoring.weights import unit_weights

if TYPE_CHECKING:
    from scoring.trace import Trace


def is_of_quantities(fit: "Trace") -> bool:
    scores = fit.scores.objectives
    return isinstance(fit.y, np.ndarray) and "absolute_error" in scores


def rmse(fit: "Trace", parts: IntArray) -> FloatArray:
    return _rooted(fit.scores.objectives["squared_error"], parts, unit_weights(fit.rows))


def mape(fit: "Trace", _: IntArray) -> FloatArray:
    sizes, counted = _sizes(fit), unit_weights(fit.rows) > 0
    if (zero := counted & (sizes == 0)).any():
        raise RefusalError(
            "zero_outcome",
            f"`mape` divides by the outcome, which is 0 on {zero.sum()} of {len(fit)} rows; "
            "choose `wape` or `mase`, or give those rows a weight of 0.",
            fit.rows.describe(zero),
        )
    return np.asarray(fit.scores.objectives["absolute_error"] / np.where(counted, sizes, 1))


def wape(fit: "Trace", parts: IntArray) -> FloatArray:
    """NaN for a slice whose outcomes are all 0."""
    errors, weights = fit.scores.objectives["absolute_error"], unit_weights(fit.rows)
    if not (sizes := _sizes(fit)) @ weights > 0:
        message = "`wape` divides by the outcomes, which are all 0; choose `absolute_error`."
        raise RefusalError("zero_outcome", message)
    size = _means(sizes, parts, weights)
    size[size == 0] = np.nan
    value = _means(errors, parts, weights) / size
    return np.asarray(value + (errors - value * sizes) / size)


def wape_parts(fit: "Trace") -> FloatArray:
    return np.asarray(
        fit.scores.objectives["absolute_error"] / np.average(_sizes(fit), weights=fit.rows.weights)
    )


def scaled(fit: "Trace", parts: IntArray, loss: str) -> FloatArray:
    """The mean over series and origins of their mean loss in naive errors.

    Of squared errors, the root is taken over all of a series' origins, as one window is too short.
    Each counts by the mean weight of its rows, however many it has.
    """
    rows, weights, squared = fit.rows, unit_weights(fit.rows), loss == "squared_error"
    scale = _scale(fit, "naive_squared_error" if squared else "naive_absolute_error", weights)
    values = fit.scores.objectives[loss] / scale
    columns = [*series_keys(rows), *(() if squared else filter(draw_named, rows.columns))]
    cells = pd.factorize(combine(hashed(rows, columns), parts.astype(np.uint64)))[0]
    if squared:
        values = _rooted(values, cells, weights)
    shares = 1 / np.maximum(np.bincount(cells, weights > 0), 1)[cells]
    return np.asarray(values * shares / np.maximum(_means(shares, parts, weights), 1e-300))


def _scale(fit: "Trace", name: str, weights: FloatArray) -> FloatArray:
    scale = fit.scores.details.get(name)
    if scale is None:
        raise RefusalError(
            "no_scale",
            "A scaled error needs each series' training rows, with their times; pass them as "
            "`--training`, or set `holdout_after`, or choose `wape`.",
        )
    if (lacking := (weights > 0) & ~(scale > 0)).any():
        raise RefusalError(
            "no_scale",
            f"{lacking.sum()} of {len(fit)} rows are of a series with no scale: its training rows "
            f"never change over a `season` of {fit.settings.season}, or are no more than that "
            "many; leave those series out or give them a weight of 0, or choose `wape`.",
            fit.rows.describe(lacking),
        )
    return np.where(weights > 0, scale, 1)


def _sizes(fit: "Trace") -> FloatArray:
    assert isinstance(fit.y, np.ndarray)
    return np.asarray(np.abs(rescaled(fit.y, fit.scores.scale)))


def _means(values: FloatArray, groups: IntArray, weights: FloatArray) -> FloatArray:
    """For each row, its group's."""
    totals, mass = np.bincount(groups, values * weights), np.bincount(groups, weights)
    return np.asarray((totals / np.maximum(mass, 1e-300))[groups])


def _rooted(squares: FloatArray, groups: IntArray, weights: FloatArray) -> FloatArray:
    """The root of each group's mean, plus the row's influence on it."""
    root = np.sqrt(_means(squares, groups, weights))
    return np.asarray(root / 2 + squares / np.where(root > 0, 2 * root, np.inf))
