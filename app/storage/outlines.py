"""Outlines as bytes: a CRC-32, the lengths of the two arrays, those arrays, and the rest."""

import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import Select

from app.storage.database import Transaction
from gate.reuse.outline import Outline

_CHECKSUM, _SHAPE = struct.Struct("<I"), struct.Struct("<II")
_HEADER = _CHECKSUM.size + _SHAPE.size
_AT_ONCE = 16


def write(outline: Outline) -> bytes:
    shape = _SHAPE.pack(len(outline.halves), len(outline.starts))
    content = shape + outline.halves.tobytes() + outline.starts.tobytes() + outline.rest
    return _CHECKSUM.pack(zlib.crc32(content)) + content


def streamed(tx: Transaction, query: Select[Any, Any]) -> Iterator[tuple[Any, Outline | None]]:
    """From a query of keys and outlines, of which only a few are in memory at once."""
    for key, data in tx.execute(query, execution_options={"yield_per": _AT_ONCE}):
        yield key, _read(data or b"")


def _read(data: bytes) -> Outline | None:
    """A damaged one counts as none, so its record is read whole."""
    content = memoryview(data)[_CHECKSUM.size :]
    if len(data) < _HEADER or not data.startswith(_CHECKSUM.pack(zlib.crc32(content))):
        return None
    halves, starts = _SHAPE.unpack_from(content)
    words = np.frombuffer(data, np.uint32, halves + starts, _HEADER)
    return Outline(words[:halves], words[halves:], data[_HEADER + words.nbytes :])
