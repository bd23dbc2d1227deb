"""A KD-tree in float64: for many examples in few dimensions, and where 16 bits are too coarse.

Splits at medians order the examples into leaves of 32. Each node above them holds the bounding
boxes of its 32 children, so one vector loop measures a leaf or a node. The loops check no index.
"""

import numpy as np

from decisor.engine.jit import array, compiled
from decisor.engine.parallel import run_blocks
from decisor.models.neighbors.distances import tie_margins, tie_ratio
from decisor.models.neighbors.loop_helpers import add_power, keep_least, root, trailing_zeros
from decisor.models.neighbors.shortlist import Shortlist, aligned, center_and_scale, max_candidates
from decisor.table.base import Floats, Indices

_FAN = 32  # the children of a node, and the examples in a leaf
_SAMPLES = 12  # examples of a run, from which its widest column is found
_CACHED_CELLS = 2**18  # this many coordinates fit in a core's cache
_CLIP = 2.0**400  # coordinates are clipped to it, so that squares stay finite
_UNDERFLOW = 2.0**-500  # is added to the margins, since the square of a smaller gap may be lost


class KdTree:
    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._order, self._k, self._width = float(order), k, points.shape[1]
        _, self._scale = center_and_scale(points, ids)
        self._ids = _tree_order(points, ids)
        low = high = points.take(self._ids, axis=0)
        np.multiply(low, self._scale, out=low).clip(-_CLIP, _CLIP, out=low)
        # Each level has the panels of its boxes' low corners, then those of their high corners.
        # An example is both corners of its own box, so the leaves' panels are stored once.
        parts = [_panels(low, np.inf)]
        while len(parts[-1]) > 1:
            starts = np.arange(0, len(low), _FAN)
            low, high = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
            parts += _panels(low, np.inf), _panels(high, -np.inf)
        firsts = np.cumsum([0, 0, *map(len, parts)])
        self._lows, self._highs = firsts[:-1:2].copy(), firsts[1:-1:2].copy()
        self._panels = aligned(np.float64, firsts[-1], self._width, _FAN)
        np.concatenate(parts, out=self._panels)

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        margins = tie_margins(0.0, slack, self._width) * self._scale + _UNDERFLOW
        tree = self._panels, self._lows, self._highs, self._ids, self._order
        sizes = self._k, max_candidates(len(self._ids), self._k)
        scaled = queries * self._scale
        return Shortlist(*_search(*tree, scaled, margins, tie_ratio(self._width), *sizes))


def _tree_order(points: Floats, ids: Indices) -> Indices:
    """The ids, such that each run of 64, 128 and so on is halved in its widest column.

    Once the runs fit in the cache, each is ordered from a copy of its own, on any core.
    """
    size = max(_FAN, 2 ** (_CACHED_CELLS // points.shape[1]).bit_length() // 2)
    ids = _halved(points, ids.copy(), size)

    def order(run: slice) -> Indices:
        own = points.take(ids[run], axis=0)
        return ids[run].take(_halved(own, np.arange(len(own)), _FAN))

    return np.concatenate(run_blocks(order, len(ids), size))


def _halved(points: Floats, ids: Indices, least: int) -> Indices:
    """Halve runs of `ids` in place, from the longest, until they have `least` examples."""
    half = 2 ** (len(ids) - 1).bit_length() // 2
    while half >= least:
        whole = len(ids) - len(ids) % (2 * half)
        for runs in ids[:whole].reshape(-1, 2 * half), ids[None, whole:]:
            if runs.size > half:
                sample = points.take(runs.T[:: 1 + runs.shape[1] // _SAMPLES], axis=0)
                widest = np.ptp(sample, axis=0).argmax(axis=1, keepdims=True)
                places = points.take(runs * points.shape[1] + widest).argpartition(half)
                places += np.arange(0, runs.size, runs.shape[1])[:, None]
                runs[:] = runs.take(places)
        half //= 2
    return ids


def _panels(corners: Floats, padding: float) -> Floats:
    """The corners as (nodes × columns × children). `padding` makes a missing child an empty box."""
    padded = np.pad(corners, [(0, -len(corners) % _FAN), (0, 0)], constant_values=padding)
    return padded.reshape(-1, _FAN, corners.shape[1]).transpose(0, 2, 1)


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

    A distance's tie margin is `ratio` times it, plus the query's entry of `margins`. A query with
    too many candidates for the limit `most` gets no pairs.
    """
    found, total = np.empty((2, len(queries) * min(2 * most, len(ids))), np.int32), 0
    heap, measured = np.empty(k), np.empty(_FAN)
    values, places = np.empty(2 * most + _FAN), np.empty(2 * most + _FAN, np.intp)
    # The nodes still to visit, each as its number × 16 + its level, and their distances.
    stack, gaps = np.empty(_FAN * len(highs), np.intp), np.empty(_FAN * len(highs))
    for row in range(len(queries)):
        heap[:], limit, reach, listed = np.inf, np.inf, np.inf, 0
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
            measured[:] = 0
            for column in range(queries.shape[1]):
                x = queries[row, column]
                for lane in range(panels.shape[2]):  # with a constant, LLVM would not vectorise
                    gap = max(panels[low, column, lane] - x, x - panels[high, column, lane], 0.0)
                    measured[lane] = add_power(measured[lane], gap, order)
            mask = 0
            for lane in range(panels.shape[2]):
                mask |= (measured[lane] < limit) << lane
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
                    keep_least(heap, value)
            if depth > base:  # the nearest child is visited first
                stack[nearest], stack[depth - 1] = stack[depth - 1], stack[nearest]
                gaps[nearest], gaps[depth - 1] = gaps[depth - 1], gaps[nearest]
            kth = root(heap[0], order)
            reach = kth + 2 * (kth * ratio + margins[row])
            limit = reach * reach if order == 2 else reach
            if listed > 2 * most:  # drop the candidates that are now out of reach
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
