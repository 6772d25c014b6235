"""Where the challenger was ahead, and where it was behind."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.dashboard.plots.chart import Duel
from app.dashboard.plots.cumulative import step_starts
from app.dashboard.wording import number, period, shortened
from gate.pairing.steps import is_classification
from scoring.arrays import FloatArray
from scoring.labels import Labels, label_text
from scoring.times import TimeArray, is_calendar
from scoring.trace import Trace

_HOUR = np.timedelta64(1, "h")
# The usual gap between two times, in hours, from and to.
_CADENCES = {"hour": (1, 1), "day": (23, 25), "week": (167, 169), "month": (671, 745)}
# Noun, NumPy's unit and the label's format, finest first.
_PERIODS = (
    ("day", "D", "{0.day} {0:%b} {0.year}"),
    ("month", "M", "{0:%b} {0.year}"),
    ("year", "Y", "{0.year}"),
)
_MOST_PERIODS = 60


@dataclass(frozen=True)
class Tally:
    noun: str
    count: int
    ahead: int
    behind: int


@dataclass(frozen=True)
class Breakdown:
    """Periods, classes or ranges, with those of the largest and the smallest summed gain."""

    tally: Tally
    best: str
    worst: str


@dataclass(frozen=True)
class Lead:
    tally: Tally
    period: str = ""
    breakdown: Breakdown | None = None


def lead_of(duel: Duel) -> Lead | None:
    gains, rows = duel.gains, duel.champion.rows
    if gains is None:
        return None
    if rows.time is None or not rows.timed:
        return Lead(_tally("row", gains), breakdown=_by_outcome(duel.champion, gains))
    starts = step_starts(rows.time)
    time, sums = rows.time[starts], np.add.reduceat(gains, starts)
    if not is_calendar(time):
        return Lead(_tally("time step", sums), period(time))
    gap = float(np.median(np.diff(time) / _HOUR))
    nouns = (noun for noun, (least, most) in _CADENCES.items() if least <= gap <= most)
    return Lead(_tally(next(nouns, "time step"), sums), period(time), _by_calendar(time, sums))


def _tally(noun: str, sums: FloatArray) -> Tally:
    return Tally(noun, len(sums), int((sums > 0).sum()), int((sums < 0).sum()))


def _by_calendar(time: TimeArray, sums: FloatArray) -> Breakdown | None:
    for noun, unit, form in _PERIODS:
        first, last = time[[0, -1]].astype(f"datetime64[{unit}]")
        if (last - first).astype(np.int64) > _MOST_PERIODS:
            continue
        periods = np.arange(first.astype(np.int64), last.astype(np.int64) + 1).view(first.dtype)
        starts = np.unique(np.searchsorted(time, periods.astype(time.dtype)))
        if 3 <= len(starts) <= len(time) / 2:
            totals = np.add.reduceat(sums, starts)
            best, worst = (time[starts[pick(totals)]].item() for pick in (np.argmax, np.argmin))
            return Breakdown(_tally(noun, totals), form.format(best), form.format(worst))
    return None


def _by_outcome(trace: Trace, gains: FloatArray) -> Breakdown | None:
    y = trace.y
    if y is None:
        return None
    return (
        _by_class(y, gains)
        if isinstance(y, Labels) or is_classification(trace)
        else _by_range(y, gains)
    )


def _by_range(y: FloatArray, gains: FloatArray) -> Breakdown:
    """Fifths of the rows by their observed value, or fewer parts where values repeat."""
    of_row = np.searchsorted(np.quantile(y, [0.2, 0.4, 0.6, 0.8], method="lower"), y)
    used = np.flatnonzero(np.bincount(of_row))
    totals = np.bincount(of_row, gains)[used].astype(np.float64)
    parts = (y[of_row == used[pick(totals)]] for pick in (np.argmax, np.argmin))
    ends = (dict.fromkeys(number(end, 4) for end in (part.min(), part.max())) for part in parts)
    best, worst = (f"“{' to '.join(each)}”" for each in ends)
    return Breakdown(_tally("range of the observed value", totals), best, worst)


def _by_class(y: FloatArray | Labels, gains: FloatArray) -> Breakdown:
    of_row, seen = pd.factorize(y.codes if isinstance(y, Labels) else y)
    totals = np.bincount(of_row, gains).astype(np.float64)
    ends = seen[[np.argmax(totals), np.argmin(totals)]]
    names = y.names.take(ends).to_pylist() if isinstance(y, Labels) else ends.tolist()
    best, worst = (f"“{shortened(label_text(name), 30)}”" for name in names)
    return Breakdown(_tally("observed class", totals), best, worst)
