"""The exact search: an index makes a shortlist, which is then ranked by float64 distances."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from decisor.engine.lazy_loops import LazyLoops
from decisor.models.neighbors.distance_table import DistanceTable
from decisor.models.neighbors.distances import pair_distances, tie_margins
from decisor.models.neighbors.shortlist import Index, Shortlist, max_candidates
from decisor.table.base import Floats, Indices

_DIRECT = 20_000  # up to this `_cost` of a batch, measuring every pair is faster than a table
_MIN_COMPILED = 2**15  # from this `_cost` of a row, a model never does without compiled loops
_ROW_SAVING = 10_000  # the work that they save a query, besides about its `_cost`

loader = LazyLoops("decisor.models.neighbors.compiled_search")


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


def _cost(examples: int, width: int) -> int:
    """Roughly, the time that numpy takes to measure one query's distance to every example."""
    return examples * (width + 16)


def is_large(examples: int, width: int) -> bool:
    """Whether a model is worth importing numba for at once. Others wait for enough queries."""
    return _cost(examples, width) >= _MIN_COMPILED


class Search:
    """Finds the k nearest of `points[ids]`. `ids` must be in ascending order."""

    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._points, self._ids, self._order, self._k = points, ids, order, k
        self._width = points.shape[1]
        self._index: Index
        if is_large(*points.shape):
            loader.load()
            self._index = loader.module.build_index(points, ids, order, k)
        else:
            self._index = DistanceTable(points, ids, order, k)

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        """`slack` may be any upper bound on the error in each query's position."""
        cost = _cost(len(self._ids), self._width)
        if len(queries) * cost <= _DIRECT:
            return self._all_pairs(len(queries))
        if isinstance(self._index, DistanceTable):
            saving = len(queries) * (_ROW_SAVING + cost)
            if loops := loader.request(saving):
                self._index = loops.build_index(self._points, self._ids, self._order, self._k)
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
            return
        # These have too many tied examples to list, so every example is measured.
        pairs = self._all_pairs(1)
        while len(rows):
            first = rows[:1]
            same = (queries[rows] == queries[first]).all(axis=1) & (slack[rows] == slack[first])
            same[0] = True
            yield rows[same], self._rank(queries[first], slack[first], pairs)
            rows = rows[~same]

    def _all_pairs(self, queries: int) -> Shortlist:
        rows, places = np.divmod(np.arange(queries * len(self._ids)), len(self._ids))
        return Shortlist(rows, self._ids[places])

    def _rank(self, queries: Floats, slack: Floats, pairs: Shortlist) -> Neighbors:
        rows, ids = pairs
        distances = pair_distances(queries, rows, self._points, ids, self._order)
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
