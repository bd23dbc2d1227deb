"""One pass of the perceptron over the rows, for several functions at once."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled, inlined

Array: TypeAlias = NDArray[Any]

_LEAST_SCALE = 1e-6


@inlined
def _separate_steps(scores: Array, owners: Array, label: int, steps: Array) -> int:
    """Each function that has the row on the wrong side moves. Returns how many do."""
    wrong = 0
    for f in range(len(scores)):
        target = 1.0 if owners[f] == label else -1.0
        steps[f] = target if target * scores[f] <= 0 else 0.0
        wrong += steps[f] != 0
    return wrong


@inlined
def _joint_steps(scores: Array, label: int, steps: Array) -> int:
    """The row's class moves up, and the classes that score as high share the move down."""
    rivals = 0
    for f in range(len(scores)):
        rivals += f != label and scores[f] >= scores[label]
    if rivals:
        for f in range(len(scores)):
            steps[f] = -1 / rivals if scores[f] >= scores[label] else 0.0
        steps[label] = 1.0
    return rivals


@compiled(
    *(array(np.float64, 2), array(np.intp), array(np.intp), array(np.intp), np.bool_, np.float64),
    *(array(np.float64, 2, output=True), array(np.float64, 2, output=True)),
)
def epoch(
    design: Array,
    labels: Array,
    order: Array,
    owners: Array,
    is_joint: bool,
    decay: float,
    weights: Array,
    totals: Array,
) -> int:
    """Visit the rows in `order`, and return the number that some function got wrong.

    `weights` is (columns + 1) × functions, and function f is for the class `owners[f]`. If
    `is_joint`, those are all the classes in order. `totals` gains the weights after every row.

    The slopes shrink by the factor `decay` at each row. To save passes over them, they are held
    divided by `scale`, and `totals` lacks `held` times them.
    """
    width, functions = design.shape[1], len(owners)
    scores, steps = np.empty(functions), np.empty(functions)
    scale, held, mistakes = 1.0, 0.0, 0
    for at in range(len(order)):
        row = order[at]
        scores[:] = 0
        for column in range(0, width - 3, 4):  # four at a time, to load and store `scores` less
            a, b = design[row, column], design[row, column + 1]
            c, d = design[row, column + 2], design[row, column + 3]
            for f in range(functions):
                first = a * weights[column, f] + b * weights[column + 1, f]
                scores[f] += first + (c * weights[column + 2, f] + d * weights[column + 3, f])
        for column in range(width - width % 4, width):
            for f in range(functions):
                scores[f] += design[row, column] * weights[column, f]
        for f in range(functions):
            scores[f] = scale * scores[f] + weights[width, f]

        if is_joint:
            wrong = _joint_steps(scores, labels[row], steps)
        else:
            wrong = _separate_steps(scores, owners, labels[row], steps)
        mistakes += wrong > 0
        scale *= decay
        for f in range(functions if wrong else 0):
            if steps[f]:
                weights[width, f] += steps[f]
                step = steps[f] / scale
                for column in range(width):
                    weights[column, f] += step * design[row, column]
                    totals[column, f] -= held * step * design[row, column]
        held += scale
        for f in range(functions):
            totals[width, f] += weights[width, f]
        if scale < _LEAST_SCALE or at == len(order) - 1:
            for column in range(width):
                for f in range(functions):
                    totals[column, f] += held * weights[column, f]
                    weights[column, f] *= scale
            scale, held = 1.0, 0.0
    return mistakes
