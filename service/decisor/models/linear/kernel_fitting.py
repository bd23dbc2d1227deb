"""The method `kernel`: ridge regression over a Matérn kernel, with a learned metric.

The metric stretches the directions along which the fitted function changes most, as in recursive
feature machines. It and the penalty are learned on a sample of the rows.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decisor.features.statistics import column_statistics
from decisor.models.calibration import Calibration, calibrate
from decisor.models.linear import kernel_ridge
from decisor.models.linear.matern import as_centers, as_rows
from decisor.models.problem import Problem, stratified_sample
from decisor.table import Floats

_CLIP = 4  # standard deviations
# Widths of the kernel, in root-mean-square distances between rows. The narrow one is tried only if
# many rows fill few dimensions, since it needs near neighbours.
_WIDTHS = (0.7, 0.12)
_FEW_COLUMNS = 12
_MANY_ROWS = 500
_PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_LEAST_PENALTY = 1e-6
_SAMPLE_ROWS = 2000
_METRIC_ROUNDS = 2
_METRIC_POWER = 0.35  # less than the full 1/2, which overfits
_FULL_METRIC_COLUMNS = 300  # wider tables get one weight for each column
_GRADIENTS = 12  # with more classes, the metric is learned from this many random sums of them
_DECIMALS = 6  # of the centres, which keeps the document short


class _Trial(NamedTuple):
    error: float  # the squared error of the left-out predictions
    penalty: float
    solution: kernel_ridge.Solution


def fit_kernel(problem: Problem, most_centers: int) -> dict[str, Any]:
    options, classes = problem.options, len(problem.classes)
    chosen = stratified_sample(problem.labels, options.centers or most_centers, options.seed)
    hint = "Use fewer `centers`"
    problem.limits.check("terms", len(chosen), "terms in the basis", hint)
    problem.limits.check("cells", len(chosen) * classes, "weights", hint)
    if len(chosen) < problem.data.rows:
        problem.note(
            f"The kernel was fitted on {len(chosen):,} of the {problem.data.rows:,} rows. More "
            "`centers` would use more, and make the model larger and slower."
        )
        problem = replace(problem, data=problem.data.take(chosen))
    x, labels = problem.matrix(), problem.labels
    low, high, mean, deviation = column_statistics(x)
    clip = np.where(problem.indicators, [[0], [1]], mean + _CLIP * deviation * [[-1], [1]])
    clip = np.where(low == high, low, clip)
    x = np.clip(x, *clip) - mean
    frequencies = problem.counts / len(labels)
    targets = (labels[:, None] == np.arange(classes)) - frequencies

    sample = stratified_sample(labels, _SAMPLE_ROWS, options.seed)
    unit = _normalised(np.ones((1, x.shape[1])), x[sample])
    widths = _WIDTHS if x.shape[1] <= _FEW_COLUMNS and len(x) >= _MANY_ROWS else _WIDTHS[:1]
    penalties = _PENALTIES if options.penalty is None else (max(options.penalty, _LEAST_PENALTY),)
    if problem.tuned:
        widths, penalties = (problem.tuned["width"],), (problem.tuned["penalty"],)
    trials = {w: _best_penalty(x[sample] * unit / w, targets[sample], penalties) for w in widths}
    width = min(trials, key=lambda each: trials[each].error)
    (_, penalty, solution), transform = trials[width], unit / width
    problem.tuned |= {"width": width, "penalty": penalty}
    # The left-out scores from before the metric is learned are the only ones that are unbiased.
    scale = 2 + 2 * math.log(classes)  # roughly, from least-squares scores to log odds
    scores = scale * solution.left_out + np.log(frequencies)
    factor, biases = calibrate(scores, labels[sample], frequencies)
    calibration = Calibration(factor * scale, biases + factor * np.log(frequencies))
    weights = solution.weights
    for done in range(0 if options.learn_metric is False else _METRIC_ROUNDS):
        if done:
            weights = kernel_ridge.solve(_apply(transform, x[sample]), targets[sample], penalty)
        transform = _better_metric(x[sample], transform, weights, options.seed) / width

    order = np.argsort(labels, kind="stable") if len(x) > kernel_ridge.DIRECT_ROWS else slice(None)
    origin = _apply(transform, mean[None])
    centers = (_apply(transform, x[order]) + origin).round(_DECIMALS)
    weights = calibration.factor * kernel_ridge.solve(centers - origin, targets[order], penalty)
    functions = np.column_stack([weights.T, calibration.biases])
    return {
        "kind": "linear",
        "rule": "two_class" if classes == 2 else "argmax",
        "link": "logistic",
        "basis": {"type": "matern", "centers": centers, "transform": transform, "clip": clip},
        "weights": functions[:1] - functions[1:] if classes == 2 else functions,
    }


def _apply(transform: Floats, x: Floats) -> Floats:
    return x * transform if len(transform) == 1 else x @ transform


def _normalised(transform: Floats, x: Floats) -> Floats:
    """The transform, scaled so that the mean square of the distances between rows is 1."""
    transform = transform / (abs(_apply(transform, x)).max() or 1)  # so that squares stay finite
    return transform / (math.sqrt(2 * _apply(transform, x).var(axis=0).sum()) or 1)


def _best_penalty(points: Floats, targets: Floats, penalties: tuple[float, ...]) -> _Trial:
    """Step from the middle penalty towards a lower leave-one-out error, as long as it falls."""
    rows = kernel_ridge.narrowed(points)
    matrix = kernel_ridge.kernel(rows, rows)

    def attempt(penalty: float) -> _Trial:
        solution = kernel_ridge.solve_with_left_out(matrix, targets, penalty)
        return _Trial(float(np.square(solution.left_out - targets).sum()), penalty, solution)

    middle = (len(penalties) - 1) // 2
    best = first = attempt(penalties[middle])
    for direction in (penalties[:middle][::-1], penalties[middle + 1 :]):
        for trial in map(attempt, direction if best is first else ()):
            if trial.error >= best.error:
                break
            best = trial
    return best


def _better_metric(x: Floats, transform: Floats, weights: Floats, seed: int) -> Floats:
    """A power of the gradients' mean outer product, shrunk halfway to its diagonal."""
    if weights.shape[1] > _GRADIENTS:
        mixtures = np.random.default_rng(seed).normal(size=(len(weights), _GRADIENTS))
        weights = weights @ np.linalg.qr(weights.T @ mixtures)[0]
    points = kernel_ridge.narrowed(_apply(transform, x))
    # The kernel's gradient is exp(-r) · (c - z), for a row z and a centre c at the distance r.
    slopes = np.exp(-np.sqrt(abs(as_rows(points) @ as_centers(points).T)))
    width = x.shape[1]
    is_full = 1 < width <= _FULL_METRIC_COLUMNS
    products = np.zeros((width, width) if is_full else (1, width))
    for column in weights.T[: 1 if weights.shape[1] == 2 else None].astype(points.dtype):
        gradients = slopes @ (column[:, None] * points) - (slopes @ column)[:, None] * points
        back = transform if len(transform) == 1 else transform.T
        gradients = _apply(back / abs(back).max(), gradients)
        products += gradients.T @ gradients if is_full else np.square(gradients).sum(axis=0)
    if not products.any():
        return _normalised(transform, x)
    if not is_full:
        return _normalised(products**_METRIC_POWER, x)
    values, axes = np.linalg.eigh(products + np.diag(products.diagonal()))
    return _normalised(axes * np.maximum(values, 0) ** _METRIC_POWER @ axes.T, x)
