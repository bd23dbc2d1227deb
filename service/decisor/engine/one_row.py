"""Deciding a single row. For a few classes, plain Python does that sooner than numpy."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.engine.linear_winners import loader
from decisor.engine.result import Label, Result
from decisor.engine.rounding import TINY
from decisor.engine.scorer import LinearForm, Link, Scorer
from decisor.table import Floats

FEW_CLASSES = 64
_DIGITS = 1e-9  # the largest error in the values of a linear form that probabilities come from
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


def row_probabilities(values: list[float], leader: int, link: Link | None) -> Floats:
    """(1 × classes), as `Posterior` gives them."""
    if link != "shares":
        top, factor = values[leader], 0.5 if link == "sigmoid" else 1.0
        values = [math.exp((value - top) * factor) for value in values]
    total = sum(values)
    return np.array([[value / total for value in values]])


class RowShortcut:
    """From a row's numbers straight to its result, if each feature is one number."""

    def __init__(
        self,
        scorer: Scorer,
        form: LinearForm | None,
        classes: Sequence[Label],
        scaling: tuple[Floats, Floats] | None,  # the center and scale of each column
    ):
        self._scorer, self._classes, self._scaling = scorer, classes, scaling
        self._form = None
        if form and len(form.biases) < FEW_CLASSES and form.intercept < _SAFE_ERROR:
            self._form = form._replace(reach=min(form.reach, _SAFE_ERROR / (form.slope + TINY)))
        self._fields: tuple[Any, ...] = tuple(self._form or ())  # a plain tuple unpacks sooner
        self._owners: list[int] = self._form.classes.tolist() if self._form else []
        self._has_origin = form is not None and bool(np.any(form.origin))
        self._compiled = None if scaling else scorer.clear_winner
        self._no_candidates = np.zeros((0, len(classes)), np.bool_)

    def decide(self, row: NDArray[Any], with_probabilities: bool = False) -> Result | None:
        """None unless the row (1 × features) is finite, and its class is clear."""
        # One row gains too little to be worth importing numba for, but a busy server has it.
        if self._form and not self._compiled and "numba" in sys.modules:
            self._compile(self._form, loader.request(_ROW_WORK))
        if self._compiled and not with_probabilities and row.itemsize <= 8:
            winner, probabilities = self._compiled(row.astype(_DOUBLE)), None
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

    def _compile(self, form: LinearForm, loops: Any) -> None:
        if loops is None:
            return
        columns = np.empty((3, form.weights.shape[1] + 1))
        columns[0, :-1], columns[1, :-1] = self._scaling or (0, 1)
        columns[2, :-1], columns[:, -1] = form.origin, (form.slope, form.intercept, form.reach)
        functions = np.ascontiguousarray(np.vstack([form.weights.T, form.biases]))
        find, owners = loops.unchecked_clear_function, [*self._owners, -1]
        self._compiled = lambda row: owners[find(row, columns, functions)]

    @np.errstate(all="ignore")
    def _estimate(self, row: NDArray[Any], with_probabilities: bool) -> tuple[int, Floats | None]:
        x = row[0] if row.dtype is _DOUBLE else row[0].astype(_DOUBLE)
        if self._scaling:
            x = x - self._scaling[0]
            x /= self._scaling[1]
        if self._form is None:
            values, error = self._scorer.estimate_row(x, with_probabilities)
            winner = leader = clear_leader(values, error)
        else:
            weights, biases, _, slope, intercept, origin, reach = self._fields
            x = x - origin if self._has_origin else x
            norm = math.sqrt(x.dot(x)) + 1e-150
            values, error = (weights.dot(x) + biases).tolist(), slope * norm + intercept
            if not norm < reach or (with_probabilities and error > _DIGITS):
                return -1, None
            leader = clear_leader(values, error)
            winner = self._owners[leader]
        if leader < 0:
            return -1, None
        if with_probabilities:
            return winner, row_probabilities(values, leader, self._scorer.link)
        return winner, None
