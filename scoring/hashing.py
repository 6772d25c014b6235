"""Vectorized 64-bit hashes of rows, and digests of arrays.

These values are stored and seed the PIT, so they must never change between releases. That is why
they do not come from a library whose hash is free to change.
"""

import hashlib
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoring.arrays import FloatArray, HashArray

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_CELLS_PER_BLOCK = 1 << 15
_TEXTS_PER_BLOCK = 1 << 13
_LOW_BYTES = np.array([256**count - 1 for count in range(9)], dtype=np.uint64)


def mix(values: HashArray) -> HashArray:
    """The SplitMix64 finalizer (Steele, Lea and Flood 2014): a bijection that scatters bits."""
    return _scatter(np.add(values, _GOLDEN, order="C"))


def _scatter(values: HashArray) -> HashArray:
    """In place, a block at a time, so that all the steps find it in the processor's cache."""
    cells = values.reshape(-1)
    for start in range(0, len(cells), _CELLS_PER_BLOCK):
        block = cells[start : start + _CELLS_PER_BLOCK]
        block ^= block >> np.uint64(30)
        block *= np.uint64(0xBF58476D1CE4E5B9)
        block ^= block >> np.uint64(27)
        block *= np.uint64(0x94D049BB133111EB)
        block ^= block >> np.uint64(31)
    return values


def combine(first: HashArray, second: HashArray) -> HashArray:
    """One hash per row from two; their order matters."""
    return mix(first * _GOLDEN + second)


def hash_numbers(values: FloatArray) -> HashArray:
    """One hash per row of a vector, or of a matrix with one row per observation."""
    cells = values if values.ndim == 2 else values[:, None]
    salt = mix(np.arange(cells.shape[1], dtype=np.uint64))
    hashes = np.empty(len(cells), dtype=np.uint64)
    block = max(1, _CELLS_PER_BLOCK // max(1, cells.shape[1]))
    for start in range(0, len(cells), block):
        # Adding 0.0 makes -0.0 positive; NaN has many bit patterns too.
        part = cells[start : start + block] + 0.0
        part[np.isnan(part)] = np.nan
        hashes[start : start + block] = mix(part.view(np.uint64) ^ salt).sum(axis=1)
    return hashes


def text_buffers(texts: pa.LargeStringArray) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Where each string starts, counted from 0, and all their UTF-8 bytes."""
    _, offset_buffer, byte_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    data = np.frombuffer(byte_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0], data


def words_at(data: NDArray[np.uint8], starts: NDArray[np.int64]) -> HashArray:
    """The eight bytes from each start as one little-endian number, with zeros past the end."""
    padded = np.concatenate([data, np.zeros(8, dtype=np.uint8)])
    return np.asarray(np.ndarray(data.size + 1, "<u8", padded, strides=(1,))[starts], np.uint64)


def hash_texts(texts: pa.LargeStringArray) -> HashArray:
    """One hash per string, from its UTF-8 bytes and their positions."""
    hashes = np.empty(len(texts), dtype=np.uint64)
    for start in range(0, len(texts), _TEXTS_PER_BLOCK):
        block = slice(start, start + _TEXTS_PER_BLOCK)
        hashes[block] = _hash_words(*text_buffers(texts[block]))
    return hashes


def _hash_words(offsets: NDArray[np.int64], data: NDArray[np.uint8]) -> HashArray:
    """Eight bytes at a time, each word salted with the number of bytes that its string has left."""
    counts = (np.diff(offsets) >> 3) + 1
    firsts = np.cumsum(counts) - counts
    starts = np.repeat(offsets[:-1] - 8 * firsts, counts) + np.arange(0, 8 * counts.sum(), 8)
    left = np.repeat(offsets[1:], counts) - starts
    words = words_at(data, starts) & _LOW_BYTES[np.minimum(left, 8)]
    running = np.cumsum(mix(words ^ mix(left.view(np.uint64))))
    return mix(np.diff(running[firsts + counts - 1], prepend=np.uint64(0)))


def occurrence(hashes: HashArray) -> HashArray:
    """0 for the first row with each hash, 1 for the second, and so on."""
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    position = np.arange(hashes.size)
    starts = np.where(np.r_[True, ordered[1:] != ordered[:-1]], position, 0)
    counts = np.empty(hashes.size, dtype=np.uint64)
    counts[order] = position - np.maximum.accumulate(starts)
    return counts


def uniforms(ids: HashArray, seed: int) -> FloatArray:
    """One number in (0, 1) per row that depends on the row's id and the seed alone."""
    bits = mix(ids ^ mix(np.array([seed], dtype=np.uint64)))
    return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52


def digest(*parts: str | NDArray[Any] | None) -> str:
    """SHA-256 over texts and arrays, each kept apart from its neighbours."""
    sha = hashlib.sha256()
    for part in parts:
        if part is None:
            sha.update(b"-")
            continue
        data = memoryview(part.encode()) if isinstance(part, str) else np.ravel(part).data
        sha.update(f"{data.nbytes}:".encode())
        sha.update(data)
    return sha.hexdigest()
