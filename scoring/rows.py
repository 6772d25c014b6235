"""Which observation each row is: its time, its keys, and an id that follows from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays import BoolArray, FloatArray, HashArray, IntArray
from scoring.errors import RefusalError
from scoring.hashing import combine, hash_numbers, hash_texts, mix, occurrence
from scoring.labels import Labels
from scoring.times import TimeArray, is_calendar, time_values

SHOWN_ROWS = 5
Index = IntArray | BoolArray | slice


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows with neither time nor keys are known by position: their id is their row number."""

    ids: HashArray
    time: TimeArray | None
    keys: Mapping[str, Labels]
    # Times repeat and no key tells those rows apart, so they cannot be joined to another table.
    ambiguous: bool = False
    # Columns that describe a row without identifying it, such as its customer or its region.
    attributes: Mapping[str, Labels] = field(default_factory=dict)
    # How much each row counts; None when all count alike.
    weights: FloatArray | None = None
    # Whether the times came with a zone; None where that is not known, or they are no dates.
    zoned: bool | None = None
    # Columns only for showing a row, such as its place's name. No hash or test reads them.
    captions: Mapping[str, Labels] = field(default_factory=dict)

    @classmethod
    def build(
        cls,
        size: int,
        time: TimeArray | None = None,
        keys: Mapping[str, Labels] | None = None,
        owner: str = "The dataset",
    ) -> Self:
        """Check the columns and derive the ids. `owner` begins the sentence of a refusal."""
        keys = dict(sorted((keys or {}).items()))
        _check_columns(size, time, keys, owner)
        if time is None and not keys:
            return cls(np.arange(size, dtype=np.uint64), None, {})
        ids = row_ids(size, time, keys)
        ordered = np.sort(ids)
        if not (ordered[1:] == ordered[:-1]).any():
            return cls(ids, time, keys)
        repeat = occurrence(ids)
        if not keys:
            return cls(np.where(repeat > 0, combine(ids, repeat), ids), time, {}, ambiguous=True)
        rows = cls(ids, time, keys)
        raise RefusalError(
            "duplicate_key",
            f"{owner} repeats {rows.columns_text} on {np.count_nonzero(repeat)} of {size} rows; "
            "remove the repeats, or add a key column that tells them apart.",
            rows.describe(repeat > 0),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Index) -> "Rows":
        return replace(
            self,
            ids=self.ids[index],
            time=None if self.time is None else self.time[index],
            keys={name: column[index] for name, column in self.keys.items()},
            attributes={name: column[index] for name, column in self.attributes.items()},
            weights=None if self.weights is None else self.weights[index],
            captions={name: column[index] for name, column in self.captions.items()},
        )

    def described_as(self, other: "Rows") -> "Rows":
        """With the columns and weights that the other, the same rows in this order, has besides."""
        added = {name: cells for name, cells in other.columns.items() if name not in self.columns}
        if not added and (other.weights is None or self.weights is not None):
            return self
        weights = other.weights if self.weights is None else self.weights
        return replace(self, attributes={**self.attributes, **added}, weights=weights)

    def disputed_by(self, other: "Rows") -> list[str]:
        """The attributes by which the other, the same rows in this order, groups them otherwise."""

        def differ(ours: Labels, theirs: Labels) -> bool:
            if np.array_equal(ours.codes, theirs.codes):
                return False
            pairs = ours.codes.astype(np.int64) * (len(theirs.names) + 1) + theirs.codes
            return len(np.unique(pairs)) > max(len(np.unique(c.codes)) for c in (ours, theirs))

        shared = sorted(self.attributes.keys() & other.attributes.keys())
        return [name for name in shared if differ(self.attributes[name], other.attributes[name])]

    def check_weights(self, owner: str, judged: BoolArray | None = None) -> None:
        """Only the weights of rows that are judged matter: a future row's may not be known yet."""
        if self.weights is None:
            return
        judged = np.ones(len(self), dtype=np.bool_) if judged is None else judged
        unusable = judged & ~(np.isfinite(self.weights) & (self.weights >= 0))
        if unusable.any():
            raise RefusalError(
                "bad_weight",
                f"{owner} has a negative, missing or infinite weight on {unusable.sum()} of "
                f"{len(self)} rows; each weight must be 0 or more. If a file's column only "
                "has a weight's name, pass `--weight-column none`.",
                self.describe(unusable),
            )
        if not self.weights[judged].any():
            message = f"{owner} has a weight of 0 on every row that could be judged."
            raise RefusalError("bad_weight", message, self.describe(judged))

    @property
    def columns(self) -> Mapping[str, Labels]:
        """Those that the rows can be grouped or sliced by."""
        return {**self.keys, **self.attributes}

    @property
    def identified(self) -> bool:
        return self.time is not None or bool(self.keys)

    @property
    def has_plain_ids(self) -> bool:
        """Whether each row's id follows from its own time and keys."""
        if not self.identified or self.ambiguous:
            return False
        return np.array_equal(self.ids, row_ids(len(self), self.time, self.keys))

    @cached_property
    def timed(self) -> bool:
        """Whether there is more than one time; one constant time is no time."""
        return self.time is not None and bool((self.time != self.time[:1]).any())

    @cached_property
    def span(self) -> tuple[float, float] | None:
        """The first and the last time, as plain numbers."""
        if self.time is None or not len(self):
            return None
        numbers = self.time.view(np.int64) if is_calendar(self.time) else self.time
        return float(numbers.min()), float(numbers.max())

    @property
    def columns_text(self) -> str:
        """What identifies a row, in words. Two tables can be joined when these are equal."""
        names = [f"`{name}`" for name in self.keys]
        if self.time is not None:
            names.insert(0, "date" if is_calendar(self.time) else "time")
        return " + ".join(names) or "position"

    def canonical_order(self) -> IntArray:
        """By time, then by keys: the one order of these rows, however they were shuffled."""
        columns: list[TimeArray] = [column.codes for column in self.keys.values()]
        if self.time is not None:
            columns.insert(0, self.time.view(np.int64) if is_calendar(self.time) else self.time)
        if not columns or _is_sorted(columns):
            return np.arange(len(self))
        return np.lexsort(columns[::-1])

    def positions_of(self, other: "Rows") -> IntArray:
        """Where each of the other's rows is among these; -1 where it is not."""
        if np.array_equal(self.ids, other.ids):
            return np.arange(len(self))
        if not len(self):
            return np.full(len(other), -1)
        return np.asarray(pd.Index(self.ids).get_indexer(other.ids), dtype=np.intp)

    def describe(self, at_fault: BoolArray) -> list[str]:
        """The first few marked rows, as a person would look them up."""
        return self[np.flatnonzero(at_fault)[:SHOWN_ROWS]].names()

    def names(self) -> list[str]:
        if not self.identified:
            return [f"row {number + 1}" for number in self.ids.tolist()]
        columns = [[f"{name}={text}" for text in key.tolist()] for name, key in self.keys.items()]
        if self.time is not None:
            columns.insert(0, [f"time={value}" for value in time_values(self.time)])
        return [", ".join(cells) for cells in zip(*columns, strict=True)]


