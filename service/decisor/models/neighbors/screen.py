"""A scan of every example in float32, one tile at a time, that keeps only possible neighbours.

One pass reduces a tile to the least value of each group of examples. The k least groups hold k
different examples, so the k-th, widened by a bound on the rounding, is a limit that every
neighbour passes, and only the groups under it are opened. The examples are shuffled, so the first
tile already gives a tight limit.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from decisor.engine.parallel import run_blocks, threads, unpacked_work
from decisor.models.neighbors.held import Held, Singles, kth_least, uncrowded
from decisor.models.neighbors.metrics import CHUNK, lengths, margins
from decisor.models.neighbors.shortlist import Shortlist, batches, crowd, frame, join
from decisor.table.base import Floats, Indices

_ROUNDOFF = 2.0**-24
_BOX = 2.0**48  # coordinates are clipped to it, so that sums of squares stay finite
_UNDERFLOW = 2.0**-40
_TILE = 2**19  # values computed between two looks at them
_LANES, _PACKED_LANES, _LONG_LANES = 64, 256, 2048
_NARROW = 120  # up to this width, short panels are the quicker with any BLAS
_QUERIES = 128
_SHARED_WORK = 2**24  # from here a tile is worth several threads
FEW_QUERIES = 32  # these share out the examples among threads, so that each is read once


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
        norms = []
        step = max(1, CHUNK // self._panels[0].size)
        for start in range(0, count, step):
            panels = self._panels[start : start + step]
            part = self.ids[start * lanes : (start + step) * lanes]
            rows = np.zeros((len(panels) * lanes, panels.shape[1]), np.float32)
            sizes = self._convert(points.take(part, axis=0), rows[: len(part)])
            norms.append(sizes + _UNDERFLOW)
            rows[: len(part), self._width :] = (sizes * sizes)[:, None]
            rows[len(part) :, -1] = np.inf  # padding is never near
            panels[:] = rows.reshape(len(panels), lanes, -1).transpose(0, 2, 1)
        ranked = np.sort(np.concatenate(norms))
        self._core, self._radius = ranked[:k][-1], ranked[-1]  # k examples are within the core

    @abstractmethod
    def _fill(self, operand: Singles, panels: Singles, out: Singles) -> None:
        """Write values that order the examples as distances do: (panels × queries × lanes)."""

    @abstractmethod
    def reach(self, kth: Floats, placed: Placed) -> Reach:
        """What follows from k examples with values up to `kth`."""

    @abstractmethod
    def _ceiling(self, sizes: Floats) -> Floats:
        """For queries of these norms, the most that an example in the core has as exact value."""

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
        placed = self.place(queries, slack)
        # A limit is the farther above the k-th value, the higher that is. So the ceiling's leeway
        # serves for the whole scan, and half as much again covers the rounding in adding it.
        ceiling = self._ceiling(placed.sizes) * (1 + 4 * self.rate)
        leeway = (1.5 * (self.reach(ceiling, placed).value - ceiling)).astype(np.float32)
        least = _QUERIES * (1 + (self._width > _NARROW))
        most = max(least, _TILE // (len(self._panels) * self._lanes))
        parts = []
        for span in batches(len(queries), most):
            rows, ids, values = self._scan(placed.operand[span], leeway[span])
            parts.append(Held(rows + span.start, ids, values))
        return self.narrow(Held.join(parts), placed)

    def narrow(self, held: Held, placed: Placed) -> Shortlist:
        """The possible neighbours among pairs that include them all."""
        clipped = max(self._radius, placed.sizes.max()) >= _BOX / 2
        if len(held.rows) > (0 if clipped else self.k * len(placed.sizes)):
            kth = held.kth(len(placed.sizes), self.k).astype(np.float64)
            limits = self.limits(self.reach(kth, placed), placed)
            held = held.under(limits, crowd(len(self.ids), self.k))
        return Shortlist(held.rows, held.ids)

    def complete(self, pairs: Shortlist, queries: Floats, slack: Floats) -> Shortlist:
        """Scan for the queries that a quicker index found crowded."""
        (again,) = (np.bincount(pairs.rows, minlength=len(queries)) == 0).nonzero()
        if not len(again):
            return pairs
        rows, ids = self.shortlist(queries[again], slack[again])
        return join([pairs, Shortlist(again[rows], ids)])

    def _scan(self, operand: Singles, leeway: Singles) -> Held:
        count, lanes, total, k = len(operand), self._lanes, len(self._panels), self.k
        layer, most = count * lanes, crowd(len(self.ids), k)
        step = min(total, max(1, _TILE // layer))
        # Layers of groups: more take longer to rank, and fewer to open. Later tiles open few.
        balanced = math.sqrt(k * step / lanes / 2 * math.sqrt(step / total))
        depth = min(total, max(-(-4 * k // lanes), round(balanced)))
        step += -step % depth
        tile = _aligned(step, count, lanes)
        least = np.full((depth, count, lanes), np.inf, np.float32)
        limits = np.full(count, np.inf, np.float32)
        parts, waiting, due = [], 0, 0
        for start in range(0, total, step):
            members = self._values(operand, self._panels[start : start + step], tile, depth)
            groups = members.min(axis=0).reshape(least.shape)
            np.minimum(least, groups, out=least)
            if start >= due:
                kth = kth_least(least.transpose(1, 0, 2).reshape(count, -1), k)
                np.minimum(limits, kth + leeway, out=limits)
                by_lane, due = limits.repeat(lanes), start * 4 // 3
            (opened,) = (groups.reshape(depth, layer) < by_lane).ravel().nonzero()
            values = members.take(opened, axis=1)
            rows = opened // lanes % count
            passing = values < limits[rows]
            if flooded := passing.size > count * most:
                passing &= uncrowded(rows, passing.sum(axis=0), limits, most)
            (hits,) = passing.ravel().nonzero()
            member, which = np.divmod(hits, len(opened))
            firsts = (opened // layer + start) * lanes + opened % lanes
            ids = self.ids[firsts[which] + member * (depth * lanes)]
            parts.append(Held(rows[which], ids, values.take(hits)))
            waiting += len(hits)
            if flooded or waiting > count * most // 4:
                parts, waiting = [Held.join(parts).under(limits, most)], 0
        return Held.join(parts)

    def _values(self, operand: Singles, panels: Singles, tile: Singles, depth: int) -> Singles:
        """The panels' values, with a column for each group."""
        count, out = len(panels), tile[: len(panels)]
        if len(operand) <= FEW_QUERIES and panels.size * (len(operand) + 8) >= _SHARED_WORK:
            share = -(-count // threads())
            run_blocks(lambda part: self._fill(operand, panels[part], out[part]), count, share)
        else:
            self._fill(operand, panels, out)
        tile = tile[: count + -count % depth]
        tile[count:] = np.inf
        return tile.reshape(len(tile) // depth, -1)


class ProductScreen(Screen):
    """Euclidean: the value is ‖z‖² − 2x·z, the squared distance less ‖x‖², in one product."""

    def __init__(self, points: Floats, ids: Indices, k: int) -> None:
        # The most queries that BLAS multiplies by a panel where it lies. It takes six at a time.
        self._band = unpacked_work() // (_LANES * (points.shape[1] + 1)) // 6 * 6
        short = self._band or points.shape[1] <= _NARROW
        super().__init__(points, ids, 2, k, _LANES if short else _PACKED_LANES)

    def _fill(self, operand: Singles, panels: Singles, out: Singles) -> None:
        band, count = self._band, len(operand)
        if band and count == 1:  # its routine for one row is slower than that for two
            out[:] = (operand.repeat(2, axis=0) @ panels)[:, :1]
            return
        banded = count - count % band if 0 < band < count else 0
        if banded:
            bands = out[:, :banded].reshape(len(out), -1, band, self._lanes)
            np.matmul(operand[:banded].reshape(-1, band, operand.shape[1]), panels[:, None], bands)
        if banded < count:
            np.matmul(operand[banded:], panels, out[:, banded:])

    def _ceiling(self, sizes: Floats) -> Floats:
        ceiling: Floats = self._core * (2 * sizes + self._core)
        return ceiling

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

    def _ceiling(self, sizes: Floats) -> Floats:
        ceiling: Floats = sizes + self._core
        return ceiling

    def reach(self, kth: Floats, placed: Placed) -> Reach:
        # A value is off by at most rate·distance, and two roundoffs of ‖x‖ for the change of type.
        lost = 3 * _ROUNDOFF * placed.sizes
        distance = (kth + lost) / (1 - self.rate)
        distance += 2 * margins(distance, placed.slack, self._width)
        norm = np.minimum(placed.sizes + distance, self._radius)
        return Reach(distance * (1 + self.rate) + lost, distance, norm)
