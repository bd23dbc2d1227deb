"""The compiled loops of `sparse`. A matrix comes as its starts, columns and values."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled

Array: TypeAlias = NDArray[Any]

ROWS = array(np.intp), array(np.int32), array(np.float64)


@compiled(*ROWS, *ROWS, np.intp)
def join(
    starts: Array,
    columns: Array,
    values: Array,
    right_starts: Array,
    right_columns: Array,
    right_values: Array,
    width: int,
) -> tuple[Array, Array, Array]:
    """Two matrices side by side. `width` is that of the first."""
    size, used = len(columns) + len(right_columns), np.uintp(0)
    all_columns, all_values = np.empty(size, np.int32), np.empty(size)
    for row in range(len(starts) - 1):
        for at in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            all_columns[used], all_values[used] = columns[at], values[at]
            used += np.uintp(1)
        for at in range(np.uintp(right_starts[row]), np.uintp(right_starts[row + 1])):
            all_columns[used], all_values[used] = right_columns[at] + width, right_values[at]
            used += np.uintp(1)
    return starts + right_starts, all_columns, all_values


@compiled(*ROWS, array(np.float64, 2), array(np.float64))
def product(
    starts: Array, columns: Array, values: Array, table: Array, largest: Array
) -> tuple[Array, Array]:
    """The rows times a dense table, and the roundings in each row times the size of its terms.

    Four entries are added at a time, so that the sums are loaded and stored less often.
    """
    rows, functions = len(starts) - 1, table.shape[1]
    sums, sizes = np.zeros((rows, functions)), np.zeros((rows, 1))
    for row in range(rows):
        start, end, size = starts[row], starts[row + 1], 0.0
        for at in range(start, end):
            size += abs(values[at]) * largest[np.uint32(columns[at])]
        sizes[row, 0] = size * (end - start + 16)
        rest = end - (end - start) % 4
        for at in range(start, rest, 4):
            a, b = np.uint32(columns[at]), np.uint32(columns[at + 1])
            c, d = np.uint32(columns[at + 2]), np.uint32(columns[at + 3])
            p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
            for f in range(functions):
                sums[row, f] += (p * table[a, f] + q * table[b, f]) + (
                    r * table[c, f] + s * table[d, f]
                )
        for at in range(rest, end):
            a, p = np.uint32(columns[at]), values[at]
            for f in range(functions):
                sums[row, f] += p * table[a, f]
    return sums, sizes
