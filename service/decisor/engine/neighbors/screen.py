"""A scan of every example in float32, one tile at a time, that keeps only possible neighbours.

Each query has a few buckets that hold the least value seen in them. The k-th least bucket belongs
to k different examples, so, widened by a bound on the rounding, it is a limit that every
neighbour passes. The examples are shuffled, so the first tile already gives a tight limit.
"""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.neighbors.metrics import CHUNK, lengths, margins
from decisor.engine.neighbors.shortlist import Shortlist, crowd, frame
from decisor.table.base import Floats, Indices

Singles: TypeAlias = NDArray[np.float32]

_ROUNDOFF = 2.0**-24
_BOX = 2.0**48  # coordinates are clipped to it, so that sums of squares stay finite
_UNDERFLOW = 2.0**-40
_TILE = 2**18  # values computed between two looks at them
_QUERIES = 256


class Screen(ABC):
    """The examples lie in panels of (columns × lanes), the shape that multiplies fastest."""

    lanes: int
    _extra_columns = 0

    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._order, self._k, self._width = order, k, points.shape[1]
        self.lanes = min(self.lanes, len(ids))
        self._center, self._scale = frame(points, ids)
        self._ids = np.random.default_rng(0).permutation(ids)
        shape = (-(-len(ids) // self.lanes), self._width + self._extra_columns, self.lanes)
        self._panels = np.empty(shape, np.float32)
        self._radius = 0.0
        step = max(1, CHUNK // self._panels[0].size)
        for start in range(0, len(self._panels), step):
            panels = self._panels[start : start + step]
            part = self._ids[start * self.lanes : (start + step) * self.lanes]
            placed = self._place(points.take(part, axis=0))
            sizes = lengths(placed, order)
            self._radius = max(self._radius, sizes.max())
            columns = np.zeros((len(panels) * self.lanes, shape[1]), np.float32)
            columns[: len(part), : self._width] = placed
            columns[: len(part), self._width :] = (sizes * sizes)[:, None]
            columns[len(part) :, -1] = np.inf  # padding is never near
            panels[:] = columns.reshape(len(panels), self.lanes, -1).transpose(0, 2, 1)

    @abstractmethod
    def _operand(self, placed: Floats) -> Singles:
        """The queries as `_fill` wants them."""

    @abstractmethod
    def _fill(self, operand: Singles, panels: Singles, out: Singles) -> None:
        """Write values that order the examples as distances do: (panels × queries × lanes)."""

    @abstractmethod
    def _widen(self, kth: Floats, sizes: Floats, slack: Floats) -> tuple[Floats, Floats]:
        """Given k values up to `kth`: a limit on neighbours' values, and one on their norms."""

    def _place(self, points: Floats) -> Floats:
        placed = points - self._center
        placed *= self._scale
        return placed.clip(-_BOX, _BOX, out=placed)

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        parts = -(-len(queries) // _QUERIES)
        step = -(-len(queries) // parts)
        found = []
        for start in range(0, len(queries), step):
            rows, ids = self._scan(queries[start : start + step], slack[start : start + step])
            found.append((rows + start, ids))
        return Shortlist(*map(np.concatenate, zip(*found, strict=True)))

    def _scan(self, queries: Floats, slack: Floats) -> Shortlist:
        count, lanes, total = len(queries), self.lanes, len(self._panels)
        placed = self._place(queries)
        operand = self._operand(placed)
        sizes, slack = lengths(placed, self._order) + _UNDERFLOW, slack * self._scale
        layer = count * lanes
        depth = min(total, -(-4 * self._k // lanes))  # layers of buckets
        step = min(total, depth * max(1, _TILE // (depth * layer)))
        tile = np.empty((step, count, lanes), np.float32)
        passed = np.empty((step, layer), np.bool_)
        crowded = np.zeros(count, np.bool_)
        most = crowd(len(self._ids), self._k)

        def tighten() -> Singles:
            mine = buckets.reshape(depth, count, lanes).transpose(1, 0, 2).reshape(count, -1)
            kth = np.partition(mine, self._k - 1, axis=1)[:, self._k - 1]
            limit, norm = self._widen(kth.astype(np.float64), sizes, slack)
            # Clipping shortens distances, so a query that could meet a clipped point is left out.
            crowded[~(np.maximum(norm, sizes) < _BOX / 2)] = True
            limit[crowded] = -np.inf
            return np.nextafter(limit.astype(np.float32), np.float32(np.inf))

        places, values = np.empty(0, np.intp), np.empty(0, np.float32)
        new_places, new_values, waiting, due = [], [], 0, 0
        for start in range(0, total, step):
            panels = self._panels[start : start + step]
            self._fill(operand, panels, tile[: len(panels)])
            flat = tile[: len(panels)].reshape(-1, layer)
            if not start:
                buckets = flat[: step - step % depth].reshape(-1, depth * layer).min(axis=0)
                limits = tighten().repeat(lanes)
            (hits,) = np.less(flat, limits, out=passed[: len(panels)]).ravel().nonzero()
            new_places.append(hits + start * layer)
            new_values.append(flat.take(hits))
            waiting += len(hits)
            if start < due and start + step < total and waiting < count * most // 4:
                continue
            places = np.concatenate([places, *new_places])
            values = np.concatenate([values, *new_values])
            rows = places // lanes % count
            if start:
                np.minimum.at(buckets, places % len(buckets), values)
                limits = tighten().repeat(lanes)
            keep = values < limits[::lanes][rows]
            crowded |= np.bincount(rows[keep], minlength=count) > most
            keep &= ~crowded[rows]
            places, values, rows = places[keep], values[keep], rows[keep]
            new_places, new_values, waiting, due = [], [], 0, 4 * (start + step) - step
        return Shortlist(rows, self._ids[places // layer * lanes + places % lanes])


class ProductScreen(Screen):
    """Euclidean: the value is ‖z‖² − 2x·z, the squared distance less ‖x‖², in one product."""

    lanes = 64
    _extra_columns = 1

    def _operand(self, placed: Floats) -> Singles:
        operand = np.ones((len(placed), self._width + 1), np.float32)
        np.multiply(placed, -2, out=operand[:, :-1], casting="same_kind")
        return operand

    def _fill(self, operand: Singles, panels: Singles, out: Singles) -> None:
        np.matmul(operand, panels, out=out)

    def _widen(self, kth: Floats, sizes: Floats, slack: Floats) -> tuple[Floats, Floats]:
        # A value is off by at most rate·(2‖x‖‖z‖ + ‖z‖²), and ‖z‖ ≤ ‖x‖ + distance: so the
        # norms of examples far from the query do not matter.
        rate = 1.1 * (self._width + 6) * _ROUNDOFF
        distance = np.sqrt((kth + sizes * sizes * (1 + 8 * rate)) / (1 - 2 * rate))
        margin = 2 * margins(distance, slack, self._width)
        norm = np.minimum(sizes + distance + margin, self._radius + _UNDERFLOW)
        return kth + 2 * rate * norm * (2 * sizes + norm) + margin * (2 * distance + margin), norm


class DifferenceScreen(Screen):
    """Manhattan and Chebyshev: the value is the distance."""

    lanes = 1024

    def _operand(self, placed: Floats) -> Singles:
        return placed.astype(np.float32)[:, :, None]

    def _fill(self, operand: Singles, panels: Singles, out: Singles) -> None:
        combine = np.add if self._order == 1 else np.maximum
        step = max(1, 2 * CHUNK // panels[0].size)
        for panel, values in zip(panels, out, strict=True):
            for start in range(0, len(operand), step):
                gaps = panel - operand[start : start + step]
                combine.reduce(np.abs(gaps, out=gaps), axis=1, out=values[start : start + step])

    def _widen(self, kth: Floats, sizes: Floats, slack: Floats) -> tuple[Floats, Floats]:
        # A value is off by at most rate·distance, and 2 roundoffs of ‖x‖ for the change of type.
        rate = 1.1 * (self._width + 6) * _ROUNDOFF
        distance = (kth + 3 * _ROUNDOFF * sizes) / (1 - rate)
        distance += 2 * margins(distance, slack, self._width)
        return distance * (1 + rate) + 3 * _ROUNDOFF * sizes, sizes + distance
