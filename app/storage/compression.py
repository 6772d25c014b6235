"""Compresses the arrays that repay it: times, keys, counts and constants, but few measurements."""

import pyarrow as pa

_ZSTD = pa.Codec("zstd", compression_level=1)
# So much is tried first. Anything smaller is stored as it is.
_TRIAL_BYTES = 1 << 14


def compressed(data: memoryview) -> memoryview | None:
    """None unless it saves a third of a piece from the middle, and something of the whole."""
    start = (len(data) - _TRIAL_BYTES) // 2
    if start < 0 or len(_ZSTD.compress(data[start : start + _TRIAL_BYTES])) > _TRIAL_BYTES * 2 / 3:
        return None
    whole = _ZSTD.compress(data, asbytes=True)
    return memoryview(whole) if len(whole) < len(data) else None


def decompressed(data: bytes, size: int) -> bytes:
    return bytes(_ZSTD.decompress(data, size, asbytes=True))
