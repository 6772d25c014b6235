"""Runs a kernel over blocks of rows that fit in the processor's cache."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from scoring.arrays import FloatArray

ResultT = TypeVar("ResultT")
_CELLS_PER_BLOCK = 1 << 16
_THREADS = min(4, os.cpu_count() or 1)


def in_blocks(kernel: Callable[[slice], FloatArray], rows: int, width: int = 1) -> FloatArray:
    """The kernel's results for every row, one block after another."""
    return np.concatenate(each_block(kernel, rows, width))


def each_block(
    kernel: Callable[[slice], ResultT], rows: int, width: int = 1, cells: int = _CELLS_PER_BLOCK
) -> list[ResultT]:
    """The kernel's result for each block, where one row takes `width` cells of working space.

    numpy and scipy release the GIL, so blocks run side by side. The blocks do not depend on the
    number of threads, and so neither do the results.
    """
    step = max(1, cells // max(1, width))
    blocks = [slice(start, start + step) for start in range(0, max(rows, 1), step)]

    def run(block: slice) -> ResultT:
        # log(0) is an answer here, and `np.where` computes the branch that it then discards.
        with np.errstate(all="ignore"):
            return kernel(block)

    if len(blocks) < 2 * _THREADS:
        return [run(block) for block in blocks]
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(run, blocks))


def running_sum(values: FloatArray) -> FloatArray:
    """The cumulative sum along the first axis, in place."""
    if values[0].size < 256:
        return np.cumsum(values, axis=0, out=values)
    # `cumsum` walks down one column at a time, which is several times slower on a wide array.
    for before, current in pairwise(values):
        current += before
    return values
