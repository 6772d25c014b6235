"""Predictions that are spread over columns, one for each quantile or class.

Such a column is named by a stem, which says whose it is, and a place, which says what it holds.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from app.readers.cells.column import HEAD, listed
from app.readers.cells.numbers import are_numbers, tidy
from app.readers.cells.roles import NO_COLUMN, ROLES, fold, loose
from app.readers.cells.table import INDEX, Table
from scoring.arrays import FloatArray
from scoring.errors import RefusalError

_GAP = r"[-_ .]"
_SIDE = r"(?P<side>lo|hi|lower|upper)"
# With a `side`, the number is the coverage of a central interval; else it is a quantile's level.
_PLACES = (
    rf"{_SIDE}{_GAP}?(?P<share>0\.\d+)",
    rf"{_SIDE}{_GAP}?(?P<percent>\d\d?(\.\d+)?)%?",
    rf"(?P<share>0\.\d+){_GAP}{_SIDE}",
    rf"(ci_)?{_SIDE}(_bound)?",
    rf"((p|q|ql|quantile){_GAP}?)?(?P<share>0[.,]\d+)",
    rf"(p|q|quantile){_GAP}?(?P<percent>\d\d?(\.\d+)?)",
    r"(?P<percent>\d\d?(\.\d+)?)%",
)
_QUANTILE_COLUMNS = [re.compile(rf"((?P<stem>.+?){_GAP})??{place}") for place in _PLACES]
_CLASS_COLUMN = re.compile(
    rf"(?P<stem>\.?(y_|class_|pred(icted)?_)?prob(a|s|ability|abilities)?{_GAP}(class{_GAP})?"
    rf"|\.?(p|pred|prediction_score|score|class){_GAP}|(p|proba?)(?=\d))(?P<name>.+)",
    re.IGNORECASE,
)
# How far from 1 a row's rounded probabilities may sum, for telling them from other numbers.
_ROUNDING = 0.03


@dataclass(frozen=True)
class QuantileColumns:
    by_level: Mapping[float, str]
    # The point forecast beside them.
    point: str | None


def quantile_stems(table: Table) -> dict[str, dict[float, str]]:
    """Each stem's columns by their levels, if these lie on both sides of the median."""
    if fold(table.options.interval_level or "") == NO_COLUMN:
        return {}
    stems: dict[str, dict[float, str]] = {}
    for column, stem, level in _quantile_places(table):
        stems.setdefault(stem, {}).setdefault(level, column)
    return {stem: found for stem, found in stems.items() if min(found) < 0.5 < max(found)}


def quantile_columns(table: Table, fit: str) -> QuantileColumns | None:
    stems, point = quantile_stems(table), table.role("prediction")
    named = table.options.prediction_column
    if named and fold(named) in stems:
        stem = fold(named)
    elif point is not None:
        # Bounds with another stem are of something else, as those of Prophet's `trend` are.
        stem = next((each for each in (point, "", "y") if each in stems), point)
    elif len(stems) > 1 and fold(fit) not in stems:
        message = f"{table.name} has quantiles of {listed(stems)}; name one with"
        raise RefusalError("ambiguous_column", f"{message} `--prediction-column`.")
    else:
        stem = next(iter(stems)) if len(stems) == 1 else fold(fit)
    if stem not in stems:
        return None
    if point not in (None, stem) and not _encloses(table, stems[stem], str(point)):
        # Features may be called `q1` to `q60` too.
        return None
    own = [stem] if stem and stem != table.role("y") else []
    point = point or table.find(*own, f"{stem}_mean".lstrip("_"), "point_forecast")
    # An interval's point forecast is taken for its median.
    median = table.find(f"{stem}_median".lstrip("_")) or point
    by_level = ({0.5: median} if median else {}) | stems[stem]
    return QuantileColumns(dict(sorted(by_level.items())), point)


def model_columns(table: Table, name: str) -> list[str]:
    """A model's columns in a wide table: the one of its name, and its quantiles or classes."""
    stem = table.find(name) or fold(name)
    spread = quantile_stems(table).get(stem, {}).values()
    centres = [f"{stem}_median", f"{stem}_mean"] if spread else []
    classes = None if spread else class_columns(table, f"{stem}_")
    return [*filter(None, map(table.find, [name, *centres])), *spread, *(classes or {}).values()]


def unplaced_bounds(table: Table, stem: str) -> list[str]:
    """The bounds of an interval whose level nothing states."""
    bounds = (f"{each}_{side}".lstrip("_") for each in (stem, "") for side in ("lower", "upper"))
    return [] if table.options.interval_level else list(filter(None, map(table.find, bounds)))


def class_columns(table: Table, prefix: str = "") -> dict[str, str] | None:
    """The columns by their classes: those with one stem, or else all the shares, that sum to 1."""
    taken = {table.role(role) for role in ROLES} | {INDEX}
    stems: dict[str, dict[str, str]] = {}
    bare: dict[str, str] = {}
    for column in table.columns:
        if column not in taken and column.startswith(prefix):
            heading = table.heading(column)[len(prefix) :]
            if match := _CLASS_COLUMN.fullmatch(heading):
                stems.setdefault(loose(match["stem"]), {})[match["name"]] = column
            bare[heading] = column
    for stem, found in stems.items():
        shares = _shares(table, found)
        if _sum_to_one(table, shares) and (re.search("prob|pred", stem) or _unsure(table, shares)):
            return shares
    label = table.find(prefix[:-1]) if prefix else table.role("prediction")
    if label is None and not prefix:
        # These can be nothing else, so what is wrong with their values is to be said.
        for stem, found in stems.items():
            if "prob" in stem and len(found) > 1:
                return found
    return _bare_classes(table, bare, label)


