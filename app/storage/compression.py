"""Compresses the arrays that repay it."""

from typing import Literal

import numpy as np
import pyarrow as pa

# `shuffled` is zstd over every number's first byte, then every second byte, and so on. That sets
# the signs and exponents of measurements, which repeat, apart from their digits, which do not.
Coding = Literal["array", "zstd", "shuffled"]
_ZSTD = pa.Codec("zstd", compression_level=1)
# So much is tried first. Anything smaller is stored as it is.
_TRIAL_BYTES = 1 << 14
_LEAST_SAVING = 0.1


def encoded(data: memoryview, item_bytes: int) -> tuple[Coding, memoryview]:
    """In the way that does best on a piece from the middle."""
    if len(data) < _TRIAL_BYTES:
        return "array", data
    start = (len(data) - _TRIAL_BYTES) // (2 * item_bytes) * item_bytes
    piece = data[start : start + _TRIAL_BYTES // item_bytes * item_bytes]
    sizes: dict[Coding, float] = {
        "array": (1 - _LEAST_SAVING) * _TRIAL_BYTES,
        "zstd": len(_compressed(piece, 1)),
        "shuffled": len(_compressed(piece, item_bytes)),
    }
    coding = min(sizes, key=sizes.__getitem__)
    if coding == "array":
        return coding, data
    whole = _compressed(data, item_bytes if coding == "shuffled" else 1)
    return (coding, whole) if len(whole) < len(data) else ("array", data)


def decoded(coding: Coding, data: bytes, items: int, item_bytes: int) -> bytes:
    if coding == "array":
        return data
    plain = _ZSTD.decompress(data, items * item_bytes, asbytes=True)
    if coding == "zstd":
        return bytes(plain)
    return np.frombuffer(plain, np.uint8).reshape(item_bytes, items).T.tobytes()


def _compressed(data: memoryview, planes: int) -> memoryview:
    shuffled = np.frombuffer(data, np.uint8).reshape(-1, planes).T.ravel()
    return memoryview(_ZSTD.compress(shuffled.data, asbytes=True))
