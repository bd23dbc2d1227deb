"""The contract of an index: for each query, a few examples that include all its neighbours."""

import math
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from decisor.engine.scorer import Mask
from decisor.models.neighbors.distances import row_norms
from decisor.table.base import Floats, Indices

Float32s: TypeAlias = NDArray[np.float32]
Pairs = TypeVar("Pairs", bound=tuple[Any, ...])

_SAMPLE = 255


class Shortlist(NamedTuple):
    """Pairs of a query and an example, in any order.

    A query is called crowded if it had too many candidates to list. It then has no pairs.
    """

    rows: Indices
    ids: Indices

    def among(self, queries: Mask) -> "Shortlist":
        """The pairs of some queries, numbered as if there were no others."""
        (kept,) = queries[self.rows].nonzero()
        return Shortlist((queries.cumsum() - 1)[self.rows[kept]], self.ids[kept])


class Candidates(NamedTuple):
    """Pairs of a query and an example, with their values in the float32 scan."""

    rows: Indices
    ids: Indices
    values: Float32s

    def below(self, limits: Float32s, most: int) -> "Candidates":
        """The pairs below their query's limit. A query with more than `most` loses them all."""
        passing = self.values < limits[self.rows]
        if len(passing) > most:
            passing &= uncrowded(self.rows, passing, limits, most)
        (kept,) = passing.nonzero()
        return Candidates(self.rows[kept], self.ids[kept], self.values[kept])

    def kth(self, queries: int, k: int) -> Float32s:
        """Each query's k-th smallest value. It is arbitrary for a query that has no pairs."""
        keys = _ordered(self.values.view(np.int32)) + (self.rows << 32)
        keys.sort()
        starts = keys.searchsorted((np.arange(queries) << 32) - 2**31)
        return _ordered(keys.take(starts + (k - 1), mode="clip").astype(np.int32)).view(np.float32)


def uncrowded(rows: Indices, pairs: Indices | Mask, limits: Float32s, most: int) -> Mask:
    """Which `rows` belong to queries with at most `most` pairs. The others' limits become -inf."""
    crowded = np.bincount(rows, pairs, len(limits)) > most
    limits[crowded] = -np.inf
    return ~crowded[rows]


def _ordered(bits: NDArray[np.int32]) -> NDArray[np.int32]:
    """A float's bits as an integer that sorts as the float does, and back."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def kth_smallest(table: Float32s, k: int) -> Float32s:
    """The k-th smallest value of each row."""
    return table.min(axis=1) if k == 1 else np.partition(table, k - 1)[:, k - 1]


def join(parts: list[Pairs]) -> Pairs:
    """Several shortlists, or several sets of candidates, as one."""
    columns = map(np.concatenate, zip(*parts, strict=True))
    return parts[0] if len(parts) == 1 else type(parts[0])(*columns)


def batches(queries: int, most: int) -> list[slice]:
    """Equal spans of at most `most` queries."""
    step = math.ceil(queries / math.ceil(queries / most))
    return [slice(start, start + step) for start in range(0, queries, step)]


class Index(Protocol):
    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        """For each query, all examples within two tie margins of its k-th distance, or none."""


def max_candidates(examples: int, k: int) -> int:
    """The most examples that one query may have on a shortlist."""
    return 16 * k + min(max(examples // 16, 256), 4096)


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