def loss_is_a_class(table: Table) -> bool:
    """As beside `win`. A loss that is 1 less some metric sums to 1 with that metric too."""
    if table.options.loss_column or "loss" not in table.columns:
        return False
    found = _shares(table, {column: column for column in table.columns})
    found = {column: column for column in found if _unsure(table, {column: column})}
    return "loss" in found and (len(found) > 2 or "win" in found) and _sum_to_one(table, found)


def _bare_classes(
    table: Table, columns: dict[str, str], label: str | None
) -> dict[str, str] | None:
    """Columns that are named as their classes are, and as the predicted `label` is, if any."""
    if label is not None and table.content(label) == "fraction":
        return None
    found = _shares(table, columns)
    others = (column for column in columns.values() if column not in found.values())
    # A tree is always sure, but then no other column may be what holds the predictions.
    if not _unsure(table, found) and (label or not all(_names_rows(table, c) for c in others)):
        return None
    classes = set(map(fold, found))
    cells = table.labels(label)[:HEAD].tolist() if label else []
    # One mistyped label must not hide the probabilities.
    is_label = 2 * sum(fold(cell or "") in classes for cell in cells) >= len(cells)
    return found if is_label and _sum_to_one(table, found) else None


def _unsure(table: Table, columns: Mapping[str, str]) -> bool:
    """Dummy variables sum to 1 too, but they are whole numbers."""
    return any((_first_numbers(table, column) % 1 > 0).any() for column in columns.values())


def _names_rows(table: Table, column: str) -> bool:
    return table.content(column) != "fraction" and not table.has_fewer_values(column, len(table))


def _quantile_places(table: Table) -> Iterator[tuple[str, str, float]]:
    places = {column: place for column in table.columns if (place := _place(table, column))}
    found = set(places.values())
    for column, (stem, side, number) in places.items():
        # `lower_5` beside `upper_95` has a level, and beside `upper_5` a coverage.
        mirrored, twinned = ((stem, -side, n) in found for n in (round(1 - number, 10), number))
        is_level = not side or (mirrored and not twinned)
        yield column, stem, number if is_level else round(0.5 + side * number / 2, 10)


def _place(table: Table, column: str) -> tuple[str, int, float] | None:
    """Its stem; -1 for a lower bound, 1 for an upper one, else 0; and its number, as a share."""
    match = next(filter(None, (pattern.fullmatch(column) for pattern in _QUANTILE_COLUMNS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if parts.get("share"):
        number = float(parts["share"].replace(",", "."))
    elif parts.get("percent"):
        number = float(parts["percent"]) / 100
    else:
        number = _stated_coverage(table)
    side = (-1 if parts["side"].startswith("lo") else 1) if parts.get("side") else 0
    return (parts["stem"] or "", side, round(number, 10)) if number else None


def _encloses(table: Table, by_level: Mapping[float, str], point: str) -> bool:
    head = table.head()
    columns = by_level[min(by_level)], point, by_level[max(by_level)]
    if not all(map(head.mostly_numbers, columns)):
        return False
    lowest, middle, highest = map(head.numbers, columns)
    return bool(((lowest <= middle) & (middle <= highest)).mean() > 0.75)


def _stated_coverage(table: Table) -> float:
    stated = table.options.interval_level
    if stated is None:
        return 0
    number = float(stated.rstrip("%")) if re.fullmatch(r"\d*\.?\d+%?", stated) else 0
    coverage = number / 100 if number > 1 or stated.endswith("%") else number
    if not 0 < coverage < 1:
        message = "`--interval-level` takes the interval's coverage, such as 0.8, or `none`."
        raise RefusalError("bad_option", message)
    return coverage


def _shares(table: Table, columns: Mapping[str, str]) -> dict[str, str]:
    """Those whose first cells are mostly numbers between 0 and 1."""
    if len(columns) < 2:
        return {}
    heads = ((name, _first_numbers(table, column)) for name, column in columns.items())
    return {
        name: columns[name]
        for name, numbers in heads
        if np.isfinite(numbers).mean() >= 0.5 and not ((numbers < 0) | (numbers > 1)).any()
    }


def _sum_to_one(table: Table, columns: Mapping[str, str]) -> bool:
    if len(columns) < 2:
        return False
    off = np.abs(np.sum([_first_numbers(table, column) for column in columns.values()], axis=0) - 1)
    return bool(np.count_nonzero(off <= _ROUNDING) > 0.9 * np.isfinite(off).sum())


def _first_numbers(table: Table, column: str) -> FloatArray:
    """NaN for any other cell, so that a bad one is refused later and does not hide the layout."""
    head = table.head(column)
    readable = are_numbers(tidy(head.columns[column].cast(pa.string())))
    numbers = np.full(len(head), np.nan)
    if readable.any():
        with suppress(RefusalError):
            numbers[readable] = head.keep(readable).numbers(column)
    return np.where(np.isfinite(numbers), numbers, np.nan)
