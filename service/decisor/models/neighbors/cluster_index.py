"""An exact inverted-file (IVF) index: a batch scans only the clusters that can hold neighbours.

Each example belongs to the nearest of a few centres. A query's own cluster gives an upper bound on
its k-th distance. Another cluster is skipped if the plane that bisects the two centres is farther
from the query than that bound.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from decisor.engine.scorer import Mask
from decisor.models.neighbors.coarse_scan import EuclideanScan, ScanQueries, without_outliers
from decisor.models.neighbors.distances import CHUNK, row_norms
from decisor.models.neighbors.shortlist import (
    Candidates,
    Float32s,
    Shortlist,
    join,
    kth_smallest,
    max_candidates,
)
from decisor.table.base import Floats, Indices

_MIN_CLUSTERS, _MAX_CLUSTERS = 16, 256
_CLUSTER_SIZE = 320  # with fewer examples, the calls for a cluster cost more than scanning it
_TRAINING = 24  # k-means runs on this many examples for each centre
_TRIALS = 48  # trial queries, which show whether the index saves time
_MAX_SHARE = 0.3  # the index is used if a query visits less than this share of the examples
_VISIT_COST = 80_000  # the overhead of visiting a cluster, in pairs scanned
_TILE = 2**18


class Centers:
    """The cluster centres, in the coordinates and memory layout of the scan's examples."""

    def __init__(self, points: Floats) -> None:
        points = points.astype(np.float32).astype(np.float64)
        self.norms = row_norms(points, 2)
        self.panel = np.vstack([points.T, self.norms**2]).astype(np.float32)
        self.separations = np.array(
            [2 * row_norms(points - point, 2) for point in points], np.float32
        )

    def nearest(self, examples: Float32s) -> Indices:
        owners: Indices = (_as_operand(examples) @ self.panel).argmin(axis=1)
        return owners


def _as_operand(examples: Float32s) -> Float32s:
    operand = examples * np.float32(-2)
    operand[:, -1] = 1
    return operand


def _train(sample: Float32s, count: int) -> Centers:
    """A few rounds of k-means. The quality of the centres affects only speed, never answers."""
    sample = without_outliers(sample)
    means = sample[:count, :-1].astype(np.float64)
    for _ in range(3):
        panel = np.vstack([means.T, row_norms(means, 2) ** 2]).astype(np.float32)
        owners = (_as_operand(sample) @ panel).argmin(axis=1)
        sizes = np.bincount(owners)
        starts = (sizes.cumsum() - sizes)[sizes > 0]
        sums = np.add.reduceat(sample[owners.argsort(), :-1], starts, dtype=np.float64)
        means = sums / sizes[sizes > 0, None]
    return Centers(means)


def build_cluster_index(scan: EuclideanScan, points: Floats) -> "ClusterIndex | None":
    """An index of the scan's examples, if trial queries show that it saves time."""
    total, k = len(scan.ids), scan.k
    count = min(total // max(_CLUSTER_SIZE, 16 * k), _MAX_CLUSTERS)
    if count < _MIN_CLUSTERS:
        return None
    sample = scan.examples(np.arange(count * _TRAINING))
    centers = _train(sample, count)

    # Some examples stand in for queries, and the others give their k-th distances.
    queries = points[scan.ids[-_TRIALS:]]
    converted = scan.convert(queries, np.zeros(_TRIALS))
    others = scan.examples(np.arange(min(total - _TRIALS, 2**21 // points.shape[1], 2**16)))
    kth = np.partition(converted.operand @ others.T, k - 1, axis=1)[:, k - 1]
    visits = _visits(scan, centers, converted, converted.operand @ centers.panel, kth)[1]
    share = float(visits[:, centers.nearest(sample)].mean())
    return ClusterIndex(scan, centers) if share < _MAX_SHARE else None


def _visits(
    scan: EuclideanScan, centers: Centers, converted: ScanQueries, values: Float32s, kth: Float32s
) -> tuple[Float32s, Mask]:
    """Each query's limit on scan values, and the clusters it must visit (queries × clusters)."""
    bounds = scan.bounds(kth.astype(np.float64), converted)
    home = values.argmin(axis=1)
    # Rounding affects two of the query's values, and two that chose an example's cluster.
    widest = centers.norms.max()
    error = 6 * scan.relative_error * widest * (widest + converted.norms + bounds.norm)
    bound = centers.separations[home]
    bound *= (bounds.distance * 1.0001).astype(np.float32)[:, None]
    bound += (values[np.arange(len(home)), home] + error).astype(np.float32)[:, None]
    return scan.limits(bounds, converted), values <= bound


class ClusterIndex:
    def __init__(self, scan: EuclideanScan, centers: Centers) -> None:
        self._scan, self._centers = scan, centers
        total, count = len(scan.ids), len(centers.norms)
        self._min_batch = _VISIT_COST * count / total
        parts = np.array_split(np.arange(total), 1 + total * count // (4 * CHUNK))
        owners = np.concatenate([centers.nearest(scan.examples(part)) for part in parts])
        members = [places for _, places in _groups(owners, count)]
        self._ids = [scan.ids[places] for places in members]
        self._panels = [np.ascontiguousarray(scan.examples(places).T) for places in members]
        self._too_small = np.array([np.inf if len(m) < scan.k else 0 for m in members], np.float32)

    @np.errstate(all="ignore")
    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        scan, k = self._scan, self._scan.k
        if len(queries) < self._min_batch:
            return scan.shortlist(queries, slack)
        np.setbufsize(128)  # stops numpy from buffering short rows; errstate restores it
        converted = scan.convert(queries, slack)
        values = converted.operand @ self._centers.panel
        kth = np.empty(len(queries), np.float32)
        for cluster, group in _groups((values + self._too_small).argmin(axis=1), len(self._ids)):
            for rows, tile in self._tiles(cluster, group, converted):
                kth[rows] = kth_smallest(tile, k)

        limits, visits = _visits(scan, self._centers, converted, values, kth)
        most = max_candidates(len(scan.ids), k)
        found, pending = [], 0
        for cluster, visitors in enumerate(np.ascontiguousarray(visits.T)):
            for rows, tile in self._tiles(cluster, visitors.nonzero()[0], converted):
                (hits,) = (tile < limits[rows, None]).ravel().nonzero()
                which, places = np.divmod(hits, tile.shape[1])
                found.append(Candidates(rows[which], self._ids[cluster][places], tile.take(hits)))
                pending += len(hits)
                if pending > len(queries) * most:
                    found, pending = [join(found).below(limits, most)], 0
        candidates = join(found).below(limits, most)
        return scan.complete(scan.narrow(candidates, converted), queries, slack)

    def _tiles(
        self, cluster: int, rows: Indices, converted: ScanQueries
    ) -> Iterator[tuple[Indices, Float32s]]:
        panel = self._panels[cluster]
        step = 1 + _TILE // (1 + panel.shape[1])
        for start in range(0, len(rows) if panel.size else 0, step):
            some = rows[start : start + step]
            yield some, converted.operand.take(some, axis=0) @ panel


def _groups(owners: Indices, count: int) -> Iterator[tuple[int, Indices]]:
    order = owners.astype(np.uint8).argsort(kind="stable")
    bounds = [0, *np.bincount(owners, minlength=count).cumsum().tolist()]
    return enumerate(order[start:end] for start, end in pairwise(bounds))
