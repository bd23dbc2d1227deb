"""A scan of every example in float32, one tile at a time, that keeps only possible neighbours.

Each query has a few buckets that hold the least value seen in them. The k-th least bucket belongs
to k different examples, so, widened by a bound on the rounding, it is a limit that every
neighbour passes. The examples are shuffled, so the first tile already gives a tight limit.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.neighbors.metrics import CHUNK, lengths, margins
from decisor.engine.neighbors.shortlist import Shortlist, crowd, frame, in_batches, join
from decisor.engine.parallel import run_blocks, threads
from decisor.table.base import Floats, Indices

Singles: TypeAlias = NDArray[np.float32]

_ROUNDOFF = 2.0**-24
_BOX = 2.0**48  # coordinates are clipped to it, so that sums of squares stay finite
_UNDERFLOW = 2.0**-40
_TILE = 2**19  # values computed between two looks at them
_NARROW = 120  # up to this width, BLAS multiplies a small panel without repacking it
_LONG_LANES = 2048
_QUERIES = 128
_SHARED_CELLS = 2**21  # from here a lone query is worth several threads


class Placed(NamedTuple):
    """Queries in a screen's own coordinates."""

    operand: Singles
    sizes: Floats  # their norms
    slack: Floats


class Reach(NamedTuple):
    """Bounds on each query's neighbours."""

    value: Floats
    distance: Floats
    norm: Floats


def _aligned(*shape: int) -> Singles:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    room = np.empty(size + 16, np.float32)
    start = -room.ctypes.data // 4 % 16
    return room[start : start + size].reshape(shape)


