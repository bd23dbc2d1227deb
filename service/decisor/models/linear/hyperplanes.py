"""What the linear solvers share, and the simplest of them: least squares.

A solver takes standardised columns (the design) and labels 0, 1, …, and gives a row of weights for
each class, with the intercept last. For two labels it gives one row, positive for label 0.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from decisor.models.problem import Problem, parallel_map
from decisor.table import Floats, Indices

NOT_CONVERGED = (
    "The solver did not converge, so the model may not be the best one. A larger penalty may help."
)
_BLOCK_CELLS = 2**16  # a block of this size stays in the processor's cache
_LEAST_BLOCK_ROWS = 128
_SHARES = 8  # of the rows, for threads; a fixed number, so that sums do not depend on the cores
_SVD_CELLS = 100_000  # up to here the SVD, which is the more accurate, is quick enough


class Spread(NamedTuple):
    """How rows vary about their mean."""

    center: Floats
    axes: Floats  # (columns × directions), orthonormal; only the directions in which they do vary
    squares: Floats  # the sum of squares along each


def function_count(labels: Indices) -> int:
    return 1 if labels.max() == 1 else int(labels.max()) + 1


def scores(design: Floats, weights: Floats) -> Floats:
    """Functions × rows, since numpy is far quicker along the longer axis."""
    values = weights[:, :-1] @ design.T
    values += weights[:, -1:]
    return values


def sum_over_blocks(term: Callable[[slice], Floats], rows: int, width: int) -> Floats:
    """The sum of `term` over blocks of rows, in threads. It holds `width` numbers for each row."""
    step = max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // width)
    starts = range(0, rows, step)

    def share(first: int) -> Floats:
        terms = (term(slice(start, start + step)) for start in starts[first::_SHARES])
        total = next(terms)
        for each in terms:
            total += each
        return total

    totals = parallel_map(share, range(min(_SHARES, len(starts))), rows * width // _SHARES)
    return sum(totals[1:], totals[0])


def count_errors(design: Floats, labels: Indices, weights: Floats) -> int:
    """The rows whose own class does not have the highest score."""

    def errors(rows: slice) -> Floats:
        values = scores(design[rows], weights)
        decided = values.argmax(axis=0) if len(weights) > 1 else values[0] < 0
        return np.array(np.count_nonzero(decided != labels[rows]), float)

    return int(sum_over_blocks(errors, len(design), max(weights.shape)))


def cross_products(design: Floats) -> Floats:
    """The design's transpose times itself."""
    if design.shape[1] > _LEAST_BLOCK_ROWS:  # a block's product would be larger than the block
        return design.T @ design
    return sum_over_blocks(lambda rows: design[rows].T @ design[rows], *design.shape)


def class_sums(design: Floats, labels: Indices) -> Floats:
    from scipy import sparse

    rows = len(labels)
    return np.asarray(sparse.csc_array((np.ones(rows), labels, np.arange(rows + 1))) @ design)


def spread(design: Floats, center: Floats) -> Spread:
    """The work grows with the square of the rows or of the columns, whichever are fewer."""
    rows, width = design.shape
    if design.size <= _SVD_CELLS:
        _, lengths, transposed = np.linalg.svd(design - center, full_matrices=False)
        squares, axes = lengths**2, transposed.T
    elif rows > width:
        squares, axes = np.linalg.eigh(cross_products(design) - rows * np.outer(center, center))
    else:
        centered = design - center
        squares, combinations = np.linalg.eigh(centered @ centered.T)
        axes = centered.T @ (combinations / np.sqrt(squares))
    varying = squares > max(1e-13 * squares.max(), 1e-20 * rows)
    return Spread(center, axes[:, varying], squares[varying])


def least_squares(design: Floats, labels: Indices, penalty: float, _: Problem) -> Floats:
    """Regression on targets of +1 for the class and −1 for the rest; minimum norm if not unique."""
    functions, sums = function_count(labels), class_sums(design, labels)
    counts = np.bincount(labels)[:functions]
    center, axes, squares = spread(design, sums.sum(axis=0) / len(design))
    covariances = 2 * (sums[:functions] - np.outer(counts, center))  # of targets and columns
    slopes = covariances @ axes / (squares + penalty) @ axes.T
    return np.column_stack([slopes, 2 * counts / len(design) - 1 - slopes @ center])
