"""A KD-tree, for many examples in few dimensions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from decisor.models.neighbors.metrics import margins
from decisor.models.neighbors.shortlist import Shortlist, crowd, frame, join
from decisor.table.base import Floats, Indices

if TYPE_CHECKING:
    from scipy.spatial import cKDTree

_BOX = 2.0**400  # coordinates are clipped to it, so that squares stay finite
_UNDERFLOW = 2.0**-500


def _tree(points: Floats, leaf: int) -> "cKDTree[Any, Any]":
    from scipy.spatial import cKDTree

    return cKDTree(points, leaf, balanced_tree=False)


class Tree:
    def __init__(self, points: Floats, ids: Indices, order: float, k: int) -> None:
        self._order, self._k = order, k
        _, self._scale = frame(points, ids)
        placed = self._place(points[ids])
        together = _tree(placed, 256).indices  # near points, near in memory
        self._ids = ids[together]
        self._tree = _tree(placed[together], 32)

    def _place(self, points: Floats) -> Floats:
        return (points * self._scale).clip(-_BOX, _BOX)

    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        placed = self._place(queries)
        slack = slack * self._scale + _UNDERFLOW
        # Clipping shortens distances, so a query that could meet a clipped point is left out.
        (rows,) = (np.einsum("ij,ij->i", placed, placed) < (_BOX / 4) ** 2).nonzero()
        if len(rows) > 100:  # so that each query finds the last one's branches in cache
            rows = rows[_tree(placed[rows], 8).indices]
        found = [Shortlist(rows[:0], rows[:0])]
        wanted = self._k + 1
        while len(rows) and wanted <= crowd(len(self._ids), self._k):
            distances, places = map(
                np.asarray, self._tree.query(placed[rows], wanted, p=self._order)
            )
            kth = distances[:, self._k - 1]
            reach = kth + 2 * margins(kth, slack[rows], queries.shape[1])
            near = distances <= reach[:, None]
            near[reach >= _BOX / 4] = False
            unfinished = near[:, -1].copy()
            near[unfinished] = False
            found.append(Shortlist(rows[near.nonzero()[0]], self._ids[places[near]]))
            rows, wanted = rows[unfinished], 3 * wanted + 8
        return join(found)
