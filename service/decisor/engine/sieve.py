"""A first look at a large float32 batch as it lies, for rules where the highest plane wins."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.engine.affine import sums
from decisor.engine.rounding import SINGLE, gamma, norms
from decisor.engine.scorer import Scores
from decisor.table import Floats

MANY_ROWS = 1024
_MOST_CELLS = 2**22  # a float32 sum of this many squares keeps two thirds of its value
_RANGE = 1e12  # within it nothing overflows, and underflow is far below rounding


class Sieve:
    """One function `weights · x + bias` for each class. Blocks may be up to `longest` in length."""

    def __init__(self, weights: Floats, bias: Floats, longest: float = _RANGE):
        self._weights: NDArray[Any] = weights.astype(np.float32)
        self._column: NDArray[Any] = bias.astype(np.float32)[:, None]
        self._length, self._fixed = float(norms(weights).max()), float(abs(bias).max())
        in_range = 1 / _RANGE < self._length < _RANGE and self._fixed < _RANGE**2
        self._longest = min(longest, _RANGE) if in_range else 0
        self._rounding = 1.1 * SINGLE * gamma(weights.shape[1] + 4)

    def scores(self, x: NDArray[Any]) -> Scores | None:
        """An estimate that orders the classes, unless `x` has gaps or is out of range."""
        if x.size > _MOST_CELLS:
            return None
        flat = x.ravel("K")
        size = 1.25 * math.sqrt(flat.dot(flat)) + 1e-15
        if not size < self._longest:
            return None
        errors = self._rounding * (size * self._length + self._fixed)
        return Scores(sums(self._weights, x, self._column).T, errors)
