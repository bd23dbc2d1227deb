"""Bayes' rule: a class's score is the logarithm of its prior times its likelihood."""

from typing import Any

import numpy as np

from decisor.engine.rounding import SAFETY, gamma
from decisor.engine.scorer import Block, Landmarks, Requested, Scorer, Scores, rows_that_fit
from decisor.models.bayes.likelihood import Likelihood, LogLikelihoods
from decisor.table import Floats

_ZERO_ONE = 1 - np.eye(2)


def _log_priors(priors: Floats) -> tuple[Floats, float]:
    logs = np.log(priors)
    return logs, gamma(10) * (1 - float(logs[priors > 0].min()))


class BayesScorer(Scorer):
    name = "risk"
    link = "softmax"

    def __init__(self, likelihood: Likelihood, priors: Floats):
        self._likelihood, self._priors, self._log_priors = likelihood, priors, _log_priors(priors)
        self.input = "coded" if likelihood.coded else "dense"
        self.block_rows = rows_that_fit(likelihood.estimate_floats, least=256)
        self.score_rows = rows_that_fit(likelihood.score_floats)
        self.explanation_bytes = 20 * len(priors) + 130

    def estimate(self, block: Block, requested: Requested) -> Scores | None:
        logs = self._likelihood.estimate(block, requested)
        return logs and self._add_priors(logs, requested, SAFETY)

    def score(self, block: Block, requested: Requested) -> Scores:
        logs = self._likelihood.score(block, requested)
        if requested.explanation:
            logs.explanation = self._explain(logs, requested)
        return self._add_priors(logs, requested, 1)

    def _add_priors(self, logs: LogLikelihoods, requested: Requested, safety: float) -> Scores:
        priors, error = (
            self._log_priors if requested.priors is None else _log_priors(requested.priors)
        )
        logs.values += priors
        logs.errors += safety * error
        return logs

    def _explain(self, logs: LogLikelihoods, requested: Requested) -> list[dict[str, Any]]:
        rows = (logs.values + logs.base).tolist()
        if len(self._priors) > 2:
            return [{"log_likelihoods": row} for row in rows]
        priors = self._priors if requested.priors is None else requested.priors
        loss = _ZERO_ONE if requested.loss is None else requested.loss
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
        weights[-1] += logs[first] - logs[second]
        return weights
