"""Times are plain numbers (days, steps) or instants in UTC, to the microsecond."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scoring.errors import RefusalError

# float64 or datetime64[us].
TimeArray = NDArray[Any]
Moment = float | np.datetime64
# A text whose clock is followed by its zone.
ZONED = r"\d(:\d\d|T\d\d)[\d:.,]* ?([AaPp][Mm] ?)?(Z|UTC|[-+]\d\d(:?\d\d)?)\s*$"
_SHOWN = 5


def parse_times(values: Sequence[str | float], field: str = "time") -> TimeArray:
    """Numbers, or ISO 8601 texts. A text with no zone is taken as UTC."""
    codes, distinct = pd.factorize(np.asarray(values, dtype=object), use_na_sentinel=False)
    numbers = np.asarray(pd.to_numeric(distinct, errors="coerce"), dtype=np.float64)
    is_number = np.isfinite(numbers)
    if is_number.all():
        return np.asarray(numbers[codes])
    instants = np.array([_instant(value) for value in distinct], dtype="datetime64[us]")
    unread = np.isnat(instants)
    if unread.any():
        neither = unread & ~is_number
        first = np.flatnonzero((neither if neither.any() else unread)[codes])[:_SHOWN]
        raise RefusalError(
            "bad_time",
            f"`{field}` must be all numbers or all ISO 8601 dates, such as 2025-01-31.",
            [f"row {row + 1}" for row in first] if len(values) > 1 else [],
        )
    return np.asarray(instants[codes])


def parse_zoned_times(
    values: Sequence[str | float], zone: str | None
) -> tuple[TimeArray, bool | None]:
    """Also whether their zone is known. `zone` is that of the texts that have none."""
    times = parse_times(values)
    if not is_calendar(times):
        return times, None
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    zoned = np.array([re.search(ZONED, str(text)) is not None for text in distinct])[codes]
    if zone is not None:
        times = np.where(zoned, times, from_zone(times, zone))
        code, at_fault = "bad_time", np.isnat(times)
        problem = f"times that the clocks of {zone} skip or show twice; give them their offsets"
    else:
        code, at_fault = "mixed_zones", ~zoned & zoned.any()
        problem = "times with a zone and times with none; name theirs with `--time-zone`"
    if at_fault.any():
        first = [f"row {row + 1}" for row in np.flatnonzero(at_fault)[:_SHOWN]]
        raise RefusalError(code, f"`time` has {problem}.", first)
    return times, zone is not None or bool(zoned.any())


def from_zone(clocks: TimeArray, zone: str) -> TimeArray:
    """The instants at which the zone's clocks showed these times; NaT unless just once."""
    local = pd.DatetimeIndex(clocks).tz_localize(time_zone(zone), "NaT", "NaT")
    return np.asarray(local.tz_convert(None), dtype="datetime64[us]")


def time_zone(name: str) -> tzinfo:
    """By its IANA name, or as an offset."""
    try:
        if name.startswith(("+", "-")):
            return timezone(datetime.strptime(name, "%z").utcoffset() or timedelta())
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        message = "`--time-zone` takes a name such as Europe/Berlin, UTC, or an offset like +01:00."
        raise RefusalError("bad_option", message) from None


def parse_moment(value: str | float, field: str) -> Moment:
    moment = parse_times([value], field)[0]
    return moment if isinstance(moment, np.datetime64) else float(moment)


def is_calendar(time: TimeArray | Moment) -> bool:
    return np.asarray(time).dtype.kind == "M"


def check_comparable(time: TimeArray, moment: Moment, field: str) -> None:
    if is_calendar(time) != is_calendar(moment):
        wanted = "a date" if is_calendar(time) else "a number"
        raise RefusalError("bad_time", f"`{field}` must be {wanted}, as the rows' times are.")


def time_values(time: TimeArray) -> list[str] | list[float]:
    """Times as JSON holds them; dates carry no clock where every one is midnight."""
    if not is_calendar(time):
        whole = bool((time == np.round(time)).all() and (np.abs(time) < 2**53).all())
        numbers: list[float] = (time.astype(np.int64) if whole else time).tolist()
        return numbers
    unit: Any = next(u for u in ("D", "s", "us") if (time.astype(f"datetime64[{u}]") == time).all())
    texts: list[str] = np.datetime_as_string(time, unit=unit).tolist()
    return texts


def moment_value(moment: Moment) -> str | float:
    return time_values(np.array([moment]))[0]


def _instant(value: object) -> datetime | None:
    text = str(value).strip()
    try:
        # A month alone is ISO 8601 too, but `fromisoformat` wants a day.
        parsed = datetime.fromisoformat(f"{text}-01" if len(text) == 7 and text[4] == "-" else text)
        return parsed.astimezone(UTC).replace(tzinfo=None) if parsed.tzinfo else parsed
    except (ValueError, OverflowError):
        return None
