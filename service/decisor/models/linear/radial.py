"""Radial basis functions: exp(-gamma · ‖x - c‖²) for each centre c."""

import math
from collections.abc import Sequence

import numpy as np

from decisor.engine.notation import number, shifted
from decisor.engine.rounding import CANCELLATION, LIBM, TINY, UNIT, gamma, norms
from decisor.engine.scorer import Block, Requested
from decisor.features.encoder import Encoder
from decisor.models.linear.basis import ApproximateTerms, Basis
from decisor.table import Floats


class Radial(Basis):
    def __init__(self, encoder: Encoder, centers: Floats, steepness: float):
        self.encoder, self._centers, self._gamma = encoder, centers, steepness
        self.count = len(centers)
        self.work, self.score_floats = self.count * (encoder.width + 100), centers.size
        self.nbytes = 2 * centers.nbytes
        self.name_bytes = 50 * encoder.width
        self._rounding = gamma(encoder.width + 8) + 2 * encoder.relative
        # How far rounding in the input can move a row that is near each centre.
        self._input_error = norms((encoder.relative + UNIT) * abs(centers) + encoder.drift)
        self._origin = np.median(centers, axis=0)
        near = centers - self._origin
        lengths = np.vecdot(near, near)
        self._radius = float(norms(near).max())
        self._matrix = steepness * np.column_stack([2 * near, -lengths, -np.ones(self.count)])

    def estimate(self, block: Block, requested: Requested) -> ApproximateTerms | None:
        if not self._gamma * self._radius * self._radius < CANCELLATION:
            return None
        rows, width = block.x.shape
        extended = np.ones((rows, width + 2))
        near = np.subtract(block.x, self._origin, out=extended[:, :width])
        extended[:, -1] = lengths = np.vecdot(near, near)
        terms = self._matrix @ extended.T
        np.exp(terms, out=terms)
        far, input_error = np.sqrt(lengths) + (self._radius + 1e-150), self._input_error.max()
        moved = self._gamma * (self._rounding * far * far + input_error * (2 * far + input_error))
        size = math.sqrt(self.count)
        return ApproximateTerms(terms.T, size, size * (np.expm1(2 * moved) + 4 * LIBM)[:, None])

    def bounded(self, x: Floats) -> tuple[Floats, Floats]:
        differences = np.ascontiguousarray(x)[:, None] - self._centers
        squares = np.vecdot(differences, differences)
        input_error = self._input_error
        errors = self._rounding * squares + input_error * (2 * np.sqrt(squares) + input_error)
        errors += TINY
        terms = np.exp(-self._gamma * squares)
        highest = np.exp(-self._gamma * np.maximum(squares - errors, 0))
        lowest = np.exp(-self._gamma * (squares + errors))
        return terms, (1 + 2 * LIBM) * highest - lowest + TINY

    def names(self, columns: Sequence[str]) -> list[str]:
        return [f"rbf{index + 1}" for index in range(self.count)]

    def public_names(self) -> list[str]:
        """A single term would give the distance to its centre, which may be a training row."""
        return ["rbf"] * self.count

    def user_names(self) -> list[str]:
        columns = self.encoder.column_formulas()
        squares = (
            " + ".join(f"{shifted(name, at)}^2" for name, at in zip(columns, center, strict=True))
            for center in self._centers.tolist()
        )
        return [f"exp(-{number(self._gamma)}*({square}))" for square in squares]
