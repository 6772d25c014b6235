"""Excel workbooks (.xlsx)."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from datetime import date, time
from typing import BinaryIO

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from app import limits
from app.readers.cells.column import listed
from app.readers.cells.roles import fold, known_names
from app.readers.cells.table import Table
from app.readers.formats.files import check_limit, check_shape, check_size, damaged
from app.readers.formats.header import (
    HEAD_LINES,
    find_header,
    header_marks,
    table_of,
    without_margins,
)
from app.readers.options import ReadOptions
from scoring.errors import RefusalError
from scoring.labels import label_text

Sheet = list[list[str]]
Corners = tuple[tuple[int, int], tuple[int, int]]
_REFERENCE = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)(\d+)""")
_CELL = re.compile(rb"<(?:\w+:)?c[\s>/]")
_ROW_END = re.compile(rb"</(?:\w+:)?row\s*>")
_STRING_END = re.compile(rb"</(?:\w+:)?si\s*>")
_SHARED = re.compile(rb"""\bt\s*=\s*["']s["']""")


def read_workbook(file: BinaryIO, name: str, options: ReadOptions) -> Table:
    data = file.read()
    known = known_names(options)
    try:
        _check_unpacked(data, name)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            title = _choose_sheet(book, name, options.sheet, known)
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
            lines, merged = _cells(sheet), sheet.merged_cell_ranges
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise damaged(name, "xlsx") from None
    at = find_header(lines[:HEAD_LINES], known) if lines else None
    first = 0 if at is None else at + 1
    if first >= len(lines):
        raise RefusalError("no_rows", f"Sheet {listed([title])} of {name} has no rows.")
    check_shape(len(lines), len(lines[0]), name)
    _fill_merged(lines, merged, first, name)
    header = [str(number) for number in range(len(lines[0]))] if at is None else lines[at]
    columns = [pa.chunked_array([cells], pa.string()) for cells in zip(*lines[first:], strict=True)]
    places = range(first + 1, len(lines) + 1)
    return without_margins(
        replace(
            table_of(name, header, columns, options, places), remarks=(f"sheet {listed([title])}",)
        )
    )


def _check_unpacked(data: bytes, name: str) -> None:
    """A sheet is loaded as a full rectangle, with its own copy of each shared string."""
    cells = uses = longest = 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), name)
        if "xl/workbook.xml" not in archive.namelist():
            raise RefusalError("bad_file", f"{name} is a zip archive but not an .xlsx workbook.")
        for part in archive.infolist():
            # Python stops at the size that a part declares, and fails it if there was more.
            with archive.open(part) as opened:
                xml = opened.read(part.file_size + 1)
            if part.filename.lower().endswith("sharedstrings.xml"):
                longest = max(longest, *map(len, _STRING_END.split(xml)))
            elif b"sheetData" in xml:
                cells += _rectangle(xml)
                uses += sum(1 for _ in _SHARED.finditer(xml))
            check_limit(cells, limits.MAX_SHEET_CELLS, name, "cells")
    check_size(uses * longest // 4, name)


def _rectangle(xml: bytes) -> int:
    rows, letters = 1, b""
    for match in _REFERENCE.finditer(xml):
        rows = max(rows, int(match[2]))
        if len(match[1]) >= len(letters):
            letters = max(letters.rjust(len(match[1])), match[1].upper())
    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[-8:])))
    # Cells need not say where they are.
    lines = _ROW_END.split(xml)
    return max(rows, len(lines) - 1) * max(width, *(len(_CELL.findall(line)) for line in lines))


def _choose_sheet(
    book: CalamineWorkbook, name: str, wanted: str | None, known: frozenset[str]
) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is not None and len(sheets) > 1:
        found = [sheet.name for sheet in sheets if fold(sheet.name) == fold(wanted)]
    elif len(titles) > 1:
        found = [title for title in titles if _has_header(book, title, known)]
    else:
        found = titles
    if len(found) != 1:
        raise RefusalError(
            "ambiguous_sheet", f"{name} has the sheets {listed(titles)}; name one with `--sheet`."
        )
    return found[0]


def _fill_merged(lines: Sheet, merged: list[Corners], first: int, name: str) -> None:
    """pandas, like many people, merges a date or a key down over the rows that share it."""
    filled = 0
    for (top, left), (bottom, right) in merged:
        if top >= first and left == right < len(lines[0]):
            below = lines[top + 1 : bottom + 1]
            check_limit(filled := filled + len(below), limits.MAX_SHEET_CELLS, name, "cells")
            for cells in below:
                cells[left] = lines[top][left]
    if filled:
        check_size(sum(len(cell) for cells in lines for cell in cells), name)


def _has_header(book: CalamineWorkbook, title: str, known: frozenset[str]) -> bool:
    lines = _cells(book.get_sheet_by_name(title, load_merged_cells=False), HEAD_LINES)
    return any(header_marks(cells, known)[0] for cells in lines[:-1])


def _cells(sheet: CalamineSheet, most: int | None = None) -> Sheet:
    lines = sheet.to_python(skip_empty_area=False, nrows=most)
    return [list(map(_text, cells)) for cells in lines]


def _text(cell: object) -> str:
    if isinstance(cell, date | time):
        return cell.isoformat()
    return label_text(cell) if isinstance(cell, bool | float) else str(cell)
