"""Support vector machines with the squared hinge loss, by Newton's method.

On the rows inside the margin, the loss is that of ridge regression on targets of ±1. So each step
solves that regression exactly and moves towards its answer, until the same rows stay inside
(Keerthi and DeCoste, 2005). The number of steps hardly depends on the shape of the table.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from decisor.models.linear import hyperplanes
from decisor.models.problem import Problem
from decisor.models.solvers import solve_each
from decisor.table import Floats, Indices

_HARD_MARGIN = 1e-6  # used in place of penalty=0, because an SVM needs some penalty
# The intercept is the weight of a constant column, whose large value all but frees it from the
# penalty. With many classes the value is 1: the full penalty keeps their scores comparable.
_CONSTANT, _MANY_CLASSES = 10.0, 100
_MOST_STEPS = 1000
_TOLERANCE = 1e-10  # the solver stops when a step would lower the loss by less than this share


class _Rows:
    """The design with the intercept's column, and the products that all the classes share."""

    def __init__(self, design: Floats, constant: float):
        self.x = np.column_stack([design, np.full(len(design), constant)])

    @cached_property
    def column_products(self) -> Floats:
        return hyperplanes.cross_products(self.x)

    @cached_property
    def _all_row_products(self) -> Floats:
        return np.asarray(self.x @ self.x.T)

    def row_products(self, chosen: Indices) -> Floats:
        """Those of all rows are kept, if that takes little more memory than the table."""
        if len(self.x) <= 3 * self.x.shape[1]:
            return self._all_row_products.take(chosen, axis=0).take(chosen, axis=1)
        some = self.x[chosen]
        return np.asarray(some @ some.T)


class _Regression:
    """Ridge regression on a set of rows that changes a little from one call to the next."""

    def __init__(self, rows: _Rows, targets: Floats, ridge: float):
        self._rows, self._targets, self._ridge = rows, targets, ridge
        self._counted = np.zeros(len(targets), bool)  # the rows in the two sums below
        self._products: Floats | float = 0.0
        self._moments: Floats | float = 0.0

    def solve(self, inside: NDArray[np.bool_]) -> Floats:
        """It takes an equation for each row inside or for each column, whichever are fewer."""
        x, chosen = self._rows.x, np.flatnonzero(inside)
        if len(chosen) < x.shape[1]:
            products = self._rows.row_products(chosen)
            return np.asarray(
                _ridge_solve(products, self._targets[chosen], self._ridge) @ x[chosen]
            )
        changed = int(np.count_nonzero(inside != self._counted))
        if len(x) - len(chosen) < min(changed, len(chosen)):
            self._products, self._moments = self._rows.column_products, self._targets @ x
            self._counted = np.ones(len(x), bool)
        elif len(chosen) < changed:
            self._products, self._moments, self._counted = 0.0, 0.0, np.zeros(len(x), bool)
        for sign, rows in ((1, inside > self._counted), (-1, inside < self._counted)):
            self._add(sign, np.flatnonzero(rows))
        self._counted = inside
        return _ridge_solve(np.array(self._products), np.array(self._moments), self._ridge)

    def _add(self, sign: int, rows: Indices) -> None:
        step = max(1024, 4 * self._rows.x.shape[1])
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            some = self._rows.x.take(part, axis=0)
            self._products = self._products + sign * (some.T @ some)
            self._moments = self._moments + sign * (self._targets[part] @ some)


def _ridge_solve(products: Floats, right: Floats, ridge: float) -> Floats:
    """`products` is overwritten."""
    products.flat[:: len(products) + 1] += ridge
    return np.asarray(np.linalg.solve(products, right), np.float64)


def svm(design: Floats, labels: Indices, penalty: float, problem: Problem) -> Floats:
    constant = _CONSTANT if labels.max() < _MANY_CLASSES else 1.0
    ridge, rows = max(penalty, _HARD_MARGIN) / 2, _Rows(design, constant)
    starts = hyperplanes.least_squares(design, labels, ridge, problem)[:, :-1]

    def of_class(index: int) -> Floats:
        targets = np.where(labels == index, 1.0, -1.0)
        # The direction of least squares is nearly right, and the best plane across it is cheap.
        direction = starts[index] / (np.linalg.norm(starts[index]) or 1)
        line = _Rows((design @ direction)[:, None], constant)
        (slope, intercept), _ = _minimise(line, targets, ridge, np.zeros(2), 0.01)
        start = np.append(slope * direction, intercept)
        weights, converged = _minimise(rows, targets, ridge, start, _TOLERANCE)
        if not converged:
            problem.note(hyperplanes.NOT_CONVERGED)
        return np.append(weights[:-1], constant * weights[-1])

    cells = min(design.shape) ** 2 + 4 * len(design)
    return np.array(solve_each(of_class, range(len(starts)), problem, cells))


def _minimise(
    rows: _Rows, targets: Floats, ridge: float, weights: Floats, tolerance: float
) -> tuple[Floats, bool]:
    """Of Σ max(0, slack)² + ridge · ‖weights‖², where a row's slack is 1 − target × score."""
    regression = _Regression(rows, targets, ridge)
    slacks = 1 - targets * (rows.x @ weights)
    for _ in range(_MOST_STEPS):
        inside = slacks > 0
        best = regression.solve(inside)
        step, following = best - weights, 1 - targets * (rows.x @ best)
        if np.array_equal(following > 0, inside):
            return best, True
        changes = following - slacks
        near = np.flatnonzero(inside | (following > 0))
        length, gain = _line_search(slacks[near], changes[near], weights, step, ridge)
        weights = weights + length * step
        if gain <= tolerance:
            return weights, True
        slacks += length * changes
    return weights, False


def _line_search(
    slacks: Floats, changes: Floats, weights: Floats, step: Floats, ridge: float
) -> tuple[float, float]:
    """The best length of the step, up to 1, and the share of the loss that the step promises."""
    slope, curvature = ridge * (weights @ step), ridge * (step @ step)
    excess = np.maximum(slacks, 0)
    gain = -(slope + excess @ changes) / (excess @ excess + ridge * (weights @ weights))
    low, high, length = 0.0, 1.0, 1.0
    for _ in range(50):  # Newton's method, kept inside a bracket
        excess = np.maximum(slacks + length * changes, 0)
        derivative = slope + length * curvature + excess @ changes
        low, high = (length, high) if derivative < 0 else (low, length)
        moving = changes * (excess > 0)
        better = float(length - derivative / (curvature + moving @ moving))
        if low == 1 or abs(better - length) <= 1e-3 * length:
            break
        length = better if low < better < high else (low + high) / 2
    return length, gain
