"""A coarse float32 scan of all the examples, one tile at a time, which keeps possible neighbours.

The scan computes a value for each pair, which orders the examples as their distances do. Each tile
is first reduced to the minimum of each group of examples. The k smallest minima belong to k
different examples, so every neighbour is below the k-th of them plus a bound on the rounding. Only
the groups below that limit are examined. The examples are shuffled, so that the first tile already
gives a tight limit.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from decisor.engine.parallel import run_blocks, threads
from decisor.models.neighbors.distances import CHUNK, row_norms, tie_margins
from decisor.models.neighbors.shortlist import (
    Candidates,
    Float32s,
    Shortlist,
    batches,
    center_and_scale,
    join,
    kth_smallest,
    max_candidates,
    uncrowded,
)
from decisor.table.base import Floats, Indices

_ROUNDOFF = 2.0**-24
_CLIP = 2.0**48  # coordinates are clipped to it, so that sums of squares stay finite
_UNDERFLOW = 2.0**-40
_TILE = 2**19  # scan values in one tile
_LANES, _PACKED_LANES, _LONG_LANES = 64, 256, 2048  # examples in one panel
_NARROW = 120  # up to this width, short panels are faster with any BLAS
_QUERIES = 128
_SHARED_WORK = 2**24  # a tile with this much work is split among threads
FEW_QUERIES = 32  # for so few queries, threads split the examples, so that each is read once


class ScanQueries(NamedTuple):
    """Queries in a scan's own coordinates."""

    operand: Float32s
    norms: Floats
    slack: Floats


class NeighborBounds(NamedTuple):
    """Upper bounds on the scan value, distance and norm of each query's neighbours."""

    value: Floats
    distance: Floats
    norm: Floats


def aligned(*shape: int) -> Float32s:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, np.float32)
    start = -buffer.ctypes.data // 4 % 16
    return buffer[start : start + size].reshape(shape)


