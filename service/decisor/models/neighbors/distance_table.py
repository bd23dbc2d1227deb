"""The index of a small model until numba is worth importing: a table of all the distances."""

from functools import partial

import numpy as np

from decisor.engine.rounding import gamma
from decisor.models.neighbors.distances import CHUNK, SAFE_SQUARES, tie_margins
from decisor.models.neighbors.shortlist import Shortlist, center_and_scale
from decisor.table.base import Floats, Indices


class DistanceTable:
    """Where rounding or overflow hides the order of some examples, it lists them all."""

    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._ids, self._order, self._k = ids, order, k
        self._points = points[ids]
        if order == 2:
            self._center, _ = center_and_scale(points, ids)
            centered = self._points - self._center
            self._squares = np.vecdot(centered, centered)
            self._factors = np.ascontiguousarray(-2 * centered.T)
        else:
            from scipy.spatial.distance import cdist

            self._between = partial(cdist, metric="cityblock" if order == 1 else "chebyshev")

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        is_far = np.empty((len(queries), len(self._ids)), np.bool_)
        step = max(1, CHUNK // len(self._ids))
        for start in range(0, len(queries), step):
            part = slice(start, start + step)
            values, limits = self._values_and_limits(queries[part], slack[part])
            np.greater(values, limits[:, None], out=is_far[part])
        rows, places = np.divmod(np.flatnonzero(~is_far), len(self._ids))
        return Shortlist(rows, self._ids[places])

    def _values_and_limits(self, queries: Floats, slack: Floats) -> tuple[Floats, Floats]:
        """Values that order the examples as distances do, and the most that a neighbour's is."""
        width = queries.shape[1]
        if self._order != 2:
            values = self._between(queries, self._points)
            kth = self._kth(values)
            return values, kth + 2 * tie_margins(kth, slack, width)
        queries = queries - self._center
        values = queries @ self._factors
        values += self._squares  # the squared distance, less the query's squared norm
        squares = np.vecdot(queries, queries)
        # The factor 4 comes first, so that the bound overflows if any value can.
        error = 4 * (squares + self._squares.max()) * gamma(width + 8) + SAFE_SQUARES
        kth = np.sqrt(self._kth(values) + squares + error)
        return values, (kth + 2 * tie_margins(kth, slack, width)) ** 2 - squares + error

    def _kth(self, values: Floats) -> Floats:
        k = self._k
        return values.min(axis=1) if k == 1 else np.partition(values, k - 1)[:, k - 1]
