"""Numbers as people write them: with either decimal mark, and with or without thousands marks."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.readers.cells.column import HEAD, Column, cast_or_none, flags, matches
from scoring.arrays import BoolArray, FloatArray

MISSING = pa.array(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"])
_SPACES = r" '\x{a0}\x{202f}\x{2009}\x{2019}"


def _number(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+)"
    return rf"^[-+]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"


_SPELLING = {"point": _number(".", ","), "comma": _number(",", ".")}
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def read_numbers(column: Column, usual: Callable[[], str | None]) -> FloatArray:
    """NaN where a cell is empty. `usual` gives the file's mark, for cells that do not show one."""
    if not column.is_text:
        return _typed(column)
    if pa.types.is_dictionary(column.values.type):
        texts, codes = column.distinct()
    else:
        texts, codes = column.values, slice(None)  # type: ignore[assignment]
    if (plain := _plain(texts)) is not None:
        return plain[codes]
    texts = tidy(texts)
    fits = {mark: _spelled(texts, mark) for mark in _SPELLING}
    unread = ~(fits["point"] | fits["comma"])
    if unread.any():
        problem = "holds text where a number is due; correct or empty those cells"
        raise column.refusal("bad_number", problem, unread[codes])
    mark = max(fits, key=lambda mark: fits[mark].sum())
    if not fits[mark].all():
        problem = f"has numbers without the decimal {mark} that its others have"
        raise column.refusal("bad_number", problem, ~fits[mark][codes])
    if fits["point"].all() and fits["comma"].all():
        doubtful = matches(texts, _EITHER_WAY)
        settled = usual() if doubtful.any() else mark
        if settled is None:
            problem = (
                "has numbers whose mark may be a decimal or a thousands mark; "
                "pass `--decimal point` or `--decimal comma`"
            )
            raise column.refusal("ambiguous_number", problem, doubtful[codes])
        mark = settled
    thousands = "," if mark == "point" else "."
    bare = pc.replace_substring_regex(texts, f"[{thousands}{_SPACES}]", "")
    return _floats(pc.replace_substring(bare, ",", "."))[codes]


def decimal_mark(
    columns: Iterable[Column], separator: str | None, stated: str | None
) -> str | None:
    """The mark that a file's first cells show, else the stated one; None if that leaves it open.

    The stated mark comes second because it is said once for a round, whose files may differ.
    """
    heads = [column.values[:HEAD].cast(pa.string()) for column in columns if column.is_text]
    texts = tidy(pa.chunked_array([part for head in heads for part in head.chunks], pa.string()))
    point, comma = _spelled(texts, "point"), _spelled(texts, "comma")
    shown = {"point": (point & ~comma).any(), "comma": (comma & ~point).any()}
    if shown["point"] != shown["comma"]:
        return "point" if shown["point"] else "comma"
    # Semicolons are the separator of the places that write 1.234 for a thousand and more.
    if separator == ";" or (point & matches(texts, ",")).any():
        return stated
    # A workbook's numbers have a point in any language.
    return "point" if separator is None else stated or "point"


def are_numbers(texts: pa.Array | pa.ChunkedArray) -> BoolArray:
    """Which of these tidied texts spell a number."""
    return matches(texts, "|".join(_SPELLING.values()))


def tidy(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Trimmed, in lower case, and null where a cell says that it has no value."""
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
    texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
    return pc.if_else(pc.is_in(texts, MISSING), None, texts)


def _spelled(texts: pa.Array | pa.ChunkedArray, mark: str) -> BoolArray:
    return flags(pc.match_substring_regex(texts, _SPELLING[mark]).fill_null(True))


def _plain(texts: pa.Array | pa.ChunkedArray) -> FloatArray | None:
    """The quick way, for numbers as programs write them."""
    blank = pc.is_in(texts, pa.array(["", "NA"]))
    cells = pc.if_else(blank, None, texts) if pc.any(blank).as_py() else texts
    parsed = cast_or_none(cells, pa.float64())
    if parsed is None:
        return None
    head = texts[:HEAD]
    shows_point = (matches(head, r"\.") & ~matches(head, _EITHER_WAY)).any()
    if shows_point or not pc.any(pc.match_substring(texts, ".")).as_py():
        return _floats(parsed)
    return None


def _typed(column: Column) -> FloatArray:
    kind = column.values.type
    if pa.types.is_decimal(kind):
        # Through text, which rounds as a CSV of the same values would.
        return _floats(column.values.cast(pa.string()))
    if not is_numeric(kind) and kind not in (pa.bool_(), pa.null()):
        every = np.ones(len(column.values), dtype=np.bool_)
        raise column.refusal("bad_number", f"holds {kind} where numbers are due", every)
    return _floats(column.values)


def is_numeric(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _floats(values: pa.Array | pa.ChunkedArray) -> FloatArray:
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
