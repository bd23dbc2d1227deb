"""Deciding a single row. For a few classes, plain Python does that sooner than numpy."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.engine.linear_winners import loader
from decisor.engine.result import Label, Result
from decisor.engine.rounding import TINY
from decisor.engine.scorer import UNKNOWN_ROW, LinearForm, Link, RowEstimate, Scorer
from decisor.table import Floats

Scaling = tuple[Floats, Floats]  # the center and scale of each column
RowDecision = tuple[int, Floats | None]  # the class or -1, and the probabilities if asked for
RowLoop = Callable[[Floats, bool], RowDecision]

FEW_CLASSES = 64
_SHOWN_ERROR = 1e-9  # the largest error in linear values from which probabilities are taken
_SAFE_ERROR = 1e280  # a sum whose rounding error is below this has not overflowed
_ROW_WORK = 100_000  # what the compiled loop saves on one row, as `Scorer.work` counts
_DOUBLE = np.dtype(np.float64)
# One row's reason, and its index for each class. Copying an array is quicker than making one.
DECIDED = np.zeros(1, np.uint8)
INDICES = [np.array([index], np.intp) for index in range(FEW_CLASSES)]


def clear_leader(values: list[float], error: float) -> int:
    """The place of the highest value, or -1 unless it leads by more than twice the error."""
    ranked, total = sorted(values), sum(values)
    is_clear = ranked[-2] < ranked[-1] - 2 * error and total == total  # NaN cannot be sorted
    return values.index(ranked[-1]) if is_clear else -1


def _softmax_factor(link: Link | None) -> float:
    """The two values of a sigmoid are d and -d, so their difference is twice the log odds."""
    return 0.5 if link == "sigmoid" else 1.0


def row_probabilities(values: list[float], leader: int, link: Link | None) -> Floats:
    """(1 × classes), as `Posterior` gives them."""
    if link != "shares":
        top, factor = values[leader], _softmax_factor(link)
        values = [math.exp((value - top) * factor) for value in values]
    total = sum(values)
    return np.array([[value / total for value in values]])


class _LinearRow:
    """The functions of a `LinearForm` for one row: with numpy, or in a compiled loop."""

    def __init__(self, form: LinearForm):
        self.classes: list[int] = form.classes.tolist()  # of each function
        self._weights, self._biases = form.weights, form.biases
        self._slope, self._intercept = form.slope, form.intercept
        self._origin = form.origin if np.any(form.origin) else None
        self._reach = min(form.reach, _SAFE_ERROR / (form.slope + TINY))

    def estimate(self, x: Floats, shown: bool) -> RowEstimate:
        """As `Scorer.estimate_row`, but with a value for each function."""
        if self._origin is not None:
            x = x - self._origin
        norm = math.sqrt(x.dot(x)) + 1e-150
        error = self._slope * norm + self._intercept
        if not norm < self._reach or (shown and error > _SHOWN_ERROR):
            return UNKNOWN_ROW
        return (self._weights.dot(x) + self._biases).tolist(), error

    def compiled(self, scaling: Scaling | None, link: Link | None) -> RowLoop | None:
        """As `RowShortcut._estimate`, for a row of float64. None until the loops are loaded."""
        if (loops := loader.request(_ROW_WORK)) is None:
            return None
        # Each argument costs time in a call, so they are packed as `clear_function` describes.
        columns = np.empty((3, self._weights.shape[1] + 1))
        columns[0, :-1], columns[1, :-1] = scaling or (0, 1)
        columns[2, :-1] = 0 if self._origin is None else self._origin
        columns[:, -1] = self._slope, self._intercept, self._reach
        functions = np.ascontiguousarray(np.vstack([self._weights.T, self._biases]))
        classes = [*self.classes, -1]  # -1 stays -1
        factor, shape = _softmax_factor(link), (1, len(self.classes))

        def decide(row: Floats, with_probabilities: bool) -> RowDecision:
            if not with_probabilities:
                return classes[loops.clear_function(row, columns, functions)], None
            out = np.empty(shape)
            leader = loops.clear_softmax(row, columns, functions, factor, _SHOWN_ERROR, out)
            return classes[leader], out

        return decide


class RowShortcut:
    """From a row's numbers straight to its result, if each feature is one number.

    A compiled loop does it where there is one. Otherwise the scores are estimated with numpy,
    and ranked in plain Python.
    """

    def __init__(
        self,
        scorer: Scorer,
        form: LinearForm | None,
        classes: Sequence[Label],
        scaling: Scaling | None,
    ):
        self._scorer, self._classes, self._scaling = scorer, classes, scaling
        self._no_candidates = np.zeros((0, len(classes)), np.bool_)
        self._linear: _LinearRow | None = None
        self._linear_loop: RowLoop | None = None
        self._winner: Callable[[Floats], int] | None = None  # from an unscaled row to its class
        if form and len(form.biases) < FEW_CLASSES and form.intercept < _SAFE_ERROR:
            self._linear = _LinearRow(form)
        elif scorer.has_clear_winner:
            self._winner = self._scaled_winner if scaling else scorer.clear_winner

    def decide(self, row: NDArray[Any], with_probabilities: bool = False) -> Result | None:
        """None unless the row (1 × features) is finite, and its class is clear."""
        # One row gains too little to be worth importing numba for, but a busy server has it.
        if self._linear and not self._linear_loop and "numba" in sys.modules:
            self._linear_loop = self._linear.compiled(self._scaling, self._scorer.link)
        # Converting a long double may overflow, which only `_estimate` does without a warning.
        # The loops check no types. `astype` makes an aligned copy in native byte order.
        if self._linear_loop and row.itemsize <= 8:
            winner, probabilities = self._linear_loop(row.astype(_DOUBLE), with_probabilities)
        elif self._winner and not with_probabilities and row.itemsize <= 8:
            winner, probabilities = self._winner(row.astype(_DOUBLE)), None
        else:
            winner, probabilities = self._estimate(row, with_probabilities)
        if winner < 0:
            return None
        return Result(
            self._classes,
            INDICES[winner].copy(),
            DECIDED.copy(),
            self._no_candidates,
            self._scorer.name,
            None,
            probabilities,
        )

    @np.errstate(all="ignore")
    def _scaled_winner(self, row: Floats) -> int:
        assert self._scaling
        center, scale = self._scaling
        return self._scorer.clear_winner((row - center) / scale)

    @np.errstate(all="ignore")
    def _estimate(self, row: NDArray[Any], with_probabilities: bool) -> RowDecision:
        x, linear = row[0] if row.dtype is _DOUBLE else row[0].astype(_DOUBLE), self._linear
        if self._scaling:
            x = x - self._scaling[0]
            x /= self._scaling[1]
        if linear:
            values, error = linear.estimate(x, with_probabilities)
        else:
            values, error = self._scorer.estimate_row(x, with_probabilities)
        if (leader := clear_leader(values, error)) < 0:
            return -1, None
        winner = linear.classes[leader] if linear else leader
        if with_probabilities:
            return winner, row_probabilities(values, leader, self._scorer.link)
        return winner, None
