"""The date that a forecast is for."""

import numpy as np
import pandas as pd

from scoring.arrays import FloatArray
from scoring.rows import Rows
from scoring.times import TimeArray, is_calendar, parse_times

_MOST_HORIZON = 10_000


def target_times(rows: Rows, time: TimeArray, y: FloatArray) -> TimeArray:
    """A hub's rows are timed by their origin.

    Where they do not give their target date, the length of a horizon is the one under which rows
    for the same target have the same outcome.
    """
    dates = rows.captions.get("target_end_date")
    if dates is not None and not dates.missing.any():
        return np.asarray(parse_times(dates.names.to_pylist())[dates.codes])
    horizon = rows.keys.get("horizon")
    if horizon is None or not is_calendar(time):
        return time
    ahead = np.asarray(pd.to_numeric(horizon.names.to_pylist(), errors="coerce"), dtype=np.float64)
    if not (np.abs(ahead) < _MOST_HORIZON).all():
        return time
    others = [key.codes for name, key in rows.keys.items() if name != "horizon"]
    for days in (0, 7, 1):
        target: TimeArray = time + (ahead[horizon.codes] * days).astype("timedelta64[D]")
        table = pd.DataFrame(dict(enumerate([y, target, *others])))
        repeats = table.duplicated(table.columns[1:]).sum()
        if repeats and repeats == table.duplicated().sum():
            return target
    return time
