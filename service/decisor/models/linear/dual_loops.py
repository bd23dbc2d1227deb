"""Dual coordinate descent for linear models on sparse rows, with all the classes at once.

The weights are Σ xᵢ αᵢᵀ, where row i has one dual variable for each function. A step takes one row,
and moves its dual variables to their best values while those of the other rows stay fixed.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled, inlined

Array: TypeAlias = NDArray[Any]

SQUARED_HINGE, SQUARES, SOFTMAX = range(3)  # losses

_NEGLIGIBLE = 1e-4  # a step that would move the row's own score by less is not taken


@inlined
def _softmax_step(scores: Array, shares: Array, reach: float, steps: Array) -> float:
    """Move a row's `shares` towards the softmax of its scores, as far as the dual improves.

    The dual variables are (targets − shares) / penalty, and `reach` is ‖x‖² / penalty.
    Writes the shares' change to `steps`, and returns their largest distance from the softmax.
    """
    top, total = scores.max(), 0.0
    for f in range(len(scores)):
        steps[f] = np.exp(scores[f] - top)
        total += steps[f]
    length = gain = worst = 0.0
    for f in range(len(scores)):
        steps[f] = steps[f] / total - shares[f]
        length += steps[f] * steps[f]
        gain += steps[f] * scores[f]
        worst = max(worst, abs(steps[f]))
    low, high, t = 0.0, 1.0, 1 / (1 + reach / 8)
    for _ in range(4 if worst > 1e-6 else 0):  # Newton's method, kept inside a bracket
        slope, curvature = gain - t * reach * length, reach * length
        for f in range(len(scores)):
            share = shares[f] + t * steps[f] + 1e-300
            slope -= steps[f] * np.log(share)
            curvature += steps[f] * steps[f] / share
        low, high = (t, high) if slope > 0 else (low, t)
        t += slope / curvature
        t = t if low <= t <= high else (low + high) / 2
    for f in range(len(scores)):
        steps[f] *= t
    return worst


@compiled(
    *(array(np.intp), array(np.int32), array(np.float32), array(np.intp), array(np.intp)),
    *(np.intp, np.float64, array(np.float32, 2, output=True), array(np.float64, 2, output=True)),
)
def epoch(
    starts: Array,
    columns: Array,
    values: Array,
    labels: Array,
    order: Array,
    loss: int,
    penalty: float,
    weights: Array,
    duals: Array,
) -> float:
    """One step for each row in `order`. Returns the mean of the rows' largest violations.

    `weights` is (columns × functions, padded), and function f is for the class f. Under SOFTMAX,
    `duals` holds each row's shares, which start as its one-hot target.
    """
    functions, padded = duals.shape[1], weights.shape[1]
    scores, change = np.empty(padded, np.float32), np.zeros(padded, np.float32)
    steps, moving = np.empty(functions), np.empty(functions, np.uintp)
    ridge, violations = penalty / 2 if loss == SQUARED_HINGE else penalty, 0.0
    for row in order:
        start, end, square = np.uintp(starts[row]), np.uintp(starts[row + 1]), 0.0
        scores[:] = 0
        for at in range(start, end):
            column, value = np.uint32(columns[at]), values[at]
            square += value * value
            for f in range(padded):
                scores[f] += value * weights[column, f]

        worst = 0.0
        if loss == SOFTMAX:
            worst = _softmax_step(scores[:functions], duals[row], square / penalty, steps)
            for f in range(functions):
                duals[row, f] = max(duals[row, f] + steps[f], 0.0)
                steps[f] /= -penalty
        else:
            for f in range(functions):
                target = 1.0 if f == labels[row] else -1.0
                step = (target - scores[f] - ridge * duals[row, f]) / (square + ridge)
                if loss == SQUARED_HINGE and (duals[row, f] + step) * target < 0:
                    step = -duals[row, f]
                if abs(step) * square < _NEGLIGIBLE:
                    step = 0.0
                duals[row, f] += step
                steps[f], worst = step, max(worst, abs(step) * (square + ridge))
        violations += worst

        count = 0
        for f in range(functions):
            change[f], moving[count] = steps[f], f
            count += steps[f] != 0
        if 6 * count > padded:
            for at in range(start, end):
                column, value = np.uint32(columns[at]), values[at]
                for f in range(padded):
                    weights[column, f] += value * change[f]
        else:
            for f in moving[:count]:
                for at in range(start, end):
                    weights[np.uint32(columns[at]), f] += values[at] * change[f]
    return violations / len(order)
