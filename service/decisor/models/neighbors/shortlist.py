"""The contract of an index: for each query, a few examples that include all its neighbours."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from decisor.engine.scorer import Mask
from decisor.models.neighbors.distances import row_norms
from decisor.table.base import Floats, Indices

_SAMPLE = 255


class Shortlist(NamedTuple):
    """Pairs of a query and an example. Each query's pairs stand together.

    A query has no pairs if the index could not settle it, as when it has too many candidates.
    """

    rows: Indices
    ids: Indices

    def among(self, queries: Mask) -> "Shortlist":
        """The pairs of some queries, numbered as if there were no others."""
        (kept,) = queries[self.rows].nonzero()
        return Shortlist((queries.cumsum() - 1)[self.rows[kept]], self.ids[kept])


class Index(Protocol):
    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        """For each query, all examples within two tie margins of its k-th distance, or none."""


def max_candidates(examples: int, k: int) -> int:
    """The most examples that one query may have on a shortlist."""
    return 16 * k + min(max(examples // 16, 256), 4096)


def suits_tree(examples: int, width: int, order: float, k: int) -> bool:
    """A KD-tree's work grows exponentially with the width, and a scan's with the examples."""
    return examples >= 500 * k + ((400 if order == 2 else 150) << width)


def center_and_scale(points: Floats, ids: Indices) -> tuple[Floats, float]:
    """The centre of the examples, and a power of two that scales their extent to about one.

    Both are medians, so that a few outliers cost the others no precision.
    """
    sample = points[ids[:: 1 + len(ids) // _SAMPLE]]
    center = np.sort(sample, axis=0)[len(sample) // 2]
    extents = row_norms(sample - center, np.inf)
    extents = np.sort(extents[extents > 0])
    exponent = np.frexp(extents[len(extents) // 2])[1] if len(extents) else 0
    return center, 2.0 ** -int(np.clip(exponent, -1000, 1000))


def aligned(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)
