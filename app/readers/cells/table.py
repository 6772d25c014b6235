"""A file's columns, each read as numbers, times or text when its role is known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.readers.cells.column import HEAD, Column, flags, listed, matches
from app.readers.cells.dates import (
    CLOCK,
    DATE,
    WEEKS,
    from_compact,
    from_serial,
    is_dated,
    read_dates,
)
from app.readers.cells.labels import as_integers, read_labels
from app.readers.cells.numbers import are_numbers, decimal_mark, is_numeric, read_numbers, tidy
from app.readers.cells.roles import OF_OBSERVATIONS, ROLES, SYNONYMS, fold, loose, named_column
from app.readers.cells.zones import has_zone, in_utc
from app.readers.options import ReadOptions, flag
from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.errors import RefusalError
from scoring.labels import Labels, by_value
from scoring.outcomes import Outcomes
from scoring.times import TimeArray, is_calendar

# The name given to a data frame's index, which is saved without one.
INDEX = "index"
# These are the time only where they hold dates, and nothing is named `time` or `date`.
_OTHER_TIMES = ("datetime", "date_time", "timestamp", "ds", "target_end_date", "target_date", INDEX)
_WHOLE = r"^[-+]?\d+([.,]0+)?$"
Content = Literal["text", "integer", "fraction"]


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    # By case-folded name.
    columns: Mapping[str, pa.ChunkedArray]
    options: ReadOptions
    places: IntArray | range
    place_word: str = "row"
    separator: str | None = None
    # What was unusual about the file, for the note on how it was read.
    remarks: tuple[str, ...] = ()
    # The file's columns that were not read at all, such as those of lists.
    skipped: tuple[str, ...] = ()
    # Columns' names as the file spells them, since letter case matters in the name of a class.
    headings: Mapping[str, str] = field(default_factory=dict)
    # A log has many fields about each run, so only those that its rows need are keys.
    is_log: bool = False
    is_observed: bool = False
    _labels: dict[str, Labels] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, name: str, columns: Mapping[str, object], options: ReadOptions) -> "Table":
        """From arrays that did not come from a table's file."""
        arrow = pa.table(dict(columns))
        by_name = dict(zip(arrow.column_names, arrow.columns, strict=True))
        return cls(name, by_name, options, range(1, arrow.num_rows + 1))

    def __len__(self) -> int:
        return len(self.places)

    def keep(self, lines: BoolArray) -> "Table":
        if lines.all():
            return self
        mask = pa.array(lines)
        columns = {name: values.filter(mask) for name, values in self.columns.items()}
        places = self.places
        if isinstance(places, range):
            places = np.arange(places.start, places.stop)
        return replace(self, columns=columns, places=places[lines])

    def head(self, *names: str) -> "Table":
        """The first lines of these columns, or of all."""
        columns = {name: self.columns[name][:HEAD] for name in names or self.columns}
        return replace(self, columns=columns, places=self.places[:HEAD])

    def heading(self, name: str) -> str:
        return self.headings.get(name, name)

    def column(self, name: str) -> Column:
        return Column(self.name, name, self.columns[name], self.places, self.place_word)

    def find(self, *names: str) -> str | None:
        """The first of these columns that the table has, however it spells the name."""
        for name in names:
            found = fold(name) if fold(name) in self.columns else self._by_loose.get(loose(name))
            if found is not None:
                return found
        return None

    def role(self, role: str) -> str | None:
        """The column that an option names for the role, else the one with the role's own name."""
        named = named_column(role, self.options)
        if named is not None and (found := self.find(named or INDEX)):
            return found
        if role == "weight" and self.options.weight_column is not None:
            return None
        # An option about the fits' columns takes none from a file of observations.
        roles = OF_OBSERVATIONS if self.is_observed else ROLES
        taken = {self.find(name) for each in roles if (name := named_column(each, self.options))}
        taken |= set() if role == "time" else set(map(self.find, self.options.keys))
        usual, others = (
            [found for name in names if (found := self.find(name)) and found not in taken]
            for names in (ROLES[role], SYNONYMS.get(role, ()))
        )
        usual = usual or others
        if len(usual) > 1 and role != "time":
            raise RefusalError(
                "ambiguous_column",
                f"{self.name} has {listed(usual)}; name one with {flag(f'{role}_column')}.",
            )
        return usual[0] if usual else None

    def lacks(self, what: str, remedy: str) -> RefusalError:
        message = f"{self.name} has no {what}; {remedy}. Its columns are {listed(self.columns)}."
        return RefusalError("missing_column", message)

    @cached_property
    def time_columns(self) -> tuple[str, ...]:
        """None, one, or a date and its clock."""
        name = self.role("time")
        if name == "time" and "date" in self.columns and self._starts_with(name, f"^{CLOCK}$"):
            return ("date", name)
        if name is not None:
            return (name,)
        for other in filter(None, map(self.find, _OTHER_TIMES)):
            # Nixtla's libraries also count their steps in `ds`.
            counts = other == "ds" and other not in map(fold, self.options.keys)
            is_time = self.holds_dates(other) or (counts and self.content(other) == "integer")
            if is_time and self.varies(other):
                return (other,)
        return ()

    @cached_property
    def time(self) -> TimeArray | None:
        if not self.time_columns:
            return None
        name = self.time_columns[-1]
        if len(self.time_columns) == 2:
            date, clock = (self.labels(self.time_columns[0]), self.columns[name])
            parts = date.to_arrow().cast(pa.string()), clock.cast(pa.string())
            both = replace(self.column(name), values=pc.binary_join_element_wise(*parts, " "))
            times = read_dates(both, self.options.date_order)
        else:
            times = self.times(name)
        return in_utc(self.column(name), times, self._zones, self.options.time_zone)

    @cached_property
    def zoned(self) -> bool | None:
        """Whether the times say which zone they are in; None if they are no dates."""
        if self.time is None or not is_calendar(self.time):
            return None
        return self.options.time_zone is not None or bool(self._zones.any())

    @cached_property
    def _zones(self) -> BoolArray:
        return has_zone(self.column(self.time_columns[-1]))

    def times(self, name: str) -> TimeArray:
        column = self.column(name)
        if is_numeric(column.values.type) or (column.is_text and self.mostly_numbers(name)):
            numbers = self.numbers(name)
            times = from_serial(numbers) if "date" in name else numbers
            times = from_compact(numbers) if times is numbers else times
        else:
            times = read_dates(column, self.options.date_order)
        if not np.isfinite(times).all():
            raise column.refusal("missing_key", "has cells with no time", ~np.isfinite(times))
        return times

    def numbers(self, name: str) -> FloatArray:
        return read_numbers(self.column(name), lambda: self._decimal_mark)

    def labels(self, name: str) -> Labels:
        if name not in self._labels:
            self._labels[name] = read_labels(self.column(name), self.options.date_order)
        return self._labels[name]

    def outcomes(self, name: str, *, classes: bool = False) -> Outcomes:
        """Numbers, or class labels. A stray word among numbers is a class only for `classes`."""
        column = self.column(name)
        if not column.is_text:
            return self.labels(name) if is_dated(column.values.type) else self.numbers(name)
        if self.mostly_numbers(name) and not classes:
            return self.numbers(name)
        names, codes = column.distinct()
        texts = tidy(names)
        empty = flags(texts.is_null())
        # "None" and "null" are as likely to be classes.
        words = ~empty | matches(names, r"(?i)^\s*(none|null)\s*$")
        if (are_numbers(texts) | empty).all():
            return self.numbers(name)
        if (matches(texts, "^(true|false)$") | empty).all():
            return np.where(empty, np.nan, matches(texts, "true"))[codes]
        labels = self.labels(name)
        return Labels(np.where(words[codes], labels.codes, -1).astype(np.int32), labels.names)

    def content(self, name: str) -> Content:
        """Whether a column holds words and codes, whole numbers, or measurements."""
        column = self.column(name)
        if pa.types.is_integer(column.values.type) or as_integers(column) is not None:
            return "integer"
        if is_numeric(column.values.type):
            numbers = self.numbers(name)
            return "fraction" if (numbers > np.floor(numbers)).any() else "integer"
        if not column.is_text:
            return "text"
        for cells in (column.values[:HEAD].cast(pa.string()), None):
            texts = tidy(column.distinct()[0] if cells is None else cells).drop_null()
            if not are_numbers(texts).all() or matches(texts, r"^0\d").any():
                return "text"
            others = pc.unique(texts.filter(~matches(texts, _WHOLE)))
            if not (matches(others, "e").all() and matches(by_value(others), _WHOLE).all()):
                return "fraction"
        return "integer"

    def holds_dates(self, name: str) -> bool:
        return is_dated(self.columns[name].type) or self._starts_with(name, DATE)

    def holds_weeks(self, name: str) -> bool:
        return self._starts_with(name, WEEKS)

    def is_truth(self, name: str) -> bool:
        if self.holds_dates(name):
            return False
        return bool(matches(self.labels(name).names, "^(true|false)$").all())

    def varies(self, name: str) -> bool:
        values = self.columns[name]
        return len(values[:HEAD].unique()) > 1 or len(values.unique()) > 1

    def has_fewer_values(self, name: str, count: int) -> bool:
        if name in self._labels:
            return len(self._labels[name].names) < count
        return len(self.columns[name].unique()) < count

    @cached_property
    def _by_loose(self) -> dict[str, str]:
        return {loose(name): name for name in self.columns}

    @cached_property
    def _decimal_mark(self) -> str | None:
        return decimal_mark(map(self.column, self.columns), self.separator, self.options.decimal)

    def _starts_with(self, name: str, pattern: str) -> bool:
        first = pc.utf8_trim_whitespace(self.columns[name][:1].cast(pa.string()))
        return bool(matches(first, pattern).any())

    def mostly_numbers(self, name: str) -> bool:
        texts = tidy(self.columns[name][:HEAD].cast(pa.string())).drop_null()
        return len(texts) > 0 and bool(are_numbers(texts).mean() >= 0.5)
