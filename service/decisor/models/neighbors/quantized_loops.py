"""The compiled loops of `quantized_scan`. They check no index.

A pair's closeness is q·z − ⌊‖z‖²/2⌋ for a query q and an example z of 16-bit integers. It is exact,
and larger for a nearer example. The innermost product is written in LLVM's vector operations, so
that its sums stay in registers. LLVM turns them into VNNI, AVX2 or NEON instructions.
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
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled, inlined
from decisor.table.base import Floats, Indices

Int16s = NDArray[np.int16]
Int32s = NDArray[np.int32]

# A tile of sums fills three quarters of the vector registers. numba's cache is keyed by the CPU.
_HAS_AVX512 = "+avx512bw" in cpu_target.target_context.codegen().magic_tuple()[2]
_LANES, _VECTORS = (16, 4) if _HAS_AVX512 else (8, 2)
PANEL = _LANES * _VECTORS  # the examples in a tile
GROUP = 6  # the queries in a tile
LOWEST, _HIGHEST = -(2**31), 2**31 - 1


def _multiply_add(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    """Add the products of two vectors of 16-bit integers, two neighbouring ones to each sum."""
    wide = ir.VectorType(ir.IntType(32), 2 * _LANES)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    even, odd = (
        builder.shuffle_vector(products, products, sums.type(list(range(first, 2 * _LANES, 2))))
        for first in (0, 1)
    )
    return builder.add(sums, builder.add(even, odd))


def _tile_product(count: int) -> Any:
    """A function that multiplies `count` queries, from `first` on, by one panel of examples.

    It returns whether any closeness is above its query's limit. If so, it has written every
    closeness to `tile`, and to `hits` a word for each query with a bit for each such example.
    """
    int32, word = ir.IntType(32), ir.IntType(64)
    sums_type, pairs_type = ir.VectorType(int32, _LANES), ir.VectorType(ir.IntType(16), 2 * _LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *given, panel, first = arguments
        panels, starts, queries, limits, tile, hits = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, given, strict=False)
        )
        pairs = builder.extract_value(panels.shape, 1)

        def at(values: Any, kind: Any, base: Any, offset: int) -> Any:
            typed = builder.bitcast(values.data, kind.as_pointer())
            return builder.gep(typed, [builder.add(base, word(offset))])

        def load(*place: Any) -> Any:
            return builder.load(at(*place), align=4)

        def broadcast(value: Any) -> Any:
            vector = builder.insert_element(sums_type(None), value, int32(0))
            return builder.shuffle_vector(vector, vector, sums_type(None))

        first_vector = builder.mul(panel, word(_VECTORS))
        initial = [load(starts, sums_type, first_vector, v) for v in range(_VECTORS)]
        sums = [[cgutils.alloca_once_value(builder, s) for s in initial] for _ in range(count)]
        rows = [builder.mul(builder.add(first, word(q)), pairs) for q in range(count)]
        with cgutils.for_range(builder, pairs) as loop:
            step = builder.add(builder.mul(panel, pairs), loop.index)
            step = builder.mul(step, word(_VECTORS))
            examples = [load(panels, pairs_type, step, v) for v in range(_VECTORS)]
            for row, slots in zip(rows, sums, strict=True):
                query = broadcast(load(queries, int32, builder.add(row, loop.index), 0))
                query = builder.bitcast(query, pairs_type)
                for slot, vector in zip(slots, examples, strict=True):
                    builder.store(_multiply_add(builder, builder.load(slot), vector, query), slot)

        totals = [[builder.load(slot) for slot in slots] for slots in sums]
        above = [
            [
                builder.icmp_signed(">", total, broadcast(load(limits, int32, first, q)))
                for total in row
            ]
            for q, row in enumerate(totals)
        ]
        bits = ir.IntType(_LANES)
        anywhere = builder.bitcast(reduce(builder.or_, chain(*above)), bits)
        found = builder.icmp_unsigned("!=", anywhere, bits(0))
        with builder.if_then(found, likely=False):
            for q in range(count):
                mask = word(0)
                for v, total in enumerate(totals[q]):
                    builder.store(total, at(tile, sums_type, word(q * _VECTORS), v), align=4)
                    lanes = builder.zext(builder.bitcast(above[q][v], bits), word)
                    mask = builder.or_(mask, builder.shl(lanes, word(v * _LANES)))
                builder.store(mask, at(hits, word, word(q), 0))
        return found

    def declare(context, panels, starts, queries, limits, tile, hits, panel, first):  # type: ignore[no-untyped-def]
        arrays = panels, starts, queries, limits, tile, hits
        return types.boolean(*arrays, types.int64, types.int64), generate

    return intrinsic(declare)


_group_product, _single_product = _tile_product(GROUP), _tile_product(1)


@compiled(
    array(np.float64, 2, strided=True),
    array(np.intp),
    array(np.float64),
    np.float64,
    np.float64,
    array(np.int16, 2, output=True),
)
def quantize(
    points: Floats, ids: Indices, center: Floats, scale: float, max_norm: float, out: Int16s
) -> tuple[Floats, Floats]:
    """Round (points[ids] − center) × scale into `out`, which starts as zeros.

    Returns each rounded row's squared norm, and the distance that rounding moved it. A row longer
    than `max_norm` stays zero, and its distance is infinite.
    """
    squares, moved = np.zeros(len(ids)), np.full(len(ids), np.inf)
    for row, source in enumerate(ids):
        total, lost = 0.0, 0.0
        for column in range(len(center)):
            value = (points[source, column] - center[column]) * scale
            rounded = np.rint(value)
            total += rounded * rounded
            lost += (value - rounded) ** 2
            out[row, column] = min(max(rounded, -max_norm), max_norm)
        if total <= max_norm**2:
            squares[row], moved[row] = total, math.sqrt(lost)
        else:
            out[row] = 0
    return squares, moved


@inlined
def _kth_largest(values: Int32s, count: int, k: int, spare: int) -> int:
    """A value that at least k of the first `count` reach, and if possible at most k + `spare`.

    It is found by bisection, because counting is vectorised and has no branch to mispredict.
    """
    low, high = np.int32(_HIGHEST), np.int32(LOWEST)
    for at in range(count):
        low, high = min(low, values[at]), max(high, values[at])
    while low < high:
        middle = np.int32((np.int64(low) + high + 1) >> 1)
        reached = np.int32(0)
        for at in range(count):
            reached = np.int32(reached + (values[at] >= middle))
        if reached < k:
            high = np.int32(middle - 1)
        else:
            low = middle
            if reached <= k + spare:
                break
    return int(low)


@inlined
def _narrow(
    values: Int32s, places: Int32s, count: int, kth: int, square: float, window: float
) -> tuple[int, int]:
    """Keep the candidates within `window` of the k-th. Returns their number, and the new limit."""
    # A squared distance is ‖q‖² − 2·closeness, or one more.
    reach = math.sqrt(square - 2.0 * kth + 1) + window
    limit = int(max((square - reach * reach) / 2 - 2, LOWEST))
    kept = 0
    for at in range(count):
        value = values[at]
        values[kept], places[kept] = value, places[at]
        kept += value > limit
    return kept, limit


@compiled(
    array(np.int16, 3),
    array(np.int32),
    array(np.int16, 2),
    array(np.float64),
    array(np.float64),
    np.intp,
    np.intp,
)
def scan(
    panels: Int16s,
    starts: Int32s,
    queries: Int16s,
    squares: Floats,
    windows: Floats,
    k: int,
    most: int,
) -> tuple[Indices, Indices]:
    """Every (query, example's place) that is within the query's window of its k-th distance.

    `panels` is (panels × column pairs × 2·PANEL), and `starts` holds each example's −⌊‖z‖²/2⌋.
    A query gets no pairs if its window is infinite, or if more than `most` stay candidates.
    """
    count = len(queries)
    limits, counts = np.empty(count, np.int32), np.zeros(count, np.intp)
    for row in range(count):
        limits[row] = LOWEST if windows[row] < np.inf else _HIGHEST
    due = np.full(count, 2 * k)  # the number of candidates at which a limit is next tightened
    values = np.empty((count, most + 2 * k + PANEL), np.int32)
    places = np.empty_like(values)
    tile, hits = np.empty((GROUP, PANEL), np.int32), np.empty(GROUP, np.int64)
    for panel in range(len(panels)):
        first = 0
        while first < count:
            size = GROUP if first + GROUP <= count else 1
            if size == GROUP:
                is_hit = _group_product(panels, starts, queries, limits, tile, hits, panel, first)
            else:
                is_hit = _single_product(panels, starts, queries, limits, tile, hits, panel, first)
            for member in range(size if is_hit else 0):
                row, mask = first + member, hits[member]
                listed = counts[row]
                while mask:
                    lane = trailing_zeros(mask)
                    mask &= mask - 1
                    values[row, listed] = tile[member, lane]
                    places[row, listed] = panel * PANEL + lane
                    listed += 1
                if listed >= due[row]:
                    kth = _kth_largest(values[row], listed, k, k // 8)
                    listed, limits[row] = _narrow(
                        values[row], places[row], listed, kth, squares[row], windows[row]
                    )
                    due[row] = min(2 * listed + 2, most + 2 * k)
                    if listed > most:
                        listed, limits[row] = 0, _HIGHEST
                counts[row] = listed
            first += size

    for row in range(count):
        if counts[row]:
            kth = _kth_largest(values[row], counts[row], k, 0)
            counts[row], _ = _narrow(
                values[row], places[row], counts[row], kth, squares[row], windows[row]
            )
    rows = np.empty(counts.sum(), np.intp)
    found = np.empty_like(rows)
    total = 0
    for row in range(count):
        for at in range(counts[row]):
            rows[total], found[total] = row, places[row, at]
            total += 1
    return rows, found
