"""Vote tallies by query and class, in tables that stay small however many classes there are."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from decisor.engine.scorer import Mask
from decisor.table.base import Floats, Indices

T = TypeVar("T", np.float64, np.bool_)


class VoteTally:
    """Assigns each (query, example) pair to the column of its class. Columns keep class order.

    With many classes, a query has columns only for the classes of its own examples.
    """

    def __init__(self, rows: Indices, classes: Indices, queries: int, class_count: int) -> None:
        self._queries, self._class_count = queries, class_count
        self.columns, self.width = classes, class_count
        self._classes: Indices | None = None
        if queries * class_count > 32 * len(rows) + 4096:
            keys, inverse = np.unique(rows * class_count + classes, return_inverse=True)
            owners, column_classes = np.divmod(keys, class_count)
            columns = np.arange(len(keys)) - owners.searchsorted(owners)
            self.columns, self.width = columns[inverse], int(columns.max(initial=0)) + 1
            self._classes = np.zeros((queries, self.width), np.intp)
            self._classes[owners, columns] = column_classes
            self._used = owners, columns
        self._bins = self.columns * queries + rows

    def sums(self, weights: Floats | Indices | Mask | None) -> Floats:
        """The sums of the pairs' weights (queries × columns), column-major for quick row maxima."""
        sums = np.bincount(self._bins, weights, self.width * self._queries)
        return sums.astype(np.float64, copy=False).reshape(self.width, -1).T

    def minima(self, values: Floats) -> Floats:
        least = np.full((self.width, self._queries), np.inf)
        np.minimum.at(least.ravel(), self._bins, values)
        return least.T

    def classes_of(self, columns: Indices) -> Indices:
        """The class that each query's entry of `columns` stands for."""
        return (
            columns if self._classes is None else self._classes[np.arange(self._queries), columns]
        )

    def expand(self, table: NDArray[T], fill: float) -> NDArray[T]:
        """The table with a column for every class, and `fill` where a query had none."""
        if self._classes is None:
            return table
        full = np.full((self._queries, self._class_count), fill, table.dtype)
        full[self._used[0], self._classes[self._used]] = table[self._used]
        return full
