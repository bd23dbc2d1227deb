"""Candidate neighbours from the float32 scan, and each query's k-th smallest scan value."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.scorer import Mask
from decisor.table.base import Indices

Float32s: TypeAlias = NDArray[np.float32]


class Candidates(NamedTuple):
    """Pairs of a query and an example, with their scan values."""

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
