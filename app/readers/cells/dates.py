"""Times as people write them. One column has one spelling, so any of its dates can settle it."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.readers.cells.column import Column, cast_or_none, flags, matches
from scoring.arrays import FloatArray, IntArray
from scoring.times import TimeArray

CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|[-+]\d\d:?(?:\d\d)?))?"
_THREE_NUMBERS = (
    r"^(?P<a>\d{1,4})(?P<mark>[-/.]) ?(?P<b>\d{1,2})[-/.] ?(?P<c>\d{4}|\d{1,2})\.?"
    rf"(?:(?:T|,? +)(?P<clock>{CLOCK}))?$"
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
# Only whole dates go to pandas' lenient parser, which would fill any gap with today's date.
_SPELLED_OUT = (
    rf"^(?:[A-Za-z]{{3,9}},? )?(?:{_DAY}[- /]?{_MONTH},?[- /]?(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[- ](?:{_DAY},?[- ])?\d{{4}}|\d{{4}}[- ]{_MONTH}(?:[- ]{_DAY})?)"
    rf"(?:,? +{CLOCK})?$|^\d{{4}}[-/]\d\d$|^\d{{8}}T\d{{4,6}}Z?$"
)
# Months, each with the format that reads it once its first day is added.
_PERIODS = {
    rf"^{_MONTH}-\d\d$": "%b-%y-%d",
    r"^\d\d?/\d{4}$": "%m/%Y-%d",
    r"^\d{4}M\d\d$": "%YM%m-%d",
}
_QUARTER = r"^(\d{4})[- ]?Q[1-4]$"
_WEEK = r"^(?P<year>\d{4})[-_ ]?(?i:e?w|week ?)(?P<week>[0-4]?\d|5[0-3])(?:-(?P<day>[1-7]))?$"
# pandas writes a week as its first and last day.
_SPAN = r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$"
WEEKS = f"{_WEEK}|{_SPAN}"
DATE = "|".join([_THREE_NUMBERS, _SPELLED_OUT, _QUARTER, WEEKS, *_PERIODS])
_YEAR_LAST = re.compile(r"\s*\d\d?[-/]\d\d?[-/]\d")
_FEW_YEARS = np.timedelta64(5 * 366, "D")
_INSTANT = pa.timestamp("us")
_FIRST, _LAST = np.datetime64("0001-01-01", "us"), np.datetime64("9999-12-31", "us")


def is_dated(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def read_dates(column: Column, order: str | None) -> TimeArray:
    """NaT where a cell is empty."""
    if is_dated(column.values.type):
        return _typed(column)
    texts, codes = column.distinct()
    texts = pc.utf8_trim_whitespace(texts.cast(pa.string()))
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    for kind in (_INSTANT, pa.timestamp("us", "UTC")):
        if (parsed := cast_or_none(texts, kind)) is not None:
            return _instants(parsed)[codes]
    texts = pc.replace_substring_regex(texts, _SPAN, r"\1")
    dates = _from_numbers(column, texts, codes, order)
    if (weeks := matches(texts, _WEEK)).any():
        parts = pc.extract_regex(texts.filter(weeks), _WEEK).to_pylist()
        dates[weeks] = [_day_of_week(**each) for each in parts]
    for quarter in range(4):
        pattern = _QUARTER.replace("[1-4]", str(quarter + 1))
        texts = pc.replace_substring_regex(texts, pattern, rf"\1-{3 * quarter + 1:02}")
    spelled = matches(texts, _SPELLED_OUT)
    dates[spelled] = _parse(texts.filter(spelled), "mixed")
    for pattern, spelling in _PERIODS.items():
        if (periods := matches(texts, pattern)).any():
            dates[periods] = _parse(_joined(texts.filter(periods), "1", "-"), spelling)
    unread = np.isnat(dates) & flags(texts.is_valid())
    if unread.any():
        problem = "must be all numbers or all dates, such as 2025-01-31"
        raise column.refusal("bad_time", problem, unread[codes])
    return dates[codes]


def shared_order(columns: Iterable[Column]) -> str | None:
    """The one order that suits all of a file's columns of dates, where it has several."""
    dated = [each for each in columns if each.is_text and _YEAR_LAST.match(str(each.values[0]))]
    if len(dated) < 2:
        return None
    texts = pc.utf8_trim_whitespace(
        pa.concat_arrays([column.distinct()[0].cast(pa.string()) for column in dated])
    )
    parts = pc.extract_regex(texts, _THREE_NUMBERS).drop_null()
    orders = list(_readings(parts)) if len(parts) else []
    return orders[0] if len(orders) == 1 else None


