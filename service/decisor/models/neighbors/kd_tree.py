"""A KD-tree, for many examples in few dimensions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from decisor.models.neighbors.distances import tie_margins
from decisor.models.neighbors.shortlist import Shortlist, center_and_scale, join, max_candidates
from decisor.table.base import Floats, Indices

if TYPE_CHECKING:
    from scipy.spatial import cKDTree

_CLIP = 2.0**400  # coordinates are clipped to it, so that squares stay finite
_UNDERFLOW = 2.0**-500


def _tree(points: Floats, leaf: int) -> "cKDTree[Any, Any]":
    from scipy.spatial import cKDTree

    return cKDTree(points, leaf, balanced_tree=False)


class KdTree:
    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._order, self._k = order, k
        _, self._scale = center_and_scale(points, ids)
        scaled = self._scaled(points[ids])
        tree_order = _tree(scaled, 256).indices  # puts near points close together in memory
        self._ids = ids[tree_order]
        self._tree = _tree(scaled[tree_order], 32)

    def _scaled(self, points: Floats) -> Floats:
        return (points * self._scale).clip(-_CLIP, _CLIP)

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        scaled = self._scaled(queries)
        slack = slack * self._scale + _UNDERFLOW
        # Clipping shortens distances, so a query that could reach a clipped point is left out.
        (rows,) = (np.einsum("ij,ij->i", scaled, scaled) < (_CLIP / 4) ** 2).nonzero()
        if len(rows) > 100:  # so that each query finds the last one's branches in cache
            rows = rows[_tree(scaled[rows], 8).indices]
        found = [Shortlist(rows[:0], rows[:0])]
        wanted = self._k + 1
        while len(rows) and wanted <= max_candidates(len(self._ids), self._k):
            distances, places = map(
                np.asarray, self._tree.query(scaled[rows], wanted, p=self._order)
            )
            kth = distances[:, self._k - 1]
            reach = kth + 2 * tie_margins(kth, slack[rows], queries.shape[1])
            near = distances <= reach[:, None]
            near[reach >= _CLIP / 4] = False
            unfinished = near[:, -1].copy()
            near[unfinished] = False
            found.append(Shortlist(rows[near.nonzero()[0]], self._ids[places[near]]))
            rows, wanted = rows[unfinished], 3 * wanted + 8
        return join(found)
