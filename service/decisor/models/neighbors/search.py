"""The exact search: an index makes a shortlist, which is then ranked by float64 distances."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from decisor.models.neighbors.coarse_scan import DifferenceScan, EuclideanScan
from decisor.models.neighbors.distances import pair_distances, row_norms, tie_margins
from decisor.models.neighbors.kd_tree import KdTree
from decisor.models.neighbors.shortlist import Index, Shortlist, max_candidates
from decisor.table.base import Floats, Indices

_DIRECT = 20_000  # up to this many cells, measuring every pair is faster than using an index
_MIN_COMPILED = 200_000  # with fewer cells, the gain does not repay the memory that numba takes
_MIN_LOCAL = 4  # the fewest crowded queries for which a local index is built


class Neighbors(NamedTuple):
    """For some queries, every example that is, or may be, among the k nearest.

    The first three fields have an entry per pair, ordered by query and then by example.
    """

    rows: Indices
    ids: Indices
    distances: Floats
    kth: Floats  # per query; inf if it overflows
    slack: Floats  # per query
    margin: Floats  # per query: distances this close to the k-th are tied with it


def suits_tree(examples: int, width: int, order: float, k: int) -> bool:
    """A KD-tree's work grows exponentially with the width, and a scan's with the examples."""
    break_even = 3 * 6 ** min(width, 32) if order == 2 else 12 * 3 ** min(width, 32)
    return examples >= max(1000, 200 * k, int(break_even))


def _build_index(points: Floats, ids: Indices, order: float, k: int) -> Index:
    if suits_tree(len(ids), points.shape[1], order, k):
        return KdTree(points, ids, order, k)
    if order != 2:
        return DifferenceScan(points, ids, order, k)
    if len(ids) * points.shape[1] >= _MIN_COMPILED:
        from decisor.models.neighbors.quantized_scan import QuantizedScan

        if (scan := QuantizedScan(points, ids, k)).is_selective:
            return scan
    return EuclideanScan(points, ids, k)


class Search:
    """Finds the k nearest of `points[ids]`. `ids` must be in ascending order."""

    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._points, self._ids, self._order, self._k = points, ids, order, k
        self._width = points.shape[1]
        self._index = _build_index(points, ids, order, k)

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        """`slack` may be any upper bound on the error in each query's position."""
        if len(queries) * len(self._ids) * (self._width + 16) <= _DIRECT:
            return self._all_pairs(len(queries))
        return self._index.shortlist(queries, slack)

    def find(
        self, queries: Floats, slack: Floats, pairs: Shortlist
    ) -> Iterator[tuple[Indices, Neighbors]]:
        """Yield groups of queries with their neighbours. Equal queries may share one result."""
        keys = np.sort(pairs.rows << 32 | pairs.ids)
        pairs = Shortlist(keys >> 32, keys & 0xFFFFFFFF)
        rows = np.arange(len(queries))
        listed = np.bincount(pairs.rows, minlength=len(queries)) > 0
        if listed.all():
            yield rows, self._rank(queries, slack, pairs)
            return
        if listed.any():
            yield rows[listed], self._rank(queries[listed], slack[listed], pairs.among(listed))
        rows = rows[~listed]
        if len(self._ids) <= max_candidates(len(self._ids), self._k):
            yield rows, self._rank(queries[rows], slack[rows], self._all_pairs(len(rows)))
        else:
            yield from self._find_crowded(queries, slack, rows)

    def _find_crowded(
        self, queries: Floats, slack: Floats, rows: Indices
    ) -> Iterator[tuple[Indices, Neighbors]]:
        """Search for the queries that have too many examples that the index cannot tell apart.

        Those examples are either tied, or form a tight cluster far from the centre of the data.
        An index of that cluster alone is precise enough to separate them.
        """
        pairs = self._all_pairs(1)
        while len(rows):
            pivot, first = queries[rows[:1]], rows[:1]
            distances = pair_distances(pivot, pairs.rows, self._points, pairs.ids, self._order)
            to_pivot = row_norms(queries[rows] - pivot, self._order)
            same = (to_pivot == 0) & (slack[rows] == slack[first])
            yield rows[same], self._select(pivot, slack[first], pairs, distances)
            rows, to_pivot = rows[~same], to_pivot[~same]

            if len(rows) < _MIN_LOCAL:
                continue

            # The neighbours of a query at distance d from the pivot are within 2d + radius of it.
            radius = np.partition(distances, 8 * self._k + 64)[8 * self._k + 64]
            near = to_pivot <= 4 * radius
            if np.count_nonzero(near) < _MIN_LOCAL:
                continue
            group = rows[near]
            reach = 2 * to_pivot[near] + radius
            cluster = distances <= (reach + 6 * tie_margins(reach, slack[group], self._width)).max()
            if np.count_nonzero(cluster) < 0.9 * len(cluster):
                local = Search(self._points, self._ids[cluster], self._order, self._k)
                arguments = queries[group], slack[group]
                for some, found in local.find(*arguments, local.shortlist(*arguments)):
                    yield group[some], found
                rows = rows[~near]

    def _all_pairs(self, queries: int) -> Shortlist:
        rows, places = np.divmod(np.arange(queries * len(self._ids)), len(self._ids))
        return Shortlist(rows, self._ids[places])

    def _rank(self, queries: Floats, slack: Floats, pairs: Shortlist) -> Neighbors:
        distances = pair_distances(queries, pairs.rows, self._points, pairs.ids, self._order)
        return self._select(queries, slack, pairs, distances)

    def _select(
        self, queries: Floats, slack: Floats, pairs: Shortlist, distances: Floats
    ) -> Neighbors:
        rows, ids = pairs
        count, k = len(queries), self._k
        starts = rows.searchsorted(np.arange(count))
        if len(rows) == count * k:
            kth = distances.reshape(-1, k).max(axis=1)
        elif k == 1:
            kth = np.minimum.reduceat(distances, starts)
        else:
            places = np.arange(len(rows)) - starts[rows]
            table = np.full((count, places.max() + 1), np.inf)
            table[rows, places] = distances
            table.partition(k - 1, axis=1)
            kth = table[:, k - 1]
        margin = tie_margins(kth, slack, self._width)
        if len(rows) > count * k:
            keep = distances <= (kth + margin)[rows]
            rows, ids, distances = rows[keep], ids[keep], distances[keep]
        return Neighbors(rows, ids, distances, kth, slack, margin)
