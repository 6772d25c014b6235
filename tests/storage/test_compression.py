"""Every array comes back bit for bit, in whichever way it was stored."""

import numpy as np
import pytest

from app.storage.compression import decoded, encoded

RANDOM = np.random.default_rng(0)
SIZE = 20_001


@pytest.mark.parametrize(
    ("array", "expected", "most"),
    [
        (np.empty(0), "array", 1),
        (np.zeros(100), "array", 1),
        (RANDOM.integers(2**64, size=SIZE, dtype=np.uint64), "array", 1),
        (RANDOM.normal(10, 3, SIZE), "shuffled", 0.87),
        (RANDOM.normal(10, 3, SIZE).astype(np.float32), "shuffled", 0.87),
        (np.sort(RANDOM.integers(2**62, size=SIZE)), "shuffled", 0.87),
        (np.arange(SIZE).astype("datetime64[h]"), "shuffled", 0.05),
        (RANDOM.choice([np.nan, -0.0, np.inf, *RANDOM.random(9)], SIZE), "zstd", 0.3),
        (np.full(SIZE, "abc"), "zstd", 0.05),
        (RANDOM.integers(97, 101, SIZE, dtype=np.uint8), "zstd", 0.4),
    ],
)
def test_the_smallest_coding_gives_the_same_bytes_back(array, expected, most):
    coding, data = encoded(array.view(np.uint8).data, array.itemsize)
    assert coding == expected
    assert len(data) <= most * array.nbytes
    assert decoded(coding, bytes(data), array.size, array.itemsize) == array.tobytes()