class CoarseScan(ABC):
    """Stores the examples in panels of (columns × lanes), one example in each lane."""

    def __init__(self, points: Floats, ids: Indices, order: float, k: int, lanes: int) -> None:
        self.k, self._order, self._width = k, order, points.shape[1]
        self.relative_error = 1.1 * (self._width + 6) * _ROUNDOFF  # the relative error of a sum
        self._center, self.scale = center_and_scale(points, ids)
        self.ids = np.random.default_rng(0).permutation(ids)
        count = -(-len(ids) // lanes)
        self._lanes = lanes = min(lanes, -(-len(ids) // (16 * count)) * 16)
        self._panels = aligned(count, self._width + (order == 2), lanes)
        all_norms = []
        step = max(1, CHUNK // self._panels[0].size)
        for start in range(0, count, step):
            panels = self._panels[start : start + step]
            part = self.ids[start * lanes : (start + step) * lanes]
            rows = np.zeros((len(panels) * lanes, panels.shape[1]), np.float32)
            norms = self._convert(points.take(part, axis=0), rows[: len(part)])
            all_norms.append(norms + _UNDERFLOW)
            rows[: len(part), self._width :] = (norms * norms)[:, None]
            rows[len(part) :, -1] = np.inf  # padding is never near
            panels[:] = rows.reshape(len(panels), lanes, -1).transpose(0, 2, 1)
        ranked = np.sort(np.concatenate(all_norms))
        self._kth_norm, self._max_norm = ranked[:k][-1], ranked[-1]  # the k-th and the largest norm

    @abstractmethod
    def _fill(self, operand: Float32s, panels: Float32s, out: Float32s) -> None:
        """Write values that order the examples as distances do: (panels × queries × lanes)."""

    @abstractmethod
    def bounds(self, kth: Floats, converted: ScanQueries) -> NeighborBounds:
        """The bounds that hold if k examples have scan values up to `kth`."""

    @abstractmethod
    def _ceiling(self, norms: Floats) -> Floats:
        """For queries of these norms, an upper bound on the exact k-th smallest value."""

    def _convert(self, points: Floats, out: Float32s) -> Floats:
        """Write points in the scan's coordinates, and return their norms."""
        moved = points - self._center
        moved *= self.scale
        norms = row_norms(moved, self._order)
        if not norms.max() < _CLIP:
            norms = row_norms(moved.clip(-_CLIP, _CLIP, out=moved), self._order)
        out[:, : self._width] = moved
        return norms

    def convert(self, queries: Floats, slack: Floats) -> ScanQueries:
        operand = np.empty((len(queries), self._panels.shape[1]), np.float32)
        norms = self._convert(queries, operand)
        if self._order == 2:
            operand[:, -1] = -0.5
            operand *= -2
        return ScanQueries(operand, norms + _UNDERFLOW, slack * self.scale)

    def limits(self, bounds: NeighborBounds, converted: ScanQueries) -> Float32s:
        """The limit below which each query's neighbours have their values.

        Clipping shortens distances, so a query that could reach a clipped point gets no examples.
        """
        inside = np.maximum(bounds.norm, converted.norms) < _CLIP / 2
        limits = np.nextafter(bounds.value.astype(np.float32), np.float32(np.inf))
        return np.where(inside, limits, np.float32(-np.inf))

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        converted = self.convert(queries, slack)
        # The allowance for rounding grows with the k-th value, so the one at its upper bound is
        # enough for the whole scan. The factor 1.5 covers the rounding in adding the allowance.
        ceiling = self._ceiling(converted.norms) * (1 + 4 * self.relative_error)
        allowance = (1.5 * (self.bounds(ceiling, converted).value - ceiling)).astype(np.float32)
        least = _QUERIES * (1 + (self._width > _NARROW))
        most = max(least, _TILE // (len(self._panels) * self._lanes))
        parts = []
        for span in batches(len(queries), most):
            rows, ids, values = self._scan(converted.operand[span], allowance[span])
            parts.append(Candidates(rows + span.start, ids, values))
        return self.narrow(join(parts), converted)

    def narrow(self, candidates: Candidates, converted: ScanQueries) -> Shortlist:
        """Reduce candidates, which must include every neighbour, to those that may be one."""
        clipped = max(self._max_norm, converted.norms.max()) >= _CLIP / 2
        if len(candidates.rows) > (0 if clipped else self.k * len(converted.norms)):
            kth = candidates.kth(len(converted.norms), self.k).astype(np.float64)
            limits = self.limits(self.bounds(kth, converted), converted)
            candidates = candidates.below(limits, max_candidates(len(self.ids), self.k))
        return Shortlist(candidates.rows, candidates.ids)

    def _scan(self, operand: Float32s, allowance: Float32s) -> Candidates:
        count, lanes, total, k = len(operand), self._lanes, len(self._panels), self.k
        layer, most = count * lanes, max_candidates(len(self.ids), k)
        step = min(total, max(1, _TILE // layer))
        # There are `depth` groups in each lane. More groups take longer to rank, but are smaller
        # and so quicker to examine. Later tiles have few groups to examine.
        balanced = math.sqrt(k * step / lanes / 2 * math.sqrt(step / total))
        depth = min(total, max(-(-4 * k // lanes), round(balanced)))
        step += -step % depth
        tile = aligned(step, count, lanes)
        least = np.full((depth, count, lanes), np.inf, np.float32)
        limits = np.full(count, np.inf, np.float32)
        parts, pending, next_update = [], 0, 0
        for start in range(0, total, step):
            members = self._values(operand, self._panels[start : start + step], tile, depth)
            groups = members.min(axis=0).reshape(least.shape)
            np.minimum(least, groups, out=least)
            if start >= next_update:
                kth = kth_smallest(least.transpose(1, 0, 2).reshape(count, -1), k)
                np.minimum(limits, kth + allowance, out=limits)
                by_lane, next_update = limits.repeat(lanes), start * 4 // 3
            (examined,) = (groups.reshape(depth, layer) < by_lane).ravel().nonzero()
            values = members.take(examined, axis=1)
            rows = examined // lanes % count
            passing = values < limits[rows]
            if overfull := passing.size > count * most:
                passing &= uncrowded(rows, passing.sum(axis=0), limits, most)
            (hits,) = passing.ravel().nonzero()
            member, which = np.divmod(hits, len(examined))
            firsts = (examined // layer + start) * lanes + examined % lanes
            ids = self.ids[firsts[which] + member * (depth * lanes)]
            parts.append(Candidates(rows[which], ids, values.take(hits)))
            pending += len(hits)
            if overfull or pending > count * most // 4:
                parts, pending = [join(parts).below(limits, most)], 0
        return join(parts)

    def _values(self, operand: Float32s, panels: Float32s, tile: Float32s, depth: int) -> Float32s:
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


class EuclideanScan(CoarseScan):
    """Euclidean: the value is ‖z‖² − 2x·z, the squared distance less ‖x‖², in one product."""

    def __init__(self, points: Floats, ids: Indices, k: int) -> None:
        super().__init__(points, ids, 2, k, _LANES if points.shape[1] <= _NARROW else _PACKED_LANES)

    def _fill(self, operand: Float32s, panels: Float32s, out: Float32s) -> None:
        np.matmul(operand, panels, out)

    def _ceiling(self, norms: Floats) -> Floats:
        ceiling: Floats = self._kth_norm * (2 * norms + self._kth_norm)
        return ceiling

    def bounds(self, kth: Floats, converted: ScanQueries) -> NeighborBounds:
        # A value is off by at most eps·(2‖x‖‖z‖ + ‖z‖²), and ‖z‖ ≤ ‖x‖ + distance: so
        # the norms of examples far from the query do not matter.
        eps, norms = self.relative_error, converted.norms
        distance = np.sqrt((kth + norms * norms * (1 + 8 * eps)) / (1 - 2 * eps))
        margin = 2 * tie_margins(distance, converted.slack, self._width)
        norm = np.minimum(norms + distance + margin, self._max_norm)
        value = kth + 2 * eps * norm * (2 * norms + norm) + margin * (2 * distance + margin)
        return NeighborBounds(value, distance + margin, norm)


class DifferenceScan(CoarseScan):
    """Manhattan and Chebyshev: the value is the distance."""

    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        lanes = min(_LONG_LANES, max(256, _TILE // points.shape[1] // 16 * 16))
        super().__init__(points, ids, order, k, lanes)

    @np.errstate(all="ignore")
    def _fill(self, operand: Float32s, panels: Float32s, out: Float32s) -> None:
        np.setbufsize(16)  # stops numpy from buffering short rows; errstate restores it
        combine = np.add if self._order == 1 else np.maximum
        step = max(1, _TILE // panels[0].size)
        buffer = aligned(self._width, min(step, len(operand)), self._lanes)
        for panel, values in zip(panels, out, strict=True):
            for start in range(0, len(operand), step):
                some = operand[start : start + step].T
                deltas = np.subtract(
                    panel[:, None], some[..., None], out=buffer[:, : some.shape[1]]
                )
                combine.reduce(np.abs(deltas, out=deltas), out=values[start : start + step])

    def _ceiling(self, norms: Floats) -> Floats:
        ceiling: Floats = norms + self._kth_norm
        return ceiling

    def bounds(self, kth: Floats, converted: ScanQueries) -> NeighborBounds:
        # A value is off by at most relative_error·distance, plus two roundoffs of ‖x‖.
        lost = 3 * _ROUNDOFF * converted.norms
        distance = (kth + lost) / (1 - self.relative_error)
        distance += 2 * tie_margins(distance, converted.slack, self._width)
        norm = np.minimum(converted.norms + distance, self._max_norm)
        return NeighborBounds(distance * (1 + self.relative_error) + lost, distance, norm)
