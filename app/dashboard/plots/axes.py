"""Axes: a range of values, and round ticks along it."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from scoring.arrays import FloatArray
from scoring.times import TimeArray, is_calendar

# Anything larger is left out of a plot, so that no range overflows.
_LARGEST = 1e150
_MOST_TIME_TICKS = 7
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SUFFIXES = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
# NumPy's unit, the steps to try in it, and the label's format.
_TIME_STEPS = (
    ("s", (1, 2, 5, 15, 30), "{0:%H:%M:%S}"),
    ("m", (1, 2, 5, 15, 30), "{0:%H:%M}"),
    ("h", (1, 2, 3, 6, 12), "{0:%H:%M}"),
    ("D", (1, 2, 4, 7, 14), "{0.day} {0:%b}"),
    ("M", (1, 2, 3, 6), "{0:%b} {0.year}"),
    ("Y", (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000), "{0.year}"),
)


@dataclass(frozen=True)
class Tick:
    percent: float
    label: str


@dataclass(frozen=True)
class PlotAxis:
    low: float
    high: float
    ticks: tuple[Tick, ...] = ()

    def share(self, values: Any) -> FloatArray:
        """0 at the low end and 1 at the high end; what lies beyond is held at the edge."""
        held = np.clip(values, self.low, self.high)
        return np.asarray((held - self.low) / (self.high - self.low))

    def percent(self, value: float) -> float:
        return round(100 * float(self.share(value)), 2)

    def is_minor(self, place: int) -> bool:
        """Whether a narrow plot leaves this label out. Every other one stays, and zero does."""
        labels = [tick.label.removesuffix("%") for tick in self.ticks]
        kept = labels.index("0") if "0" in labels else 0
        crowded = len(labels) * (len(self.longest_label) + 2) > 36
        return crowded and (place - kept) % 2 == 1

    @property
    def longest_label(self) -> str:
        return max((tick.label for tick in self.ticks), key=len, default="")


def drawable(values: FloatArray) -> Any:
    return np.abs(values) < _LARGEST


def number_axis(
    *columns: Any, margin: float = 0.05, unit: str = "", whole: bool = False
) -> PlotAxis:
    """Spans every drawable value of the columns. `whole` keeps the ticks to whole numbers."""
    low, high = _span(columns)
    pad = margin * (high - low)
    step = max(_round_step((high - low + 2 * pad) / 5.5), float(whole))
    bare = PlotAxis(low - pad, high + pad)
    marks = [n * step for n in range(math.ceil(bare.low / step), math.floor(bare.high / step) + 1)]
    largest = max(abs(low), abs(high))
    ticks = tuple(Tick(bare.percent(m), _label(m, step, largest) + unit) for m in marks)
    return PlotAxis(bare.low, bare.high, ticks)


def power_axis(*columns: Any) -> PlotAxis:
    """For values that are powers of ten, labelled with the numbers that they stand for."""
    low, high = _span(columns)
    bare = PlotAxis(low - 0.2, high + 0.2)
    step = math.ceil((bare.high - bare.low) / 6)
    powers = [n for n in range(math.ceil(bare.low), math.floor(bare.high) + 1) if n % step == 0]
    ticks = (Tick(bare.percent(n), _label(10.0**n, 10.0**n, 10.0**n)) for n in powers)
    return PlotAxis(bare.low, bare.high, tuple(ticks))


def time_numbers(time: TimeArray) -> FloatArray:
    return (time.view(np.int64) if is_calendar(time) else time).astype(np.float64)


def time_axis(time: TimeArray) -> PlotAxis:
    """For times in order."""
    ends = time[[0, -1]]
    first, last = time_numbers(ends).tolist()
    if not is_calendar(time):
        return number_axis(ends, margin=0.01, whole=bool((time == np.round(time)).all()))
    pad = max((last - first) / 100, 1000)
    bare = PlotAxis(first - pad, last + pad)
    moments, form = (ends[:1], "{0.day} {0:%b}") if first == last else _round_moments(ends)
    ticks = (Tick(bare.percent(at), _moment_label(int(at), form)) for at in time_numbers(moments))
    return PlotAxis(bare.low, bare.high, tuple(ticks))


def _round_moments(ends: TimeArray) -> tuple[TimeArray, str]:
    for unit, steps, form in _TIME_STEPS:
        first, last = ends.astype(f"datetime64[{unit}]").view(np.int64).tolist()
        for step in steps:
            if (last - first) / step < _MOST_TIME_TICKS:
                # Years count from 1970, and round ones are not a round distance from it.
                begin = first + -(first + (1970 if unit == "Y" else 0)) % step
                moments = np.arange(begin, last + 1, step).view(f"datetime64[{unit}]")
                moments = moments.astype("datetime64[us]")
                return moments[moments >= ends[0]], form
    return ends, "{0.year}"


def _moment_label(microseconds: int, form: str) -> str:
    moment = _EPOCH + timedelta(microseconds=microseconds)
    if "%H" in form and microseconds % 86_400_000_000 == 0:
        form = "{0.day} {0:%b}"
    return form.format(moment)


def _span(columns: tuple[Any, ...]) -> tuple[float, float]:
    arrays = (np.asarray(column, dtype=np.float64) for column in columns)
    kept = [shown for array in arrays if (shown := array[drawable(array)]).size]
    low = min((float(each.min()) for each in kept), default=0.0)
    high = max((float(each.max()) for each in kept), default=0.0)
    if high - low > max(1e-12 * abs(high), 1 / _LARGEST):
        return low, high
    room = abs(high) / 10 if abs(high) > 1 / _LARGEST else 1.0
    return low - room, high + room


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= 0.8 * least)


def _label(value: float, step: float, largest: float) -> str:
    if value == 0:
        return "0"
    if not 1e-4 <= largest < 1e12:
        digits = math.floor(math.log10(largest)) - math.floor(math.log10(step)) + 1
        text = f"{value:.{max(digits, 1)}g}"
    else:
        big = ((size, name) for size, name in _SUFFIXES if step >= size)
        size, suffix = next(big, (1.0, ""))
        decimals = max(0, -math.floor(math.log10(step / size) + 1e-9))
        text = f"{value / size:,.{decimals}f}{suffix}"
    return text.replace("-", "\N{MINUS SIGN}")
