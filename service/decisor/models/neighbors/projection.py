"""An index for wide examples whose variance lies in few directions: a scan of principal axes.

A projection never lengthens a distance. The examples that are nearest in the projection are
measured in full, and the k-th of those distances rules out all that are farther in the projection.
"""

import numpy as np

from decisor.models.neighbors.coarse_scan import EuclideanScan, ScanQueries, without_outliers
from decisor.models.neighbors.distances import pair_distances, row_norms, tie_margins
from decisor.models.neighbors.shortlist import (
    Candidates,
    Float32s,
    Shortlist,
    batches,
    join,
    max_candidates,
)
from decisor.table.base import Floats, Indices

_MIN_WIDTH = 128
_COLUMNS_PER_AXIS = 5
_SAMPLE, _TRIALS = 1500, 32
_DISTANCE_COST = 100  # the cost of one exact distance, in examples scanned
_TILE = 2**20
_QUERIES = 256


def build_projection_index(scan: EuclideanScan, points: Floats) -> "ProjectionIndex | None":
    """An index of the scan's examples, if trial queries show that it saves time."""
    total, width, k = len(scan.ids), points.shape[1], scan.k
    if (
        width < _MIN_WIDTH
        or total < max(_DISTANCE_COST * 4 * k, _TRIALS + 4 * k)
        or 4 * k > _SAMPLE
    ):
        return None
    sample = without_outliers(scan.examples(np.arange(min(total, _SAMPLE))))[:, :-1]
    sample /= abs(sample).max() or 1
    queries, others = sample[:_TRIALS], sample[_TRIALS:]
    axes = others[: min(width // _COLUMNS_PER_AXIS, len(others) // 4)].T
    for _ in range(2):  # subspace iteration: any orthonormal axes give exact answers
        axes = np.linalg.qr((others.T @ (others @ axes)).astype(np.float64))[0].astype(np.float32)

    kth = np.partition(_squares(queries, others), k - 1)[:, k - 1, None]
    passing = np.count_nonzero(_squares(queries @ axes, others @ axes) <= kth) / _TRIALS
    measured = k + passing * (total / len(others)) ** 0.5
    return ProjectionIndex(scan, points, axes) if measured * _DISTANCE_COST < total else None


def _squares(queries: Float32s, others: Float32s) -> Float32s:
    norms = np.vecdot(queries, queries)[:, None] + np.vecdot(others, others)
    squares: Float32s = norms - 2 * queries @ others.T
    return squares


class ProjectionIndex:
    def __init__(self, scan: EuclideanScan, points: Floats, axes: Float32s) -> None:
        self._scan, self._points, self._axes = scan, points, axes
        self._segments = max(32, 4 * scan.k)  # each segment of a tile offers its nearest example
        total = len(scan.ids)
        self._rows = np.zeros((total + -total % self._segments, axes.shape[1] + 1), np.float32)
        self._rows[:total, :-1] = projected = scan.along(axes)
        self._rows[:total, -1] = np.vecdot(projected, projected)
        self._rows[total:, -1] = np.inf  # padding is never near

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        found = []
        for span in batches(len(queries), _QUERIES):
            rows, ids = self._shortlist_batch(queries[span], slack[span])
            found.append(Shortlist(rows + span.start, ids))
        return self._scan.complete(join(found), queries, slack)

    def _shortlist_batch(self, queries: Floats, slack: Floats) -> Shortlist:
        scan, count, k = self._scan, len(queries), self._scan.k
        converted = scan.convert(queries, slack)
        operand = np.ones((count, self._rows.shape[1]), np.float32)
        operand[:, :-1] = converted.operand[:, :-1] @ self._axes
        own = row_norms(operand[:, :-1].astype(np.float64), 2) / 2
        nearest = np.full((count, 2 * k), np.inf)  # the k least distances so far, and k new ones
        limits = np.full(count, np.inf, np.float32)
        candidates: list[Candidates] = []
        step = self._segments * max(1, _TILE // (count * self._segments))
        for start in range(0, len(self._rows), step):
            tile = operand @ self._rows[start : start + step].T
            places = self._promising(tile)
            rows, slots = (np.take_along_axis(tile, places, 1) < limits[:, None]).nonzero()
            ids = scan.ids[start + places[rows, slots]]
            nearest[:, k:] = np.inf
            nearest[rows, k + slots] = pair_distances(queries, rows, self._points, ids, 2)
            nearest.sort(axis=1)
            limits = np.minimum(limits, self._limits(nearest[:, k - 1], converted, own))

            (hits,) = (tile < limits[:, None]).ravel().nonzero()
            rows, columns = np.divmod(hits, tile.shape[1])
            candidates.append(Candidates(rows, scan.ids[start + columns], tile.take(hits)))
            candidates = [join(candidates).below(limits, max_candidates(len(scan.ids), k))]
        return Shortlist(candidates[0].rows, candidates[0].ids)

    def _promising(self, tile: Float32s) -> Indices:
        """For each query, k different columns whose values are among the least."""
        length = tile.shape[1] // self._segments
        places = tile.reshape(len(tile), -1, length).argmin(axis=2)
        places += np.arange(0, tile.shape[1], length)
        best = np.take_along_axis(tile, places, 1).argpartition(self._scan.k - 1, axis=1)
        return np.take_along_axis(places, best[:, : self._scan.k], 1)

    def _limits(self, kth: Floats, converted: ScanQueries, own: Floats) -> Float32s:
        """An upper bound on a neighbour's scan value. `own` is the query's projected norm."""
        eps, norms = self._scan.relative_error, converted.norms
        distance = kth * self._scan.scale
        distance += 3 * tie_margins(distance, converted.slack, self._points.shape[1])
        norm = norms + distance
        distance += 2 * eps * self._axes.shape[1] ** 0.5 * (norms + norm)  # lost in projecting
        limits: Floats = distance * distance - own * own + 3 * eps * norm * (2 * norms + norm)
        return limits.astype(np.float32)
