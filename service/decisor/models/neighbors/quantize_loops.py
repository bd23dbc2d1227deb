"""The compiled loops that round points to integers for `quantized_scan`. They check no index.

`closeness` describes the panels that they fill.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled
from decisor.models.neighbors.loop_helpers import add_power, norm_power, root
from decisor.table.base import Floats, Indices

Int8s = NDArray[np.int8]
Int16s = NDArray[np.int16]
Int32s = NDArray[np.int32]

GRID_TYPES = array(np.float64), np.float64, np.float64  # of `center`, `scale` and `order`


@compiled(array(np.float64, 2), array(np.intp), *GRID_TYPES)
def measure(
    points: Floats, ids: Indices, center: Floats, scale: float, order: float
) -> tuple[Floats, Floats]:
    """The norm and the largest coordinate of each row of (points[ids] − center) × scale."""
    norms, largest, row = np.empty(len(ids)), np.empty(len(ids)), np.empty(len(center))
    # Non-negative floats sort as their bits do, and LLVM vectorises only an integer maximum.
    bits, largest_bits = row.view(np.int64), largest.view(np.int64)
    for at, source in enumerate(ids):
        for column in range(len(row)):
            row[column] = abs(points[source, column] - center[column]) * scale
        top = 0
        for column in range(len(row)):
            top = max(top, bits[column])
        norms[at], largest_bits[at] = root(norm_power(row, order), order), top
    return norms, largest


# Counting references to the arrays would take longer than rounding a short row does.
@njit(_nrt=False)  # type: ignore[untyped-decorator]
def round_point(
    points: Floats, row: int, center: Floats, scale: float, order: float, out: Floats, lost: Floats
) -> tuple[float, float]:
    """Write (points[row] − center) × scale to `out`, rounded. `lost` is scratch space.

    Returns the `norm_power` of the rounded point, and the distance that rounding moved it. That is
    infinite, and the row zero, if the point is so long that an integer could overflow.
    """
    for column in range(len(center)):
        value = (points[row, column] - center[column]) * scale
        out[column], lost[column] = np.rint(value), value - np.rint(value)
    power = norm_power(out, order)
    if power < 2**30 - 2**16 and (order == 2 or norm_power(out, np.inf) < 2**14):
        return power, root(norm_power(lost, order), order)
    for column in range(len(center)):
        out[column] = 0
    return 0.0, np.inf


@compiled(array(np.float64, 2), array(np.intp), *GRID_TYPES, array(np.int32, 3, output=True))
def quantize(
    points: Floats, ids: Indices, center: Floats, scale: float, order: float, panels: Int32s
) -> tuple[Int32s, float]:
    """Round points[ids] into `panels`, which are (panels × pairs of columns × examples).

    Returns the value at which each closeness starts, and the farthest that rounding moved a point.
    """
    size = panels.shape[2]
    starts, farthest = np.zeros(len(panels) * size, np.int32), 0.0
    row, lost = np.zeros(2 * panels.shape[1]), np.zeros(2 * panels.shape[1])
    for at, source in enumerate(ids):
        power, moved = round_point(points, source, center, scale, order, row, lost)
        starts[at], farthest = -(int(power) // 2) if order == 2 else 0, max(farthest, moved)
        panel, lane = at // size, at % size
        for pair in range(panels.shape[1]):
            even, odd = np.int32(row[2 * pair]), np.int32(row[2 * pair + 1])
            panels[panel, pair, lane] = even & 0xFFFF | odd << 16
    return starts, farthest


@compiled(array(np.int16, 3), np.float64, np.intp, array(np.int8, 3, output=True))
def coarsen(panels: Int16s, order: float, step: int, out: Int8s) -> tuple[Int32s, float]:
    """Round `panels` further, to multiples of `step`, and write the multipliers to `out`.

    It returns what `quantize` does.
    """
    size = panels.shape[2] // 2
    starts, farthest = np.zeros(len(panels) * size, np.int32), 0.0
    squares, lost, inverse = np.empty(out.shape[2]), np.empty(out.shape[2]), 1 / step
    for panel in range(len(panels)):
        squares[:], lost[:] = 0, 0
        for pair in range(panels.shape[1]):
            for at in range(len(lost)):
                steps = np.rint(panels[panel, pair, at] * inverse)
                out[panel, pair, at] = np.int32(steps)
                squares[at] += (steps * step) ** 2
                lost[at] = add_power(lost[at], panels[panel, pair, at] - steps * step, order)
        for lane in range(size):
            even, odd = 2 * lane, 2 * lane + 1
            if order == 2:
                starts[panel * size + lane] = -(int(squares[even] + squares[odd]) // 2)
            power = max(lost[even], lost[odd]) if order > 2 else lost[even] + lost[odd]
            farthest = max(farthest, power)
    return starts, root(farthest, order)
