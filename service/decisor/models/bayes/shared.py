"""Gaussians with one covariance. The squares cancel between classes, which leaves planes."""

import numpy as np

from decisor.engine.rounding import CANCELLATION, SAFETY, norms
from decisor.engine.scorer import Block, Errors, Landmarks, Requested
from decisor.models.bayes.gaussian import Components
from decisor.models.bayes.likelihood import Likelihood, Logs
from decisor.models.bayes.whitening import spectral
from decisor.table import Floats

_FEW_CLOSE = 0.01  # an error in log-likelihood that leaves few rows to settle


class SharedGaussians(Likelihood):
    def __init__(self, parts: Components):
        self._parts = parts
        count, width = parts.means.shape
        self._whitener = parts.matrices[0]
        self._planes = parts.offsets @ self._whitener
        self._lengths = norms(parts.offsets)
        self._constant = -np.vecdot(parts.offsets, parts.offsets)[:, None] / 2
        self._gain = float(spectral(self._whitener))
        self._origin_length = 0.0 if parts.origin is None else float(norms(parts.origin))
        self._stretch = 1.1 * float(parts.stretch[0] + parts.rounding)
        self._relative = 1.1 * float(parts.defect[0] + parts.rounding)
        self._blurs = norms(parts.blur)
        self._blur = float(self._blurs.max())
        self.numbers, self.careful_numbers = 2 * width + 2 * count, (count + 4) * (width + 8)
        self.work = width * (count + width)
        self.nbytes = 2 * parts.matrices.nbytes + 4 * parts.means.nbytes

    def _slack(self, length: Errors, reach: Errors) -> Errors:
        """For whitened rows no longer than `length`, and means no farther out than `reach`."""
        rate = (self._stretch + self._relative) * reach + self._blur
        return 4 * SAFETY * (length + (5 * reach + self._blur)) * rate

    def estimate(self, block: Block, requested: Requested) -> Logs | None:
        parts = self._parts
        if block.max_norm > parts.safe_size:
            return None
        x = parts.centered(block.x)
        cancels = requested.shown and parts.reach * parts.reach > CANCELLATION
        errors = self._slack(self._gain * (block.max_norm + self._origin_length), parts.reach)
        if errors < _FEW_CLOSE and not (requested.distance or cancels):
            values = self._planes.dot(x.T)
            values += self._constant
            return Logs(values.T, errors)
        # Whitening first costs more, but measures each row instead of assuming the worst.
        y = x @ self._whitener.T
        lengths = norms(y)
        values = parts.offsets @ y.T + self._constant
        # `score` compares a class with the row's nearest, which is no farther out than this.
        reach = np.minimum(2 * lengths + self._lengths[:, None], parts.reach)
        errors = np.transpose(self._slack(lengths, reach))
        if cancels:
            errors[lengths * lengths > CANCELLATION] = np.inf
        logs = Logs(values.T, errors)
        if requested.distance:
            far = lengths + reach + self._blur
            doubts = 4 * SAFETY * far * ((self._stretch + self._relative) * far + self._blur)
            logs.measure((lengths**2 - 2 * values).T, doubts.T)
        return logs

    def score(self, block: Block, requested: Requested) -> Logs:
        """Each class against the row's nearest, so that no large square is ever subtracted."""
        parts, offsets = self._parts, self._parts.offsets
        y = np.matvec(self._whitener, np.ascontiguousarray(parts.centered(block.x)))
        nearest = (np.matvec(offsets, y) + self._constant.T).argmax(axis=1)
        rest = (y - offsets[nearest])[:, None]
        gaps = offsets - offsets[nearest, None]
        gap_squares, rest_square = np.vecdot(gaps, gaps), np.vecdot(rest, rest)
        values = np.vecdot(gaps, rest) - gap_squares / 2

        # Rounding moves each gap and the rest: in length by `stretch`, by coordinate by `blur`.
        gap, far = np.sqrt(gap_squares), np.sqrt(gap_squares) + np.sqrt(rest_square) + 1e-150
        gap_moves = self._stretch * (self._lengths + self._lengths[nearest, None])
        rest_moves = self._stretch * (norms(y) + self._lengths[nearest])[:, None]
        errors = self._relative * gap * far + gap * rest_moves + gap_moves * far
        sizes, own_blur = np.abs(gaps, out=gaps), parts.blur[nearest, None]
        errors += np.vecdot(sizes, parts.blur) + 2 * np.vecdot(sizes, own_blur)
        errors += np.vecdot(abs(rest), parts.blur) + np.vecdot(abs(rest), own_blur)
        moves = gap_moves + rest_moves + self._blurs + 2 * self._blurs[nearest, None]
        errors = (errors + (gap_moves + self._blurs + self._blurs[nearest, None]) * moves) * 1.1
        errors[np.arange(len(y)), nearest] = 0
        logs = Logs(values, errors, base=parts.heights - rest_square / 2)
        if requested.distance:
            moved = rest_moves + self._blurs[nearest, None]
            doubt = self._relative * rest_square + 1.1 * moved * (2 * rest_square**0.5 + moved)
            logs.measure(rest_square - 2 * values, doubt + 2 * errors)
        return logs

    def landmarks(self) -> Landmarks:
        return Landmarks("means", self._parts.means, np.arange(len(self._parts.means)))

    def plane(self, first: int, second: int) -> Floats:
        one, other = self._parts.means[first], self._parts.means[second]
        normal = self._whitener @ (one - other) @ self._whitener
        return np.append(normal, -normal @ (one / 2 + other / 2))
