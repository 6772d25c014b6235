"""When and where a forecast is for, as a reader would say it."""

import numpy as np
import pandas as pd

from scoring.arrays import FloatArray
from scoring.labels import Labels
from scoring.rows import Rows
from scoring.times import TimeArray, is_calendar

_MOST_HORIZON = 10_000


def target_times(rows: Rows, time: TimeArray, y: FloatArray) -> TimeArray:
    """A hub's rows are timed by their origin, and do not keep the length of a horizon.

    The right length is the one under which rows for the same target have the same outcome.
    """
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


def named(rows: Rows, column: str) -> Labels | None:
    """The names that go with a column of codes, as `location_name` goes with `location`."""
    return rows.columns.get(f"{column.removesuffix('_id').removesuffix('_code')}_name")


def value_name(rows: Rows, column: str, row: int, value: str) -> str:
    names = named(rows, column)
    name = names[np.array([row])].tolist()[0] if names is not None else None
    return f"{name} ({value})" if name and name != value else value
