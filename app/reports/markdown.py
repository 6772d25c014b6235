"""A report for a pull request, in GitHub Flavored Markdown.

Whatever could be taken for markup goes in a code span. Backslashes would not do: GitHub finds
mentions, issue references and emoji after it has removed them.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from urllib.parse import quote

from app.reports.blocks import Item, Outline, Section, TableColumn, printable

# GitHub takes 65,536 characters in a comment; the rest is left for whoever posts it.
MAX_BYTES = 60_000
_MARKUP = re.compile(
    r"""[\\`*\[\]>&|~\#@$!{}^] | <. | .< | [:%][^\s.,;)] | www\. | gh-\d
    | \b(?=\d*[a-f])[\da-f]{7,40}\b | (?<![^\W_])_ | _(?![^\W_])""",
    re.VERBOSE | re.IGNORECASE,
)
_STARTS_BLOCK = re.compile(r"[-+=]+|\d+[.)]|<|/.*")


def as_markdown(report: Outline) -> str:
    """Where the whole is too long for a comment, every list is cut to the same length."""
    most = max(len(report.names), *(len(section.items) for section in report.sections))
    writer = _Writer(report.names)
    while len((page := writer.page(report, most)).encode()) > MAX_BYTES and most:
        most //= 2
    return page


class _Writer:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = {printable(name) for name in names}
        known = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        self.pieces = re.compile(rf"'({known})'|`([^`]+)`|(\((?=['`])|\s+|\S+)")

    def page(self, report: Outline, most: int) -> str:
        parts = [f"### {self.inline(report.headline)}"]
        if report.status:
            parts.append(f"Status: **{report.status}**")
        parts += [self.section(each, most) for each in report.sections if not each.detail]
        if details := [self.section(each, most) for each in report.sections if each.detail]:
            parts += ["<details><summary>Checks and details</summary>", *details, "</details>"]
        links = [
            f"[Verdict on {_code(printable(name))}](<{quote(url, safe=':/%[]')}>)"
            for name, url in report.links[:most]
        ]
        return "\n\n".join([*parts, ", ".join(links)]).rstrip() + "\n"

    def section(self, section: Section, most: int) -> str:
        lines = [*map(self.item, section.items[:most]), *self.table(section.columns, most)]
        size = len(section.columns[0].cells) if section.columns else len(section.items)
        if size > most:
            lines += ["", f"And {size - most:,} more, which the text report has."]
        return "\n".join([f"**{self.inline(section.title)}**", "", *lines])

    def item(self, item: Item) -> str:
        label = self.inline(item.label)
        if item.mark:
            label += f" (**{item.mark}**)" if item.mark != "passed" else " (passed)"
        return f"- {label}{': ' if label else ''}{self.inline(item.text)}"

    def table(self, columns: Sequence[TableColumn], most: int) -> Iterator[str]:
        cells = (
            [
                column.title,
                "--:" if column.numeric else ":--",
                *(cell if column.numeric else self.inline(cell) for cell in column.cells[:most]),
            ]
            for column in columns
        )
        for row in zip(*cells, strict=True):
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"

    def inline(self, text: str) -> str:
        text = printable(text)
        if text in self.names:
            return _code(text)
        pieces = [
            (name or code or word, bool(name or code or _MARKUP.search(word)))
            for name, code, word in self.pieces.findall(text.strip())
        ]
        if pieces and _STARTS_BLOCK.fullmatch(pieces[0][0]):
            pieces[0] = (pieces[0][0], True)
        # Two code spans that touched would read as one with a longer fence.
        runs = groupby(pieces, key=lambda piece: piece[1])
        return "".join(
            (_code if is_code else str)("".join(piece for piece, _ in run)) for is_code, run in runs
        )


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
