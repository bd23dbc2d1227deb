"""Logistic regression by L-BFGS, with all the classes in one pass over the rows.

L-BFGS starts each step from a guess at the inverse Hessian. Here the guess allows for correlated
columns and for rare classes, which otherwise cost hundreds of steps. Outliers make it a poor guess,
so where L-BFGS is slow or may have stopped short, Newton's method finishes the work.
"""

from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

import numpy as np

from decisor.models.linear import hyperplanes
from decisor.models.problem import Problem
from decisor.table import Floats, Indices

_SEPARABLE = (
    "The classes can be separated, so with penalty=0 the weights do not converge and the "
    "probabilities are overconfident. A penalty above 0 prevents this."
)
_MOST_STEPS = 1000  # of L-BFGS; Newton's method gets a tenth as many
_MOST_UNKNOWNS, _NEWTON_WORK = 1000, 3e10  # for Newton's method; its work is rows × unknowns²
_WEAK_PENALTY = 0.01  # below this, a direction may be too flat for L-BFGS to notice
_MEMORY = 12  # the latest steps, which correct the guess
_MOST_AXES = 1000  # finding more directions of the rows would take longer than they save
_LARGE_CELLS = 1_000_000  # rows × (columns + classes)
# The solver stops when a step would lower the loss by less than this share. The second is for large
# tables, and is still far below what another sample of rows would change.
_TOLERANCE, _LARGE_TOLERANCE = 1e-11, 1e-6
_HIDDEN_GAIN = 1e-4  # the second also needs that no one weight could lower it by this share


class _Point(NamedTuple):
    weights: Floats
    loss: float
    gradient: Floats
    curvatures: Floats  # for each function, the sum of p (1 − p) over the rows
    centers: Floats  # for each function, the mean of the rows under those weights


_History = deque[tuple[Floats, Floats]]  # steps, and how they changed the gradient


