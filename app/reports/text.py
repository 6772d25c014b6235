"""A report for the terminal: plain text, 100 columns wide."""

import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from app.reports.blocks import Item, Outline, TableColumn, printable

WIDTH = 100
_INDENT = _GAP = "  "
# A longer label gets a line to itself, so that it does not squeeze every text beside it.
_WIDEST_LABEL = 28
# Any space but those in "p = 0.03".
_BREAK = re.compile(r"(?<! [=<]) (?![=<] )")


def as_text(report: Outline) -> str:
    lines = _wrapped(report.headline, "")
    if report.status:
        lines.append(f"Status: {report.status}")
    for section in report.sections:
        lines += ["", section.title, *_items(section.items), *_table(section.columns)]
    if report.links:
        alone = len(report.links) == 1
        lines += ["", *(url if alone else f"{url}  {printable(who)}" for who, url in report.links)]
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _wrapped(text: str, lead: str) -> list[str]:
    """Breaks at spaces only, so that names and addresses can be copied whole."""
    first, *words = _BREAK.split(printable(text))
    lines = [lead + first]
    for word in words:
        if cell_len(lines[-1]) + 1 + cell_len(word) <= WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(" " * cell_len(lead) + word)
    return lines


def _padded(text: str, width: int, *, right: bool = False) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _items(items: Sequence[Item]) -> Iterator[str]:
    labels = [printable(item.label) for item in items]
    mark_width = max((len(item.mark) for item in items), default=0)
    label_width = min(max(map(cell_len, labels), default=0), _WIDEST_LABEL)
    bulleted = len(items) > 1 and not mark_width + label_width
    for item, label in zip(items, labels, strict=True):
        cells = [(item.mark, mark_width), (label, label_width)]
        lead = _INDENT + "".join(_padded(text, width) + _GAP for text, width in cells if width)
        if cell_len(label) > label_width:
            yield lead
            lead = " " * (cell_len(lead) - cell_len(label) + label_width)
        yield from _wrapped(item.text, f"{lead}- " if bulleted else lead)


def _table(columns: Sequence[TableColumn]) -> Iterator[str]:
    """Columns that do not fit go on below, beside the rows' names again."""
    if not columns:
        return
    names, *others = map(_aligned, columns)
    parts, too_wide = [[names]], not _fits([names, *others])
    for column, cells in zip(columns[1:], others, strict=True):
        ends_part = (too_wide and column.opens_group) or not _fits([*parts[-1], cells])
        if ends_part and len(parts[-1]) > 1:
            parts.append([names])
        parts[-1].append(cells)
    for place, part in enumerate(parts):
        if place:
            yield ""
        for row in zip(*part, strict=True):
            if not place or "".join(row[1:]).strip():
                yield _INDENT + _GAP.join(row)


def _fits(columns: Sequence[Sequence[str]]) -> bool:
    return cell_len(_INDENT + _GAP.join(cells[0] for cells in columns)) <= WIDTH


def _aligned(column: TableColumn) -> list[str]:
    cells = [printable(cell) for cell in (column.title, *column.cells)]
    width = max(map(cell_len, cells))
    return [_padded(cell, width, right=column.numeric) for cell in cells]
