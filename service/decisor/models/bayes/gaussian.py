"""Gaussians that each have their own covariance: QDA, naive Bayes and mixtures."""

import math

import numpy as np

from decisor.engine.rounding import CANCELLATION, SAFETY, SINGLE, UNIT, gamma, norms
from decisor.engine.scorer import Block, Landmarks, Requested
from decisor.models.bayes.likelihood import Likelihood, Logs
from decisor.models.bayes.whitening import Whitening
from decisor.table import Floats, Indices

_FEW_CLOSE = 0.03  # an error in log-likelihood that leaves few rows to settle
_MANY_ROWS = 16


class Components:
    """K Gaussians, and what rounding can do to their whitened differences y = W (x - mean).

    A computed y is off by at most `stretch * ‖y‖` in length, plus `blur` in each coordinate.
    """

    def __init__(self, means: Floats, whitening: Whitening, relative: float, drift: Floats):
        self.means, self.matrices, self.defect = means, whitening.matrices, whitening.defect
        self.independent = self.matrices.ndim == 2
        self.width = width = means.shape[1]
        self.rounding = gamma(width + 6)
        self.stretch = (self.rounding + relative) * whitening.amplification
        diagonals = self.matrices if self.independent else self.matrices.diagonal(0, 1, 2)
        logs = np.log(diagonals)
        self.heights = logs.sum(axis=1) - width / 2 * math.log(2 * math.pi)
        spread = abs(logs).sum(axis=1) + width
        self.height_errors = gamma(width + 12) * spread + width * self.defect

        # Estimates work about one origin. Narrow classes pull it closest, as they suffer most.
        pull = (diagonals / diagonals.max(axis=0)) ** 2 * np.ones_like(means)
        middle = np.median(means, axis=0)
        if len(diagonals) > 1:
            middle = middle + (pull * (means - middle)).sum(axis=0) / pull.sum(axis=0)
        from_zero, from_middle = (norms(self.whiten(means - at)).max() for at in (0, middle))
        self.origin = middle if from_zero > 2 * from_middle + math.sqrt(width) else None
        self.offsets = self.whiten(self.centered(means))
        self.reach = float(norms(self.offsets).max())
        magnitudes = abs(self.matrices)
        self.sweep = float(norms(self.whiten(abs(self.centered(means)), magnitudes)).max())

        # No square can overflow for rows shorter than this. Estimates keep to those.
        self.safe_size = float(1e150 / width / magnitudes.max() - norms(means).max())

        # A shared covariance is always applied about the origin, so rounding there counts too.
        sizes = abs(means) + (abs(middle) if len(diagonals) == 1 else 0)
        self.blur = self.whiten((relative + UNIT) * sizes + drift, magnitudes)

    def whiten(self, vectors: Floats, matrices: Floats | None = None) -> Floats:
        """(… × K × n), each vector by itself."""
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
        self._heights = parts.heights + logs
        self._height_errors = parts.height_errors + gamma(count + 12) * (abs(logs) + 2)
        self._column = self._heights[:, None]
        self._ceiling = float(self._heights.max()) + math.log(count)  # no class is likelier
        self._relative = parts.defect + parts.rounding + parts.stretch * (2 + parts.stretch)
        self._blur_squares = norms(parts.blur) ** 2

        self._single: Floats | None = None
        if parts.independent:
            self._quadratic = -(parts.matrices**2) / 2
            self._linear = parts.offsets * parts.matrices
            self._constant = self._column - np.vecdot(parts.offsets, parts.offsets)[:, None] / 2
            own = 2 * parts.rounding, 8 * parts.rounding * (parts.reach * parts.reach + width)
            self._bound = self._estimate_bound(*own)
        else:
            stacked = np.concatenate([parts.matrices, -parts.offsets[..., None]], axis=2)
            self._stacked = np.asfortranarray(stacked.reshape(-1, width + 1))  # quicker for one row
            self._halves = np.full(width, -0.5)
            self._bound = self._estimate_bound(*self._product_error(1))
            self._single_bound = self._estimate_bound(*self._product_error(SINGLE))
            slope, level = self._single_bound
            diagonals = parts.matrices.diagonal(0, 1, 2)
            in_range = diagonals.min() > 1e-10 and diagonals.max() < 1e10
            if in_range and slope * width + level < _FEW_CLOSE:
                self._single = self._stacked.astype(np.float32)

        self.careful_numbers = 3 * count * width
        self.numbers = 2 * width + count * (4 if parts.independent else 4 + width // 2)
        self.work = count * (100 + width * (2 if parts.independent else width + 10))
        self.nbytes = 4 * (parts.matrices.nbytes + parts.means.nbytes)

    def _product_error(self, precision: float) -> tuple[float, float]:
        """The error in a squared distance q from one stacked product, as a·q + b."""
        parts = self._parts
        stretch = float(parts.stretch.max()) * precision
        slope, level = _linear_bound(3 * parts.rounding * precision * parts.sweep, parts.width)
        return slope + 2 * stretch * (1 + stretch) + parts.rounding * precision, level

    def _estimate_bound(self, slope: float, level: float) -> tuple[float, float]:
        """An estimate's own error in q, a·q + b, with room for that of the careful score."""
        blur_slope, blur_level = _linear_bound(self._blur_squares.max() ** 0.5, self._parts.width)
        slope += SAFETY * (self._relative.max() + blur_slope)
        level += SAFETY * (blur_level + 4 * self._height_errors.max())
        # The bound is in the true q; it is applied to the computed one.
        return (1.1 * float(slope), 1.1 * float(level)) if slope < 0.05 else (math.inf, math.inf)

    def estimate(self, block: Block, requested: Requested) -> Logs | None:
        parts, x = self._parts, block.x
        slope, level = self._bound
        reach = parts.reach * parts.reach if parts.independent else parts.reach
        if (
            slope == math.inf
            or block.max_norm > parts.safe_size
            or (requested.shown and reach > CANCELLATION)
        ):
            return None
        if parts.independent:
            x = parts.centered(x).T
            values = self._linear.dot(x)
            values += self._quadratic.dot(np.square(x, out=None if parts.origin is None else x))
            values += self._constant
        else:
            matrix = self._stacked
            if self._single is not None and not requested.shown and len(x) >= _MANY_ROWS:
                matrix, (slope, level) = self._single, self._single_bound
            extended = np.empty((len(x), parts.width + 1), matrix.dtype)
            extended[:, :-1], extended[:, -1] = parts.centered(x), 1
            y = matrix.dot(extended.T).reshape(-1, parts.width, len(x))
            y *= y
            values = self._halves.astype(y.dtype, copy=False) @ y + self._column
        pooled = self._pooled(values.T, estimate=True)
        errors = pooled * -slope
        errors += level / 2 + slope * self._ceiling
        logs = Logs(pooled, errors)
        if requested.distance:
            squares = 2 * (self._heights - values.T)
            logs.measure(squares, slope * squares + level)
        return logs

    def score(self, block: Block, requested: Requested) -> Logs:
        parts = self._parts
        y = parts.whiten(np.ascontiguousarray(block.x)[:, None] - parts.means)
        squares = np.vecdot(y, y)
        blurred = 2 * np.vecdot(np.abs(y, out=y), parts.blur) + self._blur_squares
        doubts = self._relative * squares + (1 + 2 * self._relative) * blurred
        values, errors = self._heights - squares / 2, doubts / 2 + self._height_errors
        if self._groups:
            high, low = self._pooled(values + errors), self._pooled(values - errors)
            values = self._pooled(values)
            errors = np.maximum(high - values, values - low) + gamma(2) * abs(values)
        logs = Logs(values, errors)
        if requested.distance:
            logs.measure(squares, doubts)
        return logs

    def _pooled(self, logs: Floats, estimate: bool = False) -> Floats:
        """log Σ exp over each class's components."""
        if not self._groups:
            return logs
        pooled = np.empty((self._owners[-1] + 1, len(logs))).T
        for classes, members in self._groups:
            # Rows last is the quicker; components last sums every row in the same order.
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
    """Moving y by `shift` changes q = ‖y‖² by at most a·q + b, which is tight at a typical q."""
    typical = math.sqrt(width)
    return float(shift / typical), float(shift * typical + 2 * shift * shift)
