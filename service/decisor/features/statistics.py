"""The range, mean and standard deviation of columns, right for any offset and any unit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from decisor.engine.parallel import run_blocks
from decisor.table import Floats

_BLOCK_CELLS = 2**17
_LONG_ROW = 512  # cells; shorter rows are put side by side up to this length
_SAFE = 1e100  # ranges between this and its inverse can be squared and summed


class Statistics(NamedTuple):
    """An entry for each column; NaN if it has a missing value."""

    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats  # never zero: a constant column has its own size, or 1


@np.errstate(all="ignore")
def column_statistics(matrix: Floats) -> Statistics:
    low, high, mean, deviation = _one_pass(matrix)
    span = high - low
    if (extreme := np.flatnonzero((span > _SAFE) | ((span > 0) & (span < 1 / _SAFE)))).size:
        shrunk = _one_pass((matrix[:, extreme] - low[extreme]) / span[extreme])
        mean[extreme] = low[extreme] + shrunk.mean * span[extreme]
        deviation[extreme] = shrunk.deviation * span[extreme]
    size = np.where(low == 0, 1, np.maximum(abs(low), 1e-300))
    return Statistics(low, high, mean, np.where(span == 0, size, deviation))


def _one_pass(matrix: Floats) -> Statistics:
    rows, width = matrix.shape
    # Subtracting a typical value first avoids cancellation in columns that lie far from zero.
    few = np.sort(matrix[:: max(1, rows // 15)], axis=0)
    origin = few[len(few) // 2]

    def sums(block: Floats) -> list[Floats]:
        shifted = block - np.tile(origin, block.shape[1] // width)
        total, squares = np.ones(len(block)) @ shifted, np.einsum("ij,ij->j", shifted, shifted)
        return [block.min(axis=0), block.max(axis=0), total, squares]

    lows, highs, totals, squares = _by_blocks(sums, matrix)
    shift = totals.sum(axis=0) / rows
    deviation = np.sqrt(squares.sum(axis=0) / rows - shift**2)
    return Statistics(lows.min(axis=0), highs.max(axis=0), origin + shift, deviation)


def column_ranges(matrix: Floats) -> tuple[Floats, Floats]:
    """Each column's lowest and highest value, without the missing ones."""
    lows, highs = _by_blocks(lambda block: [np.fmin.reduce(block), np.fmax.reduce(block)], matrix)
    return np.fmin.reduce(lows), np.fmax.reduce(highs)


def _by_blocks(reduce: Callable[[Floats], list[Floats]], matrix: Floats) -> Floats:
    """`reduce` gives figures for each column of a block. The result is figures × parts × columns.

    numpy is slow to reduce the columns of a narrow matrix, so a block may hold several rows side by
    side.
    """
    rows, width = matrix.shape
    abreast = max(1, _LONG_ROW // width) if matrix.flags.c_contiguous else 1

    def run(part: slice) -> Floats:
        block = matrix[part]
        block = block if len(block) % abreast else block.reshape(-1, abreast * width)
        figures = reduce(block)
        return np.reshape(figures, (len(figures), -1, width))

    step = abreast * max(64, _BLOCK_CELLS // (abreast * width))
    return np.concatenate(run_blocks(run, rows, step), axis=1)
