"""What the compiled loops of the search share. `order` is that of the norm: 1, 2 or infinity."""

import math
from typing import Any

from llvmlite import ir
from numba import njit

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


def broadcast(builder: Any, value: Any, lanes: int) -> Any:
    """An LLVM vector with `value` in every lane."""
    int32 = ir.IntType(32)
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, int32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(int32, lanes)(None))


def larger(builder: Any, left: Any, right: Any) -> Any:
    """The maximum of two LLVM vectors, lane by lane."""
    is_whole = isinstance(left.type.element, ir.IntType)
    compare = builder.icmp_signed if is_whole else builder.fcmp_ordered
    return builder.select(compare(">", left, right), left, right)
