"""Keys and classes as text, spelled one way whatever format held them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.readers.cells.column import HEAD, Column, cast_or_none, matches
from app.readers.cells.dates import DATE, WEEKS, is_dated, read_dates
from scoring.labels import Labels, by_value
from scoring.times import TimeArray

_PLAIN_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_HAS_YEAR = r"\d{4}[-/. ]\w+[-/. ]\d|\d[-/. ]+\w+[-/., ]+\d{4}|\w \d+, \d{4}|^\d+/\d+/\d\d$"


def read_labels(column: Column, date_order: str | None) -> Labels:
    if (integers := as_integers(column)) is not None:
        return _of_integers(integers)
    if is_dated(column.values.type) or (column.is_text and _all_dates(column)):
        return date_labels(read_dates(column, date_order))
    names, codes = column.distinct()
    return Labels.from_arrow(_canonical(names))[codes]


def as_integers(column: Column) -> pa.ChunkedArray | None:
    """The column as integers, if that loses nothing. They sort far faster than their texts."""
    values = column.values
    if values.null_count:
        return None
    if pa.types.is_integer(values.type):
        return values
    if values.type != pa.string() or not matches(values[:HEAD], _PLAIN_INTEGER).all():
        return None
    integers = cast_or_none(values, pa.int64())
    return integers if integers is not None and integers.cast(pa.string()) == values else None


def date_labels(dates: TimeArray) -> Labels:
    """ISO 8601, with no clock at midnight."""
    codes, distinct = pd.factorize(dates)
    texts = pa.array(np.datetime_as_string(distinct, unit="us"), pa.string())
    texts = pc.replace_substring_regex(texts, r"(T00:00:00)?\.000000$", "")
    # An empty cell has code -1, which picks the null at the end.
    return Labels.from_arrow(pa.concat_arrays([texts, pa.nulls(1, pa.string())]))[codes]


def _all_dates(column: Column) -> bool:
    def dated(texts: pa.Array | pa.ChunkedArray) -> bool:
        texts = pc.utf8_trim_whitespace(texts.cast(pa.string()))
        return bool(
            (matches(texts, DATE) & matches(texts, _HAS_YEAR) & ~matches(texts, WEEKS)).all()
        )

    return len(column.values) > 0 and dated(column.values[:1]) and dated(column.distinct()[0])


def _of_integers(values: pa.Array | pa.ChunkedArray) -> Labels:
    numbers = values.to_numpy()
    if (numbers[1:] > numbers[:-1]).all():
        codes, distinct = np.arange(numbers.size, dtype=np.int32), numbers
    else:
        codes, distinct = pd.factorize(numbers, sort=True)
    return Labels(codes.astype(np.int32, copy=False), pa.array(distinct).cast(pa.large_string()))


def _canonical(names: pa.Array) -> pa.Array:
    """Trimmed, composed, and with 6.0 as 6 and TRUE as true; null where empty."""
    if pa.types.is_floating(names.type):
        names = pc.if_else(pc.is_nan(names), None, names)
        whole = pc.and_(pc.equal(pc.floor(names), names), pc.less(pc.abs(names), 2.0**63))
        integers = pc.if_else(whole, names, 0).cast(pa.int64(), safe=False)
        names = pc.if_else(whole, integers.cast(pa.large_string()), names.cast(pa.large_string()))
        return by_value(names)
    texts = pc.utf8_trim_whitespace(names.cast(pa.large_string()))
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pa.array(texts.to_pandas().str.normalize("NFC"), pa.large_string())
    texts = by_value(texts)
    truth = pc.is_in(texts, pa.array(["True", "TRUE", "False", "FALSE"]))
    if pc.any(truth).as_py():
        texts = pc.if_else(truth, pc.ascii_lower(texts), texts)
    return pc.if_else(pc.equal(texts, ""), None, texts)
