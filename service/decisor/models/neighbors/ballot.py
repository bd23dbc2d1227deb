"""Sums by query and class, in tables whose size does not grow with the number of classes."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from decisor.models.neighbors.metrics import Mask
from decisor.table.base import Floats, Indices

T = TypeVar("T", np.float64, np.bool_)


class Ballot:
    """Gives each pair of query and example a column for its class, in the order of the classes.

    With many classes, a query has columns only for those of its own examples.
    """

    def __init__(self, rows: Indices, classes: Indices, queries: int, class_count: int) -> None:
        self._queries, self._class_count = queries, class_count
        self.columns, self.width = classes, class_count
        self._names: Indices | None = None
        if queries * class_count > 32 * len(rows) + 4096:
            keys, inverse = np.unique(rows * class_count + classes, return_inverse=True)
            owners, names = np.divmod(keys, class_count)
            columns = np.arange(len(keys)) - owners.searchsorted(owners)
            self.columns, self.width = columns[inverse], int(columns.max(initial=0)) + 1
            self._names = np.zeros((queries, self.width), np.intp)
            self._names[owners, columns] = names
            self._used = owners, columns
        self._cells = self.columns * queries + rows

    def sums(self, weights: Floats | Indices | Mask | None) -> Floats:
        """(queries × columns), stored column by column, as that makes row maxima quick."""
        sums = np.bincount(self._cells, weights, self.width * self._queries)
        return sums.astype(np.float64, copy=False).reshape(self.width, -1).T

    def least(self, values: Floats) -> Floats:
        least = np.full((self.width, self._queries), np.inf)
        np.minimum.at(least.ravel(), self._cells, values)
        return least.T

    def named(self, columns: Indices) -> Indices:
        """The class of one column of each query."""
        return columns if self._names is None else self._names[np.arange(self._queries), columns]

    def spread(self, table: NDArray[T], fill: float) -> NDArray[T]:
        """A table with a column for every class."""
        if self._names is None:
            return table
        full = np.full((self._queries, self._class_count), fill, table.dtype)
        full[self._used[0], self._names[self._used]] = table[self._used]
        return full