class _Objective:
    """The penalised log loss: of a softmax if `is_joint`, or else of a sigmoid for each class."""

    def __init__(
        self, design: Floats, labels: Indices, penalty: float, is_joint: bool, find_axes: bool
    ):
        self._design, self._labels, self._penalty = design, labels, penalty
        self._is_joint = is_joint
        self._axes: Floats | None = None
        if find_axes:
            _, self._axes, squares = hyperplanes.spread(design, _mean(design))
        else:
            squares = np.einsum("ij,ij->j", design, design)
        self._variances = squares / len(design)

    def at(self, weights: Floats) -> _Point:
        functions, width = weights.shape
        design = self._design
        sums = hyperplanes.sum_over_blocks(
            lambda rows: self._sums(design[rows], self._labels[rows], weights),
            len(design),
            max(functions, width),
        )
        gradient, weighted = sums[:-1].reshape(2, functions, width)
        slopes, curvatures = weights[:, :-1], weighted[:, -1:] + 1e-100
        gradient[:, :-1] += self._penalty * slopes
        loss = sums[-1] + self._penalty / 2 * np.vdot(slopes, slopes)
        return _Point(weights, float(loss), gradient, curvatures, weighted[:, :-1] / curvatures)

    def _sums(self, rows: Floats, labels: Indices, weights: Floats) -> Floats:
        """In one vector: the gradient, the rows weighted by p (1 − p), and the loss."""
        values = hyperplanes.scores(rows, weights)
        both = np.empty((2, *values.shape))
        shares, variances = both
        having = np.flatnonzero(labels < len(weights))
        own = labels[having], having
        loss = self._link(values, shares) - values[own].sum()
        np.multiply(np.subtract(1, shares, out=variances), shares, out=variances)
        shares[own] -= 1
        both = both.reshape(-1, len(rows))
        return np.append(np.column_stack([both @ rows, both.sum(axis=1)]), loss)

    def _link(self, values: Floats, shares: Floats) -> float:
        """Write the probabilities to `shares`, and return the sum of their log denominators.

        A softmax shifts each row's `values` so that the highest is zero.
        """
        if self._is_joint:
            values -= values.max(axis=0)
            totals = np.exp(values, out=shares).sum(axis=0)
            shares *= 1 / totals
            return float(np.log(totals).sum())
        softplus = np.maximum(values, 0) + np.log1p(np.exp(-abs(values)))
        np.exp(values - softplus, out=shares)
        return float(softplus.sum())

    def is_close(self, point: _Point, gain: float) -> bool:
        """Whether a large table's solver may stop, when its next step promises `gain`.

        The promise may be far too low, but no slope's curvature is less than the penalty.
        """
        is_large = len(self._design) * sum(point.weights.shape) > _LARGE_CELLS
        loss = max(point.loss, 1)
        if not is_large or gain > _LARGE_TOLERANCE * loss:
            return False
        return bool(
            np.square(_centered_gradient(point)).max() <= _HIDDEN_GAIN * loss * self._penalty
        )

    def newton(self, point: _Point, _: _History) -> Floats:
        """The gradient over the true Hessian.

        Each function's rows are centred and scaled by their own curvature, since outliers can
        leave a column nearly constant on all the rows that still count.
        """
        functions, width = point.weights.shape
        each = np.arange(functions)

        def term(block: slice) -> Floats:
            rows = self._design[block]
            shares = np.empty((functions, len(rows)))
            self._link(hyperplanes.scores(rows, point.weights), shares)
            centered = np.ones((functions, width, len(rows)))
            centered[:, :-1] = rows.T - point.centers[:, :, None]
            weighted = centered * shares[:, None]
            flat = weighted.reshape(-1, len(rows))
            part = -(flat @ flat.T) if self._is_joint else np.zeros((len(flat), len(flat)))
            own = weighted * (1 - shares[:, None]) @ centered.mT
            part.reshape(functions, width, functions, width)[each, :, each] = own
            return part

        hessian = hyperplanes.sum_over_blocks(term, len(self._design), functions * width)
        hessian += np.diag(np.tile([self._penalty] * (width - 1) + [0], functions))
        units = np.sqrt(hessian.diagonal()) + 1e-100
        gradient = np.column_stack([_centered_gradient(point), point.gradient[:, -1]]).ravel()
        # The added diagonal settles the directions in which the loss does not change at all.
        scaled = hessian / np.outer(units, units) + 1e-12 * np.eye(len(units))
        found = (np.linalg.solve(scaled, gradient / units) / units).reshape(functions, width)
        if self._axes is not None:
            found[:, :-1] = found[:, :-1] @ self._axes @ self._axes.T
        found[:, -1] -= np.vecdot(found[:, :-1], point.centers)
        return self._balanced(found)

    def guess(self, point: _Point, vector: Floats) -> Floats:
        """`vector` over a Hessian in which each function's rows have the spread of all the rows."""
        slopes = vector[:, :-1] - vector[:, -1:] * point.centers
        stiffness = point.curvatures * self._variances + self._penalty
        if self._axes is None:
            slopes /= stiffness
        else:
            slopes = slopes @ self._axes / stiffness @ self._axes.T
        intercepts = vector[:, -1] / point.curvatures[:, 0] - np.vecdot(slopes, point.centers)
        return self._balanced(np.column_stack([slopes, intercepts]))

    def _balanced(self, step: Floats) -> Floats:
        """Adding the same to every function changes no softmax, so the weights keep a sum of 0."""
        return step - step.mean(axis=0) if self._is_joint else step


def _centered_gradient(point: _Point) -> Floats:
    """The slopes' gradient, if each function's rows were measured from their own centre."""
    return point.gradient[:, :-1] - point.gradient[:, -1:] * point.centers


def _mean(design: Floats) -> Floats:
    return np.ones(len(design)) @ design / len(design)


