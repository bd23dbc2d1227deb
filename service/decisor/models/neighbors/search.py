"""The exact search: an index makes a shortlist, and float64 settles it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from decisor.models.neighbors.cells import divide
from decisor.models.neighbors.metrics import lengths, margins, measure
from decisor.models.neighbors.projection import project
from decisor.models.neighbors.screen import DifferenceScreen, ProductScreen
from decisor.models.neighbors.shortlist import Index, Shortlist, crowd
from decisor.models.neighbors.tree import Tree
from decisor.table.base import Floats, Indices

_DIRECT = 20_000  # cells for which measuring every pair is quicker than asking an index
_COMPANY = 4  # the fewest crowded queries that repay an index of their own


class Found(NamedTuple):
    """For some queries, every example that is, or may be, among the k nearest.

    The first three have an entry per pair, ordered by query and then by example.
    """

    rows: Indices
    ids: Indices
    distances: Floats
    kth: Floats  # per query; inf if it overflows
    slack: Floats  # per query


def suits_tree(examples: int, width: int, order: float, k: int) -> bool:
    """A tree's work multiplies with each dimension, where a scan's grows with the examples."""
    break_even = 3 * 6 ** min(width, 32) if order == 2 else 12 * 3 ** min(width, 32)
    return examples >= max(1000, 200 * k, int(break_even))


class Search:
    """Finds the k nearest of `points[ids]`. `ids` ascend."""

    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._points, self._ids, self._order, self._k = points, ids, order, k
        self._width = points.shape[1]
        self._index: Index
        if suits_tree(len(ids), self._width, order, k):
            self._index = Tree(points, ids, order, k)
        elif order == 2:
            screen = ProductScreen(points, ids, k)
            self._index = divide(screen, points) or project(screen, points) or screen
        else:
            self._index = DifferenceScreen(points, ids, order, k)

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        """`slack` may be more than the queries have."""
        if len(queries) * len(self._ids) * (self._width + 16) <= _DIRECT:
            return self._all_pairs(len(queries))
        return self._index.shortlist(queries, slack)

    def find(
        self, queries: Floats, slack: Floats, pairs: Shortlist
    ) -> Iterator[tuple[Indices, Found]]:
        """Settle a shortlist. Queries come in groups; a group of equal ones is found as one."""
        keys = np.sort(pairs.rows << 32 | pairs.ids)
        pairs = Shortlist(keys >> 32, keys & 0xFFFFFFFF)
        rows = np.arange(len(queries))
        listed = np.bincount(pairs.rows, minlength=len(queries)) > 0
        if listed.all():
            yield rows, self._settle(queries, slack, pairs)
            return
        if listed.any():
            yield rows[listed], self._settle(queries[listed], slack[listed], pairs.among(listed))
        rows = rows[~listed]
        if len(self._ids) <= crowd(len(self._ids), self._k):
            yield rows, self._settle(queries[rows], slack[rows], self._all_pairs(len(rows)))
        else:
            yield from self._find_crowded(queries, slack, rows)

    def _find_crowded(
        self, queries: Floats, slack: Floats, rows: Indices
    ) -> Iterator[tuple[Indices, Found]]:
        """Queries with too many examples that the index cannot tell apart.

        Either these are truly level, or they form a tight cluster far from the middle of the data.
        An index of that cluster alone has the precision that the whole one lacks.
        """
        pairs = self._all_pairs(1)
        while len(rows):
            pivot, first = queries[rows[:1]], rows[:1]
            distances = measure(pivot, pairs.rows, self._points, pairs.ids, self._order)
            gaps = lengths(queries[rows] - pivot, self._order)
            same = (gaps == 0) & (slack[rows] == slack[first])
            yield rows[same], self._select(pivot, slack[first], pairs, distances)
            rows, gaps = rows[~same], gaps[~same]

            if len(rows) < _COMPANY:
                continue

            # The neighbours of a query within `gap` of the pivot are within 2·gap + radius of it.
            radius = np.partition(distances, 8 * self._k + 64)[8 * self._k + 64]
            near = gaps <= 4 * radius
            if np.count_nonzero(near) < _COMPANY:
                continue
            group = rows[near]
            reach = 2 * gaps[near] + radius
            cluster = distances <= (reach + 6 * margins(reach, slack[group], self._width)).max()
            if np.count_nonzero(cluster) < 0.9 * len(cluster):
                local = Search(self._points, self._ids[cluster], self._order, self._k)
                theirs = queries[group], slack[group]
                for some, found in local.find(*theirs, local.shortlist(*theirs)):
                    yield group[some], found
                rows = rows[~near]

    def _all_pairs(self, queries: int) -> Shortlist:
        rows, places = np.divmod(np.arange(queries * len(self._ids)), len(self._ids))
        return Shortlist(rows, self._ids[places])

    def _settle(self, queries: Floats, slack: Floats, pairs: Shortlist) -> Found:
        distances = measure(queries, pairs.rows, self._points, pairs.ids, self._order)
        return self._select(queries, slack, pairs, distances)

    def _select(self, queries: Floats, slack: Floats, pairs: Shortlist, distances: Floats) -> Found:
        rows, ids = pairs
        count, k = len(queries), self._k
        if len(rows) == count * k:
            return Found(rows, ids, distances, distances.reshape(-1, k).max(axis=1), slack)
        starts = rows.searchsorted(np.arange(count))
        if k == 1:
            kth = np.minimum.reduceat(distances, starts)
        else:
            places = np.arange(len(rows)) - starts[rows]
            table = np.full((count, places.max() + 1), np.inf)
            table[rows, places] = distances
            table.partition(k - 1, axis=1)
            kth = table[:, k - 1]
        keep = distances <= (kth + margins(kth, slack, self._width))[rows]
        return Found(rows[keep], ids[keep], distances[keep], kth, slack)
