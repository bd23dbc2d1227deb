"""Bayes' rule: a class's score is the logarithm of its prior times its likelihood."""

from typing import Any

import numpy as np

from decisor.engine.rounding import SAFETY, gamma
from decisor.engine.scorer import Block, Landmarks, Requested, Scorer, Scores, rows_that_fit
from decisor.models.bayes.likelihood import Likelihood, Logs
from decisor.table import Floats

_ZERO_ONE = 1 - np.eye(2)


def _logs(priors: Floats) -> tuple[Floats, float]:
    logs = np.log(priors)
    return logs, gamma(10) * (1 - float(logs[priors > 0].min()))


class BayesScorer(Scorer):
    name = "risk"
    link = "softmax"

    def __init__(self, likelihood: Likelihood, priors: Floats):
        self._likelihood, self._priors, self._logs = likelihood, priors, _logs(priors)
        self.input = "coded" if likelihood.coded else "dense"
        self.block_rows = rows_that_fit(likelihood.numbers, least=256)
        self.score_rows = rows_that_fit(likelihood.careful_numbers)
        self.explanation_bytes = 20 * len(priors) + 130

    def estimate(self, block: Block, requested: Requested) -> Scores | None:
        logs = self._likelihood.estimate(block, requested)
        return logs and self._weighed(logs, requested, SAFETY)

    def score(self, block: Block, requested: Requested) -> Scores:
        logs = self._likelihood.score(block, requested)
        if requested.explanation:
            logs.explanation = self._explain(logs, requested)
        return self._weighed(logs, requested, 1)

    def _weighed(self, logs: Logs, requested: Requested, safety: float) -> Scores:
        priors, error = self._logs if requested.priors is None else _logs(requested.priors)
        logs.values += priors
        logs.errors += safety * error
        return logs

    def _explain(self, logs: Logs, requested: Requested) -> list[dict[str, Any]]:
        rows = (logs.values + logs.base).tolist()
        if len(self._priors) > 2:
            return [{"log_likelihoods": row} for row in rows]
        priors = self._priors if requested.priors is None else requested.priors
        loss = _ZERO_ONE if requested.loss is None else requested.loss
        stakes = loss[0, 1] - loss[0, 0], loss[1, 0] - loss[1, 1]
        # If a mistake costs less than the right answer, no threshold describes the decision.
        threshold = None
        if min(stakes) >= 0:
            threshold = float(priors[1] * stakes[1] / (priors[0] * stakes[0]))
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
        careful = 20 * self._likelihood.careful_numbers if requested.explanation else 0
        return rows * (self._likelihood.work + careful)

    @property
    def nbytes(self) -> int:
        return self._likelihood.nbytes

    def landmarks(self) -> Landmarks | None:
        return self._likelihood.landmarks()

    def plane(self, first: int, second: int | None) -> Floats:
        assert second is not None
        weights, (logs, _) = self._likelihood.plane(first, second), self._logs
        weights[-1] += logs[first] - logs[second]
        return weights
