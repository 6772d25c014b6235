"""Both fits' forecasts and intervals against what was observed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.dashboard.plots.axes import number_axis, time_axis, time_numbers
from app.dashboard.plots.chart import Chart, Figure, PlottedPair
from app.dashboard.plots.targets import target_times
from app.dashboard.wording import period, signed, signed_percent, time_title
from app.reports.blocks import shortened
from gate.breakdown import extreme_stretch, value_name
from scoring.arrays import FloatArray, IntArray
from scoring.labels import Labels
from scoring.rows import Rows
from scoring.times import TimeArray, is_calendar

_TITLE = "Forecasts and what happened"
_OPEN_PANELS = 6
_MOST_PANELS = 36
# Strips of all panels together.
_STRIPS = 1500
# A series longer than this is a blur, so it also gets close-ups of `_WINDOW` points.
_LONG = 400
_WINDOW = 96
_MOST_DOTS = 120


def forecasts(pair: PlottedPair) -> Figure | None:
    y, rows = pair.champion.y, pair.champion.rows
    intervals = {
        role: fit.scores.interval
        for role, fit in pair.fits.items()
        if fit.scores.interval is not None and np.isfinite(fit.scores.interval).any()
    }
    if y is None or isinstance(y, Labels) or not intervals:
        return None
    if rows.time is not None and rows.timed and not rows.ambiguous:
        series = _series_numbers(rows)
        if len(rows) >= 2 * (series.max() + 1):
            return _Panels(pair, target_times(rows, rows.time, y), y, intervals, series).figure()
    return _against_observed(pair, y, intervals)


def _series_numbers(rows: Rows) -> IntArray:
    """One number for each combination of keys, in their natural order."""
    numbers = np.zeros(len(rows), dtype=np.intp)
    for key in rows.keys.values():
        numbers = pd.factorize(numbers * len(key.names) + key.codes, sort=True)[0]
    return numbers


def _has_bounds(interval: FloatArray) -> bool:
    return bool(np.isfinite(interval[:, [0, 2]]).all(axis=1).any())


@dataclass
class _Panels:
    pair: PlottedPair
    time: TimeArray
    y: FloatArray
    intervals: dict[str, FloatArray]
    # Each row's series, by number.
    series: IntArray

    def __post_init__(self) -> None:
        self.gains = np.zeros(len(self.y)) if self.pair.gains is None else self.pair.gains
        self.totals = np.bincount(self.series, self.gains)
        self.ranked = self._ranking()

    def figure(self) -> Figure:
        count, longest = len(self.totals), int(np.bincount(self.series).max())
        # Few long series in some detail are worth more than many in none.
        most = min(max(2 * _STRIPS // longest, _OPEN_PANELS), _MOST_PANELS)
        shown = _both_ends(self.ranked, self.pair.allowance(most, 2))
        first = _both_ends(shown, _OPEN_PANELS) if count > _OPEN_PANELS else np.sort(shown)
        strips = min(self.pair.allowance(_STRIPS, 60) // len(shown), 400)
        if count == 1 and longest > _LONG:
            # Three blurs on top of each other would hide the lower two.
            charts = [self._overview(role, strips) for role in self.intervals]
        else:
            charts = [self._whole(number, strips) for number in first]
        more = [self._whole(number, strips) for number in np.setdiff1d(shown, first)]
        caption = "The closer a line keeps to the observations, the better."
        if count > 1:
            caption += " Each panel has its own scale."
        if count > len(first):
            caption += f" Of {count:,} series, these are the largest gains and the weakest."
        if longest > 2 * strips:
            caption += " Long series are thinned; every peak and trough is kept."
        if longest > _LONG and self.pair.gains is not None:
            charts += [self._close_up(best=True), self._close_up(best=False)]
        legend = [("dots observed" if longest <= _MOST_DOTS else "line observed", "Observed")]
        for role, interval in self.intervals.items():
            bounded = _has_bounds(interval)
            words = ", with its 90% interval" if bounded else ""
            legend.append((f"line {role}{' banded' * bounded}", f"{role.capitalize()}{words}"))
        x_title = "The date that was forecast" if is_calendar(self.time) else "Time"
        if self.time is self.pair.champion.rows.time:
            x_title = time_title(self.time) if longest <= _LONG else "Time"
        return Figure("forecasts", _TITLE, caption, charts, x_title, "Value", legend, more)

    def _ranking(self) -> IntArray:
        """From the largest gain to the worst series.

        The far end goes by share of the champion's score. By size, it would only show small sites.
        """
        ranked = np.argsort(-self.totals, kind="stable")
        if self.pair.baseline is not None:
            shares = self.totals / np.maximum(np.bincount(self.series, self.pair.baseline), 1e-150)
            rest = ranked[_OPEN_PANELS // 2 :]
            rest[:] = rest[np.argsort(-shares[rest], kind="stable")]
        return ranked

    def _whole(self, number: int, strips: int) -> Chart:
        rows = np.flatnonzero(self.series == number)
        return self._panel(self._name(rows), rows, strips, list(self.intervals))

    def _overview(self, role: str, strips: int) -> Chart:
        chart = self._panel(role.capitalize(), np.arange(len(self.y)), strips, [role])
        chart.note = period(self.time)
        return chart

    def _close_up(self, best: bool) -> Chart:
        rows = np.flatnonzero(self.series == self.ranked[0 if best else -1])
        size = min(self.pair.allowance(_WINDOW, 24), len(rows))
        rows = rows[extreme_stretch(self.gains[rows], size, best=best)]
        parts = (f"Challenger's {'best' if best else 'worst'} stretch", self._name(rows))
        title = f"{', '.join(filter(None, parts))}: {period(self.time[rows])}"
        return self._panel(title, rows, size, list(self.intervals), dots=False)

    def _panel(
        self, title: str, rows: IntArray, strips: int, roles: list[str], dots: bool = True
    ) -> Chart:
        time, y = self.time[rows], self.y[rows]
        intervals = {role: interval[rows] for role, interval in self.intervals.items()}
        x = time_numbers(time)
        chart = Chart(title, time_axis(time), number_axis(y, *intervals.values()), keeps_gaps=True)
        if title and self.pair.of_whole_sample:
            chart.note = f"adds {signed(self.gains[rows].sum() / len(self.gains))} to the gain"
        elif title and self.pair.gains is not None:
            gain, bases = self.gains[rows].mean(), self.pair.baseline
            base = 0 if bases is None else bases[rows].mean()
            chart.note = f"gain {signed(gain)} per row"
            chart.note += f" ({signed_percent(gain / base)})" if base > 0 else ""
        for role in roles:
            chart.band(role, x, intervals[role][:, 0], intervals[role][:, 2], strips)
        dotted = dots and len(rows) <= _MOST_DOTS
        dense = " dense" if len(rows) > _LONG else ""
        if not dotted:
            chart.line(f"observed{dense}", x, y, strips)
        # Dashes tell the champion from the challenger; on a dense line by itself they are noise.
        style = f"{dense} alone" if dense and len(roles) == 1 else dense
        for role in roles:
            chart.line(role + style, x, intervals[role][:, 1], strips)
        if dotted:
            chart.dots("observed", x, y)
        return chart

    def _name(self, rows: IntArray) -> str:
        first, only = self.pair.champion.rows[rows[:1]], np.ones(1, np.bool_)
        parts = (
            f"{shortened(name, 30)} {value_name(first, name, only, str(key.tolist()[0]))}"
            for name, key in first.keys.items()
        )
        return shortened(", ".join(parts), 90)


def _both_ends(ranked: IntArray, most: int) -> IntArray:
    if len(ranked) <= most:
        return ranked
    return np.concatenate([ranked[: most - most // 2], ranked[-(most // 2) :]])


def _against_observed(pair: PlottedPair, y: FloatArray, intervals: dict[str, FloatArray]) -> Figure:
    order = np.argsort(y)
    y, charts = y[order], []
    x_axis, y_axis = number_axis(y), number_axis(y, *intervals.values())
    side = pair.allowance(64, 20)
    for role, interval in intervals.items():
        lower, median, upper = interval[order].T
        chart = Chart(role.capitalize(), x_axis, y_axis)
        chart.whiskers(f"{role} faint", y, lower, upper, 4 * side)
        chart.guide((y[0], y[0]), (y[-1], y[-1]))
        chart.dots(role, y, median, side)
        charts.append(chart)
    caption = "Each dot is a row; on the diagonal, the forecast was exactly right."
    if any(map(_has_bounds, intervals.values())):
        merged = ", merged where rows are close" if len(y) > 8 * side else ""
        caption += f" Upright lines are 90% intervals{merged}."
    if len(y) > side * side // 4:
        caption += (
            " Dots that would overlap are drawn once, so outliers look commoner than they are."
        )
    return Figure("forecasts", _TITLE, caption, charts, "Observed", "Forecast")
