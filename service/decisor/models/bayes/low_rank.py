"""Gaussians whose covariances are a diagonal plus a few factors. No n × n matrix is formed.

In units of the diagonal's deviations, a covariance is I + GᵀG, where G has a row for each factor.
By Woodbury's identity, the squared distance of a difference z is ‖z‖² − ‖W G z‖², where W whitens
the small matrix I + G Gᵀ. Neither covariance nor small matrix has an eigenvalue below 1, and the
error bounds rely on that.
"""

import math
from collections.abc import Callable

import numpy as np

from decisor.engine.rounding import CANCELLATION, SAFETY, UNIT, gamma, norms, rowwise
from decisor.engine.scorer import Block, Landmarks, Requested
from decisor.features.encoder import Encoder
from decisor.models.bayes.scorer import Likelihood, LogLikelihoods
from decisor.models.bayes.whitening import whiten
from decisor.table import Floats

Product = Callable[[Floats, Floats], Floats]

MOST_CORE_ERROR = 0.01  # the bounds below hold up to here


def core_errors(variances: Floats, factors: Floats, scales: Floats) -> Floats:
    """For each row of `scales`, a bound on the norm of the rounding error in I + G Gᵀ."""
    sizes = scales @ np.square(factors / np.sqrt(variances)).sum(axis=1)
    return np.asarray(gamma(sum(factors.shape) + 20) * (sizes + 1))


