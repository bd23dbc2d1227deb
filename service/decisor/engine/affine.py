"""Weighted sums of numbers and of categories' weights, with error bounds."""

import numpy as np

from decisor.engine.posterior import Bounded
from decisor.engine.rounding import SAFETY, TINY, gamma, norms, rowwise
from decisor.engine.scorer import Errors
from decisor.engine.sparse import SparseRows, SparseWeights
from decisor.table import Floats, Indices

_SPARSE_ENTRIES = 300  # in a typical row


class Affine:
    """Two or more functions `weights · x + bias`, plus one `table` row for each category given.

    A lookup costs the same for any number of categories, unlike multiplying one-hot columns.
    """

    def __init__(
        self,
        weights: Floats,  # (functions × numbers)
        table: Floats,  # (all categories × functions)
        counts: list[int],  # categories of each categorical feature
        bias: Floats,
        logarithms: bool = False,  # the weights are log probabilities, with an absolute error too
        sparse: Floats | None = None,  # (functions × sparse columns); only `bounded` adds them
    ):
        self.weights = np.ascontiguousarray(weights)
        self.bias = bias + 0.0  # never -0.0
        self.table = np.ascontiguousarray(table)
        self.starts = np.cumsum([0, *counts])[:-1, None]
        self._column, self._ones = self.bias[:, None], np.ones(len(counts))
        self._rounding = gamma(weights.shape[1] + len(counts) + (12 if logarithms else 3))
        self._magnitudes = abs(self.weights.T) + logarithms
        self._table_magnitudes = abs(self.table) + logarithms
        self._length = float(norms(self._magnitudes.T).max())
        fixed = abs(bias)
        if counts:
            fixed = fixed + np.maximum.reduceat(self._table_magnitudes, self.starts[:, 0]).sum(0)
        self._fixed = float(fixed.max())
        self.nbytes = 2 * (self.weights.nbytes + self.table.nbytes)
        self.work = len(bias) * (weights.shape[1] + 30 * len(counts))
        self.sparse = SparseWeights(sparse) if sparse is not None and sparse.size else None
        if self.sparse:
            self.nbytes += self.sparse.nbytes
            self.work += _SPARSE_ENTRIES * len(bias)

    def estimate(self, x: Floats, codes: Indices | None) -> Floats:
        """(N × functions), stored by function: numpy is far quicker along the longer axis."""
        if len(x) == 1:  # numpy is quicker with vectors
            row: Floats = self.weights.dot(x[0]) + self.bias
            if codes is not None:
                row += self._ones.dot(self.table.take((codes + self.starts).ravel(), 0))
            return row[None]
        values: Floats = self.weights.dot(x.T)
        values += self._column
        if codes is not None:
            values += np.add.reduce(self.table.take(codes + self.starts, 0)).T
        return values.T

    def slack(self, max_norm: float, error: Errors) -> Errors:
        """The error bound of `estimate`, given bounds on the norms of the rows and their errors."""
        largest = SAFETY * (max_norm * self._length + self._fixed)  # inf if a sum may overflow
        return largest * self._rounding + SAFETY * (self._length * error + TINY)

    def bounded(
        self, x: Floats, errors: Floats, codes: Indices | None, sparse: SparseRows | None = None
    ) -> Bounded:
        """The sums, and bounds on their errors that broadcast against them."""
        if sparse is None or self.sparse is None:
            return self._bounded(x, errors, codes)
        values, bounds = self.sparse.times(sparse)
        if codes is None and not x.size:
            values += self.bias
            return Bounded(values, bounds + self._rounding * self._fixed)
        others, other_bounds = self._bounded(x, errors, codes)
        return Bounded(values + others, bounds + 2 * other_bounds)

    def _bounded(self, x: Floats, errors: Floats, codes: Indices | None) -> Bounded:
        values = rowwise(x, self.weights.T) + self.bias
        bounds = rowwise(abs(x) * self._rounding + errors, self._magnitudes)
        bounds += self._rounding * abs(self.bias) + TINY
        if codes is not None:
            rows = codes + self.starts
            values += self.table.take(rows, axis=0).sum(axis=0)
            bounds += self._rounding * self._table_magnitudes.take(rows, axis=0).sum(axis=0)
        bounds[~np.isfinite(values)] = np.inf
        return Bounded(values, bounds)
