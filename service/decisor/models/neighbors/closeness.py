"""The innermost loop of `quantized_scan`, which compares a few queries with a panel of examples.

A panel is the examples that are compared at once. They are stored side by side, two columns at a
time. A tile is the table of results for some queries and one panel.

For a query q and an example z of 16-bit integers, their closeness is q·z − ⌊‖z‖²/2⌋ under the
Euclidean norm, and minus their distance under the others. It is exact, and larger for a nearer
example. The loop is written in LLVM's vector operations, so that its sums stay in registers. LLVM
turns them into VNNI, AVX2 or NEON instructions. It checks no index.
"""

import math
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from decisor.engine.jit import inlined

# A tile of sums fills three quarters of the vector registers. numba's cache is keyed by the CPU.
_HAS_AVX512 = "+avx512bw" in cpu_target.target_context.codegen().magic_tuple()[2]
_LANES, _VECTORS = (16, 4) if _HAS_AVX512 else (8, 2)
PANEL = _LANES * _VECTORS  # the examples in a panel
GROUP = 6  # the queries in a tile

_INT16, _INT32, _WORD = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_SUMS, _PAIRS = ir.VectorType(_INT32, _LANES), ir.VectorType(_INT16, 2 * _LANES)


def _broadcast(builder: Any, value: Any, lanes: int = _LANES) -> Any:
    """A vector with this value in every lane."""
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, lanes)(None))


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_signed(">", left, right), left, right)


def _halves(builder: Any, pairs: Any) -> list[Any]:
    """The even lanes and the odd lanes."""
    places = (_SUMS(list(range(first, 2 * _LANES, 2))) for first in (0, 1))
    return [builder.shuffle_vector(pairs, pairs, each) for each in places]


def _accumulate(builder: Any, order: float, sums: Any, examples: Any, query: Any) -> Any:
    """Add two columns of some examples to their sums. Chebyshev keeps two 16-bit maxima in each."""
    if order != 2:
        gaps = builder.sub(examples, query)
        examples, query = _larger(builder, gaps, builder.neg(gaps)), _PAIRS([-1] * 2 * _LANES)
    if order == np.inf:
        return builder.bitcast(_larger(builder, builder.bitcast(sums, _PAIRS), examples), _SUMS)
    wide = ir.VectorType(_INT32, 2 * _LANES)
    products = builder.mul(builder.sext(examples, wide), builder.sext(query, wide))
    return builder.add(sums, builder.add(*_halves(builder, products)))


def _comparison(count: int, bits: int) -> Any:
    """A function that compares `count` queries, from `first` on, with one panel of examples.

    It returns whether any closeness is above its query's limit. If so, it has written every
    closeness to `tile`, and to `hits` a word for each query with a bit for each such example.
    The examples have `bits` bits, and those of 8 are multiplied by `step`. Each example's sum
    begins at its entry of `starts`.
    """
    stored = ir.VectorType(ir.IntType(bits), 2 * _LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *given, order, step, panel, first = arguments
        panels, starts, queries, limits, tile, hits = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, given, strict=False)
        )
        pairs = builder.extract_value(panels.shape, 1)

        def address(values: Any, kind: Any, base: Any, offset: int) -> Any:
            typed = builder.bitcast(values.data, kind.as_pointer())
            return builder.gep(typed, [builder.add(base, _WORD(offset))])

        def load(*place: Any) -> Any:
            return builder.load(address(*place), align=4)

        first_vector = builder.mul(panel, _WORD(_VECTORS))
        initial = [load(starts, _SUMS, first_vector, v) for v in range(_VECTORS)]
        sums = [[cgutils.alloca_once_value(builder, s) for s in initial] for _ in range(count)]
        rows = [builder.mul(builder.add(first, _WORD(q)), pairs) for q in range(count)]
        steps = _broadcast(builder, builder.trunc(step, _INT16), 2 * _LANES)

        def add_columns(order: float, pair: Any) -> None:
            base = builder.mul(builder.add(builder.mul(panel, pairs), pair), _WORD(_VECTORS))
            examples = [load(panels, stored, base, v) for v in range(_VECTORS)]
            if bits == 8:
                examples = [builder.mul(builder.sext(each, _PAIRS), steps) for each in examples]
            for row, slots in zip(rows, sums, strict=True):
                query = _broadcast(builder, load(queries, _INT32, builder.add(row, pair), 0))
                query = builder.bitcast(query, _PAIRS)
                for slot, some in zip(slots, examples, strict=True):
                    added = _accumulate(builder, order, builder.load(slot), some, query)
                    builder.store(added, slot)

        # Each norm gets a loop of its own, so that none has a branch inside.
        done = builder.append_basic_block()
        for each in (2, 1, np.inf):
            with builder.if_then(builder.fcmp_ordered("==", order, order.type(float(each)))):
                with cgutils.for_range(builder, pairs) as loop:
                    add_columns(each, loop.index)
                for slot in chain(*sums) if each == np.inf else ():
                    maxima = _halves(builder, builder.bitcast(builder.load(slot), _PAIRS))
                    builder.store(builder.neg(builder.sext(_larger(builder, *maxima), _SUMS)), slot)
                builder.branch(done)
        builder.unreachable()
        builder.position_at_end(done)

        totals = [[builder.load(slot) for slot in slots] for slots in sums]
        bounds = [_broadcast(builder, load(limits, _INT32, first, q)) for q in range(count)]
        above = [[builder.icmp_signed(">", t, bounds[q]) for t in totals[q]] for q in range(count)]
        flags = ir.IntType(_LANES)
        anywhere = builder.bitcast(reduce(builder.or_, chain(*above)), flags)
        found = builder.icmp_unsigned("!=", anywhere, flags(0))
        with builder.if_then(found, likely=False):
            for q in range(count):
                mask = _WORD(0)
                for v, total in enumerate(totals[q]):
                    builder.store(total, address(tile, _SUMS, _WORD(q * _VECTORS), v), align=4)
                    lanes = builder.zext(builder.bitcast(above[q][v], flags), _WORD)
                    mask = builder.or_(mask, builder.shl(lanes, _WORD(v * _LANES)))
                builder.store(mask, address(hits, _WORD, _WORD(q), 0))
        return found

    def declare(context, panels, starts, queries, limits, tile, hits, order, step, panel, first):  # type: ignore[no-untyped-def]
        arrays = panels, starts, queries, limits, tile, hits
        return types.boolean(*arrays, types.float64, *[types.int64] * 3), generate

    return intrinsic(declare)


compare_group = _comparison(GROUP, 16)
compare_one, compare_one_8_bits = _comparison(1, 16), _comparison(1, 8)


@inlined
def distance_at(closeness: int, order: float, query_power: float) -> float:
    """The most that the distance is at this closeness. `query_power` is ‖q‖²."""
    # A squared Euclidean distance is ‖q‖² − 2·closeness, or one more.
    return math.sqrt(query_power - 2.0 * closeness + 1) if order == 2 else -float(closeness)


@inlined
def closeness_beyond(distance: float, order: float, query_power: float) -> float:
    """A closeness below that of every example within this distance."""
    return ((query_power - distance * distance) / 2 if order == 2 else -distance) - 2
