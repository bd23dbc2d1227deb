"""What the compiled loops of the search share. A norm's `order` is 1, 2 or infinity."""

import math

from numba import njit  # before its submodules, or two threads that import it may deadlock
from numba.cpython.unsafe.numbers import trailing_zeros as trailing_zeros

from decisor.engine.jit import inlined
from decisor.table.base import Floats


@inlined
def add_power(total: float, value: float, order: float) -> float:
    """A vector's `norm_power` after one more entry."""
    size = abs(value)
    return max(total, size) if order > 2 else total + (size * size if order == 2 else size)


# Summing in any order lets LLVM vectorise the loop.
@njit(fastmath={"reassoc"}, _nrt=False)  # type: ignore[untyped-decorator]
def norm_power(vector: Floats, order: float) -> float:
    """The norm, squared if it is the Euclidean one."""
    total = 0.0
    for column in range(len(vector)):
        total = add_power(total, vector[column], order)
    return total


@inlined
def root(power: float, order: float) -> float:
    """The norm that has this `norm_power`."""
    return math.sqrt(power) if order == 2 else power


@inlined
def keep_least(heap: Floats, value: float) -> None:
    """Offer a value to a max-heap of the least values so far, which starts as infinities."""
    at = 0
    if value < heap[0]:
        while 2 * at + 1 < len(heap):
            child = 2 * at + 1
            child += heap[min(child + 1, len(heap) - 1)] > heap[child]
            if heap[child] <= value:
                break
            heap[at], at = heap[child], child
        heap[at] = value
