"""For wide examples whose variance is concentrated: a scan of their leading principal axes.

A projection never lengthens a distance. So the examples that look nearest are measured in full,
and then only those that look no farther than the k-th of them can be neighbours.
"""

import numpy as np

from decisor.models.neighbors.held import Held, Singles
from decisor.models.neighbors.metrics import lengths, margins, measure
from decisor.models.neighbors.screen import Placed, ProductScreen
from decisor.models.neighbors.shortlist import Shortlist, batches, crowd, join
from decisor.table.base import Floats, Indices

_NARROWEST = 128
_SHRINK = 5  # columns for each axis
_SAMPLE, _TRIALS = 1500, 32
_MEASURING = 100  # the examples that could be scanned in the time that one takes to measure
_TILE = 2**20
_QUERIES = 256


def project(screen: ProductScreen, points: Floats) -> "Projection | None":
    """A projection of the screen's examples, if a trial shows that it pays."""
    total, width, k = len(screen.ids), points.shape[1], screen.k
    if width < _NARROWEST or total < max(_MEASURING * 4 * k, _TRIALS + 4 * k) or 4 * k > _SAMPLE:
        return None
    sample = screen.examples(np.arange(min(total, _SAMPLE)))
    sample = sample[sample[:, -1] <= 64 * np.quantile(sample[:, -1], 0.95), :-1]
    sample /= abs(sample).max() or 1
    queries, others = sample[:_TRIALS], sample[_TRIALS:]
    axes = others[: min(width // _SHRINK, len(others) // 4)].T
    for _ in range(2):  # subspace iteration: any orthonormal axes give exact answers
        axes = np.linalg.qr((others.T @ (others @ axes)).astype(np.float64))[0].astype(np.float32)

    kth = np.partition(_squares(queries, others), k - 1)[:, k - 1, None]
    passing = np.count_nonzero(_squares(queries @ axes, others @ axes) <= kth) / _TRIALS
    measured = k + passing * (total / len(others)) ** 0.5
    return Projection(screen, points, axes) if measured * _MEASURING < total else None


def _squares(queries: Singles, others: Singles) -> Singles:
    sizes = np.vecdot(queries, queries)[:, None] + np.vecdot(others, others)
    squares: Singles = sizes - 2 * queries @ others.T
    return squares


class Projection:
    def __init__(self, screen: ProductScreen, points: Floats, axes: Singles) -> None:
        self._screen, self._points, self._axes = screen, points, axes
        self._stretches = max(32, 4 * screen.k)  # each gives one example that may be measured
        total = len(screen.ids)
        self._rows = np.zeros((total + -total % self._stretches, axes.shape[1] + 1), np.float32)
        self._rows[:total, :-1] = projected = screen.along(axes)
        self._rows[:total, -1] = np.vecdot(projected, projected)
        self._rows[total:, -1] = np.inf  # padding is never near

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        found = []
        for span in batches(len(queries), _QUERIES):
            rows, ids = self._scan(queries[span], slack[span])
            found.append(Shortlist(rows + span.start, ids))
        return self._screen.complete(join(found), queries, slack)

    def _scan(self, queries: Floats, slack: Floats) -> Shortlist:
        screen, count, k = self._screen, len(queries), self._screen.k
        placed = screen.place(queries, slack)
        operand = np.ones((count, self._rows.shape[1]), np.float32)
        operand[:, :-1] = placed.operand[:, :-1] @ self._axes
        own = lengths(operand[:, :-1].astype(np.float64), 2) / 2
        nearest = np.full((count, 2 * k), np.inf)  # the k least distances so far, and k new ones
        limits = np.full(count, np.inf, np.float32)
        held: list[Held] = []
        step = self._stretches * max(1, _TILE // (count * self._stretches))
        for start in range(0, len(self._rows), step):
            tile = operand @ self._rows[start : start + step].T
            places = self._promising(tile)
            rows, slots = (np.take_along_axis(tile, places, 1) < limits[:, None]).nonzero()
            ids = screen.ids[start + places[rows, slots]]
            nearest[:, k:] = np.inf
            nearest[rows, k + slots] = measure(queries, rows, self._points, ids, 2)
            nearest.sort(axis=1)
            limits = np.minimum(limits, self._limits(nearest[:, k - 1], placed, own))

            (hits,) = (tile < limits[:, None]).ravel().nonzero()
            rows, columns = np.divmod(hits, tile.shape[1])
            held.append(Held(rows, screen.ids[start + columns], tile.take(hits)))
            held = [Held.join(held).under(limits, crowd(len(screen.ids), k))]
        return Shortlist(held[0].rows, held[0].ids)

    def _promising(self, tile: Singles) -> Indices:
        """For each query, k different columns whose values are among the least."""
        length = tile.shape[1] // self._stretches
        places = tile.reshape(len(tile), -1, length).argmin(axis=2)
        places += np.arange(0, tile.shape[1], length)
        best = np.take_along_axis(tile, places, 1).argpartition(self._screen.k - 1, axis=1)
        return np.take_along_axis(places, best[:, : self._screen.k], 1)

    def _limits(self, kth: Floats, placed: Placed, own: Floats) -> Singles:
        """The most that a neighbour's value can be, if `own` is the query's projected norm."""
        rate, sizes = self._screen.rate, placed.sizes
        distance = kth * self._screen.scale
        distance += 3 * margins(distance, placed.slack, self._points.shape[1])
        norm = sizes + distance
        distance += 2 * rate * self._axes.shape[1] ** 0.5 * (sizes + norm)  # lost in projecting
        limits: Floats = distance * distance - own * own + 3 * rate * norm * (2 * sizes + norm)
        return limits.astype(np.float32)
