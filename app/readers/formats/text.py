"""Bytes as text."""

import codecs
import json
from pathlib import Path

from charset_normalizer import from_bytes

from app import limits
from app.readers.cells.column import quoted
from app.readers.formats.files import check_limit, open_unpacked
from scoring.errors import RefusalError

_UNICODE = ("utf_8", "utf_16", "utf_32")


def as_utf8(data: bytes, name: str, encoding: str | None) -> tuple[bytes, str]:
    """Unicode where the bytes are valid as such, else the stated encoding or Windows-1252."""
    if data.isascii() and b"\0" not in data:
        return data, "ascii"
    usual = json.detect_encoding(data) if b"\0" in data[:4] else "cp1252"
    try:
        wanted = codecs.lookup(encoding or usual).name
    except (LookupError, ValueError):
        raise RefusalError("bad_option", f"`--encoding` {quoted(encoding)} is unknown.") from None
    tried = [wanted] if wanted.startswith("utf") else [*_UNICODE, wanted]
    # A sample of one character leaves nothing to guess from: a table's repeats look like noise.
    match = from_bytes(data, 1, 1, cp_isolation=tried, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match))[:4096]:
        raise RefusalError(
            "bad_encoding",
            f"{name} is not text in UTF-8, UTF-16 or {wanted}; "
            "name its encoding with `--encoding`.",
        )
    return text.removeprefix("\ufeff").encode(), match.encoding


def read_json_bytes(path: Path, name: str) -> bytes:
    with open_unpacked(path, name) as file:
        data = file.read(limits.MAX_TRACE_BYTES + 1)
    check_limit(len(data), limits.MAX_TRACE_BYTES, name, "bytes of JSON")
    return as_utf8(data, name, None)[0]
