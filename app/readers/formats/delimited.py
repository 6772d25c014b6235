"""CSV, TSV and their relatives. Every cell is read as text; its role decides what it becomes."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from app.readers.cells.column import quoted
from app.readers.cells.roles import known_names
from app.readers.cells.table import Table
from app.readers.formats.files import arrow_copy, check_shape
from app.readers.formats.header import (
    HEAD_LINES,
    find_header,
    header_marks,
    stacked_header,
    table_of,
    without_margins,
)
from app.readers.formats.text import as_utf8
from app.readers.options import ReadOptions
from scoring.errors import RefusalError

# In order of preference.
_SEPARATORS = ("\t", ";", ",", "|", " ")
_NO_SEPARATOR = "\x1f"
_NOT_DATA = re.compile(r"\s*(#|```|[\s,;\x1a]*$)")
_HEAD_BYTES = 1 << 22
_LONG_LINE = 1 << 12


def read_delimited(data: bytes, name: str, options: ReadOptions) -> Table:
    data, encoding = as_utf8(data, name, options.encoding)
    head = _head(data)
    if not any(line.strip() for line in head):
        raise RefusalError("no_rows", f"{name} is empty.")
    known = known_names(options)
    separators = [each for each in _SEPARATORS if any(each in line for line in head)]
    separators.append(_NO_SEPARATOR)
    splits = {separator: _split(head, separator) for separator in separators}
    separator = max(splits, key=lambda each: _fitness(splits[each], known, each))
    lines = splits[separator]
    at = find_header(lines, known)
    header = lines[at] if at is not None else [str(n) for n in range(max(map(len, lines)))]
    skipped = 0 if at is None else at + 1
    header, skipped = stacked_header(lines) or (header, skipped)
    header = _completed(header, lines[skipped:], separator)
    check_shape(_count_lines(data), len(header), name)
    body = arrow_copy(data)[sum(len(line.encode()) for line in head[:skipped]) :]
    body = body[: max(0, body.size - _trailing_line_ends(data))]
    if not body.size:
        raise RefusalError("no_rows", f"{name} has a header but no rows.")
    quotes = b'"' in data
    del data
    cells = _parse(body, name, separator, len(header), skipped, quotes=quotes)
    spaced = any(f'{separator} "' in line for line in head)
    columns = [_unquoted(values) for values in cells.columns] if spaced else cells.columns
    places = range(skipped + 1, skipped + 1 + cells.num_rows)
    remarks = ("encoding cp1252",) if encoding == "cp1252" else ()
    table = table_of(name, header, columns, options, places)
    return without_margins(replace(table, place_word="line", separator=separator, remarks=remarks))


def _completed(header: list[str], lines: list[list[str]], separator: str) -> list[str]:
    """With the unnamed cell that every line has more: a last separator's, or R's row number."""
    lines = [cells for cells in lines if cells]
    if {len(cells) for cells in lines} != {len(header) + 1}:
        return header
    if not any(cells[-1] for cells in lines):
        return [*header, ""]
    numbers = {cells[0] for cells in lines if cells[0].isdigit()}
    # Between commas, the cell is more likely the rest of a number with a decimal comma.
    return ["", *header] if len(numbers) == len(lines) and separator != "," else header


def _head(data: bytes) -> list[str]:
    """The first lines, with their line ends; fewer of them where they are very long."""
    text = io.StringIO(data[:_HEAD_BYTES].decode(errors="ignore"), newline="")
    lines: list[str] = []
    for line in islice(text, HEAD_LINES):
        lines.append(line)
        if sum(len(each) > _LONG_LINE for each in lines) == 3:
            break
    return lines


def _split(head: list[str], separator: str) -> list[list[str]]:
    """One list of cells a line. A comment has none, and nor has a line that cannot be split."""
    lines = []
    for line in head:
        try:
            cells = next(
                csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t")
            )
        except csv.Error:
            cells = []
        lines.append([] if re.match(r"#($|[\s#])|```|sep=.\s*$", line) else cells)
    return lines


def _fitness(
    lines: list[list[str]], known: frozenset[str], separator: str
) -> tuple[bool, int, bool, float]:
    """A separator is right if it splits the header as it splits most of the lines below."""
    at = find_header(lines, known)
    widths = Counter(len(cells) for cells in lines[at or 0 :] if any(cells))
    if not widths:
        return False, 0, False, 0.0
    width = widths.most_common(1)[0][0] if at is None else len(lines[at])
    share = widths[width] / widths.total()
    names = 0 if at is None else header_marks(lines[at], known)[0]
    regular = share > 0.5
    if width == 1:
        # A lone column must not win for being regular, except over a comma in its numbers.
        return regular and names > 0, names, False, share
    return regular and (separator != " " or share == 1), names, True, share


def _count_lines(data: bytes) -> int:
    blocks = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // _HEAD_BYTES)
    count = sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)
    if b"\r" in data:
        count += data.count(b"\r") - data.count(b"\r\n")
    return count


def _trailing_line_ends(data: bytes) -> int:
    tail = data[-_HEAD_BYTES:]
    return len(tail) - len(tail.rstrip(b"\r\n"))


def _parse(
    body: pa.Buffer, name: str, separator: str, width: int, skipped: int, *, quotes: bool
) -> pa.Table:
    names = [str(position) for position in range(width)]
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if _NOT_DATA.match(row.text):
            return "skip"
        ragged.append(row)
        return "error"

    # Only a single thread knows line numbers, so it takes the second look at an irregular file.
    for handler in (None, on_ragged):
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(body),
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    use_threads=handler is None,
                    block_size=max(_HEAD_BYTES, width * 4096),
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=quotes,
                    ignore_empty_lines=False,
                    invalid_row_handler=handler,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            continue
    raise RefusalError(
        "bad_file",
        f"{name} has lines that do not have the {width} cells of its header; "
        "look for a stray separator or quote, or a note under the table.",
        [f"line {row.number + skipped}: {quoted(row.text)}" for row in ragged],
    )


def _unquoted(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow keeps the quotes of a cell that has a space before them."""
    return pc.replace_substring_regex(values, r'^ +"([^"]*)" *$', r"\1")
