"""The compiled loops of `quantized_scan`. They check no index.

For a query q and an example z of 16-bit integers, a pair's closeness is q·z − ⌊‖z‖²/2⌋ under the
Euclidean norm, and minus their distance under the others. It is exact, and larger for a nearer
example. The innermost loop is written in LLVM's vector operations, so that its sums stay in
registers. LLVM turns them into VNNI, AVX2 or NEON instructions.
"""

import math
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled, inlined
from decisor.models.neighbors.loop_helpers import add_power, norm_power, root
from decisor.table.base import Floats, Indices

Int8s = NDArray[np.int8]
Int16s = NDArray[np.int16]
Int32s = NDArray[np.int32]

# A tile of sums fills three quarters of the vector registers. numba's cache is keyed by the CPU.
_HAS_AVX512 = "+avx512bw" in cpu_target.target_context.codegen().magic_tuple()[2]
_LANES, _VECTORS = (16, 4) if _HAS_AVX512 else (8, 2)
PANEL = _LANES * _VECTORS  # the examples in a tile
GROUP = 6  # the queries in a tile
_LOWEST, _HIGHEST = -(2**31), 2**31 - 1
_QUERY_CELLS, _MAX_GROUPS = 2**16, 40  # the queries of one pass stay in cache beside a panel

_INT16, _INT32, _WORD = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_SUMS, _PAIRS = ir.VectorType(_INT32, _LANES), ir.VectorType(_INT16, 2 * _LANES)


def _broadcast(builder: Any, value: Any, lanes: int = _LANES) -> Any:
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


def _tile_closeness(count: int, bits: int) -> Any:
    """A function that compares `count` queries, from `first` on, with one panel of examples.

    It returns whether any closeness is above its query's limit. If so, it has written every
    closeness to `tile`, and to `hits` a word for each query with a bit for each such example.
    """
    stored = ir.VectorType(ir.IntType(bits), 2 * _LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *given, order, step, panel, first = arguments
        panels, starts, queries, limits, tile, hits = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, given, strict=False)
        )
        pairs = builder.extract_value(panels.shape, 1)

        def at(values: Any, kind: Any, base: Any, offset: int) -> Any:
            typed = builder.bitcast(values.data, kind.as_pointer())
            return builder.gep(typed, [builder.add(base, _WORD(offset))])

        def load(*place: Any) -> Any:
            return builder.load(at(*place), align=4)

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
                    builder.store(total, at(tile, _SUMS, _WORD(q * _VECTORS), v), align=4)
                    lanes = builder.zext(builder.bitcast(above[q][v], flags), _WORD)
                    mask = builder.or_(mask, builder.shl(lanes, _WORD(v * _LANES)))
                builder.store(mask, at(hits, _WORD, _WORD(q), 0))
        return found

    def declare(context, panels, starts, queries, limits, tile, hits, order, step, panel, first):  # type: ignore[no-untyped-def]
        arrays = panels, starts, queries, limits, tile, hits
        return types.boolean(*arrays, types.float64, *[types.int64] * 3), generate

    return intrinsic(declare)


_group = _tile_closeness(GROUP, 16)
_single, _single_8 = _tile_closeness(1, 16), _tile_closeness(1, 8)


