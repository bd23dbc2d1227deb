"""The Matérn kernel (1 + r) · exp(-r), where r = ‖T x - c‖ for a matrix T and each centre c."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.engine.rounding import CANCELLATION, LIBM, TINY, UNIT, gamma, norms, rowwise
from decisor.engine.scorer import Block, Requested, no_planes
from decisor.features.encoder import Encoder
from decisor.models.linear.basis import ApproximateTerms, Basis
from decisor.table import Floats

_CACHED_TERMS = 2**15  # this many at a time stay in the processor's cache from step to step
_STEEPEST = 0.37  # the kernel changes by at most 1/e for each unit of r, and 1/2 for each of r²


def from_squares(squares: NDArray[Any]) -> NDArray[Any]:
    """Turn squared distances into kernel values, in place. Rounding may have made some negative."""
    distances = np.sqrt(np.abs(squares, out=squares), out=squares)
    decay = np.negative(distances)
    distances += 1
    distances *= np.exp(decay, out=decay)
    values: NDArray[Any] = distances
    return values


def as_rows(points: NDArray[Any]) -> NDArray[Any]:
    """Extend the points so that `as_rows(a) @ as_centers(b).T` gives squared distances."""
    return np.column_stack([points, np.vecdot(points, points), np.ones_like(points[:, 0])])


def as_centers(points: NDArray[Any]) -> NDArray[Any]:
    return np.column_stack([-2 * points, np.ones_like(points[:, 0]), np.vecdot(points, points)])


class Matern(Basis):
    def __init__(self, encoder: Encoder, centers: Floats, transform: Floats, clip: Floats | None):
        """`transform` is a matrix, or one row that is the diagonal of one."""
        self.encoder, self._centers, self._clip = encoder, centers, clip
        self._transform, self._magnitudes = transform, abs(transform)
        self.count, width = centers.shape
        self.work, self.score_floats = self.count * (width + 50) + 4 * transform.size, centers.size
        self.nbytes = 2 * (centers.nbytes + transform.nbytes)
        self._rounding = gamma(width + 8)
        self._center_error = UNIT * float(norms(centers).max())
        self._origin = np.median(centers, axis=0)
        self._radius = float(norms(centers - self._origin).max())
        self._extended = as_centers(centers - self._origin)

    def _transformed(self, x: Floats) -> tuple[Floats, Floats]:
        """The rows among the centres, and the most that their rounding changes any term (N × 1)."""
        if self._clip is not None:
            x = np.minimum(np.maximum(x, self._clip[0]), self._clip[1])
        multiply = np.multiply if len(self._transform) == 1 else rowwise
        errors = multiply(self.encoder.errors(x) + self._rounding * abs(x), self._magnitudes)
        moved = 1.01 * norms(errors)[:, None] + self._center_error
        return multiply(x, self._transform), _STEEPEST * moved + 4 * LIBM + TINY

    def estimate(self, block: Block, requested: Requested) -> ApproximateTerms | None:
        if not self._radius * self._radius < CANCELLATION:
            return None
        points, errors = self._transformed(block.x)
        rows = as_rows(points - self._origin)
        terms, step = np.empty((self.count, len(rows))), max(1, _CACHED_TERMS // len(rows))
        for at in range(0, self.count, step):
            from_squares(np.matmul(self._extended[at : at + step], rows.T, terms[at : at + step]))
        far, size = np.sqrt(rows[:, -2:-1]) + self._radius, math.sqrt(self.count)
        return ApproximateTerms(terms.T, size, size * (errors + self._rounding * (far * far + 1)))

    def bounded(self, x: Floats) -> tuple[Floats, Floats]:
        points, errors = self._transformed(x)
        differences = np.ascontiguousarray(points)[:, None] - self._centers
        terms = from_squares(np.vecdot(differences, differences))
        # A relative error e in r changes a term by e · r² · exp(-r), which is less than e.
        return terms, np.broadcast_to(errors + self._rounding, terms.shape)

    def terms(self, x: Floats) -> Floats:
        if not self._radius * self._radius < CANCELLATION:
            return super().terms(x)
        rows = as_rows(np.ascontiguousarray(self._transformed(x)[0] - self._origin))
        return from_squares(rowwise(rows, self._extended.T))

    def names(self, columns: Sequence[str]) -> list[str]:
        return [f"kernel{index + 1}" for index in range(self.count)]

    def public_names(self) -> list[str]:
        """A single term would give the distance to its centre, which is a training row."""
        return ["kernel"] * self.count

    def user_names(self) -> list[str]:
        raise no_planes("a kernel model has a term for each of its centres")
