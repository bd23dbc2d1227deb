"""An exact index for large models: a scan of the examples, rounded to small integers.

Distances between rounded points are computed without error. By the triangle inequality, each is
within the two points' rounding of the true distance. So every neighbour lies within twice that
rounding of the k-th rounded distance, and usually little else does.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from decisor.models.neighbors import quantize_loops as loops
from decisor.models.neighbors import scan_loops
from decisor.models.neighbors.closeness import PANEL
from decisor.models.neighbors.distances import tie_margins
from decisor.models.neighbors.kd_tree import KdTree
from decisor.models.neighbors.shortlist import Shortlist, aligned, center_and_scale, max_candidates
from decisor.table.base import Floats, Indices

# The scale gives the longest example this Euclidean norm, or else this largest coordinate. Queries
# may be half as long again (Chebyshev: three times) before an integer could overflow.
_EXTENTS = {2.0: 22_000, 1.0: 11_000, math.inf: 5_400}
_OUTLIER = 8  # an example is left out if it is this many times as long as 99% of them
# Examples are shuffled in runs, because the examples of a run are read from memory together.
_MIN_RUN, _MAX_RUNS = 8, 2**14
_TRIALS = 24  # examples that are tried as queries, to see how many candidates a scan leaves
# With this many cells, a scan for this few queries is limited by the speed of memory. A copy in
# 8 bits is then quicker.
_MIN_COARSE, _FEW_QUERIES = 2**20, 2
# Measuring one candidate exactly takes as long as the 8-bit copy saves on this many examples.
_MEASURING = 100

Scan = Callable[[Floats, Floats], Shortlist]


class QuantizedScan:
    """Examples have 16 bits. One or two queries first scan a copy in 8 bits, to read less.

    Queries far outside the examples are shortened and scanned again. The rest of those that 16
    bits cannot settle go to a KD-tree, which is built on first need.
    """

    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._points, self._all_ids, self._order, self._k = points, ids, float(order), k
        center, unit = center_and_scale(points, ids)
        norms, largest = loops.measure(points, ids, center, unit, self._order)
        usual = np.quantile(norms[:: 1 + len(ids) // 4096], 0.99, method="lower")
        is_kept = norms <= _OUTLIER * usual
        widest = largest.max(where=is_kept, initial=0) / unit
        radius = norms.max(where=is_kept, initial=0) / unit
        spacing = (radius if order == 2 else widest) / _EXTENTS[order]
        self._scale = 1 / float(np.clip(spacing, 1e-300, 1e300))
        self._is_within_extent = spacing < 1e300
        # No example that is left out is nearer to the centre than this. Norms overflow past 1e150.
        nearest = norms.min(where=~is_kept, initial=1e150) * (self._scale / unit)
        self._clearance = math.inf if is_kept.all() else min(0.99 * nearest, 1e150)
        self._ids = _shuffled(ids[is_kept])

        shape = -(-len(self._ids) // PANEL), -(-points.shape[1] // 2), PANEL
        panels = aligned(np.int32, *shape)
        self._grid = center, self._scale, self._order
        starts, farthest = loops.quantize(points, self._ids, *self._grid, panels)
        self._rounded = panels.view(np.int8), starts, farthest
        self._fine, self._coarse = self._scan_of(*self._rounded, 1), None
        if len(ids) * points.shape[1] >= _MIN_COARSE and self._is_within_extent:
            step = 2 + int(widest * self._scale / 127)
            copy = aligned(np.int8, *panels.view(np.int16).shape)
            starts, farther = loops.coarsen(panels.view(np.int16), self._order, step, copy)
            coarse = self._scan_of(copy, starts, farthest + farther, step)
            is_safe = order != 2 or farther < _EXTENTS[2] / 4  # no 32-bit sum overflows
            if is_safe and _MEASURING * self._trial(coarse, _TRIALS // 4).mean() < len(ids):
                self._coarse = coarse

    @property
    def is_selective(self) -> bool:
        """Whether it settles most queries. Tight clusters far apart get too few bits each."""
        return bool(np.quantile(self._trial(self._fine, _TRIALS), 0.75) < len(self._all_ids))

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        scans: list[Scan] = [self._fine, self._shortened, self._in_tree]
        if self._coarse is not None and len(queries) <= _FEW_QUERIES:
            scans.insert(0, self._coarse)
        return _in_turn(scans, queries, slack)

    def _shortened(self, queries: Floats, slack: Floats) -> Shortlist:
        """Scan for queries that are too long for 16 bits. Others get no pairs."""
        center, scale, order = self._grid
        panels, starts, moved = self._rounded
        extent, width = _EXTENTS[order], queries.shape[1]
        norms, largest = loops.measure(queries, np.arange(len(queries)), *self._grid)
        _, exponents = np.frexp((norms if order == 2 else largest) / extent)
        is_far = (exponents > 0) & self._is_within_extent
        k, max_listed = self._k, max_candidates(len(self._ids), self._k)
        parts = [np.empty((2, 0), np.intp)]
        for exponent in np.unique(exponents[is_far]).tolist():
            (group,) = (exponents == exponent).nonzero()
            far, longest = (queries[group] - center) * scale, norms[group].max()
            # This is over twice any distance, since shortening rounds the query once more.
            margins = tie_margins(4 * (longest + extent * width), slack[group] * scale, width)
            if order == 2:
                short, shifted = _divided(far, starts, exponent)
                clearance = math.ldexp(self._clearance, -exponent)
            else:
                short, shifted = _moved_in(far, extent, order), starts
                clearance = self._clearance - 2 * longest
            examples = panels, shifted, self._ids, moved, clearance, 1
            grid = np.zeros(width), 1.0, order  # the queries are centred and scaled already
            rows, ids = scan_loops.scan(short, margins, k, max_listed, *examples, *grid)
            parts.append(np.stack([group[rows], ids]))
        return Shortlist(*np.hstack(parts))

    def _in_tree(self, queries: Floats, slack: Floats) -> Shortlist:
        return self._tree.shortlist(queries, slack)

    @cached_property
    def _tree(self) -> KdTree:
        return KdTree(self._points, self._all_ids, self._order, self._k)

    def _scan_of(self, panels: loops.Int8s, starts: loops.Int32s, moved: float, step: int) -> Scan:
        """The examples are in multiples of `step`, and rounding moved none farther than `moved`."""
        ids, k, width = self._ids, self._k, self._points.shape[1]
        fixed = k, max_candidates(len(ids), k), panels, starts, ids, moved, self._clearance, step
        arguments = *fixed, *self._grid
        longest = (2**31 if self._order == 1 else 2**16) / self._scale  # of any distance

        def scan(queries: Floats, slack: Floats) -> Shortlist:
            margins = tie_margins(longest, slack, width)
            return Shortlist(*scan_loops.scan(queries, margins, *arguments))

        return scan

    def _trial(self, scan: Scan, count: int) -> Indices:
        """For some examples as queries, how many examples are left to measure."""
        queries = self._points[self._all_ids[:: -(-len(self._all_ids) // count)]]
        listed = np.bincount(scan(queries, np.zeros(len(queries))).rows, minlength=len(queries))
        return np.where(listed, listed - 1, len(self._all_ids))


def _divided(queries: Floats, starts: loops.Int32s, exponent: int) -> tuple[Floats, loops.Int32s]:
    """Euclidean queries and starts for which every closeness is divided by 2 ** exponent.

    The queries must then be within the extent, R. The closeness q·z − ‖z‖²/2 changes by at most
    1.5 R for each unit that q or z is rounded by, or that the distance changes. Subtracting 2³⁰
    overflows nothing, and makes the scan see distances above 1.8 R. It allows a closeness to change
    by the distance for each such unit, so it keeps every neighbour.
    """
    return np.ldexp(queries, -exponent), (starts >> min(exponent, 31)) - 2**30


def _moved_in(queries: Floats, extent: float, order: float) -> Floats:
    """Manhattan or Chebyshev queries, each moved so that all its distances shrink equally."""
    if order == 1:
        return queries.clip(-extent, extent)
    # The largest coordinate stays two extents from every example, so none within one can matter.
    excess = (abs(queries).max(axis=1, keepdims=True) - 3 * extent).clip(0)
    moved: Floats = queries - queries.clip(-excess, excess)
    return moved


def _shuffled(ids: Indices) -> Indices:
    """Shuffled in place. In a random order, few examples are ever the nearest so far."""
    size = max(_MIN_RUN, len(ids) // _MAX_RUNS)
    whole = len(ids) // size
    runs = ids[: whole * size].reshape(whole, size)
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