@compiled(array(np.float64, 2), array(np.intp), array(np.float64), np.float64, np.float64)
def measure(
    points: Floats, ids: Indices, center: Floats, scale: float, order: float
) -> tuple[Floats, Floats]:
    """The norm and the largest coordinate of each row of (points[ids] − center) × scale."""
    norms, largest, row = np.empty(len(ids)), np.empty(len(ids)), np.empty(len(center))
    # The bits sort as the sizes do, and their maximum is vectorised.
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
def _round(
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


_PLACEMENT = array(np.float64), np.float64, np.float64  # center, scale and order


@compiled(array(np.float64, 2), array(np.intp), *_PLACEMENT, array(np.int32, 3, output=True))
def quantize(
    points: Floats, ids: Indices, center: Floats, scale: float, order: float, panels: Int32s
) -> tuple[Int32s, float]:
    """Round points[ids] into `panels`, which are (panels × pairs of columns × examples).

    Returns the value at which each closeness starts, and the farthest that rounding moved a point.
    """
    starts, farthest = np.zeros(len(panels) * PANEL, np.int32), 0.0
    row, lost = np.zeros(2 * panels.shape[1]), np.zeros(2 * panels.shape[1])
    for at, source in enumerate(ids):
        power, moved = _round(points, source, center, scale, order, row, lost)
        starts[at], farthest = -(int(power) // 2) if order == 2 else 0, max(farthest, moved)
        for pair in range(panels.shape[1]):
            even, odd = np.int32(row[2 * pair]), np.int32(row[2 * pair + 1])
            panels[at // PANEL, pair, at % PANEL] = even & 0xFFFF | odd << 16
    return starts, farthest


@compiled(array(np.int16, 3), np.float64, np.intp, array(np.int8, 3, output=True))
def coarsen(panels: Int16s, order: float, step: int, out: Int8s) -> tuple[Int32s, float]:
    """Round `panels` further, to multiples of `step`, which `out` counts.

    It returns what `quantize` does.
    """
    starts, farthest = np.zeros(len(panels) * PANEL, np.int32), 0.0
    squares, lost, inverse = np.empty(out.shape[2]), np.empty(out.shape[2]), 1 / step
    for panel in range(len(panels)):
        squares[:], lost[:] = 0, 0
        for pair in range(panels.shape[1]):
            for at in range(len(lost)):
                steps = np.rint(panels[panel, pair, at] * inverse)
                out[panel, pair, at] = np.int32(steps)
                squares[at] += (steps * step) ** 2
                lost[at] = add_power(lost[at], panels[panel, pair, at] - steps * step, order)
        for lane in range(PANEL):
            even, odd = 2 * lane, 2 * lane + 1
            if order == 2:
                starts[panel * PANEL + lane] = -(int(squares[even] + squares[odd]) // 2)
            power = max(lost[even], lost[odd]) if order > 2 else lost[even] + lost[odd]
            farthest = max(farthest, power)
    return starts, root(farthest, order)


@inlined
def _kth_largest(values: Int32s, count: int, k: int, spare: int) -> int:
    """A value that at least k of the first `count` reach, and if possible at most k + `spare`.

    It is found by bisection, because counting is vectorised and has no branch to mispredict.
    """
    low, high = np.int32(_HIGHEST), np.int32(_LOWEST)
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
    values: Int32s, places: Int32s, count: int, kth: int, order: float, power: float, window: float
) -> tuple[int, int, float]:
    """Keep those within `window` of the k-th. Returns their count, the limit, and its distance."""
    # A squared Euclidean distance is ‖q‖² − 2·closeness, or one more.
    reach = (math.sqrt(power - 2.0 * kth + 1) if order == 2 else -float(kth)) + window
    limit = int(max(((power - reach * reach) / 2 if order == 2 else -reach) - 2, _LOWEST))
    kept = 0
    for at in range(count):
        value = values[at]
        values[kept], places[kept] = value, places[at]
        kept += value > limit
    return kept, limit, reach


@compiled(
    *(array(np.float64, 2), array(np.float64), np.intp, np.intp),
    *(array(np.int8, 3), array(np.int32), array(np.intp), np.float64, np.float64, np.intp),
    *_PLACEMENT,
)
def scan(
    queries: Floats,
    margins: Floats,
    k: int,
    most: int,
    panels: Int8s,
    starts: Int32s,
    ids: Indices,
    farthest: float,
    clearance: float,
    step: int,
    center: Floats,
    scale: float,
    order: float,
) -> tuple[Indices, Indices]:
    """Every (query, example) that may be within two of the query's margins of its k-th distance.

    `panels` holds the bytes that `quantize` wrote if `step` is 1, or else those of `coarsen`.
    A query gets no pairs if it is too long, if more than `most` examples stay candidates, or if a
    neighbour may have a norm of `clearance` or more.
    """
    width = 2 * panels.shape[1]
    size = min(len(queries), GROUP * min(_MAX_GROUPS, max(1, _QUERY_CELLS // width // GROUP)))
    rounded, point, lost = np.empty((size, width), np.int16), np.zeros(width), np.zeros(width)
    powers, windows = np.empty(size), np.empty(size)
    limits, counts = np.empty(size, np.int32), np.empty(size, np.intp)
    due = np.empty(size, np.intp)  # the number of candidates at which a limit is next tightened
    values = np.empty((size, most + 2 * k + PANEL), np.int32)
    places = np.empty(values.shape, np.int32)
    tile, hits = np.empty((GROUP, PANEL), np.int32), np.empty(GROUP, np.int64)
    found, total = np.empty((2, len(queries) * min(values.shape[1], len(ids))), np.int32), 0

    for start in range(0, len(queries), size):
        count = min(size, len(queries) - start)
        for row in range(count):
            powers[row], moved = _round(queries, start + row, center, scale, order, point, lost)
            for column in range(width):
                rounded[row, column] = point[column]
            # The last term covers the float64 rounding in centring, scaling and `moved`.
            windows[row] = 2 * (moved + farthest + margins[start + row] * scale + 1e-3)
            limits[row] = _LOWEST if windows[row] < np.inf else _HIGHEST
            counts[row], due[row] = 0, 2 * k

        for panel in range(len(panels)):
            first = 0
            while first < count:
                given = panels, starts, rounded, limits, tile, hits, order, step, panel, first
                members = GROUP if step == 1 and first + GROUP <= count else 1
                if members == GROUP:
                    is_hit = _group(*given)
                else:
                    is_hit = _single(*given) if step == 1 else _single_8(*given)
                for member in range(members if is_hit else 0):
                    row, mask = first + member, hits[member]
                    listed = counts[row]
                    while mask:
                        lane = trailing_zeros(mask)
                        mask &= mask - 1
                        place = panel * PANEL + lane
                        values[row, listed], places[row, listed] = tile[member, lane], place
                        listed += place < len(ids)  # the rest of the last panel is padding
                    if listed >= due[row]:
                        kth = _kth_largest(values[row], listed, k, k // 8)
                        listed, limits[row], _ = _narrow(
                            values[row], places[row], listed, kth, order, powers[row], windows[row]
                        )
                        due[row] = min(2 * listed + 2, most + 2 * k)
                        if listed > most:
                            listed, limits[row] = 0, _HIGHEST
                    counts[row] = listed
                first += members

        for row in range(count):
            if counts[row] >= k:
                kth = _kth_largest(values[row], counts[row], k, 0)
                listed, _, reach = _narrow(
                    values[row], places[row], counts[row], kth, order, powers[row], windows[row]
                )
                for at in range(listed if root(powers[row], order) + reach < clearance else 0):
                    found[0, total], found[1, total] = start + row, ids[places[row, at]]
                    total += 1
    return found[0, :total].astype(np.intp), found[1, :total].astype(np.intp)
