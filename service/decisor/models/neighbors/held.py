"""What a float32 scan holds on to, and how it finds each query's k-th value."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.models.neighbors.metrics import Mask
from decisor.table.base import Indices

Singles: TypeAlias = NDArray[np.float32]


class Held(NamedTuple):
    """Pairs of query and example, with their values."""

    rows: Indices
    ids: Indices
    values: Singles

    @classmethod
    def join(cls, parts: list["Held"]) -> "Held":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def under(self, limits: Singles, most: int) -> "Held":
        """The pairs under their query's limit, unless it has more than `most` of them."""
        passing = self.values < limits[self.rows]
        if len(passing) > most:
            passing &= uncrowded(self.rows, passing, limits, most)
        (kept,) = passing.nonzero()
        return Held(self.rows[kept], self.ids[kept], self.values[kept])

    def kth(self, queries: int, k: int) -> Singles:
        """Each query's k-th least value. One that has no pairs gets any value."""
        keys = _ordered(self.values.view(np.int32)) + (self.rows << 32)
        keys.sort()
        starts = keys.searchsorted((np.arange(queries) << 32) - 2**31)
        return _ordered(keys.take(starts + (k - 1), mode="clip").astype(np.int32)).view(np.float32)


def uncrowded(rows: Indices, pairs: Indices | Mask, limits: Singles, most: int) -> Mask:
    """Which `rows` are of queries with at most `most` pairs. The others' limits are closed."""
    crowded = np.bincount(rows, pairs, len(limits)) > most
    limits[crowded] = -np.inf
    return ~crowded[rows]


def _ordered(bits: NDArray[np.int32]) -> NDArray[np.int32]:
    """A float's bits as an integer that sorts as the float does, and back."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def kth_least(table: Singles, k: int) -> Singles:
    """Of each row. Short rows sort sooner than they partition."""
    if table.shape[1] <= 512 and (k > 1 or table.shape[1] <= 64):
        return np.sort(table)[:, k - 1]
    return table.min(axis=1) if k == 1 else np.partition(table, k - 1)[:, k - 1]
