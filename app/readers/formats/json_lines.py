"""JSON Lines: one object a line. Its plain values become text, as a CSV's cells are."""

import re
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from app import limits
from app.readers.cells.column import matches, quoted
from app.readers.cells.table import Table
from app.readers.formats.files import check_limit, check_shape
from app.readers.formats.header import table_of
from app.readers.formats.text import as_utf8
from app.readers.options import ReadOptions
from scoring.errors import RefusalError

# pandas writes a date as milliseconds since 1970. These are the years 1973 to 2286.
_MILLISECONDS = r"^\d{12,13}$"
_NAMES_A_TIME = re.compile(r"(.*_)?(date|time|datetime|timestamp|ds|cutoff|origin)")


def read_json_lines(file: BinaryIO, name: str, options: ReadOptions) -> Table:
    data = file.read(limits.MAX_TRACE_BYTES + 1)
    check_limit(len(data), limits.MAX_TRACE_BYTES, name, "bytes of JSON")
    cells: dict[str, list[str | None]] = {}
    nested: dict[str, None] = {}
    places: list[int] = []
    text = as_utf8(data, name, options.encoding)[0]
    check_shape(text.count(b"\n"), 1, name)
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        for key, value in _record(line, number, name).items():
            if isinstance(value, list | dict):
                nested[key] = None
                continue
            column = cells.setdefault(key, [])
            if len(column) < len(places) or not column:
                check_shape(len(places) + 1, len(cells), name)
                column += [None] * (len(places) - len(column))
            column.append(None if value is None else str(value))
        places.append(number)
    check_shape(len(places), len(cells), name)
    cells = {key: column for key, column in cells.items() if key not in nested}
    columns = [_column(column, len(places)) for column in cells.values()]
    table = table_of(name, list(cells), columns, options, np.array(places, dtype=np.intp))
    return replace(
        table,
        columns={key: _dated(key, values) for key, values in table.columns.items()},
        place_word="line",
        skipped=tuple(nested),
        is_log=True,
    )


def _record(line: bytes, number: int, name: str) -> dict[str, Any]:
    try:
        record = from_json(line)
    except ValueError:
        record = None
    if not isinstance(record, dict):
        shown = f"line {number}: {quoted(line[:200].decode(errors='replace'))}"
        message = f"{name} must have one whole JSON object on each line."
        raise RefusalError("bad_file", message, [shown])
    return record


def _column(cells: list[str | None], size: int) -> pa.ChunkedArray:
    values = pa.array(cells + [None] * (size - len(cells)), pa.string())
    return pa.chunked_array([values.fill_null("")])


def _dated(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    if _NAMES_A_TIME.fullmatch(name) and matches(values, _MILLISECONDS).all():
        return values.cast(pa.int64()).cast(pa.timestamp("ms"))
    return values
