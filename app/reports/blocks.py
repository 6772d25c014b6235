"""What a report is made of, whichever way it is written out. All text in it is plain."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Item:
    text: str
    label: str = ""
    # One word on how it went, such as `passed` or `tie`.
    mark: str = ""


@dataclass(frozen=True)
class TableColumn:
    title: str
    cells: Sequence[str]
    numeric: bool = True
    # A table that is too wide is best broken before this column.
    opens_group: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[Item] = ()
    # The first column names the rows.
    columns: Sequence[TableColumn] = ()
    # A reader who wants only the decision may skip it.
    detail: bool = False


@dataclass(frozen=True)
class Outline:
    headline: str
    # Of a report's only verdict; several have theirs among the reasons.
    status: str
    sections: Sequence[Section]
    # The fits' names, as they may turn up in any text.
    names: Sequence[str]
    # Each stored verdict's challenger and the address of its page.
    links: Sequence[tuple[str, str]]


def filled(columns: Sequence[TableColumn]) -> list[TableColumn]:
    return [column for column in columns if any(column.cells)]


def printable(text: str) -> str:
    """Control and direction characters are spelled out, so that nothing acts on them."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def shortened(text: str, most: int = 60) -> str:
    """The middle goes, since versions of one model differ at the end."""
    if len(text) <= most:
        return text
    return f"{text[: most - most // 3 - 1]}\N{HORIZONTAL ELLIPSIS}{text[-(most // 3) :]}"
