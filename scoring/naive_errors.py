"""The scale of a series: the error of repeating the value from one season before."""

import numpy as np
import pandas as pd

from scoring.arrays import BoolArray, FloatArray
from scoring.dataset import Dataset
from scoring.options import ScoringOptions
from scoring.outcomes import Outcomes
from scoring.rows import Rows
from scoring.rules.logs import rescaled
from scoring.series import hashed, origins, series_keys

# Their names among a trace's details.
SCALES = ("naive_absolute_error", "naive_squared_error")
# A scale from fewer errors is now and then so small that one row would outweigh a whole trial.
FEWEST_LIVE_ERRORS = 5


def has_scale(rows: Rows, history: Dataset, options: ScoringOptions) -> BoolArray:
    """Which rows of a live trial come late enough in their series to be scaled."""
    found = _naive_errors(rows, history.rows, history.y, options, FEWEST_LIVE_ERRORS)
    return np.asarray(found.get(SCALES[0], np.zeros(len(rows))) > 0)


def naive_errors(
    rows: Rows, dataset: Dataset | None, options: ScoringOptions
) -> dict[str, FloatArray]:
    """On the dataset's `history`, or else on its rows up to `holdout_after`."""
    if dataset is None:
        return {}
    if dataset.history is not None:
        return _naive_errors(rows, dataset.history.rows, dataset.history.y, options, 1)
    training = ~dataset.held_out
    return _naive_errors(rows, dataset.rows[training], dataset.y[training], options, 1)


def _naive_errors(
    rows: Rows, past: Rows, y: Outcomes, options: ScoringOptions, fewest: int
) -> dict[str, FloatArray]:
    """For each row, the mean absolute and squared naive error of its series' training rows.

    Only those before the row's time, and up to its origin, count. With under `fewest` errors,
    it is NaN. The lag is in rows, as in utilsforecast.
    """
    if not isinstance(y, np.ndarray) or past.time is None or rows.time is None or not len(past):
        return {}
    keys = [key for key in series_keys(rows) if key in past.keys]
    series, distinct = pd.factorize(hashed(past, keys))
    times, step = np.unique(past.time, return_inverse=True)
    # Of a row that comes more than once, the last is kept.
    slots, last = np.unique((series * len(times) + step)[::-1], return_index=True)
    series, lag = slots // len(times), options.season
    with np.errstate(invalid="ignore", divide="ignore"):
        y = rescaled(y[::-1][last], options.scale)
    errors = np.full(len(y), np.nan)
    errors[lag:] = np.where(series[lag:] == series[:-lag], np.abs(y[lag:] - y[:-lag]), np.nan)
    known = np.isfinite(errors)
    errors[~known] = 0
    # Summed within each series, so that a large one costs a small one no digits.
    sums = pd.DataFrame({"n": known, "1": errors, "2": errors**2}).groupby(series).cumsum()

    own = pd.Index(distinct).get_indexer(hashed(rows, keys))
    before = np.searchsorted(times, rows.time)
    if (origin := origins(rows)) is not None:
        before = np.minimum(before, np.searchsorted(times, origin, side="right"))
    end = np.searchsorted(slots, own * len(times) + before) - 1
    count, absolute, squared = sums.to_numpy(np.float64)[end].T
    count = np.where((end >= 0) & (series[end] == own) & (count >= fewest), count, np.nan)
    return dict(zip(SCALES, (absolute / count, squared / count), strict=True))
