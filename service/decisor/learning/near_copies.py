"""Finding rows whose numbers differ only by a little noise, as jittered or rounded copies do.

Such rows are far closer to each other than to any other row. So the distances from one of them to
its nearest neighbours, in rising order, make a sudden jump.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from decisor.features.dataset import FEW
from decisor.table import Floats, Indices

_DIMENSIONS = 6  # more are projected onto this many, in which a k-d tree is still quick
_MOST_COPIES = 30  # of one row
_NOISE = 0.15  # the most by which copies differ, in standard deviations of a column
_SAMPLE = 300  # rows that give the columns' scales, and show whether copies are common
_BLOCK = 2**13  # rows that are processed at a time
_LEAST_SLICE = 10_000  # rows of a long table that are searched before the whole of it is
# A jump is the ratio of one neighbour's distance to that of the neighbour before. Two rows are
# close by chance far more often than several are, so a pair needs a larger jump.
_LEAST_JUMP, _JUMP_OF_A_PAIR = 4, 30
# This share of the rows must have a jump. In one dimension about a tenth have one by chance, and
# in more dimensions fewer.
_LEAST_SHARE = 0.2


def near_copies(matrices: Sequence[Floats]) -> Indices | None:
    """For each row of these columns, the first of its near-copies. None if few rows have any."""
    points = _project(matrices)
    size = max(_LEAST_SLICE, len(points) // 20)
    if len(points) > 2 * size:
        # Most tables have no copies, which the rows near the middle of one axis are enough to show.
        # A random sample would not do, since it would separate rows from their copies.
        middle = np.argpartition(abs(points[:, 0]), size)[:size]
        if _originals(points[middle]) is None:
            return None
    return _originals(points)


def _originals(points: Floats) -> Indices | None:
    """For each point, the first of its near-copies. None if few points have any."""
    from scipy.spatial import KDTree

    rows = len(points)
    # Exact copies would be at no distance from each other, so one point stands for them all.
    _, firsts, inverse = np.unique(points.sum(axis=1), return_index=True, return_inverse=True)
    if len(firsts) < 2 * FEW:
        return None
    points, count = points[firsts], min(_MOST_COPIES, rows // FEW, len(firsts) - 1)
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    sample = points[:: max(1, len(points) // _SAMPLE)]
    if np.mean(_neighbors(tree, sample, count)[1].sum(axis=1) > 1) < _LEAST_SHARE:
        return None
    originals = np.empty(len(points), np.intp)
    for start in range(0, len(points), _BLOCK):
        nearest, is_copy = _neighbors(tree, points[start : start + _BLOCK], count)
        originals[start : start + _BLOCK] = np.where(is_copy, firsts[nearest], rows).min(axis=1)
    return originals[inverse]


def _neighbors(tree: Any, points: Floats, count: int) -> tuple[Indices, Any]:
    """Each point's `count` nearest, itself first, and which of them come before a jump."""
    distances, nearest = tree.query(points, count + 1, eps=0.5)
    inner, outer = distances[:, 1:-1], distances[:, 2:]
    jumps = np.maximum(_LEAST_JUMP, _JUMP_OF_A_PAIR ** (1 / np.arange(1, count)))
    is_jump = (inner < _NOISE) & (outer > jumps * inner)
    last = (is_jump * np.arange(1, count)).max(axis=1, initial=0)
    return nearest[:, :-1], np.arange(count) <= last[:, None]


@np.errstate(all="ignore")
def _project(matrices: Sequence[Floats]) -> Floats:
    """Points whose distances are about the root mean square of the standardised differences."""
    random, rows = np.random.default_rng(0), len(matrices[0])
    width = sum(matrix.shape[1] for matrix in matrices)
    directions = np.linalg.qr(random.normal(size=(width, min(width, _DIMENSIONS))))[0]
    directions /= np.sqrt(directions.shape[1])
    points, column = np.zeros((rows, directions.shape[1])), 0
    for matrix in matrices:
        sample = np.ma.masked_invalid(matrix[:: max(1, rows // _SAMPLE)])
        center, scale = sample.mean(axis=0).filled(0), sample.std(axis=0).filled(0)
        weights = directions[column : column + len(scale)] / np.where(scale, scale, np.inf)[:, None]
        for start in range(0, rows, _BLOCK):
            block = matrix[start : start + _BLOCK] - center
            block[np.isnan(block)] = 0
            points[start : start + _BLOCK] += block @ weights
        column += len(scale)
    return np.nan_to_num(points).clip(-1e100, 1e100)