def logistic(design: Floats, labels: Indices, penalty: float, problem: Problem) -> Floats:
    has_axes = min(design.shape) <= _MOST_AXES or not penalty
    if len(design) >= design.shape[1] or not has_axes:
        return _solve(design, labels, penalty, problem, has_axes)
    # The best slopes lie in the span of the rows, which has fewer dimensions than the columns.
    # Each axis of that span is a combination of the rows, and the axes are uncorrelated.
    center = _mean(design)
    centered = design - center
    _, combinations, squares = hyperplanes.spread(centered.T, np.zeros(len(design)))
    if not squares.size:
        return _solve(design, labels, penalty, problem, has_axes)
    lengths = np.sqrt(squares)
    weights = _solve(combinations * lengths, labels, penalty, problem, find_axes=False)
    slopes = weights[:, :-1] / lengths @ combinations.T @ centered
    return np.column_stack([slopes, weights[:, -1] - slopes @ center])


def _solve(
    design: Floats, labels: Indices, penalty: float, problem: Problem, find_axes: bool
) -> Floats:
    """Without `find_axes`, the guess at the Hessian takes the columns to be uncorrelated."""
    functions = hyperplanes.function_count(labels)
    is_joint = functions > 1 and problem.options.rule != "one_vs_rest"
    shares = np.bincount(labels)[:functions] / len(labels)
    start = np.zeros((functions, design.shape[1] + 1))
    start[:, -1] = np.log(shares) - (np.log(shares).mean() if is_joint else np.log1p(-shares))
    objective = _Objective(design, labels, penalty, is_joint, find_axes)
    deadline = problem.deadline
    has_newton = start.size <= _MOST_UNKNOWNS and len(design) * start.size**2 <= _NEWTON_WORK
    # A step of Newton's method costs more with each unknown, so L-BFGS then gets longer.
    steps = min(100 + start.size, _MOST_STEPS) if has_newton else _MOST_STEPS
    weights, converged = _minimise(objective, _over_hessian, start, steps, deadline)

    def separates(weights: Floats) -> bool:
        return not penalty and not hyperplanes.count_errors(design, labels, weights)

    if has_newton and (penalty < _WEAK_PENALTY or not converged) and not separates(weights):
        newton = _Objective.newton
        weights, converged = _minimise(objective, newton, weights, _MOST_STEPS // 10, deadline)
    if separates(weights):
        problem.note(_SEPARABLE)
    elif not converged:
        problem.note(hyperplanes.NOT_CONVERGED)
    return weights


def _minimise(
    objective: _Objective,
    over_hessian: Callable[[_Objective, _Point, _History], Floats],
    start: Floats,
    steps: int,
    deadline: float,
) -> tuple[Floats, bool]:
    point = objective.at(start)
    history: _History = deque(maxlen=_MEMORY)
    for _ in range(steps):
        if monotonic() > deadline:
            raise TimeoutError
        step = -over_hessian(objective, point, history)
        gain, enough = -float(np.vdot(step, point.gradient)), _TOLERANCE * max(point.loss, 1)
        if not -enough <= gain < np.inf:  # rounding has spoilt the step
            break
        if objective.is_close(point, gain):
            return point.weights, True
        while gain > enough:
            following = objective.at(point.weights + step)
            if (fall := point.loss - following.loss) >= 1e-4 * gain:
                break
            # The step overshot. Go to the lowest point of the parabola through what is known.
            shorter = max(0.1, gain / (gain - fall) / 2)
            step, gain = shorter * step, shorter * gain
        else:
            return point.weights, True
        if np.vdot(step, change := following.gradient - point.gradient) > 0:
            history.append((step, change))
        point = following
    return point.weights, False


def _over_hessian(objective: _Objective, point: _Point, history: _History) -> Floats:
    """The gradient over the Hessian, by the two loops of L-BFGS."""
    vector, amounts = point.gradient.copy(), []
    for step, change in reversed(history):
        amounts.append(np.vdot(step, vector) / np.vdot(step, change))
        vector -= amounts[-1] * change
    vector = objective.guess(point, vector)
    if history:
        step, change = history[-1]
        vector *= np.vdot(step, change) / np.vdot(change, objective.guess(point, change))
    for step, change in history:
        vector += (amounts.pop() - np.vdot(change, vector) / np.vdot(step, change)) * step
    return vector
