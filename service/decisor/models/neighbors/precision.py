"""What the numbers themselves leave in doubt, and when distances that look level truly are."""

import numpy as np

from decisor.engine.rounding import gamma
from decisor.features.encoder import Encoder
from decisor.models.neighbors.metrics import CHUNK, ORDERS, Mask, Metric, lengths, margins
from decisor.models.neighbors.search import Found
from decisor.table.base import Floats, Indices


def rounded(values: Floats) -> Mask:
    """Which values may stand for a decimal that binary cannot hold: 0.1, but not 7 or 0.25."""
    mask: Mask = (values.view(np.uint64) & 0xFFFF != 0) & (values != np.rint(values))
    return mask


def grains(vectors: Floats) -> Floats:
    """For each row, the largest power of two that divides all its entries; inf for zeros."""
    fractions, exponents = np.frexp(vectors)
    digits = (fractions * 2.0**53).astype(np.int64)
    steps = np.ldexp((digits & -digits).astype(np.float64), exponents - 53)
    least: Floats = steps.min(axis=1, where=digits != 0, initial=np.inf)
    return least


class Precision:
    def __init__(self, points: Floats, metric: Metric, encoder: Encoder) -> None:
        self._points, self._metric, self._encoder = points, metric, encoder
        self._width = points.shape[1]
        self._loose = (encoder.center != 0) | (encoder.scale != 1)
        step = max(1, CHUNK // self._width)
        for start in range(0, len(points), step):
            if self._loose.all():
                break
            self._loose |= rounded(points[start : start + step]).any(axis=0)
        self._drift = 1.01 * float(encoder.drift.sum())
        self._all_loose = bool(self._loose.all())
        self._known = np.zeros(len(points))  # each example's coarseness, once it has been needed

    def slack(self, x: Floats) -> Floats:
        """How far reading and encoding may have moved each query relative to the examples."""
        errors = self._encoder.errors(x)
        if not self._all_loose:
            errors *= self._loose | rounded(x)
        return self._as_searched(x, lengths(errors, ORDERS[self._metric]))

    def most_slack(self, x: Floats) -> Floats:
        """A bound on `slack` that takes one pass."""
        sizes = lengths(x, ORDERS[self._metric])
        return self._as_searched(x, 1.01 * self._encoder.relative * sizes + self._drift, sizes)

    def _as_searched(self, x: Floats, errors: Floats, sizes: Floats | None = None) -> Floats:
        if self._metric != "cosine":
            return 2 * errors
        sizes = lengths(x, 2) if sizes is None else sizes
        return np.fmin(2 * errors / sizes, 4) + gamma(self._width + 12)

    def proven(self, x: Floats, found: Found, which: Mask) -> Mask:
        """Those of `which` queries for which distances within rounding of each other are equal.

        That is so on a grid, such as the integers, where unequal distances cannot be that close.
        """
        proven = np.zeros(len(which), np.bool_)
        if self._encoder.standardises or not which.any():
            return proven
        spread = 3 * margins(found.kth[which], found.slack[which], self._width)
        reach = 2 * found.kth[which] + spread
        mine, theirs = self._coarseness(x[which]), self._least_coarseness(found, which)
        step = np.minimum(mine, theirs)
        if self._metric == "cosine":  # cos² is a fraction with the squared lengths below the line
            proven[which] = spread * reach < mine * theirs * theirs
        elif self._metric == "euclidean":
            proven[which] = (spread / step) * (reach / step) < 1
        else:
            proven[which] = spread < step
        return proven

    def whole(self, x: Floats, found: Found, distances: Floats) -> Mask:
        """Which queries' distances are exact because they are themselves on the grid."""
        whole = self.proven(x, found, found.slack == 0)
        if whole.any():
            step = np.minimum(grains(x[whole]), self._least_coarseness(found, whole))
            whole[whole] = distances[whole] % step == 0
        return whole

    def step(self, query: Floats, ids: Indices) -> float:
        """The step of the grid that holds a query and some examples."""
        return float(grains(np.vstack([query, self._points[ids]])).min())

    def _least_coarseness(self, found: Found, which: Mask) -> Floats:
        pairs = which[found.rows]
        ids: Indices = found.ids[pairs]
        new = np.unique(ids[self._known[ids] == 0])
        step = max(1, CHUNK // self._width)
        for start in range(0, len(new), step):
            some = new[start : start + step]
            self._known[some] = self._coarseness(self._points[some])
        starts = found.rows[pairs].searchsorted(np.flatnonzero(which))
        return np.minimum.reduceat(self._known[ids], starts)

    def _coarseness(self, vectors: Floats) -> Floats:
        """The grid's step; for cosine, one over the squared length in steps."""
        steps = grains(vectors)
        return (steps / lengths(vectors, 2)) ** 2 if self._metric == "cosine" else steps
