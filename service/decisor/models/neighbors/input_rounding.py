"""Rounding in the input values, and when distances that look tied are exactly equal."""

import numpy as np

from decisor.engine.rounding import gamma
from decisor.engine.scorer import Mask
from decisor.features.encoder import Encoder
from decisor.models.neighbors.distances import CHUNK, ORDERS, Metric, row_norms
from decisor.models.neighbors.search import Neighbors
from decisor.table.base import Floats, Indices


def may_be_rounded(values: Floats) -> Mask:
    """Which values may stand for a decimal that binary cannot hold: 0.1, but not 7 or 0.25."""
    mask: Mask = (values.view(np.uint64) & 0xFFFF != 0) & (values != np.rint(values))
    return mask


def grid_steps(vectors: Floats) -> Floats:
    """For each row, the largest power of two that divides all its entries; inf for zeros."""
    fractions, exponents = np.frexp(vectors)
    digits = (fractions * 2.0**53).astype(np.int64)
    steps = np.ldexp((digits & -digits).astype(np.float64), exponents - 53)
    least: Floats = steps.min(axis=1, where=digits != 0, initial=np.inf)
    return least


class InputRounding:
    def __init__(self, points: Floats, metric: Metric, encoder: Encoder) -> None:
        self._points, self._metric, self._encoder = points, metric, encoder
        self._width = points.shape[1]
        self._inexact = (encoder.center != 0) | (encoder.scale != 1)
        step = max(1, CHUNK // self._width)
        for start in range(0, len(points), step):
            if self._inexact.all():
                break
            self._inexact |= may_be_rounded(points[start : start + step]).any(axis=0)
        self._drift = 1.01 * float(encoder.drift.sum())
        self._all_inexact = bool(self._inexact.all())
        self._cached = np.zeros(len(points))  # a cache of each example's `_coarseness`, or 0

    def slack(self, x: Floats) -> Floats:
        """How far reading and encoding may have moved each query relative to the examples."""
        errors = self._encoder.errors(x)
        if not self._all_inexact:
            errors *= self._inexact | may_be_rounded(x)
        return self._as_searched(x, row_norms(errors, ORDERS[self._metric]))

    def max_slack(self, x: Floats) -> Floats:
        """An upper bound on `slack` that is quicker to compute."""
        sizes = row_norms(x, ORDERS[self._metric])
        return self._as_searched(x, 1.01 * self._encoder.relative * sizes + self._drift, sizes)

    def _as_searched(self, x: Floats, errors: Floats, sizes: Floats | None = None) -> Floats:
        if self._metric != "cosine":
            return 2 * errors
        sizes = row_norms(x, 2) if sizes is None else sizes
        return np.fmin(2 * errors / sizes, 4) + gamma(self._width + 12)

    def ties_are_exact(self, x: Floats, found: Neighbors, which: Mask) -> Mask:
        """Among the queries in `which`, those whose nearly equal distances are exactly equal.

        This holds on a grid, such as the integers, where unequal distances cannot be that close.
        """
        exact = np.zeros(len(which), np.bool_)
        if self._encoder.standardises or not which.any():
            return exact
        window = 3 * found.margin[which]
        reach = 2 * found.kth[which] + window
        query_steps, example_steps = (
            self._coarseness(x[which]),
            self._least_coarseness(found, which),
        )
        step = np.minimum(query_steps, example_steps)
        if self._metric == "cosine":  # cos² is a fraction whose denominator is the squared norms
            exact[which] = window * reach < query_steps * example_steps * example_steps
        elif self._metric == "euclidean":
            exact[which] = (window / step) * (reach / step) < 1
        else:
            exact[which] = window < step
        return exact

    def distance_is_exact(self, x: Floats, found: Neighbors, distances: Floats) -> Mask:
        """The queries whose distance is exact, because it is a multiple of the grid's step."""
        exact = self.ties_are_exact(x, found, found.slack == 0)
        if exact.any():
            step = np.minimum(grid_steps(x[exact]), self._least_coarseness(found, exact))
            exact[exact] = distances[exact] % step == 0
        return exact

    def step(self, query: Floats, ids: Indices) -> float:
        """The step of the grid that holds a query and some examples."""
        return float(grid_steps(np.vstack([query, self._points[ids]])).min())

    def _least_coarseness(self, found: Neighbors, which: Mask) -> Floats:
        pairs = which[found.rows]
        ids: Indices = found.ids[pairs]
        new = np.unique(ids[self._cached[ids] == 0])
        step = max(1, CHUNK // self._width)
        for start in range(0, len(new), step):
            some = new[start : start + step]
            self._cached[some] = self._coarseness(self._points[some])
        starts = found.rows[pairs].searchsorted(np.flatnonzero(which))
        return np.minimum.reduceat(self._cached[ids], starts)

    def _coarseness(self, vectors: Floats) -> Floats:
        """The grid's step; for cosine, one over the squared length in steps."""
        steps = grid_steps(vectors)
        return (steps / row_norms(vectors, 2)) ** 2 if self._metric == "cosine" else steps
