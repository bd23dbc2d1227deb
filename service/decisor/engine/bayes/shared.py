"""Gaussians with one covariance. The squares cancel between classes, which leaves planes."""

import numpy as np

from decisor.engine.bayes.gaussian import Components
from decisor.engine.bayes.likelihood import Likelihood, Logs
from decisor.engine.bayes.whitening import spectral
from decisor.engine.rounding import CANCELLATION, SAFETY, norms
from decisor.engine.scorer import Ask, Block, Errors, Landmarks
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
        self._blur = float(norms(parts.blur).max())
        self._rate = 4 * (self._stretch + self._relative) * parts.reach + 4 * self._blur
        self.numbers, self.careful_numbers = 2 * width + 2 * count, 4 * count * width
        self.work = width * (count + width)
        self.nbytes = 2 * parts.matrices.nbytes + 4 * parts.means.nbytes

    def _slack(self, length: Errors) -> Errors:
        """For whitened rows no longer than `length`."""
        return SAFETY * (length + 5 * self._parts.reach + self._blur) * self._rate

    def estimate(self, block: Block, ask: Ask) -> Logs | None:
        parts = self._parts
        if ask.shown and parts.reach * parts.reach > CANCELLATION:
            return None
        x = parts.centered(block.x)
        errors = self._slack(self._gain * (block.size + self._origin_length))
        if errors < _FEW_CLOSE and not ask.distance:
            values = self._planes.dot(x.T)
            values += self._constant
            return Logs(values.T, errors)
        # Whitening first costs more, but measures each row instead of assuming the worst.
        y = x @ self._whitener.T
        lengths = norms(y)[:, None]
        values = parts.offsets @ y.T + self._constant
        logs = Logs(values.T, self._slack(lengths))
        if ask.distance:
            far = lengths + parts.reach + self._blur
            doubts = 4 * SAFETY * far * ((self._stretch + self._relative) * far + self._blur)
            logs.measure(lengths**2 - 2 * logs.values.max(axis=1, keepdims=True), doubts)
        return logs

    def score(self, block: Block, ask: Ask) -> Logs:
        """Each class against the row's nearest, so that no large square is ever subtracted."""
        parts, offsets = self._parts, self._parts.offsets
        y = np.matvec(self._whitener, np.ascontiguousarray(parts.centered(block.x)))
        rests = y[:, None] - offsets
        squares = np.vecdot(rests, rests)
        nearest = squares.argmin(axis=1)
        rows = np.arange(len(y))
        gaps = offsets - offsets[nearest, None]
        sums = rests + rests[rows, nearest, None]
        values = np.vecdot(gaps, sums) / 2

        # Rounding in y and in the two offsets moves `gaps` and `sums`, and so their product.
        blur = parts.blur + parts.blur[nearest, None]
        gap_moves = self._stretch * (self._lengths + self._lengths[nearest, None])
        sum_moves = gap_moves + 2 * self._stretch * norms(y)[:, None]
        gap_lengths, sum_lengths, blur_lengths = norms(gaps), norms(sums), norms(blur)
        errors = self._relative * gap_lengths * sum_lengths
        errors += gap_lengths * sum_moves + gap_moves * sum_lengths
        errors += np.vecdot(2 * abs(gaps) + abs(sums), blur)
        errors += (gap_moves + blur_lengths) * (sum_moves + 2 * blur_lengths)
        errors *= (1 + self._relative) / 2
        errors[rows, nearest] = 0
        logs = Logs(values, errors, base=(parts.heights - squares[rows, nearest] / 2)[:, None])
        if ask.distance:
            moves = sum_moves + blur_lengths
            logs.measure(squares, self._relative * squares + moves * (2 * squares**0.5 + moves))
        return logs

    def landmarks(self) -> Landmarks:
        return Landmarks("means", self._parts.means, np.arange(len(self._parts.means)))

    def plane(self, first: int, second: int) -> Floats:
        one, other = self._parts.means[first], self._parts.means[second]
        normal = self._whitener @ (one - other) @ self._whitener
        return np.append(normal, -normal @ (one / 2 + other / 2))
