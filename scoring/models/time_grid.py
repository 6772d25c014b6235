"""Places times on a regular grid, so that an absent row counts as a missing observation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from scoring.arrays import BoolArray, FloatArray, HashArray, IntArray
from scoring.errors import RefusalError
from scoring.rows import Rows
from scoring.times import TimeArray, is_calendar

# `regular`: one step per period, whether or not it has a row. `rows`: one step per row.
Spacing = Literal["regular", "rows"]
_Unit = Literal["fixed", "months", "weekdays"]
_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64("1970-01-01", "us")
# In days, between the last working days of two months.
_SHORTEST_MONTH = 26
# Of a step. It lets through rounded decimal years, and days of 23 or 25 hours.
_TOLERANCE = 0.05
_MOST_STEPS_IN_A_GAP = 1e9
# 202501, 2025.01 and 20250131: what makes each whole, and the place value of its year then.
_DIGIT_DATES = ((1, 100), (100, 100), (1, 10_000))


def days(time: TimeArray) -> FloatArray:
    """Dates as days since 1970. Numbers stay as they are."""
    return np.asarray((time - _EPOCH) / _DAY if is_calendar(time) else time, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class TimeGrid:
    # For each row, a step number. Only differences within a series mean anything.
    steps: IntArray
    unit: _Unit
    # One step, in that unit.
    period: float

    def step_before(self, time: TimeArray) -> FloatArray:
        """The times one step earlier, in `days`."""
        if self.unit == "fixed":
            return days(time) - self.period
        index = pd.DatetimeIndex(time)
        if self.unit == "weekdays":
            dates = _working_dates(time)
            assert dates is not None
            earlier = np.busday_offset(dates, -int(self.period))
            return days(time - (dates - earlier))
        months = int(self.period)
        at_ends = index.is_month_end.all()
        offset = pd.offsets.MonthEnd(months) if at_ends else pd.DateOffset(months=months)
        return days((index - offset).to_numpy())


def regular_grid(rows: Rows, series: HashArray) -> TimeGrid:
    """The period is the median gap within series: a fixed time, calendar months or weekdays."""
    assert rows.time is not None
    order = np.lexsort((rows.time, series))
    time = rows.time[order]
    within = series[order][1:] == series[order][:-1]
    if not within.any():
        return TimeGrid(np.zeros(len(rows), dtype=np.intp), "fixed", 1.0)
    misfits = []
    for unit, clock in _in_likely_units(time, within):
        with np.errstate(all="ignore"):
            gaps = np.diff(clock)[within]
            period = float(np.quantile(gaps, 0.5, method="lower"))
            lengths = gaps / period
            whole = np.round(lengths)
            fits = (abs(lengths - whole) <= _TOLERANCE) & (whole >= 1)
        fits &= whole <= _MOST_STEPS_IN_A_GAP
        if fits.all():
            if (whole > 1).any():
                refuse_digit_dates(rows)
            advance = np.zeros(len(rows), dtype=np.intp)
            advance[1:][within] = whole
            steps = np.empty_like(advance)
            steps[order] = np.cumsum(advance)
            return TimeGrid(steps, unit, period)
        misfits.append(order[1:][within][~fits])
    raise RefusalError(
        "irregular_time",
        "The times are not evenly spaced. Add the absent rows with a null `y`, or set "
        '`"spacing": "rows"` to take each row as one step.',
        rows.describe(np.isin(np.arange(len(rows)), min(misfits, key=len))),
    )


def refuse_digit_dates(rows: Rows) -> None:
    """Read as numbers, 202412 and 202501 would have 88 missing steps between them."""
    if rows.time is None or is_calendar(rows.time):
        return
    for scale, year_unit in _DIGIT_DATES:
        with np.errstate(all="ignore"):
            digits = np.round(rows.time * scale, 4)
            year, (upper, last_two) = digits // year_unit, np.divmod(digits, 100)
            plausible = (year >= 1000) & (year < 3000) & (last_two >= 1) & (last_two <= 53)
            # Halves and quarters, such as 2025.5, are true fractions of a year.
            plausible &= (digits % 1 == 0) & (scale == 1 or (last_two % 25).any())
        if plausible.all() and (later := upper > upper.min()).any():
            raise RefusalError(
                "bad_time",
                "The times look like dates or weeks run together as digits, which as numbers "
                "jump at each new month or year; write them as dates, such as 2025-01-31.",
                rows.describe(later),
            )


def _in_likely_units(time: TimeArray, within: BoolArray) -> list[tuple[_Unit, FloatArray]]:
    """The units that these times may be regular in, the likeliest first."""
    fixed = days(time)
    if not is_calendar(time):
        return [("fixed", fixed)]
    gaps = np.diff(fixed)[within]
    if gaps.min() >= _SHORTEST_MONTH:
        # Local midnight can fall on the day before in UTC.
        nearest = pd.DatetimeIndex(time).round("D")
        anchored = nearest.is_month_end.all() or nearest.day.nunique() == 1
        if anchored or (np.round(gaps) % np.round(gaps.min())).any():
            readings = (nearest.to_numpy(), *_local_dates(time))
            months = [each.astype("datetime64[M]").astype(np.float64) for each in readings]
            return [*(("months", each) for each in months), ("fixed", fixed)]
    daily = round(float(np.quantile(gaps, 0.5, method="lower")), 1) == 1
    if daily and (dates := _working_dates(time)) is not None:
        weekdays = np.busday_count(_EPOCH.astype("datetime64[D]"), dates).astype(np.float64)
        return [("weekdays", weekdays), ("fixed", fixed)]
    return [("fixed", fixed)]


def _working_dates(time: TimeArray) -> TimeArray | None:
    return next((dates for dates in _local_dates(time) if np.is_busday(dates).all()), None)


def _local_dates(time: TimeArray) -> list[TimeArray]:
    """The dates that the times may have in their own zone. In UTC, Berlin's Monday is Sunday."""
    dates = time.astype("datetime64[D]")
    if (time == dates).all():
        return [dates]
    # Counted from one time of day, since summer time can carry the others over midnight.
    aligned = (time - (time[0] - dates[0]) + np.timedelta64(12, "h")).astype("datetime64[D]")
    return [dates, aligned, aligned + _DAY, aligned - _DAY]
