"""The gain by time step, calendar period, outcome or key. It describes, and decides nothing."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gate.pairing.steps import is_classification
from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.labels import Labels, label_text
from scoring.rows import Rows
from scoring.times import TimeArray, is_calendar
from scoring.trace import Trace

_HOUR = np.timedelta64(1, "h")
# The usual gap between two times, in hours, from and to.
_CADENCES = {"hour": (1, 1), "day": (23, 25), "week": (167, 169), "month": (671, 745)}
# With NumPy's units, finest first.
_PERIODS = {"day": "D", "month": "M", "year": "Y"}
_MOST_PERIODS = 60
# A time in a period, a class, or the ends of a range.
Group = date | str | tuple[float, float]


@dataclass(frozen=True)
class Tally:
    """In how many groups of rows the challenger was ahead, and in how many behind."""

    unit: str
    count: int
    ahead: int
    behind: int
    # The groups with the largest and the smallest summed gain; single steps are not named.
    extremes: tuple[Group, ...] = ()


def tallies(trace: Trace, gains: FloatArray) -> tuple[Tally, Tally | None]:
    """By time step and by calendar period; untimed rows by row and by what was observed."""
    rows, y = trace.rows, trace.y
    if rows.time is None or not rows.timed:
        if y is None:
            return _tally("row", gains), None
        if isinstance(y, Labels) or is_classification(trace):
            return _tally("row", gains), _by_class(y, gains)
        return _tally("row", gains), _by_range(y, gains)
    time, sums = gain_by_time(rows.time, gains)
    if not is_calendar(time):
        return _tally("time step", sums), None
    gap = float(np.median(np.diff(time) / _HOUR))
    units = (unit for unit, (least, most) in _CADENCES.items() if least <= gap <= most)
    return _tally(next(units, "time step"), sums), _by_period(time, sums)


def gain_by_time(time: TimeArray, gains: FloatArray) -> tuple[TimeArray, FloatArray]:
    """Each time and its summed gain, from rows in order of time."""
    starts = np.flatnonzero(np.r_[True, time[1:] != time[:-1]])
    return time[starts], np.add.reduceat(gains, starts)


def group_means(
    of_row: NDArray[np.integer], values: FloatArray, weights: FloatArray | None = None
) -> FloatArray:
    """Of values that are already weighted, as gains are. Zero for a group with no rows."""
    sizes = np.bincount(of_row, weights)
    return np.bincount(of_row, values) / np.where(sizes > 0, sizes, 1)


def extreme_stretch(gains: FloatArray, size: int, *, best: bool) -> slice:
    """The `size` adjacent rows with the largest summed gain, or the smallest."""
    running = np.r_[0, np.cumsum(np.maximum(gains, -1e100))]
    start = int((np.argmax if best else np.argmin)(running[size:] - running[:-size]))
    return slice(start, start + size)


def value_name(rows: Rows, column: str, at: BoolArray, value: str) -> str:
    """A code with the name that the marked rows give it, as `location_name` does a `location`."""
    stem = column.removesuffix("_id").removesuffix("_code")
    names = {**rows.captions, **rows.columns}.get(f"{stem}_name")
    name = None if names is None else names[np.array([np.argmax(at)])].tolist()[0]
    return f"{name} ({value})" if name and name != value else value


def _tally(unit: str, sums: FloatArray, *extremes: Group) -> Tally:
    return Tally(unit, len(sums), int((sums > 0).sum()), int((sums < 0).sum()), extremes)


def _best_and_worst(sums: FloatArray) -> IntArray:
    return np.array([np.argmax(sums), np.argmin(sums)])


def _by_period(time: TimeArray, sums: FloatArray) -> Tally | None:
    for unit, code in _PERIODS.items():
        first, last = time[[0, -1]].astype(f"datetime64[{code}]")
        if (last - first).astype(np.int64) <= _MOST_PERIODS:
            periods, totals = gain_by_time(time.astype(first.dtype), sums)
            if 3 <= len(periods) <= len(time) / 2:
                return _tally(unit, totals, *periods[_best_and_worst(totals)].tolist())
    return None


def _by_range(y: FloatArray, gains: FloatArray) -> Tally:
    """Fifths of the rows by their observed value, or fewer parts where values repeat."""
    of_row = np.searchsorted(np.quantile(y, [0.2, 0.4, 0.6, 0.8], method="lower"), y)
    used = np.flatnonzero(np.bincount(of_row))
    totals = np.bincount(of_row, gains)[used].astype(np.float64)
    parts = (y[of_row == part] for part in used[_best_and_worst(totals)])
    return _tally("range of the observed value", totals, *((p.min(), p.max()) for p in parts))


def _by_class(y: FloatArray | Labels, gains: FloatArray) -> Tally:
    of_row, seen = pd.factorize(y.codes if isinstance(y, Labels) else y)
    totals = np.bincount(of_row, gains).astype(np.float64)
    ends = seen[_best_and_worst(totals)]
    names = y.names.take(ends).to_pylist() if isinstance(y, Labels) else ends.tolist()
    return _tally("observed class", totals, *map(label_text, names))
