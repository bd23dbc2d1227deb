"""An exact index for large models: a scan of the examples, rounded to small integers.

Distances between rounded points are computed without error. By the triangle inequality, each is
within the two points' rounding of the true distance. So every neighbour lies within twice that
rounding of the k-th rounded distance, and usually little else does.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from decisor.models.neighbors import quantized_loops as loops
from decisor.models.neighbors.distances import tie_margins
from decisor.models.neighbors.kd_tree import KdTree
from decisor.models.neighbors.shortlist import Shortlist, aligned, center_and_scale, max_candidates
from decisor.table.base import Floats, Indices

# The longest example's Euclidean norm, or else its largest coordinate. Queries may be half as long
# again before an integer could overflow.
_RADIUS, _COORDINATE = 22_000, 11_000
_WILD = 8  # an example is left out if it is this many times as long as 99% of them
_RUN = 8  # examples are shuffled in runs of this many, which are read from memory together
_TRIALS = 24
_MIN_COARSE = 2**20  # from this many cells, a few queries wait for memory more than they compute
_FEW_QUERIES = 2
_MEASURING = 100  # measuring one candidate takes the time that 8 bits save on this many examples

Scan = Callable[[Floats, Floats], Shortlist]


class QuantizedScan:
    """Examples have 16 bits. One or two queries first scan a copy in 8 bits, to read less.

    The queries that 16 bits cannot settle go to a KD-tree, which is built on first need.
    """

    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._points, self._all_ids, self._order, self._k = points, ids, float(order), k
        center, unit = center_and_scale(points, ids)
        norms, largest = loops.measure(points, ids, center, unit, self._order)
        is_tame = norms <= _WILD * np.quantile(norms[:: 1 + len(ids) // 4096], 0.99, method="lower")
        widest = largest.max(where=is_tame, initial=0) / unit
        radius = norms.max(where=is_tame, initial=0) / unit
        spacing = radius / _RADIUS if order == 2 else widest / _COORDINATE
        self._scale = 1 / float(np.clip(spacing, 1e-300, 1e300))
        # No example that is left out is nearer to the centre than this. Norms overflow past 1e150.
        wild = norms.min(where=~is_tame, initial=1e150) * (self._scale / unit)
        self._clearance = math.inf if is_tame.all() else min(0.99 * wild, 1e150)
        self._ids = _shuffled(ids[is_tame])

        shape = -(-len(self._ids) // loops.PANEL), -(-points.shape[1] // 2), loops.PANEL
        panels = aligned(np.int32, *shape)
        self._placement = center, self._scale, self._order
        starts, farthest = loops.quantize(points, self._ids, *self._placement, panels)
        self._fine, self._coarse = self._scan_of(panels.view(np.int8), starts, farthest, 1), None
        if len(ids) * points.shape[1] >= _MIN_COARSE and spacing < 1e300:
            step = 2 + int(widest * self._scale / 127)
            copy = aligned(np.int8, *panels.view(np.int16).shape)
            starts, farther = loops.coarsen(panels.view(np.int16), self._order, step, copy)
            coarse = self._scan_of(copy, starts, farthest + farther, step)
            is_safe = order != 2 or farther < _RADIUS / 4  # no 32-bit sum overflows
            if is_safe and _MEASURING * self._trial(coarse, _TRIALS // 4).mean() < len(ids):
                self._coarse = coarse

    @property
    def is_selective(self) -> bool:
        """Whether it settles most queries. Tight clusters far apart get too few bits each."""
        return bool(np.quantile(self._trial(self._fine, _TRIALS), 0.75) < len(self._all_ids))

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        if self._coarse is None or len(queries) > _FEW_QUERIES:
            return _in_turn([self._fine, self._in_tree], queries, slack)
        return _in_turn([self._coarse, self._fine, self._in_tree], queries, slack)

    def _in_tree(self, queries: Floats, slack: Floats) -> Shortlist:
        return self._tree.shortlist(queries, slack)

    @cached_property
    def _tree(self) -> KdTree:
        return KdTree(self._points, self._all_ids, self._order, self._k)

    def _scan_of(self, panels: loops.Int8s, starts: loops.Int32s, moved: float, step: int) -> Scan:
        """The examples are in multiples of `step`, and rounding moved none farther than `moved`."""
        ids, k, width = self._ids, self._k, self._points.shape[1]
        fixed = k, max_candidates(len(ids), k), panels, starts, ids, moved, self._clearance, step
        arguments = *fixed, *self._placement
        longest = (2**31 if self._order == 1 else 2**16) / self._scale  # of any distance

        def scan(queries: Floats, slack: Floats) -> Shortlist:
            margins = tie_margins(longest, slack, width)
            return Shortlist(*loops.scan(queries, margins, *arguments))

        return scan

    def _trial(self, scan: Scan, count: int) -> Indices:
        """For some examples as queries, how many examples are left to measure."""
        queries = self._points[self._all_ids[:: -(-len(self._all_ids) // count)]]
        listed = np.bincount(scan(queries, np.zeros(len(queries))).rows, minlength=len(queries))
        return np.where(listed, listed - 1, len(self._all_ids))


def _shuffled(ids: Indices) -> Indices:
    """Shuffled in place. In a random order, few examples are ever the nearest so far."""
    whole = len(ids) // _RUN
    runs = ids[: whole * _RUN].reshape(whole, _RUN)
    runs[:] = runs.take(np.random.default_rng(0).permutation(whole), axis=0)
    return ids


def _in_turn(scans: list[Scan], queries: Floats, slack: Floats) -> Shortlist:
    """Each scan gets the queries that those before it could not settle."""
    pairs = scans[0](queries, slack)
    if len(scans) == 1 or (len(queries) == 1 and len(pairs.rows)):
        return pairs
    left = np.flatnonzero(np.bincount(pairs.rows, minlength=len(queries)) == 0)
    if not len(left):
        return pairs
    rows, ids = _in_turn(scans[1:], queries[left], slack[left])
    return Shortlist(np.append(pairs.rows, left[rows]), np.append(pairs.ids, ids))
