"""Which series a forecast is of, when it was made, and how far ahead."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from scoring.arrays import HashArray, IntArray
from scoring.draws import draw_named
from scoring.errors import RefusalError
from scoring.hashing import combine
from scoring.labels import Labels
from scoring.times import TimeArray, is_calendar, parse_times

if TYPE_CHECKING:
    from scoring.rows import Rows

HORIZON = "horizon"
_HORIZON_NAMES = re.compile(r"(.*_)?horizon(_.*)?|h|lead(_?time|_(hour|day|week)s?)?|.*_ahead")


def is_of_forecast(key: str) -> bool:
    """Whether a key tells forecasts of one outcome apart, rather than series."""
    return bool(draw_named(key) or _HORIZON_NAMES.fullmatch(key.casefold()))


def series_keys(rows: "Rows") -> list[str]:
    return [key for key in rows.keys if not is_of_forecast(key)]


def hashed(rows: "Rows", columns: Iterable[str]) -> HashArray:
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for name in sorted(columns):
        hashes = combine(hashes, rows.columns[name].hashes())
    return hashes


def origins(rows: "Rows") -> TimeArray | None:
    """None unless a column gives each row's origin, as a time like the rows' own."""
    for name, column in rows.columns.items():
        if rows.time is not None and draw_named(name) == "origin" and not column.missing.any():
            with suppress(RefusalError):
                times = parse_times(column.names.to_pylist())
                if is_calendar(times) == is_calendar(rows.time):
                    return np.asarray(times[column.codes])
    return None


def slice_columns(rows: "Rows") -> dict[str, Labels]:
    """The rows' columns, and the horizon where only the time and the origin give it."""
    origin = None if HORIZON in rows.columns else origins(rows)
    if origin is None or rows.time is None or not len(rows):
        return dict(rows.columns)
    return {**rows.columns, HORIZON: Labels.from_arrow(pa.array(_steps_ahead(rows.time, origin)))}


def _steps_ahead(time: TimeArray, origin: TimeArray) -> IntArray:
    """In the longest step that fits every time and every lead."""
    both = np.r_[time, origin]
    if not is_calendar(both):
        ticks = both.astype(np.int64) if (both % 1 == 0).all() else np.rint(both * 1e6)
    elif _is_monthly(np.unique(both)):
        ticks = both.astype("datetime64[M]")
    else:
        ticks = both
    ahead, made = np.split(ticks.astype(np.int64), 2)
    step = np.gcd.reduce(np.r_[np.unique(ahead - made), np.diff(np.unique(ahead))])
    return np.asarray((ahead - made) // max(step, 1))


def _is_monthly(times: TimeArray) -> bool:
    """Whether all are as far from the start of their month, or all from its end."""
    months = times.astype("datetime64[M]")
    return any(len(np.unique(times - edge)) == 1 for edge in (months, months + 1))
