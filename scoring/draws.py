"""Columns whose rows are one draw of luck: a training run, a forecast origin or a period."""

import re
from contextlib import suppress
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from scoring.errors import RefusalError
from scoring.labels import Labels
from scoring.times import TimeArray, is_calendar, parse_times

Draw = Literal["seed", "origin"]
# The share of the rows that runs must have on average: one may lack a few that the others have.
FULL_RUN = 0.8
# Names are matched in lower case, with only their letters and digits.
_DRAW_NAMES: dict[Draw, str] = {
    "seed": r"(random|rng|run|model|train|training)?seeds?(id)?|randomstate",
    "origin": r"(forecast|train)?(cutoff|origin)s?(id|date|time|datetime|timestamp)?"
    r"|(forecast|reference)date",
}
_NUMBERED = r"s?(id|no|num|number|index|name)?"
_RUN_NAMES = rf"(train|training)?run{_NUMBERED}"
_REPEAT_NAMES = rf"{_RUN_NAMES}|(trial|fold|repeat|repetition){_NUMBERED}"
_PERIOD_NAMES = rf"t|step|(day|(epi|iso|year)?(week|month)|quarter|year|period){_NUMBERED}"
_YEAR = r"(19|20)\d\d"
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_PERIOD_SPELLINGS = (
    rf"{_YEAR}[-/. ]\d\d?([-/. ]\d\d?([T /].*)?)?",
    rf"{_YEAR}[0-5]\d([0-3]\d)?",
    rf"{_YEAR}[-_ ]?(e?w|week ?|q|m)\d\d?(-\d)?",
    rf"(q|w|week ?)\d\d?[-/ ]{_YEAR}|week[-_ ]?\d\d?",
    rf"\d\d?[-/.](\d\d?[-/.])?{_YEAR}( .*)?|\d\d?/\d\d?/\d\d",
    rf"(\d+[- ])?{_MONTH}([-, ]+\d+){{0,2}}",
)


def draw_named(column: str) -> Draw | None:
    """Whether a column is of training runs or of forecast origins, whatever it holds."""
    return next((draw for draw, names in _DRAW_NAMES.items() if _is_named(column, names)), None)


def names_runs(column: str) -> bool:
    """Such runs are training runs only where each has the same rows: a batch job has runs too."""
    return _is_named(column, _RUN_NAMES)


def names_repeats(column: str) -> bool:
    return _is_named(column, _REPEAT_NAMES)


def names_periods(column: str) -> bool:
    return _is_named(column, _PERIOD_NAMES)


def spells_periods(column: Labels) -> bool:
    """Whether every value is a date, or a week, month or quarter such as `2019 W02` or 201902."""
    return _all_match(column, "|".join(_PERIOD_SPELLINGS))


def spells_whole_numbers(column: Labels) -> bool:
    return _all_match(column, r"-?\d+")


def dates_of(column: Labels) -> TimeArray | None:
    """Each row's date; None unless every row has one, in ISO 8601."""
    if _all_match(column, r"\d{4}-\d\d-\d\d.*") and not column.missing.any():
        with suppress(RefusalError):
            if is_calendar(dates := parse_times(column.names.to_pylist())):
                return dates[column.codes]
    return None


def _is_named(column: str, names: str) -> bool:
    return re.fullmatch(names, re.sub(r"[\W_]", "", column.casefold())) is not None


def _all_match(column: Labels, pattern: str) -> bool:
    def match(texts: pa.Array) -> bool:
        return bool(pc.all(pc.match_substring_regex(texts, f"(?i)^({pattern})$")).as_py())

    return match(column.names[:1]) and match(column.names)
