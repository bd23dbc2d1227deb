"""Gaussians that each have their own covariance: QDA, naive Bayes and mixtures."""

import math

import numpy as np

from decisor.engine.rounding import CANCELLATION, SAFETY, SINGLE, UNIT, gamma, norms
from decisor.engine.scorer import Block, Landmarks, Requested
from decisor.models.bayes.scorer import Likelihood, LogLikelihoods
from decisor.models.bayes.whitening import Whitening
from decisor.table import Floats, Indices

_MAX_ESTIMATE_ERROR = 0.03  # a larger error in log likelihood leaves too many rows to score again
_DEEPEST = 1e290  # above minus this, no log likelihood has overflowed
_MANY_ROWS = 16  # the fewest that are estimated in float32


class Components:
    """K Gaussians, with error bounds for their whitened differences y = W (x - mean).

    The error of a computed y is at most `relative_error` · ‖y‖ in norm, plus `absolute_error` in
    each coordinate.
    """

    def __init__(self, means: Floats, whitening: Whitening, relative: float, drift: Floats):
        self.means, self.matrices, self.defect = means, whitening.matrices, whitening.defect
        self.independent = self.matrices.ndim == 2
        self.width = width = means.shape[1]
        self.rounding = gamma(width + 6)
        self.relative_error = (self.rounding + relative) * whitening.amplification
        diagonals = self.matrices if self.independent else self.matrices.diagonal(0, 1, 2)
        logs = np.log(diagonals)
        self.log_peaks = logs.sum(axis=1) - width / 2 * math.log(2 * math.pi)
        log_sizes = abs(logs).sum(axis=1) + width
        self.peak_errors = gamma(width + 12) * log_sizes + width * self.defect

        # Estimates use one origin, weighted towards narrow classes, which lose the most digits.
        precisions = (diagonals / diagonals.max(axis=0)) ** 2 * np.ones_like(means)
        middle = np.median(means, axis=0)
        if len(diagonals) > 1:
            middle = middle + (precisions * (means - middle)).sum(axis=0) / precisions.sum(axis=0)
        from_zero, from_middle = (norms(self.whiten(means - at)).max() for at in (0, middle))
        self.origin = middle if from_zero > 2 * from_middle + math.sqrt(width) else None
        self.offsets = self.whiten(self.centered(means))
        self.mean_norm = float(norms(self.offsets).max())
        magnitudes = abs(self.matrices)
        self.max_magnitude = float(norms(self.whiten(abs(self.centered(means)), magnitudes)).max())

        # Only rows with a smaller norm are estimated, because their squares cannot overflow.
        self.safe_norm = float(1e150 / width / magnitudes.max() - norms(means).max())

        # A shared covariance is always applied about the origin, so rounding there counts too.
        sizes = abs(means) + (abs(middle) if len(diagonals) == 1 else 0)
        self.absolute_error = self.whiten((relative + UNIT) * sizes + drift, magnitudes)

    def whiten(self, vectors: Floats, matrices: Floats | None = None) -> Floats:
        """Whiten vectors (… × K × n) one by one, so that none depends on the others."""
        matrices = self.matrices if matrices is None else matrices
        return vectors * matrices if self.independent else np.matvec(matrices, vectors)

    def centered(self, x: Floats) -> Floats:
        return x if self.origin is None else x - self.origin


