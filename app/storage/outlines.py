"""Outlines as bytes: a CRC-32, the hashes' width and number, the hashes, and the rest."""

import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import Select

from app.storage.database import Transaction
from gate.reuse.outline import Outline

_CHECKSUM, _SHAPE = struct.Struct("<I"), struct.Struct("<IQ")
_HEADER = _CHECKSUM.size + _SHAPE.size
_AT_ONCE = 8


def write(outline: Outline) -> bytes:
    hashes = outline.hashes
    content = _SHAPE.pack(hashes.itemsize, len(hashes)) + hashes.tobytes() + outline.rest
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
    width, count = _SHAPE.unpack_from(content)
    hashes = np.frombuffer(data, f"u{width}", count, _HEADER)
    return Outline(hashes, data[_HEADER + hashes.nbytes :])
