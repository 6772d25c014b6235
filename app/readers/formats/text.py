"""Bytes as text."""

import codecs
from pathlib import Path

from charset_normalizer import from_bytes

from app import limits
from app.readers.cells.column import quoted
from app.readers.formats.files import check_limit, open_unpacked
from scoring.errors import RefusalError

# Characters enough to tell text from a binary file.
_START = 4096


def as_utf8(data: bytes, name: str, encoding: str | None) -> tuple[bytes, str]:
    """Unicode where the bytes are valid as such, else the stated encoding or Windows-1252."""
    other = _codec(encoding or "cp1252")
    allowed = [other] if other.startswith("utf-16") else ["utf-8", "utf-16", "utf-32", other]
    # An empty sample leaves nothing to guess from: a table's repeats and symbols look like noise.
    text = from_bytes(data, 1, 0, cp_isolation=allowed, preemptive_behaviour=False).best()
    if text is None or "\0" in str(text)[:_START]:
        raise RefusalError(
            "bad_encoding",
            f"{name} is not text in UTF-8, UTF-16 with a byte-order mark, or {other}; "
            "name its encoding with `--encoding`.",
        )
    return text.output(), text.encoding


def _codec(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise RefusalError("bad_option", f"`--encoding` {quoted(encoding)} is unknown.") from None


def read_json_bytes(path: Path, name: str) -> bytes:
    with open_unpacked(path, name) as file:
        data = file.read(limits.MAX_TRACE_BYTES + 1)
    check_limit(len(data), limits.MAX_TRACE_BYTES, name, "bytes of JSON")
    return as_utf8(data, name, None)[0]
