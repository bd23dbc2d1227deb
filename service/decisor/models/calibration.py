"""Calibration: one factor for all scores and a bias for each class, fitted on held-out rows."""

from typing import NamedTuple

import numpy as np

from decisor.table import Floats, Indices

# Weak Gaussian priors keep a few rows from moving the scores far. These are their precisions.
_LOG_FACTOR_PRECISION = 1.0
_BIAS_PRECISION = 8.0
_MOST_CELLS = 500_000  # rows × classes; an even sample of this size gives the same answer


class Calibration(NamedTuple):
    """The calibrated probabilities are the softmax of factor × scores + biases."""

    factor: float
    biases: Floats

    def log_probabilities(self, scores: Floats) -> Floats:
        logs: Floats = self.factor * scores + self.biases
        logs -= logs.max(axis=1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        return logs


def calibrate(
    scores: Floats, labels: Indices, frequencies: Floats, with_biases: bool = True
) -> Calibration:
    """Minimise the log loss of held-out `scores` (rows × classes), which are like log odds.

    The factor scales the evidence, which is how far a score is from the log of its class's
    frequency. So scores that say nothing give the frequencies. As in Platt's method, each row's
    target is a little short of certainty, so that separable classes do not give an infinite factor.
    """
    from scipy.optimize import minimize

    step = max(1, scores.size // _MOST_CELLS)
    base, labels = np.log(frequencies), labels[::step]
    # Classes × rows, since numpy is far quicker along the longer axis.
    evidence = np.ascontiguousarray((scores[::step] - base).T)
    evidence -= evidence.max(axis=0)
    classes, rows = evidence.shape
    targets = np.repeat(frequencies[:, None] / (rows + 1), rows, axis=1)
    targets[labels, np.arange(rows)] += rows / (rows + 1)
    # A class that is all but ruled out must not dominate through its tiny share of the target.
    own = evidence[labels, np.arange(rows)]
    wanted = float(np.vdot(targets, np.maximum(evidence, np.minimum(own, -50))))
    totals = targets.sum(axis=1)
    precisions = np.append(_LOG_FACTOR_PRECISION, np.full(classes, _BIAS_PRECISION))

    def objective(point: Floats) -> tuple[float, Floats]:
        factor, biases = np.exp(point[0]), base + point[1:]
        weights = np.exp(factor * evidence + biases[:, None])
        sums = weights.sum(axis=0)
        weights /= sums
        loss = np.log(sums).sum() - factor * wanted - biases @ totals
        slopes = np.append(
            factor * (np.vdot(weights, evidence) - wanted), weights.sum(axis=1) - totals
        )
        return loss + precisions @ point**2 / 2, slopes + precisions * point

    bounds = [(-5.0, 5.0)] + [(-10.0, 10.0) if with_biases else (0.0, 0.0)] * classes
    start = np.zeros(classes + 1)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    factor = float(np.exp(found[0]))
    return Calibration(factor, (1 - factor) * base + found[1:])
