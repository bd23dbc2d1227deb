"""Calibration: one factor for all scores and a bias for each class, fitted on held-out rows."""

from typing import NamedTuple

import numpy as np

from decisor.table import Floats, Indices

# Weak Gaussian priors keep a few rows from moving the scores far. These are their precisions.
_LOG_FACTOR_PRECISION = 1.0
_BIAS_PRECISION = 8.0
# A row is left out if its class trails by more than both of these: a multiple of the range that
# nine in ten rows' scores stay within, and a difference in log odds.
_WORST_MISS, _PLAUSIBLE_MISS = 3, 15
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

    As the factor falls towards 0, the biases move towards the log frequencies, so scores that say
    nothing give the frequencies. Without `with_biases`, the scores hold those as their priors, and
    only the rest is scaled. As in Platt's method, each row's target is a little short of certainty,
    so that separable classes do not give an infinite factor.
    """
    from scipy.optimize import minimize

    step = max(1, scores.size // _MOST_CELLS)
    base, labels = np.log(frequencies), labels[::step]
    # Classes × rows, since numpy is far quicker along the longer axis.
    logs = np.ascontiguousarray((scores - scores.max(axis=1, keepdims=True))[::step].T)
    # A typo can make one wrong score so extreme that it alone would flatten all the others.
    worst = max(_WORST_MISS * np.quantile(-logs.min(axis=0), 0.9), _PLAUSIBLE_MISS)
    if not (kept := logs[labels, np.arange(len(labels))] >= -worst).all():
        logs, labels = logs.compress(kept, axis=1), labels[kept]
    classes, rows = logs.shape
    targets = np.repeat(frequencies[:, None] / (rows + 1), rows, axis=1)
    targets[labels, np.arange(rows)] += rows / (rows + 1)
    # A class that is all but ruled out must not dominate through its tiny share of the target.
    floors = np.minimum(logs[labels, np.arange(rows)], -50)
    wanted, totals = float(np.vdot(targets, np.maximum(logs, floors))), targets.sum(axis=1)
    precisions = np.append(_LOG_FACTOR_PRECISION, np.full(classes, _BIAS_PRECISION))

    def pull(factor: float) -> tuple[float, float]:
        """The multiple of the log frequencies in the biases, and its derivative."""
        short = max(1 - factor, 0)
        return (short * short, -2 * short) if with_biases else (1 - factor, -1)

    def objective(point: Floats) -> tuple[float, Floats]:
        factor = np.exp(point[0])
        share, slope = pull(factor)
        biases = share * base + point[1:]
        weights = factor * logs + biases[:, None]
        tops = weights.max(axis=0)
        sums = np.exp(weights - tops, out=weights).sum(axis=0)
        weights /= sums
        loss = (np.log(sums) + tops).sum() - factor * wanted - biases @ totals
        excess = weights.sum(axis=1) - totals
        by_factor = factor * (np.vdot(weights, logs) - wanted + slope * base @ excess)
        return loss + precisions @ point**2 / 2, np.append(by_factor, excess) + precisions * point

    bounds = [(-5.0, 5.0)] + [(-10.0, 10.0) if with_biases else (0.0, 0.0)] * classes
    found = minimize(objective, np.zeros(classes + 1), jac=True, method="L-BFGS-B", bounds=bounds).x
    factor = float(np.exp(found[0]))
    return Calibration(factor, pull(factor)[0] * base + found[1:])
