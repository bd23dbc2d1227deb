"""Kernel ridge regression: solves (K + penalty · I) weights = targets for the Matérn kernel."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, lapack, solve_triangular

from decisor.models.linear.matern import as_centers, as_rows, from_squares
from decisor.models.problem import parallel_map
from decisor.table import Floats

DIRECT_ROWS = 3000  # up to here, factoring the whole kernel matrix is quicker than iterating
_DOUBLE_ROWS = 600  # up to here, float32 would save little time
_BLOCK = 400  # rows; a square of this side stays in the processor's cache
_SHARES = 8  # of the work, for threads; a fixed number, so that sums do not depend on the cores
_MOST_ITERATIONS = 10  # more fit the training rows more closely, and new rows no better
_TOLERANCE = 0.01  # the norm of the residuals over that of the targets


class Solution(NamedTuple):
    weights: Floats  # (rows × targets)
    left_out: Floats  # the same: each row's prediction by the model of all the other rows


def kernel(rows: NDArray[Any], centers: NDArray[Any]) -> NDArray[Any]:
    return from_squares(as_rows(rows) @ as_centers(centers).T)


def narrowed(points: Floats) -> NDArray[Any]:
    """The points in the precision in which their kernel matrix is computed."""
    return points.astype(np.float32) if len(points) > _DOUBLE_ROWS else points


def solve_with_left_out(matrix: NDArray[Any], targets: Floats, penalty: float) -> Solution:
    """Leaving row i out changes its prediction by its weight over the inverse's i-th diagonal."""
    factor = _cholesky(matrix, penalty)
    weights = cho_solve((factor, True), targets.astype(factor.dtype), check_finite=False)
    invert: Any = lapack.strtri if factor.dtype == np.float32 else lapack.dtrtri
    inverse = np.tril(invert(factor, lower=1, overwrite_c=1)[0])
    return Solution(weights, targets - weights / np.einsum("ij,ij->j", inverse, inverse)[:, None])


def solve(points: Floats, targets: Floats, penalty: float) -> Floats:
    """The weights. Rows that are near each other should be listed together, as by class."""
    if len(points) > DIRECT_ROWS:
        return _conjugate_gradients(points, targets, penalty)
    rows = narrowed(points)
    factor = _cholesky(kernel(rows, rows), penalty)
    weights = cho_solve((factor, True), targets.astype(rows.dtype), check_finite=False)
    return np.asarray(weights, np.float64)


def _cholesky(matrix: NDArray[Any], penalty: float) -> NDArray[Any]:
    """The lower factor. The penalty is raised if rounding leaves the matrix indefinite."""
    while True:
        shifted = matrix.T.copy("F")
        shifted[np.diag_indices(len(matrix))] += penalty
        try:
            return cho_factor(shifted, lower=True, overwrite_a=True, check_finite=False)[0]
        except np.linalg.LinAlgError:
            if penalty > len(matrix):
                raise
            penalty = max(10 * penalty, 1e-9)


def _blocks(rows: int) -> list[slice]:
    return [slice(at, at + _BLOCK) for at in range(0, rows, _BLOCK)]


def _conjugate_gradients(points: Floats, targets: Floats, penalty: float) -> Floats:
    """The kernel matrix is never held, so memory grows only in proportion to the rows."""
    preconditioner = _Preconditioner(points, penalty)
    rows, centers = as_rows(narrowed(points)), as_centers(narrowed(points))

    def share_of_product(vectors: NDArray[Any], share: int) -> Floats:
        """Each block below the diagonal is computed once, and stands for its mirror too."""
        product = np.zeros(vectors.shape)
        for one in _blocks(len(rows))[share::_SHARES]:
            for other in _blocks(one.stop):
                block = from_squares(rows[one] @ centers[other].T)
                product[one] += block @ vectors[other]
                if one != other:
                    product[other] += block.T @ vectors[one]
        return product

    def times_matrix(vectors: Floats) -> Floats:
        work = partial(share_of_product, vectors.astype(rows.dtype))
        return sum(parallel_map(work, range(_SHARES), len(rows) ** 2), penalty * vectors)

    weights, direction, residuals = np.zeros_like(targets), np.zeros_like(targets), targets.copy()
    before = np.ones(targets.shape[1])
    for _ in range(_MOST_ITERATIONS):
        guess = preconditioner.solve(residuals)
        size = (residuals * guess).sum(axis=0) + 1e-300
        direction, before = guess + size / before * direction, size
        change = times_matrix(direction)
        step = size / ((direction * change).sum(axis=0) + 1e-300)
        weights += step * direction
        residuals -= step * change
        if np.linalg.norm(residuals) < _TOLERANCE * np.linalg.norm(targets):
            break
    return weights


class _Preconditioner:
    """A low-rank part of the matrix (Nyström) plus exact diagonal blocks, inverted (Woodbury)."""

    def __init__(self, points: Floats, penalty: float):
        some = points[:: len(points) // (_BLOCK + 200)]
        factor = _cholesky(kernel(some, some), 1e-8)
        low_rank = solve_triangular(factor, kernel(points, some).T, lower=True).T

        def inverse(part: slice) -> Floats:
            rest = kernel(points[part], points[part]) - low_rank[part] @ low_rank[part].T
            return np.asarray(np.linalg.inv(rest + penalty * np.eye(len(rest))), np.float64)

        self._inverses = parallel_map(inverse, _blocks(len(points)), low_rank.size)
        self._solved = self._by_blocks(low_rank)
        self._core = _cholesky(low_rank.T @ self._solved, 1.0), True

    def _by_blocks(self, vectors: Floats) -> Floats:
        parts = zip(self._inverses, _blocks(len(vectors)), strict=True)
        return np.vstack([inverse @ vectors[part] for inverse, part in parts])

    def solve(self, vectors: Floats) -> Floats:
        correction: Floats = self._solved @ cho_solve(self._core, self._solved.T @ vectors)
        return self._by_blocks(vectors) - correction
