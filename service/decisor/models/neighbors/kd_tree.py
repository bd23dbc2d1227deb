"""A KD-tree in float64: for many examples in few dimensions, and where 16 bits are too coarse.

Splits at medians order the examples into leaves of 32. Each node above them holds the bounding
boxes of its 32 children, so one vector loop measures a leaf or a node. The loops check no index.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from decisor.engine.jit import array, compiled, inlined
from decisor.models.neighbors.distances import tie_margins, tie_ratio
from decisor.models.neighbors.loop_parts import broadcast, larger, root
from decisor.models.neighbors.shortlist import Shortlist, aligned, center_and_scale, max_candidates
from decisor.table.base import Floats, Indices

_FAN = 32
_SAMPLES = 16  # of a node's examples, to find its widest column
_CLIP = 2.0**400  # coordinates are clipped to it, so that squares stay finite
_UNDERFLOW = 2.0**-500


class KdTree:
    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._order, self._k, self._width = float(order), k, points.shape[1]
        _, self._scale = center_and_scale(points, ids)
        self._ids = _tree_order(points, ids)
        sizes = [-(-len(ids) // _FAN)]
        while sizes[-1] > 1:
            sizes.append(-(-sizes[-1] // _FAN))
        # Panels are (columns × children). Each level's low corners are followed by its high ones.
        self._lows = np.cumsum([0, sizes[0], *(2 * size for size in sizes[1:])])
        self._highs = self._lows[:-1] + np.array([0, *sizes[1:]])
        self._panels = aligned(np.float64, self._lows[-1], self._width, _FAN)
        _fill(points, self._ids, self._scale, self._lows, self._highs, self._panels)

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        margins = tie_margins(0.0, slack, self._width) * self._scale + _UNDERFLOW
        tree = self._panels, self._lows, self._highs, self._ids, self._order
        sizes = self._k, max_candidates(len(self._ids), self._k)
        scaled = queries * self._scale
        return Shortlist(*_search(*tree, scaled, margins, tie_ratio(self._width), *sizes))


@inlined
def _select(keys: Floats, ids: Indices, start: int, end: int, middle: int) -> None:
    """Quickselect, without branches: the keys before `middle` are then at most those after it."""
    seed, takes_equal = end, False
    while start < middle < end:
        seed = (seed * 48271 + 1) % 2147483647
        pivot, split = keys[start if takes_equal else start + seed % (end - start)], start
        for at in range(np.uint64(start), np.uint64(end)):
            key, source, to = keys[at], ids[at], np.uint64(split)
            keys[at], ids[at] = keys[to], ids[to]
            keys[to], ids[to] = key, source
            split += (key < pivot) | (takes_equal & (key == pivot))
        if split == start:  # the pivot is the least key, so the next turn sets its copies aside
            while keys[split] != pivot:
                split += 1
            keys[start], keys[split] = keys[split], keys[start]
            ids[start], ids[split] = ids[split], ids[start]
            takes_equal = True
        elif split <= middle or takes_equal:
            start, takes_equal = split, False
        else:
            end = split


@compiled(array(np.float64, 2), array(np.intp))
def _tree_order(points: Floats, given: Indices) -> Indices:
    """The ids, such that each run of 32, 64, 128 and so on is split in its widest column."""
    ids, keys, size = given.copy(), np.empty(len(given)), _FAN
    while size < len(ids):
        size *= 2
    for start in range(0, len(ids), 2 * _FAN):  # depth first, so that small runs stay in cache
        run = start & -start if start else size
        while run > _FAN:
            end, widest, extent = min(start + run, len(ids)), 0, -1.0
            for column in range(points.shape[1]):
                low, high = np.inf, -np.inf
                for at in range(start, end, 1 + (end - start) // _SAMPLES):
                    low, high = (
                        min(low, points[ids[at], column]),
                        max(high, points[ids[at], column]),
                    )
                if high - low > extent:
                    widest, extent = column, high - low
            for at in range(start, end):
                keys[at] = points[ids[at], widest]
            run //= 2
            _select(keys, ids, start, end, start + run)
    return ids


@compiled(
    *(array(np.float64, 2), array(np.intp), np.float64, array(np.intp), array(np.intp)),
    array(np.float64, 3, output=True),
)
def _fill(
    points: Floats, ids: Indices, scale: float, lows: Indices, highs: Indices, panels: Floats
) -> None:
    """Write the leaves, and then each level's boxes. A missing child is an empty box."""
    panels[lows[1] - 1] = np.inf  # a leaf's panel serves as both its low and its high corners
    for at, source in enumerate(ids):
        for column in range(points.shape[1]):
            value = min(max(points[source, column] * scale, -_CLIP), _CLIP)
            panels[at // _FAN, column, at % _FAN] = value
    for level in range(1, len(highs)):
        panels[highs[level] - 1], panels[lows[level + 1] - 1] = np.inf, -np.inf
        for child in range(lows[level] - highs[level - 1]):
            for column in range(points.shape[1]):
                low, high = np.inf, -np.inf
                for at in range(_FAN):
                    low = min(low, panels[lows[level - 1] + child, column, at])
                    above = panels[highs[level - 1] + child, column, at]
                    high = max(high, above) if above < np.inf else high
                panels[lows[level] + child // _FAN, column, child % _FAN] = low
                panels[highs[level] + child // _FAN, column, child % _FAN] = high


@intrinsic
def _measure(context, panels, queries, out, low, high, row, order, limit):  # type: ignore[no-untyped-def]
    """Write a query's distances to a node's 32 boxes, squared if Euclidean.

    Returns a word with a bit for each distance below `limit`.
    """
    vector = ir.VectorType(ir.DoubleType(), _FAN)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *given, low, high, row, order, limit = arguments
        panels, queries, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, given, strict=False)
        )
        width, total = builder.extract_value(panels.shape, 1), cgutils.alloca_once(builder, vector)

        def load(values: Any, kind: Any, row: Any, column: Any) -> Any:
            place = builder.add(builder.mul(row, width), column)
            typed = builder.bitcast(values.data, kind.as_pointer())
            return builder.load(builder.gep(typed, [place]), align=8)

        combine = {
            2.0: lambda sums, gaps: builder.fadd(sums, builder.fmul(gaps, gaps)),
            1.0: builder.fadd,
            math.inf: lambda sums, gaps: larger(builder, sums, gaps),
        }
        builder.store(vector(None), total)
        for each, add in combine.items():
            is_chosen = builder.fcmp_ordered("==", order, order.type(each))
            with builder.if_then(is_chosen), cgutils.for_range(builder, width) as loop:
                query = broadcast(builder, load(queries, ir.DoubleType(), row, loop.index), _FAN)
                below = builder.fsub(load(panels, vector, low, loop.index), query)
                above = builder.fsub(query, load(panels, vector, high, loop.index))
                gaps = larger(builder, larger(builder, below, above), vector(None))
                builder.store(add(builder.load(total), gaps), total)
        builder.store(builder.load(total), builder.bitcast(out.data, vector.as_pointer()), align=8)
        near = builder.fcmp_ordered("<", builder.load(total), broadcast(builder, limit, _FAN))
        return builder.zext(builder.bitcast(near, ir.IntType(_FAN)), ir.IntType(64))

    numbers = *[types.int64] * 3, *[types.float64] * 2
    return types.int64(panels, queries, out, *numbers), generate


@inlined
def _replace_largest(heap: Floats, value: float) -> None:
    at = 0
    while 2 * at + 2 < len(heap):  # the last entry is a sentinel
        child = 2 * at + 1
        child += heap[child + 1] > heap[child]
        if heap[child] <= value:
            break
        heap[at], at = heap[child], child
    heap[at] = value


@compiled(
    *(array(np.float64, 3), array(np.intp), array(np.intp), array(np.intp), np.float64),
    *(array(np.float64, 2), array(np.float64), np.float64, np.intp, np.intp),
)
def _search(
    panels: Floats,
    lows: Indices,
    highs: Indices,
    ids: Indices,
    order: float,
    queries: Floats,
    margins: Floats,
    ratio: float,
    k: int,
    most: int,
) -> tuple[Indices, Indices]:
    """Every (query, example) within two tie margins of the query's k-th distance.

    A distance's tie margin is `ratio` times it, plus the query's entry of `margins`.
    """
    found, total = np.empty((2, len(queries) * min(2 * most, len(ids))), np.int32), 0
    heap, measured = np.empty(k + 1), np.empty(_FAN)  # the heap has the k least distances so far
    values, places = np.empty(2 * most + _FAN), np.empty(2 * most + _FAN, np.intp)
    # The nodes still to visit, each as its number × 16 + its level, and their distances.
    stack, gaps = np.empty(_FAN * len(highs), np.intp), np.empty(_FAN * len(highs))
    for row in range(len(queries)):
        heap[:k], heap[k], limit, reach, listed = np.inf, -1.0, np.inf, np.inf, 0
        stack[0], gaps[0], depth = len(highs) - 1, 0.0, 1
        # Clipping shortens distances, so a query that could reach a clipped example gets no pairs.
        for column in range(queries.shape[1]):
            depth = depth if abs(queries[row, column]) < _CLIP / 4 else 0
        while depth and listed <= 2 * most:
            depth -= 1
            if gaps[depth] >= limit:
                continue
            node, level, base = stack[depth] >> 4, stack[depth] & 15, depth
            low, high = lows[level] + node, highs[level] + node
            mask = _measure(panels, queries, measured, low, high, row, order, limit)
            nearest, least = depth, np.inf
            while mask:
                lane = trailing_zeros(mask)
                mask &= mask - 1
                child, value = node * _FAN + lane, measured[lane]
                if level:
                    stack[depth], gaps[depth] = child * 16 + level - 1, value
                    nearest, least = depth if value < least else nearest, min(value, least)
                    depth += 1
                else:
                    values[listed], places[listed] = value, child
                    listed += 1
                    if value < heap[0]:
                        _replace_largest(heap, value)
            if depth > base:  # the nearest child is visited first
                stack[nearest], stack[depth - 1] = stack[depth - 1], stack[nearest]
                gaps[nearest], gaps[depth - 1] = gaps[depth - 1], gaps[nearest]
            kth = root(heap[0], order)
            reach = kth + 2 * (kth * ratio + margins[row])
            limit = reach * reach if order == 2 else reach
            if listed > 2 * most:
                kept = 0
                for at in range(listed):
                    values[kept], places[kept] = values[at], places[at]
                    kept += values[at] < limit
                listed, reach = (kept, reach) if kept <= most else (listed, np.inf)

        for at in range(listed if reach < _CLIP / 4 else 0):
            if values[at] < limit:
                found[0, total], found[1, total] = row, ids[places[at]]
                total += 1
    return found[0, :total].astype(np.intp), found[1, :total].astype(np.intp)
