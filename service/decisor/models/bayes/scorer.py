"""Bayes' rule: a class's score is the logarithm of its prior times its likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from decisor.engine.rounding import SAFETY, gamma
from decisor.engine.scorer import (
    Block,
    Errors,
    Landmarks,
    LinearForm,
    Requested,
    RowEstimate,
    Scorer,
    Scores,
    no_planes,
    rows_that_fit,
)
from decisor.engine.sparse import SPARSE_BLOCK_ROWS
from decisor.table import Floats


@dataclass(slots=True)
class LogLikelihoods(Scores):
    """Log likelihoods minus `base`, a term that all classes of a row share.

    The errors also cover the rounding of one more addition, that of the log prior.
    """

    base: Errors = 0.0

    def add(self, values: Floats, errors: Errors) -> Self:
        self.values += values
        self.errors += errors
        return self

    def set_distance(self, squares: Floats, errors: Errors) -> None:
        """Set the distance to the nearest mean, from the squared distances to all."""
        low = np.sqrt(np.maximum((squares - errors).min(axis=1), 0))
        high = np.sqrt((squares + errors).min(axis=1))
        self.distance, self.distance_errors = (low + high) / 2, (high - low) / 2 + gamma(4) * high


class Likelihood(ABC):
    """What the scorer needs of p(x | class)."""

    coded = False
    is_sparse = False
    estimate_floats: int  # how many floats `estimate` holds for each row
    score_floats: int  # the same for `score`
    work: float  # for each row
    nbytes: int

    @abstractmethod
    def estimate(self, block: Block, requested: Requested) -> LogLikelihoods | None: ...

    @abstractmethod
    def score(self, block: Block, requested: Requested) -> LogLikelihoods: ...

    def estimate_row(self, x: Floats, shown: bool) -> tuple[Floats, float] | None:
        """Optional: a quicker `estimate` for one vector, with one error for all its values."""
        return None

    def linear_form(self) -> LinearForm | None:
        """The log likelihoods less a common term, where they are linear."""
        return None

    def landmarks(self) -> Landmarks | None:
        return None

    def plane(self, first: int, second: int) -> Floats:
        """The log-likelihood ratio, where that is linear."""
        raise no_planes("this likelihood's boundaries are not planes")


def _log_priors(priors: Floats) -> tuple[Floats, float]:
    logs = np.log(priors)
    return logs, gamma(10) * (1 - float(logs[priors > 0].min()))


class BayesScorer(Scorer):
    name = "risk"
    link = "softmax"
    estimates_rows = True

    def __init__(self, likelihood: Likelihood, priors: Floats, temperature: float):
        self._temperature = temperature
        self._likelihood, self._priors, self._log_priors = likelihood, priors, _log_priors(priors)
        self.input = "sparse" if likelihood.coded else "dense"
        self.block_rows = rows_that_fit(likelihood.estimate_floats, least=256)
        if likelihood.is_sparse:
            self.block_rows = SPARSE_BLOCK_ROWS
        self.score_rows = rows_that_fit(likelihood.score_floats)
        self.explanation_bytes = 20 * len(priors) + 130

    def estimate_row(self, x: Floats, shown: bool) -> RowEstimate:
        if (logs := self._likelihood.estimate_row(x, shown)) is None:
            return super().estimate_row(x, shown)
        (values, error), (priors, prior_error) = logs, self._log_priors
        if self._temperature != 1:
            values /= self._temperature
            error *= 3 / self._temperature
        values += priors
        return values.tolist(), error + SAFETY * prior_error

    def linear_form(self) -> LinearForm | None:
        if (form := self._likelihood.linear_form()) is None:
            return None
        (logs, error), temperature = self._log_priors, self._temperature
        return form._replace(
            weights=form.weights / temperature,
            biases=form.biases / temperature + logs,
            slope=form.slope * (3 / temperature),
            intercept=form.intercept * (3 / temperature) + SAFETY * error,
        )

    def estimate(self, block: Block, requested: Requested) -> Scores | None:
        logs = self._likelihood.estimate(block, requested)
        return logs and self._add_priors(self._tempered(logs), requested, SAFETY)

    def score(self, block: Block, requested: Requested) -> Scores:
        logs = self._tempered(self._likelihood.score(block, requested))
        if requested.explanation:
            logs.explanation = self._explain(logs, requested)
        return self._add_priors(logs, requested, 1)

    def _tempered(self, logs: LogLikelihoods) -> LogLikelihoods:
        if self._temperature != 1:
            logs.values /= self._temperature
            logs.base = logs.base / self._temperature
            # Every bound covers a rounding of its value already. Dividing adds two more.
            logs.errors = logs.errors * (3 / self._temperature)
        return logs

    def _add_priors(self, logs: LogLikelihoods, requested: Requested, safety: float) -> Scores:
        priors, error = (
            self._log_priors if requested.priors is None else _log_priors(requested.priors)
        )
        return logs.add(priors[None], safety * error)  # for one row, numpy need not broadcast

    def _explain(self, logs: LogLikelihoods, requested: Requested) -> list[dict[str, Any]]:
        rows = (logs.values + logs.base).tolist()
        if len(self._priors) > 2:
            return [{"log_likelihoods": row} for row in rows]
        priors = self._priors if requested.priors is None else requested.priors
        loss = 1 - np.eye(2) if requested.loss is None else requested.loss
        costs = loss[0, 1] - loss[0, 0], loss[1, 0] - loss[1, 1]
        # If a mistake costs less than the right answer, no threshold describes the decision.
        threshold = None
        if min(costs) >= 0:
            threshold = float(priors[1] * costs[1] / (priors[0] * costs[0]))
        ratios = logs.values[:, 0] - logs.values[:, 1]
        return [
            {
                "log_likelihoods": row,
                "likelihood_ratio": ratio,
                "log_likelihood_ratio": log_ratio,
                "threshold": threshold,
            }
            for row, ratio, log_ratio in zip(
                rows, np.exp(ratios).tolist(), ratios.tolist(), strict=True
            )
        ]

    def work(self, rows: int, requested: Requested) -> float:
        explaining = 20 * self._likelihood.score_floats if requested.explanation else 0
        return rows * (self._likelihood.work + explaining)

    @property
    def nbytes(self) -> int:
        return self._likelihood.nbytes

    def landmarks(self) -> Landmarks | None:
        return self._likelihood.landmarks()

    def plane(self, first: int, second: int | None) -> Floats:
        assert second is not None
        weights, (logs, _) = self._likelihood.plane(first, second), self._log_priors
        weights /= self._temperature
        weights[-1] += logs[first] - logs[second]
        return weights
