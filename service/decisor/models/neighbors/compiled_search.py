"""All that the search takes from numba, so that one import loads it."""

from decisor.models.neighbors.kd_tree import KdTree
from decisor.models.neighbors.quantized_scan import QuantizedScan
from decisor.models.neighbors.shortlist import Index, suits_tree
from decisor.models.neighbors.vote_loops import clear_winners as clear_winners
from decisor.table.base import Floats, Indices


def build_index(points: Floats, ids: Indices, order: float, k: int) -> Index:
    if not suits_tree(len(ids), points.shape[1], order, k):
        scan = QuantizedScan(points, ids, order, k)
        if scan.is_selective:
            return scan
    return KdTree(points, ids, order, k)
