"""The labels of a large batch in one compiled pass, for any rule whose winner is found linearly.

The pass is in float32, and gives a label only where the lead is far outside its error bound. The
other rows take the usual path, so labels are the same with and without it.
"""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.engine.lazy_loops import LazyLoops
from decisor.engine.parallel import run_blocks, threads
from decisor.engine.rounding import SINGLE, gamma
from decisor.engine.scorer import LinearForm
from decisor.table import Floats, Indices

LEAST_ROWS = 128  # a multiple of the loop's tile on any processor
_PARALLEL_PRODUCTS = 3e7  # from this many on, threads share a batch
_BLOCK_PRODUCTS = 1e9  # about the most between two chances to stop
_READING = 10  # reading a number takes as long as this many of its products
_LARGEST = 1e30  # numbers between its reciprocal and it are far from float32's limits
_UNDERFLOW = 2.0**-125  # the most that one float32 operation loses to it
loader = LazyLoops("decisor.engine.linear_loops")


class LinearWinners:
    """A `LinearForm` of encoded columns (x − center) / scale, restated for x itself."""

    @np.errstate(all="ignore")
    def __init__(self, form: LinearForm, center: Floats, scale: Floats):
        # The loop computes weights · (x − `_center`) + biases. `_center` is the form's origin in
        # the user's units, rounded to float32, and the biases make up for that rounding.
        width, weights = len(scale), form.weights / scale
        origin = center + form.origin * scale
        self._center = origin.astype(np.float32)
        shift = self._center - origin
        biases = form.biases + weights @ shift
        # In each column, this bounds the distance from the form's origin to `_center`.
        offsets = abs(shift) + gamma(3) * (abs(center) + abs(origin))

        # A row's error is at most `fixed` + Σ rate·|x − `_center`|. Both parts cover the loop's
        # rounding in float32, and the form's own error, since no norm exceeds the sum of the sizes.
        magnitudes = abs(weights).max(axis=0) + 1 / _LARGEST  # allows for weights that underflow
        rounding, slopes = SINGLE * gamma(width + 6), form.slope / scale
        # The last factor allows for the rounding in computing the bound itself.
        rates = (rounding * magnitudes + slopes) * (1 + 2 * rounding)
        fixed = rounding * abs(biases).max() + form.intercept + slopes @ offsets
        # These are for restating the form above, in float64, and for underflow in the loop.
        fixed += magnitudes @ (gamma(width + 6) * (offsets + abs(center) + abs(origin)))
        fixed += _UNDERFLOW * (magnitudes.sum() + 2 * width)
        # A smaller error shows that no sum overflows, and that the row is within the form's reach.
        max_error = rounding * _LARGEST
        if form.reach < np.inf:
            max_error = min(max_error, form.reach * form.slope)

        sizes = np.concatenate([magnitudes, abs(biases), abs(origin), scale, 1 / scale])
        self._is_usable = bool(sizes.max() < _LARGEST and fixed < max_error and rounding < 0.01)
        self._functions = [np.asarray(each, np.float32) for each in (weights, biases, form.classes)]
        self._grouped: list[NDArray[np.float32]] = []  # the same, laid out once the loop is loaded
        self._errors = rates.astype(np.float32), np.float32(1.01 * fixed), np.float32(max_error)
        self._row_products = width * (len(biases) + _READING)
        self.nbytes = 8 * width * (len(biases) + 4)

    def find(self, x: NDArray[Any], work: float, stop: threading.Event | None) -> Indices | None:
        """Each row's class, or -1 if that is not clear. None if the loop cannot be used yet.

        `x` has at least `LEAST_ROWS` rows, and `work` is what they take without the loop.
        """
        if x.dtype not in (np.float32, np.float64) or not self._is_usable:
            return None
        if (loops := loader.request(work)) is None:
            return None
        self._grouped = self._grouped or self._in_groups(loops.GROUP)
        model = self._center, *self._grouped, *self._errors
        rows, find_winners = len(x), loops.FIND_WINNERS[x.dtype]
        winners, products = np.empty(rows, np.intp), rows * self._row_products

        def task(span: slice) -> None:
            find_winners(x, span.start, span.stop, winners, *model)

        if products < _PARALLEL_PRODUCTS:
            task(slice(0, rows))
        else:  # with several blocks for each thread, one that starts late takes fewer
            blocks = max(4 * threads(), int(products / _BLOCK_PRODUCTS))
            run_blocks(task, rows, LEAST_ROWS * -(-rows // (LEAST_ROWS * blocks)), stop)
        return winners

    def _in_groups(self, size: int) -> list[NDArray[np.float32]]:
        """The last group is filled up with copies of other functions, which change nothing."""
        count = len(self._functions[0])
        members = np.arange(count + -count % size).reshape(-1, size) % count
        weights, biases, classes = (each[members] for each in self._functions)
        return [np.ascontiguousarray(weights.transpose(0, 2, 1)), biases, classes]