def row_ids(size: int, time: TimeArray | None, keys: Mapping[str, Labels]) -> HashArray:
    ids = np.zeros(size, dtype=np.uint64) if time is None else time_hashes(time)
    for name, column in sorted(keys.items()):
        ids = combine(ids ^ hash_texts(pa.array([name], pa.large_string())), column.hashes())
    return ids


def _check_columns(
    size: int, time: TimeArray | None, keys: Mapping[str, Labels], owner: str
) -> None:
    gaps = [(name, column.missing) for name, column in keys.items()]
    if time is not None:
        gaps.append(("time", np.isnan(time)))
    for name, missing in gaps:
        if len(missing) != size:
            raise RefusalError(
                "length_mismatch", f"{owner} has {size} rows but {len(missing)} values of `{name}`."
            )
        if missing.any():
            first = [f"row {row + 1}" for row in np.flatnonzero(missing)[:SHOWN_ROWS]]
            raise RefusalError("missing_key", f"{owner} has rows with no `{name}`.", first)


def time_hashes(time: TimeArray) -> HashArray:
    return mix(time.view(np.uint64)) if is_calendar(time) else hash_numbers(time)


def _is_sorted(columns: list[TimeArray]) -> bool:
    tied = np.ones(max(len(columns[0]) - 1, 0), dtype=np.bool_)
    for column in columns:
        if (tied & (column[1:] < column[:-1])).any():
            return False
        tied &= column[1:] == column[:-1]
    return True