def from_compact(numbers: FloatArray) -> TimeArray:
    """Numbers like 20250131 as dates, if all of them are; else the numbers as they are."""
    if not (numbers.size and numbers.min() >= 1900_01_01 and numbers.max() <= 2199_12_31):
        return numbers
    codes, distinct = pd.factorize(numbers)
    dates = _parse(pa.array(distinct).cast(pa.string()), "%Y%m%d")
    return numbers if np.isnat(dates).any() else np.asarray(dates[codes])


def from_serial(numbers: FloatArray) -> TimeArray:
    """A spreadsheet's day numbers as dates, if all lie in 1982 to 2064; else as they are."""
    if not (numbers.size and numbers.min() >= 30_000 and numbers.max() <= 60_000):
        return numbers
    seconds = np.round(numbers * 86_400).astype("timedelta64[s]")
    return np.asarray(np.datetime64("1899-12-30", "us") + seconds)


def _day_of_week(year: str, week: str, day: str) -> np.datetime64:
    """An ISO week's Monday. Other calendars' week 0 or 53 goes between the two ISO weeks there."""

    def first_monday(year: int) -> np.datetime64:
        fourth = np.datetime64(f"{year:04}-01-04")
        return np.busday_offset(fourth, 0, roll="backward", weekmask="Mon")

    start, end = first_monday(int(year)), first_monday(int(year) + 1)
    monday = np.clip(start + 7 * (int(week) - 1), start - 2, end - 3)
    return np.datetime64(monday + int(day or 1) - 1)


def _typed(column: Column) -> TimeArray:
    dates = _instants(column.values)
    outside = (dates < _FIRST) | (dates > _LAST)
    if outside.any():
        raw = replace(column, values=pa.chunked_array([dates.astype(str)]))
        raise raw.refusal("bad_time", "has dates outside the years 1 to 9999", outside)
    return dates


def _from_numbers(column: Column, texts: pa.Array, codes: IntArray, order: str | None) -> TimeArray:
    """Dates written as three numbers, in the one order that makes a date of each."""
    found = matches(texts, _THREE_NUMBERS)
    dates = np.full(len(texts), np.datetime64("NaT", "us"))
    if not found.any():
        return dates
    parts = pc.extract_regex(texts.filter(found), _THREE_NUMBERS)
    best, *others = [_in_order(parts, order)] if order else _readings(parts).values()
    dates[found] = best
    doubtful = np.zeros(len(texts), dtype=np.bool_)
    for other in others:
        doubtful[found] |= other != best
    if doubtful.any() and not np.isnat(best).any():
        problem = (
            "has dates whose day and month could be either way round; "
            "pass `--date-order dmy`, `mdy` or `ymd`"
        )
        raise column.refusal("ambiguous_date", problem, doubtful[codes])
    return dates


def _readings(parts: pa.StructArray) -> dict[str, TimeArray]:
    """The dates in each order that they could have."""
    # Nobody who writes dates with points puts the month first.
    orders = ["dmy"] if matches(parts.field("mark"), r"\.").all() else ["dmy", "mdy", "ymd"]
    readings = {order: _in_order(parts, order) for order in orders}
    fewest = min(np.isnat(dates).sum() for dates in readings.values())
    readings = {key: dates for key, dates in readings.items() if np.isnat(dates).sum() == fewest}
    if not fewest and "ymd" in readings:
        # Read year first, a run of days like 04/01/25, 11/01/25 is strewn over many years.
        spans = {order: dates.max() - dates.min() for order, dates in readings.items()}
        if spans["ymd"] > max(_FEW_YEARS, min(spans.values())):
            del readings["ymd"]
    return readings


def _in_order(parts: pa.StructArray, order: str) -> TimeArray:
    fields = [parts.field(name) for name in "abc"]
    year_first = pc.equal(pc.utf8_length(fields[0]), 4)
    year, month, day = (
        pc.if_else(year_first, fields[position], fields[order.index(unit)])
        for position, unit in enumerate("ymd")
    )
    # The century of a two-digit year, as POSIX has it.
    year = pc.replace_substring_regex(year, r"^(69|[7-9]\d)$", r"19\1")
    year = pc.replace_substring_regex(year, r"^(\d\d)$", r"20\1")
    days = _parse(_joined(year, month, day, "-"), "%Y-%m-%d")
    clocks = parts.field("clock").dictionary_encode()
    since = _parse(_joined("1970-01-01", clocks.dictionary, " "), "mixed") - np.datetime64(0, "us")
    return np.asarray(days + since[clocks.indices.to_numpy()])


def _joined(*parts_then_separator: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts_then_separator)


def _parse(texts: pa.Array, spelling: str) -> TimeArray:
    parsed = pd.to_datetime(texts.to_pandas(), format=spelling, errors="coerce", utc=True)
    return np.asarray(parsed.dt.tz_localize(None), dtype="datetime64[us]")


def _instants(values: pa.Array | pa.ChunkedArray) -> TimeArray:
    return np.asarray(values.cast(_INSTANT, safe=False).to_numpy(zero_copy_only=False))
