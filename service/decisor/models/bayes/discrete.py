"""The multinomial, categorical, naive and `given` likelihoods."""

import numpy as np

from decisor.engine.affine import Affine
from decisor.engine.rounding import LIBM, SAFETY, UNIT, gamma
from decisor.engine.scorer import Block, Landmarks, Requested, no_planes
from decisor.features.encoder import Encoder
from decisor.models.bayes.gaussian import Gaussians
from decisor.models.bayes.scorer import Likelihood, LogLikelihoods
from decisor.table import Floats

_LARGEST_LOG = 745  # of a positive double


class Counts(Likelihood):
    """Σ count · log p, where a number is a count and a category counts once."""

    coded = True

    def __init__(
        self,
        encoder: Encoder,
        numbers: Floats,
        table: Floats,
        counts: list[int],
        sparse: Floats | None = None,  # all positive
    ):
        self._encoder, self.table = encoder, table
        self._width = width = numbers.shape[1]
        bias = np.zeros(len(numbers))
        logs = (np.log(np.where(p > 0, p, 1)) for p in (numbers, table))
        self.is_sparse = encoder.is_sparse
        sparse_logs = None if sparse is None else np.log(sparse)
        self._affine = Affine(next(logs), next(logs), counts, bias, True, sparse_logs)
        # Probabilities of 0 are handled apart, because 0 · log 0 should be 0 and would be NaN.
        self._zeros = None
        if not (numbers.all() and table.all()):
            self._zeros = Affine(1.0 * (numbers == 0), 1.0 * (table == 0), counts, bias)
        self.estimate_floats = width + len(bias) * (2 + len(counts))
        self.score_floats = 3 * self.estimate_floats
        self.work, self.nbytes = 2 * self._affine.work, 3 * self._affine.nbytes

    def estimate(self, block: Block, requested: Requested) -> LogLikelihoods:
        if block.sparse is not None:
            logs = self.score(block, requested)
            return LogLikelihoods(logs.values, SAFETY * logs.errors)
        x, size = (block.x, block.max_norm) if self._width else (block.x[:, :0], 0.0)
        error = size * self._encoder.relative + (self._encoder.drift_length if self._width else 0)
        values = self._affine.estimate(x, block.codes)
        return self._with_special_cases(
            LogLikelihoods(values, self._affine.slack(size, error)), x, block
        )

    def score(self, block: Block, requested: Requested) -> LogLikelihoods:
        x = block.x[:, : self._width]
        errors = self._encoder.numeric_errors(x) if self._width else x
        return self._with_special_cases(
            LogLikelihoods(*self._affine.bounded(x, errors, block.codes, block.sparse)), x, block
        )

    def _with_special_cases(self, logs: LogLikelihoods, x: Floats, block: Block) -> LogLikelihoods:
        if self._zeros:
            logs.values[self._zeros.estimate(x, block.codes) > 0] = -np.inf
        if x.size and x.min() < 0:
            logs.values[(x < 0).any(axis=1)] = np.nan
        return logs

    def plane(self, first: int, second: int) -> Floats:
        encoder, affine = self._encoder, self._affine
        if self._zeros:
            raise no_planes("a probability of 0 has no logarithm")
        weights = np.zeros(encoder.width + 1)
        weights[encoder.numeric_columns] = affine.weights[first] - affine.weights[second]
        if encoder.categorical:
            weights[encoder.category_columns] = affine.table[:, first] - affine.table[:, second]
        if affine.sparse:
            table = affine.sparse.table
            weights[encoder.sparse_columns] = table[:, first] - table[:, second]
        return weights


class Naive(Likelihood):
    """Independent features, some Gaussian and some categorical."""

    coded = True

    def __init__(self, encoder: Encoder, gaussians: Gaussians, categories: Counts):
        self._encoder = encoder
        self._gaussians, self._categories = gaussians, categories
        self.estimate_floats = gaussians.estimate_floats + categories.estimate_floats
        self.score_floats = gaussians.score_floats + categories.score_floats
        self.work = gaussians.work + categories.work
        self.nbytes = gaussians.nbytes + categories.nbytes

    def estimate(self, block: Block, requested: Requested) -> LogLikelihoods | None:
        logs = self._categories.estimate(block, requested)
        numbers = self._gaussians.estimate(block, requested)
        return numbers and numbers.add(logs.values, logs.errors)

    def score(self, block: Block, requested: Requested) -> LogLikelihoods:
        logs = self._categories.score(block, requested)
        return self._gaussians.score(block, requested).add(logs.values, logs.errors)

    def landmarks(self) -> Landmarks:
        """The mean of a category's 0/1 column is its probability."""
        marks, encoder = self._gaussians.landmarks(), self._encoder
        points = np.empty((len(marks.points), encoder.width))
        points[:, encoder.numeric_columns] = marks.points
        points[:, encoder.category_columns] = self._categories.table.T
        return marks._replace(points=points)


class Given(Likelihood):
    """Each sample holds its own likelihoods, one for each class."""

    def __init__(self, classes: int):
        self.estimate_floats = self.score_floats = 3 * classes
        self.work, self.nbytes = 100 * classes, 0

    def estimate(self, block: Block, requested: Requested) -> LogLikelihoods:
        return LogLikelihoods(np.log(block.x, order="F"), SAFETY * gamma(12) * (_LARGEST_LOG + 1))

    def score(self, block: Block, requested: Requested) -> LogLikelihoods:
        values = np.log(np.ascontiguousarray(block.x))
        sizes = np.where(block.x > 0, abs(values), 0)
        return LogLikelihoods(values, (LIBM + 2 * UNIT) * (sizes + 1))
