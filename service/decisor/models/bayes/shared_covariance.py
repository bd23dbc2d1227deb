"""Gaussians with one covariance. The quadratic terms cancel, so the scores are linear."""

import numpy as np

from decisor.engine.rounding import CANCELLATION, SAFETY, norms
from decisor.engine.scorer import Block, Errors, Landmarks, LinearForm, Requested
from decisor.models.bayes.gaussian import Components
from decisor.models.bayes.scorer import Likelihood, LogLikelihoods
from decisor.models.bayes.whitening import spectral_bound
from decisor.table import Floats

_MAX_ESTIMATE_ERROR = 0.01  # a larger error in log likelihood leaves too many rows to score again


class SharedGaussians(Likelihood):
    def __init__(self, parts: Components):
        self._parts = parts
        count, width = parts.means.shape
        self._whitener = parts.matrices[0]
        self._weights = parts.offsets @ self._whitener
        self._lengths = norms(parts.offsets)
        self._constant = -np.vecdot(parts.offsets, parts.offsets)[:, None] / 2
        self._whitener_norm = float(spectral_bound(self._whitener))
        self._origin_length = 0.0 if parts.origin is None else float(norms(parts.origin))
        self._relative_error = 1.1 * float(parts.relative_error[0] + parts.rounding)
        self._square_rounding = 1.1 * float(parts.defect[0] + parts.rounding)
        self._error_norms = norms(parts.absolute_error)
        self._max_error = float(self._error_norms.max())
        self.estimate_floats, self.score_floats = 2 * width + 2 * count, (count + 4) * (width + 8)
        self.work = width * (count + width)
        self.nbytes = 2 * parts.matrices.nbytes + 4 * parts.means.nbytes

    def _estimate_error(self, length: Errors, mean_norm: Errors) -> Errors:
        """An estimate's error, given bounds on the norms of the whitened rows and means."""
        rate = (self._relative_error + self._square_rounding) * mean_norm + self._max_error
        return 4 * SAFETY * (length + (5 * mean_norm + self._max_error)) * rate

    def linear_form(self) -> LinearForm:
        parts = self._parts
        slope, intercept = (
            float(self._estimate_error(length, parts.mean_norm))
            for length in (self._whitener_norm, self._whitener_norm * 2 * self._origin_length)
        )
        biases, origin = self._constant[:, 0], 0.0 if parts.origin is None else parts.origin
        classes, reach = np.arange(len(biases)), parts.safe_norm - self._origin_length
        return LinearForm(self._weights, biases, classes, slope, intercept, origin, reach)

    def estimate(self, block: Block, requested: Requested) -> LogLikelihoods | None:
        parts = self._parts
        if block.max_norm > parts.safe_norm:
            return None
        x = parts.centered(block.x)
        cancels = requested.shown and parts.mean_norm * parts.mean_norm > CANCELLATION
        errors = self._estimate_error(
            self._whitener_norm * (block.max_norm + self._origin_length), parts.mean_norm
        )
        if errors < _MAX_ESTIMATE_ERROR and not (requested.distance or cancels):
            values = self._weights.dot(x.T)
            values += self._constant
            return LogLikelihoods(values.T, errors)
        # Whitening first costs more, but bounds each row's error by its own norm.
        y = x @ self._whitener.T
        lengths = norms(y)
        values = parts.offsets @ y.T + self._constant
        # `score` compares each class with the row's nearest mean, whose norm is at most this.
        mean_norm = np.minimum(2 * lengths + self._lengths[:, None], parts.mean_norm)
        errors = np.transpose(self._estimate_error(lengths, mean_norm))
        if cancels:
            errors[lengths * lengths > CANCELLATION] = np.inf
        logs = LogLikelihoods(values.T, errors)
        if requested.distance:
            far = lengths + mean_norm + self._max_error
            rate = (self._relative_error + self._square_rounding) * far + self._max_error
            square_errors = 4 * SAFETY * far * rate
            logs.set_distance((lengths**2 - 2 * values).T, square_errors.T)
        return logs

    def score(self, block: Block, requested: Requested) -> LogLikelihoods:
        """Score each class relative to the row's nearest mean, so that no large squares cancel."""
        parts, offsets = self._parts, self._parts.offsets
        y = np.matvec(self._whitener, np.ascontiguousarray(parts.centered(block.x)))
        nearest = (np.matvec(offsets, y) + self._constant.T).argmax(axis=1)
        residual = (y - offsets[nearest])[:, None]
        deltas = offsets - offsets[nearest, None]
        delta_squares, residual_square = np.vecdot(deltas, deltas), np.vecdot(residual, residual)
        values = np.vecdot(deltas, residual) - delta_squares / 2

        # Both the differences between means and the residual carry rounding errors: relative
        # ones in their norms, and absolute ones in each coordinate.
        delta = np.sqrt(delta_squares)
        far = delta + np.sqrt(residual_square) + 1e-150
        delta_error = self._relative_error * (self._lengths + self._lengths[nearest, None])
        residual_error = self._relative_error * (norms(y) + self._lengths[nearest])[:, None]
        errors = self._square_rounding * delta * far + delta * residual_error + delta_error * far
        absolute, own = parts.absolute_error, parts.absolute_error[nearest, None]
        sizes, own_norm = np.abs(deltas, out=deltas), self._error_norms[nearest, None]
        errors += np.vecdot(sizes, absolute) + 2 * np.vecdot(sizes, own)
        errors += np.vecdot(abs(residual), absolute) + np.vecdot(abs(residual), own)
        total_error = delta_error + residual_error + self._error_norms + 2 * own_norm
        errors = (errors + (delta_error + self._error_norms + own_norm) * total_error) * 1.1
        errors[np.arange(len(y)), nearest] = 0
        logs = LogLikelihoods(values, errors, base=parts.log_peaks - residual_square / 2)
        if requested.distance:
            moved = residual_error + own_norm
            square_error = self._square_rounding * residual_square
            square_error += 1.1 * moved * (2 * residual_square**0.5 + moved)
            logs.set_distance(residual_square - 2 * values, square_error + 2 * errors)
        return logs

    def landmarks(self) -> Landmarks:
        return Landmarks("means", self._parts.means, np.arange(len(self._parts.means)))

    def plane(self, first: int, second: int) -> Floats:
        one, other = self._parts.means[first], self._parts.means[second]
        normal = self._whitener @ (one - other) @ self._whitener
        return np.append(normal, -normal @ (one / 2 + other / 2))
