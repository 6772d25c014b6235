"""How much two equally calibrated fits' calibration errors differ by chance."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from scoring.arrays import FloatArray
from scoring.rules.pit import calibration_error

_SWAPS = 1000
# Past this, blocks grow instead, so the cost stops rising with the number of rows.
_MOST_BLOCKS = 1000


def block_length(steps: int) -> int:
    return max(1, round(steps ** (1 / 3)), -(-steps // _MOST_BLOCKS))


def chance_excess(first: FloatArray, second: FloatArray, seed: int, share: float = 1) -> float:
    """The 95th percentile of the second fit's excess error when blocks change sides at random.

    Each argument holds one fit's bin counts, blocks x bins. One of several comparisons gets only
    its `share` of the 5%.
    """
    moved = _swaps(len(first), seed) @ (second - first)
    excess = calibration_error(second.sum(axis=0) - moved) - calibration_error(
        first.sum(axis=0) + moved
    )
    # Swapping the other blocks instead negates the excess, so every draw counts twice.
    rank = int((1 - 0.1 * share) * _SWAPS)
    return float(np.partition(np.abs(excess), rank)[rank])


@lru_cache(maxsize=4)
def _swaps(blocks: int, seed: int) -> NDArray[np.bool_]:
    return np.random.default_rng(seed).integers(0, 2, (_SWAPS, blocks), dtype=np.bool_)