class Gaussians(Likelihood):
    """Each class is one Gaussian or, given `owners` and `weights`, a mixture of several."""

    def __init__(
        self, parts: Components, owners: Indices | None = None, weights: Floats | None = None
    ):
        self._parts = parts
        count, width = parts.means.shape
        self._owners = np.arange(count) if owners is None else owners
        self._groups = _groups(self._owners) if self._owners[-1] + 1 < count else []
        logs = np.zeros(count) if weights is None else np.log(weights)
        self._log_peaks = parts.log_peaks + logs
        self._peak_errors = parts.peak_errors + gamma(count + 12) * (abs(logs) + 2)
        self._column = self._log_peaks[:, None]
        self._ceiling = float(self._log_peaks.max()) + math.log(count)  # no class is likelier
        eps = parts.relative_error
        self._square_rounding = parts.defect + parts.rounding + eps * (2 + eps)
        self._absolute_squares = norms(parts.absolute_error) ** 2

        self._float32: Floats | None = None
        if parts.independent:
            self._quadratic = -(parts.matrices**2) / 2
            self._linear = parts.offsets * parts.matrices
            self._constant = self._column - np.vecdot(parts.offsets, parts.offsets)[:, None] / 2
            intercept = 8 * parts.rounding * (parts.mean_norm * parts.mean_norm + width)
            self._bound = self._estimate_bound(2 * parts.rounding, intercept)
        else:
            stacked = np.concatenate([parts.matrices, -parts.offsets[..., None]], axis=2)
            self._stacked = np.asfortranarray(stacked.reshape(-1, width + 1))  # quicker for one row
            self._halves = np.full(width, -0.5)
            self._bound = self._estimate_bound(*self._product_error(1))
            self._float32_bound = self._estimate_bound(*self._product_error(SINGLE))
            slope, intercept = self._float32_bound
            diagonals = parts.matrices.diagonal(0, 1, 2)
            in_range = diagonals.min() > 1e-10 and diagonals.max() < 1e10
            if in_range and slope * width + intercept < _MAX_ESTIMATE_ERROR:
                self._float32 = self._stacked.astype(np.float32)

        self.score_floats = 3 * count * width
        self.estimate_floats = 2 * width + count * (4 if parts.independent else 4 + width // 2)
        self.work = count * (100 + width * (2 if parts.independent else width + 10))
        self.nbytes = 4 * (parts.matrices.nbytes + parts.means.nbytes)

    def _product_error(self, precision: float) -> tuple[float, float]:
        """The error in a squared distance q from one stacked product, as a·q + b."""
        parts = self._parts
        eps, rounding = float(parts.relative_error.max()) * precision, parts.rounding * precision
        slope, intercept = _linear_bound(3 * rounding * parts.max_magnitude, parts.width)
        return slope + 2 * eps * (1 + eps) + rounding, intercept

    def _estimate_bound(self, slope: float, intercept: float) -> tuple[float, float]:
        """Widen an estimate's own error in q, a·q + b, to cover the error of `score` too."""
        shift = self._absolute_squares.max() ** 0.5
        absolute_slope, absolute_intercept = _linear_bound(shift, self._parts.width)
        slope += SAFETY * (self._square_rounding.max() + absolute_slope)
        intercept += SAFETY * (absolute_intercept + 4 * self._peak_errors.max())
        # The bound holds for the true q. The factor 1.1 lets it be applied to the computed q.
        return (
            (1.1 * float(slope), 1.1 * float(intercept)) if slope < 0.05 else (math.inf, math.inf)
        )

    def estimate(self, block: Block, requested: Requested) -> LogLikelihoods | None:
        parts, x = self._parts, block.x
        slope, intercept = self._bound
        mean_norm = parts.mean_norm * parts.mean_norm if parts.independent else parts.mean_norm
        if (
            slope == math.inf
            or block.max_norm > parts.safe_norm
            or (requested.shown and mean_norm > CANCELLATION)
        ):
            return None
        if len(x) == 1 and not requested.distance and (row := self.estimate_row(x[0], False)):
            return LogLikelihoods(row[0][None], row[1])
        if parts.independent:
            x = parts.centered(x).T
            values = self._linear.dot(x)
            values += self._quadratic.dot(np.square(x, None if parts.origin is None else x))
            values += self._constant
        else:
            matrix = self._stacked
            if self._float32 is not None and not requested.shown and len(x) >= _MANY_ROWS:
                matrix, (slope, intercept) = self._float32, self._float32_bound
            extended = np.empty((len(x), parts.width + 1), matrix.dtype)
            extended[:, :-1], extended[:, -1] = parts.centered(x), 1
            y = matrix.dot(extended.T).reshape(-1, parts.width, len(x))
            y *= y
            values = self._halves.astype(y.dtype, copy=False) @ y + self._column
        pooled = self._log_sum_exp(values.T, estimate=True)
        errors = pooled * -slope
        errors += intercept / 2 + slope * self._ceiling
        logs = LogLikelihoods(pooled, errors)
        if requested.distance:
            squares = 2 * (self._log_peaks - values.T)
            logs.set_distance(squares, slope * squares + intercept)
        return logs

    def estimate_row(self, x: Floats, shown: bool) -> tuple[Floats, float] | None:
        parts = self._parts
        if not parts.independent or self._groups:
            return None
        if shown and parts.mean_norm * parts.mean_norm > CANCELLATION:
            return None
        x = x if parts.origin is None else x - parts.origin
        values = self._linear.dot(x)
        values += self._quadratic.dot(x * x)
        values += self._constant[:, 0]
        # The sum of every class's distance below the ceiling. It is not finite if x is not.
        depth = len(values) * self._ceiling - sum(values.tolist())
        slope, intercept = self._bound
        return values, slope * abs(depth) + intercept if depth < _DEEPEST else math.inf

    def score(self, block: Block, requested: Requested) -> LogLikelihoods:
        parts = self._parts
        y = parts.whiten(np.ascontiguousarray(block.x)[:, None] - parts.means)
        squares = np.vecdot(y, y)
        absolute = 2 * np.vecdot(np.abs(y, out=y), parts.absolute_error) + self._absolute_squares
        square_errors = self._square_rounding * squares + (1 + 2 * self._square_rounding) * absolute
        values, errors = self._log_peaks - squares / 2, square_errors / 2 + self._peak_errors
        if self._groups:
            high, low = self._log_sum_exp(values + errors), self._log_sum_exp(values - errors)
            values = self._log_sum_exp(values)
            errors = np.maximum(high - values, values - low) + gamma(2) * abs(values)
        logs = LogLikelihoods(values, errors)
        if requested.distance:
            logs.set_distance(squares, square_errors)
        return logs

    def _log_sum_exp(self, logs: Floats, estimate: bool = False) -> Floats:
        """log Σ exp over each class's components."""
        if not self._groups:
            return logs
        pooled = np.empty((self._owners[-1] + 1, len(logs))).T
        for classes, members in self._groups:
            # The first layout is faster. The second sums in the same order whatever the batch.
            each = logs.T[members].transpose(2, 0, 1) if estimate else logs.take(members, axis=1)
            tops = each.max(axis=2, keepdims=True)
            each -= tops
            pooled[:, classes] = tops[..., 0] + np.log(np.exp(each, out=each).sum(axis=2))
        return pooled

    def landmarks(self) -> Landmarks:
        return Landmarks("means", self._parts.means, self._owners)


def _groups(owners: Indices) -> list[tuple[Indices, Indices]]:
    """The classes that have equally many components, and those components (classes × count)."""
    sizes = np.bincount(owners)
    starts = sizes.cumsum() - sizes
    return [
        (np.flatnonzero(sizes == size), starts[sizes == size, None] + np.arange(size))
        for size in np.unique(sizes)
    ]


def _linear_bound(shift: float, width: int) -> tuple[float, float]:
    """Moving y by `shift` changes q = ‖y‖² by at most a·q + b. This is tight at a typical q."""
    typical = math.sqrt(width)
    return float(shift / typical), float(shift * typical + 2 * shift * shift)