class LowRankGaussians(Likelihood):
    """`scales` has a row for each class, or one row if they share a covariance."""

    def __init__(
        self, encoder: Encoder, means: Floats, variances: Floats, factors: Floats, scales: Floats
    ):
        (count, width), rank = means.shape, len(factors)
        self._means, self._deviations = means, np.sqrt(variances)
        self._origin = np.median(means, axis=0)
        self._offsets = (means - self._origin) / self._deviations
        self._factors = factors / self._deviations
        self._projected = self._offsets @ self._factors.T
        self._roots = np.sqrt(scales)
        products = self._factors @ self._factors.T
        cores = np.array([products * np.outer(row, row) + np.eye(rank) for row in self._roots])
        self._whiteners, self._defects, _ = whiten(cores)
        self._is_shared = len(scales) == 1

        self._rounding = gamma(width + rank + 20)
        self._core_errors = core_errors(variances, factors, scales)
        self._factor_norms = np.sqrt(self._core_errors / self._rounding)  # of G, by Frobenius
        self._whitener_norms = norms(self._whiteners.reshape(len(scales), -1))
        self._offset_norms = norms(self._offsets)
        self._relative = encoder.relative + 5 * UNIT
        sizes = abs(means) + abs(self._origin)
        self._absolute = norms((self._relative * sizes + encoder.drift) / self._deviations)

        logs = np.log(self._whiteners.diagonal(0, 1, 2)), -np.log(self._deviations)
        self._log_peaks = logs[0].sum(axis=1) + logs[1].sum() - width / 2 * math.log(2 * math.pi)
        self._peak_errors = self._rounding * (abs(logs[0]).sum(axis=1) + abs(logs[1]).sum() + width)
        self._peak_errors += rank * self._defects + self._core_errors * self._whitener_norms**2

        self.estimate_floats = self.score_floats = 2 * width + 4 * rank + 12 * count
        self.work = width * (count + 10)
        if not self._is_shared:
            self.work += rank * (width + 2 * count * rank)
        self.nbytes = 2 * (factors.nbytes + 2 * means.nbytes) + self._whiteners.nbytes
        if self._is_shared:
            self._prepare_planes()

    def _prepare_planes(self) -> None:
        """Each mean over the covariance. The residual of that equation bounds the error."""
        factors, whitener = self._factors * self._roots.T, self._whiteners[0]
        solved = (self._projected * self._roots) @ whitener.T @ whitener
        self._weights = self._offsets - solved @ factors
        residuals = self._offsets - self._weights - self._weights @ factors.T @ factors
        self._weight_errors = norms(residuals) + 2 * self._core_errors * norms(self._weights)
        self._weight_errors += 4 * self._rounding * self._offset_norms + self._absolute
        self._weight_norms = norms(self._weights) + self._weight_errors
        self._constant = -np.vecdot(self._offsets, self._weights) / 2

    def estimate(self, block: Block, requested: Requested) -> LogLikelihoods:
        z = (block.x - self._origin) / self._deviations
        lengths = norms(z)[:, None] + self._offset_norms
        logs = self._log_likelihoods(z, lengths, np.matmul, requested, SAFETY + 1)
        if requested.shown:
            logs.errors = np.where(lengths * lengths > CANCELLATION, np.inf, logs.errors)
        return logs

    def score(self, block: Block, requested: Requested) -> LogLikelihoods:
        z = np.ascontiguousarray((block.x - self._origin) / self._deviations)
        lengths = norms(z)[:, None] + self._offset_norms
        return self._log_likelihoods(z, lengths, rowwise, requested, 1)

    def _log_likelihoods(
        self, z: Floats, lengths: Floats, product: Product, requested: Requested, safety: float
    ) -> LogLikelihoods:
        """`lengths` bound the norms of the rows' differences from the means."""
        if self._is_shared:  # the quadratic terms cancel
            moved = self._relative * lengths + self._absolute
            errors = 1.1 * safety * (lengths * self._weight_errors + moved * self._weight_norms)
            logs = LogLikelihoods(product(z, self._weights.T) + self._constant, errors)
            if not (requested.distance or requested.explanation):
                return logs
        squares, errors = self._squares(z, lengths, product)
        if self._is_shared:
            logs.base = self._log_peaks - (squares.min(1) / 2 + logs.values.max(1))[:, None]
        else:
            values = self._log_peaks - squares / 2
            logs = LogLikelihoods(values, safety * (errors / 2 + self._peak_errors))
        if requested.distance:
            logs.set_distance(squares, safety * errors)
        return logs

    def _squares(self, z: Floats, lengths: Floats, product: Product) -> tuple[Floats, Floats]:
        """The squared distances to the means, and their errors."""
        projected = product(z, self._factors.T)
        squares = np.vecdot(z, z)[:, None] - 2 * product(z, self._offsets.T)
        squares += np.vecdot(self._offsets, self._offsets)
        white_norms, solved_norms = np.empty((2, *squares.shape))
        for index, own in enumerate(self._projected):
            at = 0 if self._is_shared else index
            white = product((projected - own) * self._roots[at], self._whiteners[at].T)
            squares[:, index] -= np.vecdot(white, white)
            white_norms[:, index] = norms(white)
            solved_norms[:, index] = norms(product(white, self._whiteners[at]))
        return squares, self._square_errors(lengths, white_norms, solved_norms)

    def _square_errors(self, lengths: Floats, white: Floats, solved: Floats) -> Floats:
        """The error of a squared distance, from bounds on ‖z‖, ‖W G z‖ and ‖WᵀW G z‖."""
        moved = self._relative * lengths + self._absolute
        of_inputs = moved * (2 * lengths + moved)
        projected = self._rounding * self._factor_norms * lengths  # the error of G z
        whitened = projected * self._whitener_norms  # and what the product with W adds
        solved = solved + (self._defects + self._rounding * self._whitener_norms) * white + whitened
        errors = of_inputs + 3 * self._rounding * lengths**2 + self._defects * white**2
        errors += whitened * (2 * white + whitened) + projected * (2 * solved + projected)
        return np.asarray(1.1 * (errors + self._core_errors * solved**2))

    def landmarks(self) -> Landmarks:
        return Landmarks("means", self._means, np.arange(len(self._means)))

    def plane(self, first: int, second: int) -> Floats:
        if not self._is_shared:
            return super().plane(first, second)
        normal = (self._weights[first] - self._weights[second]) / self._deviations
        return np.append(normal, -normal @ (self._means[first] / 2 + self._means[second] / 2))
