"""The distance to each class's nearest prototype, computed in float64, one tile at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np

from decisor.engine.rounding import gamma
from decisor.engine.scorer import Mask
from decisor.models.neighbors.distances import SAFE_SQUARES, pair_distances, row_norms
from decisor.models.neighbors.shortlist import center_and_scale
from decisor.table.base import Floats, Indices

_TILE = 2**18
_TILE_POINTS = 1024
_DIGITS = 1e-10  # the relative error allowed in a distance that is shown


class ClassDistances:
    """Every class must have a prototype. Results have the shape (queries × classes)."""

    def __init__(self, points: Floats, classes: Indices, order: float) -> None:
        self._points, self._order = points, order
        self._ids = np.argsort(classes, kind="stable")
        self._classes = classes[self._ids]
        self._class_count = int(self._classes[-1]) + 1
        self._sorted = points[self._ids]
        self.center: Floats | None = None
        if order != 2:
            from scipy.spatial.distance import cdist

            self._between = partial(cdist, metric="cityblock" if order == 1 else "chebyshev")
        else:
            center, scale = center_and_scale(points, self._ids)
            # Centring each query is worth its time only if the prototypes are far from zero.
            if abs(center).max() * scale > 4:
                self.center = center
                self._sorted -= center
            self._halves = np.einsum("ij,ij->i", self._sorted, self._sorted) / 2
            self.radius = float(row_norms(self._sorted, 2).max())
            self._sorted *= -1

    def exact(self, queries: Floats) -> Floats:
        """Distances computed from differences, which is slow but accurate at any magnitude."""

        def distances(some: Floats, part: slice) -> Floats:
            ids = self._ids[part]
            places, rows = np.divmod(np.arange(len(ids) * len(some)), len(some))
            return pair_distances(some, rows, self._points, ids[places], self._order).reshape(
                len(ids), -1
            )

        return self._class_minima(queries, distances)

    def approximate(self, queries: Floats) -> tuple[Floats, Mask]:
        """Faster distances, and a mask of those that lost too many digits to be shown."""
        if self._order != 2:
            distances = self._class_minima(
                queries, lambda some, part: self._between(self._sorted[part], some)
            )
            return distances, np.zeros(distances.shape, np.bool_)
        shifted = self.centered(queries)
        sizes = np.vecdot(shifted, shifted)[:, None]
        squares = 2 * self.reduced(shifted) + sizes
        # The error is under gamma·(2‖x‖ + distance)², since ‖z‖ ≤ ‖x‖ + distance.
        floor = sizes * (4 * gamma(queries.shape[1] + 6) / _DIGITS) + SAFE_SQUARES
        return np.sqrt(squares), ~((squares > floor) & (squares < np.inf))

    def centered(self, queries: Floats) -> Floats:
        return queries if self.center is None else queries - self.center

    def reduced(self, shifted: Floats) -> Floats:
        """The least ‖z‖²/2 − x·z, which is half the squared distance less a constant per query."""

        def values(some: Floats, part: slice) -> Floats:
            products: Floats = self._sorted[part].dot(some.T)
            products += self._halves[part, None]
            return products

        return self._class_minima(shifted, values)

    def _class_minima(self, queries: Floats, values: Callable[[Floats, slice], Floats]) -> Floats:
        """Each class's minimum of `values`, which gives a table of (prototypes × queries)."""
        count = len(self._ids)
        if count == self._class_count and count * len(queries) <= _TILE:
            return values(queries, slice(None)).T
        least = np.full((self._class_count, len(queries)), np.inf)
        step = _TILE // min(count, _TILE_POINTS)
        for start in range(0, count, _TILE_POINTS):
            part = slice(start, start + _TILE_POINTS)
            classes = self._classes[part]
            starts = classes.searchsorted(np.arange(classes[0], classes[-1] + 1))
            for row in range(0, len(queries), step):
                into = least[classes[0] : classes[-1] + 1, row : row + step]
                np.minimum(
                    into, _least_by_class(values(queries[row : row + step], part), starts), out=into
                )
        return least.T


def _least_by_class(tile: Floats, starts: Indices) -> Floats:
    if len(starts) == len(tile):
        return tile
    if tile.shape[1] < 64:  # reduceat goes column by column, so it is slow on wide tiles
        return np.minimum.reduceat(tile, starts)
    return np.array([rows.min(axis=0) for rows in np.split(tile, starts[1:])])
