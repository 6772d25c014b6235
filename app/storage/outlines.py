"""Outlines as bytes: a CRC-32, the lengths of the two arrays, those arrays, and the rest."""

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Select

# The standard library's CRC-32 takes ten times as long, and a round checks a whole reign's.
from zlib_ng.zlib_ng import crc32

from app.storage.database import Transaction
from gate.reuse.outline import Outline

_CHECKSUM, _SHAPE = struct.Struct("<I"), struct.Struct("<II")
_HEADER = _CHECKSUM.size + _SHAPE.size
_FETCHED_AT_ONCE, _GROUP_BYTES = 16, 1 << 18
Passes = Callable[[Sequence[Outline]], list[bool]]


def write(outline: Outline) -> bytes:
    shape = _SHAPE.pack(len(outline.halves), len(outline.starts))
    content = shape + outline.halves.tobytes() + outline.starts.tobytes() + outline.rest
    return _CHECKSUM.pack(crc32(content)) + content


def screened(
    tx: Transaction, query: Select[Any, Any], passes: Passes
) -> Iterator[tuple[Any, Outline | None]]:
    """Of a query of keys and outlines, those that pass or have none. Few are in memory at once."""
    for group in _groups(tx, query):
        known = [outline for _, outline in group if outline]
        passed = iter(passes(known) if known else ())
        yield from ((key, outline) for key, outline in group if outline is None or next(passed))


def _groups(tx: Transaction, query: Select[Any, Any]) -> Iterator[list[tuple[Any, Outline | None]]]:
    group, size = [], 0
    for key, data in tx.execute(query, execution_options={"yield_per": _FETCHED_AT_ONCE}):
        group.append((key, _read(data or b"")))
        size += len(data or b"")
        if size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    yield group


def _read(data: bytes) -> Outline | None:
    """A damaged one counts as none, so its record is read whole."""
    content = memoryview(data)[_CHECKSUM.size :]
    if len(data) < _HEADER or not data.startswith(_CHECKSUM.pack(crc32(content))):
        return None
    halves, starts = _SHAPE.unpack_from(content)
    words = np.frombuffer(data, np.uint32, halves + starts, _HEADER)
    return Outline(words[:halves], words[halves:], data[_HEADER + words.nbytes :])
