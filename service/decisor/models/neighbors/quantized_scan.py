"""An exact Euclidean index for large models: a scan of the examples, rounded to 16-bit integers.

Distances between rounded points are computed without error. By the triangle inequality, each is
within the two points' rounding of the true distance. So every neighbour lies within twice that
rounding of the k-th rounded distance, and usually little else does.
"""

from functools import cached_property

import numpy as np

from decisor.models.neighbors import quantized_loops as loops
from decisor.models.neighbors.coarse_scan import EuclideanScan, aligned
from decisor.models.neighbors.distances import CHUNK, row_norms, tie_margins
from decisor.models.neighbors.shortlist import (
    Shortlist,
    batches,
    center_and_scale,
    join,
    max_candidates,
)
from decisor.table.base import Floats, Indices

_MAX_NORM = 32_767.0  # up to this length of a rounded point, no 32-bit sum overflows
_RADIUS = 22_000  # the longest example's length, which leaves room for queries outside the data
_QUERY_BYTES = 2**17  # the queries of one pass stay in cache beside a panel
_MAX_QUERIES = 240
_TRIALS = 24


class QuantizedScan:
    """The queries that 16 bits cannot settle go to a float32 scan, which is built on first need."""

    def __init__(self, points: Floats, ids: Indices, k: int) -> None:
        self._points, self._k, self._width = points, k, points.shape[1]
        # In a random order, few examples are ever the nearest so far.
        self._ids = np.random.default_rng(0).permutation(ids)
        self._center, _ = center_and_scale(points, ids)
        parts = batches(len(ids), max(1, CHUNK // self._width))
        radius = max(row_norms(points[ids[part]] - self._center, 2).max() for part in parts)
        self._scale = _RADIUS / float(np.clip(radius, 1e-300, 1e300))

        rows, squares, moved = self._quantize(points, self._ids, loops.PANEL)
        self._moved = moved.max()
        pairs = rows.view(np.int32).reshape(-1, loops.PANEL, rows.shape[1] // 2)
        panels = aligned(len(pairs), pairs.shape[2], loops.PANEL).view(np.int32)
        panels[:] = pairs.transpose(0, 2, 1)
        self._panels = panels.view(np.int16)
        self._starts = np.full(len(rows), loops.LOWEST, np.int32)  # padding is never near
        self._starts[: len(ids)] = -(squares // 2)

    @property
    def is_selective(self) -> bool:
        """Whether it settles most queries. One wild example leaves the others too few bits."""
        queries = self._points[self._ids[:_TRIALS]]
        found = self._scan(queries, np.zeros(len(queries)))
        return len(np.unique(found.rows)) > 0.75 * len(queries)

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        pairs = self._scan(queries, slack)
        (crowded,) = (np.bincount(pairs.rows, minlength=len(queries)) == 0).nonzero()
        if not len(crowded):
            return pairs
        rows, ids = self._float_scan.shortlist(queries[crowded], slack[crowded])
        return join([pairs, Shortlist(crowded[rows], ids)])

    @cached_property
    def _float_scan(self) -> EuclideanScan:
        return EuclideanScan(self._points, self._ids, self._k)

    def _quantize(
        self, points: Floats, ids: Indices, multiple: int = 1
    ) -> tuple[loops.Int16s, Floats, Floats]:
        """The rounded rows, padded to a multiple of rows and to an even width; see the loop."""
        rows = np.zeros((len(ids) + -len(ids) % multiple, self._width + self._width % 2), np.int16)
        return rows, *loops.quantize(points, ids, self._center, self._scale, _MAX_NORM, rows)

    def _scan(self, queries: Floats, slack: Floats) -> Shortlist:
        rows, squares, moved = self._quantize(queries, np.arange(len(queries)))
        margins = tie_margins(np.array(2 * _MAX_NORM / self._scale), slack, self._width)
        # The last term covers the float64 rounding in centring, scaling and `moved`.
        windows = 2 * (moved + margins * self._scale + (self._moved + 1e-3))
        most = max_candidates(len(self._ids), self._k)
        step = min(
            _MAX_QUERIES, max(1, _QUERY_BYTES // rows[0].nbytes // loops.GROUP) * loops.GROUP
        )
        parts = []
        for start in range(0, len(rows), step):
            span = slice(start, start + step)
            found, places = loops.scan(
                self._panels, self._starts, rows[span], squares[span], windows[span], self._k, most
            )
            parts.append(Shortlist(found + start, self._ids[places]))
        return join(parts)
