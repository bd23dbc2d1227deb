"""Probabilities and risks from scores, with error bounds."""

from typing import NamedTuple

import numpy as np

from decisor.engine.rounding import LIBM, SAFETY, TINY, UNIT, gamma, rowwise
from decisor.engine.scorer import Errors, Link
from decisor.table import Floats

_LOWEST_LOG = 746  # exp of anything below minus this is 0


class Bounded(NamedTuple):
    values: Floats
    errors: Errors


class Losses(NamedTuple):
    matrix: Floats
    magnitudes: Floats
    largest: Floats  # (M × 1) magnitude for each true class

    @classmethod
    def of(cls, matrix: Floats) -> "Losses":
        magnitudes = abs(matrix)
        return cls(matrix, magnitudes, magnitudes.max(axis=1, keepdims=True))


class Posterior:
    """Class probabilities. An `estimate` is quicker, but its rounding may depend on the batch."""

    def __init__(self, values: Floats, errors: Errors, link: Link, estimate: bool):
        if not estimate:
            values = np.ascontiguousarray(values)  # so that every row is summed in one order
        if link == "sigmoid":  # of d, which is the softmax of [d/2, -d/2]
            values, errors = values / 2, errors / 2
        self._errors, self._estimate = errors, estimate
        self._rounding = gamma(values.shape[1] + 2) * (SAFETY if estimate else 1)
        self._logs = None if link == "shares" else values - values.max(axis=1, keepdims=True)
        self._weights = values if self._logs is None else np.exp(self._logs)
        self._total = self._weights.sum(axis=1, keepdims=True)
        self.values: Floats = self._weights / self._total

    def errors(self) -> Floats:
        """If the weights w move by dw, p moves by at most (dw + p Σdw) / Σ(w + dw)."""
        p, errors, logs = self.values, self._errors, self._logs
        if logs is None:
            moves = np.ascontiguousarray(np.broadcast_to(errors, p.shape))
            moved = moves.sum(axis=1, keepdims=True)
            bound = (moves + p * moved) / np.maximum(self._total - moved, TINY)
            # Shares of exact votes are correctly rounded, so 3 of 5 meets a threshold of 0.6.
            shares: Floats = np.minimum(bound + p * (self._rounding * (moved > 0)), 1)
            return shares

        rounding = self._rounding + 2 * SAFETY**self._estimate * (_LOWEST_LOG * UNIT + LIBM)
        if self._estimate and (largest := np.max(errors)) < 1e-3:
            small: Floats = p * (np.expm1(2 * largest) + rounding) + TINY
            return small
        # Measured against the leader, whose weight is then exactly 1, however large its error.
        leader = np.arange(len(p)), logs.argmax(axis=1)
        errors = np.broadcast_to(errors, p.shape)
        highest = logs * (1 - 4 * UNIT) + errors + errors[leader][:, None]
        moves = abs(np.exp(np.minimum(highest, 50)) - self._weights)
        moves[leader] = 0
        moved = np.ascontiguousarray(moves).sum(axis=1, keepdims=True)
        capped: Floats = np.minimum(moves + p * (moved + rounding) + TINY, 1)
        return capped

    def complement(self) -> Floats:
        """1 - p, the risk under 0/1 loss, without the cancellation near p = 1."""
        weights, leads = self._weights, self.values > 0.5
        others = (weights * ~leads).sum(axis=1, keepdims=True)
        risks: Floats = np.where(leads, others, self._total - weights) / self._total
        return risks

    def risks(self, losses: Losses, errors: Floats) -> Bounded:
        """`errors` are those of the probabilities."""
        loss, magnitudes, largest = losses
        errors = errors + self._rounding * self.values
        if self._estimate:
            return Bounded((loss.T @ self.values.T).T, errors @ largest + TINY)
        return Bounded(rowwise(self.values, loss), rowwise(errors, magnitudes) + TINY)
