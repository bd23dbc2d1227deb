"""Sparse rows and their products with weights. Serving needs no SciPy for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from decisor.engine.rounding import TINY, UNIT
from decisor.table.base import Floats, Indices

SPARSE_BLOCK_ROWS = 256  # few, because one row may have very many entries


@dataclass(frozen=True, slots=True)
class SparseRows:
    """A matrix in compressed sparse row form. A row names a column at most once, in any order."""

    starts: Indices  # where each row's entries start, and where the last row's end
    columns: NDArray[np.int32]
    values: Floats
    width: int

    @classmethod
    def from_entries(
        cls,
        rows: NDArray[np.integer],
        columns: NDArray[np.integer],
        values: Floats,
        shape: tuple[int, ...],
    ) -> Self:
        order = rows.argsort(kind="stable")
        starts = np.concatenate([[0], np.bincount(rows, minlength=shape[0]).cumsum()])
        return cls(starts, columns[order].astype(np.int32, copy=False), values[order], shape[1])

    @classmethod
    def from_dense(cls, matrix: Floats) -> Self:
        rows, columns = matrix.nonzero()
        return cls.from_entries(rows, columns, matrix[rows, columns], matrix.shape)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.columns.nbytes + self.values.nbytes

    @property
    def arrays(self) -> tuple[Indices, NDArray[np.int32], Floats]:
        return self.starts, self.columns, self.values

    @property
    def rows(self) -> Indices:
        """The row of each entry."""
        return np.arange(len(self)).repeat(np.diff(self.starts))

    def __getitem__(self, rows: Indices) -> "SparseRows":
        sizes = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], sizes.cumsum()])
        entries = np.arange(starts[-1]) + (self.starts[rows] - starts[:-1]).repeat(sizes)
        return SparseRows(starts, self.columns[entries], self.values[entries], self.width)

    def moved(self, places: Indices, width: int) -> "SparseRows":
        """With each column at its entry of `places`, or left out if that is -1."""
        columns = places.astype(np.int32)[self.columns]
        if (kept := columns >= 0).all():
            return SparseRows(self.starts, columns, self.values, width)
        starts = np.concatenate([[0], kept.cumsum()])[self.starts]
        return SparseRows(starts, columns[kept], self.values[kept], width)

    def scaled(self, factors: Floats) -> "SparseRows":
        """With each row multiplied by its factor."""
        values = self.values * factors.repeat(np.diff(self.starts))
        return SparseRows(self.starts, self.columns, values, self.width)

    def squares(self) -> Floats:
        """Each row's squared norm."""
        return np.bincount(self.rows, self.values**2, len(self)).astype(np.float64, copy=False)

    def toarray(self) -> Floats:
        matrix = np.zeros(self.shape)
        matrix[self.rows, self.columns] = self.values
        return matrix


def side_by_side(parts: Sequence[SparseRows]) -> SparseRows:
    from decisor.engine.sparse_loops import join

    whole = parts[0]
    for part in parts[1:]:
        whole = SparseRows(
            *join(*whole.arrays, *part.arrays, whole.width), whole.width + part.width
        )
    return whole


def stacked(parts: Sequence[SparseRows]) -> SparseRows:
    if len(parts) == 1:
        return parts[0]
    starts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum()
    columns = np.concatenate([part.columns for part in parts])
    values = np.concatenate([part.values for part in parts])
    return SparseRows(starts, columns, values, parts[0].width)


class SparseWeights:
    """The weights of sparse columns in some functions, given as (functions × columns)."""

    def __init__(self, weights: Floats):
        from decisor.engine.sparse_loops import product

        self._product = product
        self.table = np.ascontiguousarray(weights.T)
        self._largest = abs(self.table).max(axis=1) + 1  # the 1 allows for weights that are logs
        self.nbytes = self.table.nbytes + self._largest.nbytes

    def times(self, rows: SparseRows) -> tuple[Floats, Floats]:
        """The sums (N × functions), and for each row (N × 1) a bound on their errors.

        The bound also covers adding a sum to another. A row's results are the same in any batch.
        """
        sums, sizes = self._product(*rows.arrays, self.table, self._largest)
        return sums, sizes * (1.01 * UNIT) + TINY
