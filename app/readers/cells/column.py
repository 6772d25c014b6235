"""One column of a file, with what a refusal needs to point at its cells."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoring.arrays import BoolArray, IntArray
from scoring.errors import RefusalError
from scoring.rows import SHOWN_ROWS

# Enough cells to see how a column is written.
HEAD = 1000
_LISTED = 12
# How many columns a note names in one list.
NOTED = 100
_SHOWN_CHARACTERS = 40


@dataclass(frozen=True, eq=False)
class Column:
    file: str
    name: str
    values: pa.ChunkedArray
    # Where a person finds each value: its line in a text file, else its row.
    places: IntArray | range
    place_word: str

    @property
    def is_text(self) -> bool:
        kind = self.values.type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        return kind in (pa.string(), pa.large_string())

    def distinct(self) -> tuple[pa.Array, IntArray]:
        """The distinct values, and each cell's position among them; a null counts as a value."""
        encoded = self.values.dictionary_encode().combine_chunks()
        names = pa.concat_arrays([encoded.dictionary, pa.nulls(1, encoded.dictionary.type)])
        codes = encoded.indices.cast(pa.int32()).fill_null(len(names) - 1).to_numpy()
        # A dictionary that came with the file keeps values that no cell has any more.
        used = np.zeros(len(names), dtype=np.bool_)
        used[codes] = True
        if used[:-1].all():
            return names[: int(used.sum())], codes
        return names.filter(used), (np.cumsum(used, dtype=np.int32) - 1)[codes]

    def refusal(self, code: str, problem: str, at_fault: BoolArray) -> RefusalError:
        """`problem` completes the sentence "Column `x` of f.csv ..."."""
        rows = np.flatnonzero(at_fault)[:SHOWN_ROWS]
        texts = self.values.take(rows).cast(pa.string()).to_pylist()
        cells = [
            f"{self.place_word} {self.places[row]}: {quoted(text)}"
            for row, text in zip(rows.tolist(), texts, strict=True)
        ]
        return RefusalError(code, f"Column `{self.name}` of {self.file} {problem}.", cells)


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> BoolArray:
    return flags(pc.match_substring_regex(texts, pattern))


def flags(mask: pa.Array | pa.ChunkedArray) -> BoolArray:
    return np.asarray(mask.fill_null(False).to_numpy(zero_copy_only=False), dtype=np.bool_)


def cast_or_none(texts: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array | None:
    try:
        # Arrow goes on to the end after a failure, and slowly, so try the first cells first.
        texts[:HEAD].cast(kind)
        return texts.cast(kind)
    except pa.ArrowInvalid:
        return None


def quoted(value: object) -> str:
    text = "" if value is None else str(value)
    return repr(text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}...")


def counted(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows:,} rows"


def listed(names: Iterable[str], most: int = _LISTED) -> str:
    shown = [f"`{quoted(name)[1:-1]}`" for name in islice(names, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown) or "none"


def not_used(names: Collection[str]) -> str:
    """The end of a note on how a file was read."""
    return f"; not used: {listed(names, NOTED)}" if names else ""