class Screen(ABC):
    """The examples lie in panels of (columns × lanes), the shape that is quickest to scan."""

    def __init__(self, points: Floats, ids: Indices, order: float, k: int, lanes: int) -> None:
        self.k, self._order, self._width = k, order, points.shape[1]
        self.rate = 1.1 * (self._width + 6) * _ROUNDOFF  # the relative error of a sum
        self._center, self.scale = frame(points, ids)
        self.ids = np.random.default_rng(0).permutation(ids)
        count = -(-len(ids) // lanes)
        self._lanes = lanes = min(lanes, -(-len(ids) // (16 * count)) * 16)
        self._panels = _aligned(count, self._width + (order == 2), lanes)
        self._radius = _UNDERFLOW
        step = max(1, CHUNK // self._panels[0].size)
        for start in range(0, count, step):
            panels = self._panels[start : start + step]
            part = self.ids[start * lanes : (start + step) * lanes]
            rows = np.zeros((len(panels) * lanes, panels.shape[1]), np.float32)
            sizes = self._convert(points.take(part, axis=0), rows[: len(part)])
            self._radius = max(self._radius, sizes.max() + _UNDERFLOW)
            rows[: len(part), self._width :] = (sizes * sizes)[:, None]
            rows[len(part) :, -1] = np.inf  # padding is never near
            panels[:] = rows.reshape(len(panels), lanes, -1).transpose(0, 2, 1)

    @abstractmethod
    def _fill(self, operand: Singles, panels: Singles, out: Singles) -> None:
        """Write values that order the examples as distances do: (panels × queries × lanes)."""

    @abstractmethod
    def reach(self, kth: Floats, placed: Placed) -> Reach:
        """What follows from k examples with values up to `kth`."""

    def _convert(self, points: Floats, out: Singles) -> Floats:
        """Write points in the screen's coordinates, and return their norms."""
        moved = points - self._center
        moved *= self.scale
        sizes = lengths(moved, self._order)
        if not sizes.max() < _BOX:
            sizes = lengths(moved.clip(-_BOX, _BOX, out=moved), self._order)
        out[:, : self._width] = moved
        return sizes

    def place(self, queries: Floats, slack: Floats) -> Placed:
        operand = np.empty((len(queries), self._panels.shape[1]), np.float32)
        sizes = self._convert(queries, operand)
        if self._order == 2:
            operand[:, -1] = -0.5
            operand *= -2
        return Placed(operand, sizes + _UNDERFLOW, slack * self.scale)

    def examples(self, places: Indices) -> Singles:
        """Some of the examples, in the order of `ids`, as rows."""
        return self._panels[places // self._lanes, :, places % self._lanes]

    def limits(self, reach: Reach, placed: Placed) -> Singles:
        """What a value must be below. Clipping shortens distances, so a query that could meet a
        clipped point gets no examples at all."""
        inside = np.maximum(reach.norm, placed.sizes) < _BOX / 2
        limits = np.nextafter(reach.value.astype(np.float32), np.float32(np.inf))
        return np.where(inside, limits, np.float32(-np.inf))

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        most = max(
            _QUERIES * (1 + (self._width > _NARROW)),
            _TILE // 2 // (len(self._panels) * self._lanes),
        )
        return in_batches(self._scan, queries, slack, most)

    def complete(self, pairs: Shortlist, queries: Floats, slack: Floats) -> Shortlist:
        """Scan for the queries that a quicker index found crowded."""
        (again,) = (np.bincount(pairs.rows, minlength=len(queries)) == 0).nonzero()
        if not len(again):
            return pairs
        rows, ids = self.shortlist(queries[again], slack[again])
        return join([pairs, Shortlist(again[rows], ids)])

    def _scan(self, queries: Floats, slack: Floats) -> Shortlist:
        placed = self.place(queries, slack)
        count, lanes, total, k = len(placed.sizes), self._lanes, len(self._panels), self.k
        layer = count * lanes
        depth = min(total, -(-4 * k // lanes))  # layers of buckets
        step = min(total, depth * max(1, _TILE // (depth * layer)))
        tile = _aligned(step, count, lanes)
        most = crowd(len(self.ids), k)

        def tighten() -> Singles:
            mine = buckets.reshape(depth, count, lanes).transpose(1, 0, 2).reshape(count, -1)
            kth = mine.min(axis=1) if k == 1 else np.partition(mine, k - 1, axis=1)[:, k - 1]
            return self.limits(self.reach(kth.astype(np.float64), placed), placed)

        places, values, waiting, due = [], [], 0, 4 * step
        for start in range(0, total, step):
            flat = self._values(placed.operand, self._panels[start : start + step], tile)
            if not start:
                buckets = flat[: step - step % depth].reshape(-1, depth * layer).min(axis=0)
                limits = tighten()
                by_lane = limits.repeat(lanes)
            (hits,) = (flat < by_lane).ravel().nonzero()
            places.append(hits + start * layer)
            values.append(flat.take(hits))
            waiting += len(hits)
            if start + step < min(due, total) and waiting < count * most // 4:
                continue
            held, least = np.concatenate(places), np.concatenate(values)
            rows = held // lanes % count
            if start:
                np.minimum.at(buckets, held % len(buckets), least)
                limits = np.minimum(limits, tighten())
                (keep,) = (least < limits[rows]).nonzero()
                held, least, rows = held[keep], least[keep], rows[keep]
            if len(held) > most and (crowded := np.bincount(rows, minlength=count) > most).any():
                limits[crowded] = -np.inf
                (keep,) = (~crowded[rows]).nonzero()
                held, least, rows = held[keep], least[keep], rows[keep]
            by_lane = limits.repeat(lanes)
            places, values, waiting, due = [held], [least], 0, 4 * (start + step)
        return Shortlist(rows, self.ids[held // layer * lanes + held % lanes])

    def _values(self, operand: Singles, panels: Singles, tile: Singles) -> Singles:
        out = tile[: len(panels)]
        if len(operand) == 1 and panels.size >= _SHARED_CELLS:
            share = -(-len(panels) // threads())
            run_blocks(lambda part: self._fill(operand, panels[part], out[part]), len(out), share)
        else:
            self._fill(operand, panels, out)
        return out.reshape(len(out), -1)


class ProductScreen(Screen):
    """Euclidean: the value is ‖z‖² − 2x·z, the squared distance less ‖x‖², in one product."""

    def __init__(self, points: Floats, ids: Indices, k: int) -> None:
        super().__init__(points, ids, 2, k, 64 if points.shape[1] <= _NARROW else 256)

    def _fill(self, operand: Singles, panels: Singles, out: Singles) -> None:
        np.matmul(operand, panels, out=out)

    def along(self, axes: Singles) -> Singles:
        """Every example's coordinates on some axes, in the order of `ids`."""
        rows = self._panels[:, :-1].transpose(0, 2, 1) @ axes
        return rows.reshape(-1, axes.shape[1])[: len(self.ids)]

    def reach(self, kth: Floats, placed: Placed) -> Reach:
        # A value is off by at most rate·(2‖x‖‖z‖ + ‖z‖²), and ‖z‖ ≤ ‖x‖ + distance: so the
        # norms of examples far from the query do not matter.
        rate, sizes = self.rate, placed.sizes
        distance = np.sqrt((kth + sizes * sizes * (1 + 8 * rate)) / (1 - 2 * rate))
        margin = 2 * margins(distance, placed.slack, self._width)
        norm = np.minimum(sizes + distance + margin, self._radius)
        value = kth + 2 * rate * norm * (2 * sizes + norm) + margin * (2 * distance + margin)
        return Reach(value, distance + margin, norm)


class DifferenceScreen(Screen):
    """Manhattan and Chebyshev: the value is the distance."""

    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        lanes = min(_LONG_LANES, max(256, _TILE // points.shape[1] // 16 * 16))
        super().__init__(points, ids, order, k, lanes)

    @np.errstate(all="ignore")
    def _fill(self, operand: Singles, panels: Singles, out: Singles) -> None:
        np.setbufsize(16)  # or numpy copies short rows to make long ones; errstate undoes this
        combine = np.add if self._order == 1 else np.maximum
        step = max(1, _TILE // panels[0].size)
        room = _aligned(self._width, min(step, len(operand)), self._lanes)
        for panel, values in zip(panels, out, strict=True):
            for start in range(0, len(operand), step):
                some = operand[start : start + step].T
                gaps = np.subtract(panel[:, None], some[..., None], out=room[:, : some.shape[1]])
                combine.reduce(np.abs(gaps, out=gaps), out=values[start : start + step])

    def reach(self, kth: Floats, placed: Placed) -> Reach:
        # A value is off by at most rate·distance, and two roundoffs of ‖x‖ for the change of type.
        lost = 3 * _ROUNDOFF * placed.sizes
        distance = (kth + lost) / (1 - self.rate)
        distance += 2 * margins(distance, placed.slack, self._width)
        norm = np.minimum(placed.sizes + distance, self._radius)
        return Reach(distance * (1 + self.rate) + lost, distance, norm)
