"""Finds the table among what people put around it: titles, blank rows and totals."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.readers.cells.column import flags, listed
from app.readers.cells.numbers import are_numbers, tidy
from app.readers.cells.roles import column_name, fold, loose
from app.readers.cells.table import INDEX, Table
from app.readers.options import ReadOptions
from scoring.arrays import BoolArray, IntArray
from scoring.errors import RefusalError

# How far down a header is looked for.
HEAD_LINES = 100
# How pandas, pyarrow and R name an index that had no name.
_UNNAMED = re.compile(r"|unnamed: [\d.]+|level_0|__index_level_\d+__|\.\.\.\d+")
_WORD = re.compile(r"\s*(?!(na|nan|inf)\s*$)[^\W\d]", re.IGNORECASE)
_VALUE = re.compile(r"[-+.,:/\s]*\d[-+.,:/\s\deE]*")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean):?")


def header_marks(cells: Sequence[str], known: frozenset[str]) -> tuple[int, int]:
    """How much a line looks like the header: its known names, then its words."""
    words = [cell for cell in cells if _WORD.match(cell) or cell.startswith(".")]
    return len(known.intersection(map(loose, words))), len(words)


def find_header(lines: Sequence[Sequence[str]], known: frozenset[str]) -> int | None:
    """None for bare numbers with no header."""
    marks = [header_marks(cells, known) for cells in lines]
    # A row's keys may be words like `mean` too, but its values give it away. Failing a line of
    # known names, take one with a word over each cell of the next.
    ranks = [
        (
            names > 0 and not any(map(_VALUE.fullmatch, cells)),
            1 < words == len(cells) == len(below),
            names,
            words,
        )
        for (names, words), cells, below in zip(marks, lines, [*lines[1:], []], strict=True)
    ]
    best = max(range(len(lines)), key=ranks.__getitem__)
    if marks[best][1]:
        return best
    first = next((row for row, cells in enumerate(lines) if any(cells)), 0)
    numbers = [cell.strip() for cell in lines[first] if cell.strip()]
    # pandas heads an array's columns 0, 1, 2, and leaves a gap over the index.
    below = lines[first + 1 :]
    indexed = bool(below) and lines[first][:1] == [""] and all(any(cells[:1]) for cells in below)
    return first if indexed or numbers == [str(number) for number in range(len(numbers))] else None


def stacked_header(lines: Sequence[Sequence[str]]) -> tuple[list[str], int] | None:
    """The header that pandas writes for columns with several levels, and its last line."""

    def repeats(cells: Sequence[str]) -> bool:
        return len(set(filter(None, cells))) < sum(map(bool, cells))

    ends = [number for number, cells in enumerate(lines, 1) if "".join(cells).strip()]
    lines = [lines[end - 1] for end in ends]
    header, depth = list(lines[0] if lines else ()), 1
    for cells in lines[1:4]:
        if not repeats(header) or len(cells) != len(header) or cells[0]:
            break
        header = ["_".join(filter(None, parts)) for parts in zip(header, cells, strict=True)]
        depth += 1
    if depth == 1 or repeats(header) or len(lines) == depth:
        return None
    # The index has its names on a line of their own.
    below = lines[depth]
    if len(below) == len(header) and not any(a and b for a, b in zip(header, below, strict=True)):
        return [a or b for a, b in zip(header, below, strict=True)], ends[depth]
    return header, ends[depth - 1]


def table_of(
    file: str,
    header: Sequence[str],
    columns: Sequence[pa.ChunkedArray],
    options: ReadOptions,
    places: IntArray | range,
) -> Table:
    names = [column_name(name) for name in header]
    named: list[tuple[str, pa.ChunkedArray]] = []
    index_is_free = INDEX not in names
    for position, (name, values) in enumerate(zip(names, columns, strict=True)):
        if _UNNAMED.fullmatch(name):
            if _blank(values).all():
                continue
            name, index_is_free = (INDEX if index_is_free else f"{INDEX} {position + 1}"), False
        named.append((name, values))
    repeated = [name for name, count in Counter(name for name, _ in named).items() if count > 1]
    if repeated:
        raise RefusalError(
            "ambiguous_column",
            f"{file} has more than one column named {listed(repeated)}; rename or remove the rest.",
        )
    headings = dict(zip(names, map(str.strip, header), strict=True))
    return Table(file, dict(named), options, places, headings=headings)


def without_margins(table: Table) -> Table:
    """Without blank rows or a last row of totals. In a lone column, a blank is a missing value."""
    if len(table.columns) < 2:
        return table
    blank = np.ones(len(table), dtype=np.bool_)
    for values in table.columns.values():
        blank &= _blank(values)
        if not blank.any():
            break
    table = table.keep(~blank)
    if not _ends_in_totals(table):
        return table
    table = replace(table, remarks=(*table.remarks, "a last row of totals left out"))
    return table.keep(np.arange(len(table)) < len(table) - 1)


def _blank(values: pa.ChunkedArray) -> BoolArray:
    if values.type != pa.string():
        return flags(values.is_null())
    return flags(pc.or_(pc.equal(values, ""), pc.utf8_is_space(values)))


def _ends_in_totals(table: Table) -> bool:
    """Whether the last row alone is labelled as a total, and does add up the rows above it."""
    if len(table) < 3:
        return False
    last = {name: values[-1].as_py() for name, values in table.columns.items()}
    label = next((name for name, cell in last.items() if _TOTAL.fullmatch(fold(cell))), None)
    if label is None or pc.index(table.columns[label], last[label]).as_py() < len(table) - 1:
        return False
    for name, values in table.columns.items():
        if last[name].strip() and are_numbers(tidy(values).drop_null()).all():
            numbers = table.numbers(name)
            above = numbers[:-1][np.isfinite(numbers[:-1])]
            sums = [above.sum(), above.sum() / max(above.size, 1)]
            if np.isclose(sums, numbers[-1], rtol=1e-3).any():
                return True
    return False
