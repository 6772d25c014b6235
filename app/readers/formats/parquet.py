"""Parquet files."""

import json
import re
from dataclasses import replace
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from app import limits
from app.readers.cells.table import Table
from app.readers.formats.files import arrow_copy, check_limit, check_shape, check_size, damaged
from app.readers.formats.header import table_of
from app.readers.formats.parquet_pages import pages
from app.readers.options import ReadOptions

_PERIOD = "pandas.period"
_WIDEST_CELL = 32
_MOST_PAGES = 1_000_000


def read_parquet(file: BinaryIO, name: str, options: ReadOptions) -> Table:
    try:
        source = arrow_copy(file.read())
        metadata = pq.read_metadata(pa.BufferReader(source))
        cells = _cells(source, metadata, name)
        cells.validate(full=True)
        columns = list(map(_dated, map(_plain, cells.columns), cells.schema))
        check_size(sum(map(_text_bytes, columns)), name)
    except (pa.ArrowException, OSError, TypeError, ValueError):
        raise damaged(name, "Parquet") from None
    header = [_flat(heading) for heading in cells.column_names]
    table = table_of(name, header, columns, options, range(1, cells.num_rows + 1))
    fields = dict.fromkeys(column.path.split(".")[0] for column in metadata.schema)
    flat = {heading.split(".")[0] for heading in cells.column_names}
    return replace(table, skipped=tuple(field for field in fields if field not in flat))


def _flat(heading: str) -> str:
    """pandas writes the levels of a column's name as a tuple."""
    if not re.fullmatch(r"\('.*'\)", heading):
        return heading
    return "_".join(filter(None, heading[2:-2].split("', '")))


def _dated(values: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """pandas' periods, which it stores as counts, as their first days."""
    marks = field.metadata or {}
    if isinstance(field.type, pa.ExtensionType) and field.type.extension_name == _PERIOD:
        frequency = field.type.freq
    elif marks.get(b"ARROW:extension:name") == _PERIOD.encode():
        frequency = dict(json.loads(marks.get(b"ARROW:extension:metadata", b"{}"))).get("freq")
    else:
        return values
    counts = values.fill_null(pd.NaT.value).to_numpy()
    return pa.chunked_array(
        [pa.array(pd.PeriodIndex.from_ordinals(counts, freq=frequency).start_time)]
    )


def _cells(source: pa.Buffer, metadata: pq.FileMetaData, name: str) -> pa.Table:
    """The columns that hold one plain value a row."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    check_shape(sum(group.num_rows for group in groups), metadata.num_columns, name)
    flat = [
        (column, [group.column(place) for group in groups])
        for place, column in enumerate(metadata.schema)
        if column.path == column.name and column.length <= _WIDEST_CELL
    ]
    largest = _check_pages(source, [chunk for _, chunks in flat for chunk in chunks], name)
    texts = {column.name: chunks for column, chunks in flat if column.physical_type == "BYTE_ARRAY"}
    deltas = [
        text
        for text, chunks in texts.items()
        if any(each.startswith("DELTA") for chunk in chunks for each in chunk.encodings)
    ]
    # Text stays in its dictionary: that is faster, and one long text cannot be multiplied.
    kept = [text for text in texts if text not in deltas]
    reader = pq.ParquetFile(pa.BufferReader(source), metadata=metadata, read_dictionary=kept)
    cells = reader.read([column.name for column, _ in flat if column.name not in deltas])
    # Arrow cannot do so for delta encodings. There, any one text may be as long as its chunk.
    size, step = 0, max(1, limits.MAX_UNPACKED_BYTES // largest)
    for text in deltas:
        parts = []
        for batch in reader.iter_batches(min(step, 1 << 16), columns=[text]):
            parts.append(batch.column(0))
            check_size(size := size + batch.nbytes, name)
        cells = cells.append_column(text, pa.chunked_array(parts).cast(pa.string()))
    return cells


def _check_pages(source: pa.Buffer, chunks: list[pq.ColumnChunkMetaData], name: str) -> int:
    """Returns the unpacked size of the largest chunk."""
    size = cells = count = 0
    largest = 1
    for chunk in chunks:
        before = size
        for page in pages(source, chunk):
            check_limit(count := count + 1, _MOST_PAGES, name, "pages")
            check_limit(cells + page.values, limits.MAX_CELLS, name, "cells")
            check_size(size := size + page.size, name)
            cells += 0 if page.is_dictionary else page.values
        largest = max(largest, size - before)
    return largest


def _text_bytes(values: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(values.type):
        return 0
    sizes = (pc.binary_length(part.dictionary).take(part.indices) for part in values.chunks)
    return sum(pc.sum(size, min_count=0).as_py() for size in sizes)


def _plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """As one of the types that the readers of numbers, times and text take."""
    if isinstance(values.type, pa.BaseExtensionType):
        values = pa.chunked_array(
            [part.storage for part in values.chunks], values.type.storage_type
        )
    kind = values.type
    if pa.types.is_fixed_size_binary(kind) and not pa.types.is_decimal(kind):
        return pa.chunked_array(
            [values.to_pandas().map(bytes.hex, na_action="ignore")], pa.string()
        )
    if pa.types.is_dictionary(kind):
        if pa.types.is_primitive(kind.value_type):
            return values.cast(kind.value_type)
        return values.cast(pa.dictionary(pa.int32(), pa.string()))
    if pa.types.is_time(kind) or pa.types.is_null(kind) or pa.types.is_string_view(kind):
        return values.cast(pa.string())
    if pa.types.is_duration(kind):
        return values.cast(pa.duration("s"), safe=False).cast(pa.int64())
    return values.cast(pa.float32()) if pa.types.is_float16(kind) else values
