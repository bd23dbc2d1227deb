"""The linear methods. Each rule poses its problems here, and each method has a solver for them."""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from decisor.engine.parallel import run_blocks
from decisor.features.statistics import column_statistics
from decisor.models.calibration import Calibration
from decisor.models.linear import hyperplanes, perceptron
from decisor.models.linear.design import expand
from decisor.models.linear.logistic import logistic
from decisor.models.linear.svm import svm
from decisor.models.method import DEFAULT_SECONDS, Candidates, DataShape, Method
from decisor.models.problem import Problem
from decisor.models.solvers import solve_each
from decisor.table import Floats, Indices

_BLOCK_CELLS = 2**16
# Rows × classes × columns for each second of `auto`'s budget, up to which it tries a penalty.
_LOGISTIC_WORK, _SECOND_PENALTY_WORK = 3e7, 1e7
_CENTERS_OF_A_CLASS = 20  # with fewer, `auto` does not try a kernel
_CENTERS = 16_000
_FEW_SHOT_ROWS = 20  # of a class
_KERNEL_NUMBERS = 2_500_000  # in the centres and the weights
# What a pair of classes takes on a quick processor, however few its rows are.
_PAIR_SECONDS = {"least_squares": 5e-5, "perceptron": 5e-5, "logistic": 4e-4, "svm": 2e-4}
_OPTIONS = ("rule", "basis", "degree", "penalty")

Solver = Callable[[Floats, Indices, float, Problem], Floats]


def _fit(solver: Solver, default_penalty: float, problem: Problem) -> dict[str, Any]:
    options = problem.options
    rule = options.rule or ("two_class" if len(problem.classes) == 2 else "argmax")
    penalty = default_penalty if options.penalty is None else options.penalty
    basis, terms = expand(problem)
    design, center, factor = _standardise(terms, problem, basis)
    del terms  # as large as the table, and the solver needs the room
    weights = _functions(solver, design, rule, penalty, problem)
    slopes = weights[:, :-1] * factor
    linked = options.method == "logistic" and rule in ("two_class", "argmax")
    return {
        "kind": "linear",
        "rule": rule,
        **({"link": "logistic"} if linked else {}),
        **({"basis": basis} if basis else {}),
        "weights": np.column_stack([slopes, weights[:, -1] - slopes @ center]) + 0.0,
    }


def _standardise(
    terms: Floats, problem: Problem, basis: dict[str, Any] | None
) -> tuple[Floats, Floats, Floats]:
    """(terms − center) × factor. Solving on this makes the penalty independent of units.

    Terms that are not the dataset's own values may be overwritten.
    """
    low, high, center, deviation = column_statistics(terms)
    factor = 1 / deviation
    if basis is None:
        factor[problem.indicators] = 1  # or the rarest category would be the least penalised
    elif basis["type"] == "rbf":
        factor[:] = 1
    else:
        factor[high - low <= 1e-14 * np.maximum(high, -low)] = 0  # constant but for rounding
    factor[low == high] = 0
    is_spare = terms.flags.carray and not problem.data.shares_memory(terms)
    design = terms if is_spare else np.empty(terms.shape)

    def standardise(rows: slice) -> None:
        block = np.subtract(terms[rows], center, out=design[rows])
        block *= factor

    run_blocks(standardise, len(terms), max(1, _BLOCK_CELLS // terms.shape[1]))
    return design, center, factor


def _functions(
    solver: Solver, design: Floats, rule: str, penalty: float, problem: Problem
) -> Floats:
    labels, count, method = problem.labels, len(problem.classes), problem.options.method

    def of_pair(pair: tuple[int, int]) -> Floats:
        # In the table's order, so that the names of the classes cannot affect a perceptron.
        rows = np.sort(np.concatenate([problem.members[index] for index in pair]))
        return solver(design[rows], (labels[rows] == pair[1]).astype(np.intp), penalty, problem)

    if count == 2:
        single = solver(design, labels, penalty, problem)
        weights = single if rule in ("two_class", "pairwise") else np.vstack([single, -single]) / 2
    elif rule == "pairwise":
        _check_pairs(count * (count - 1) // 2, design.shape[1], problem)
        weights = np.vstack(
            solve_each(
                of_pair, list(combinations(range(count), 2)), problem, 2 * design.size // count
            )
        )
    else:
        weights = solver(design, labels, penalty, problem)
    if method == "perceptron":
        if rule == "argmax" and count > 2:
            return perceptron.for_argmax(design, labels, weights, penalty, problem)
        if not _all_claimed(design, weights, rule, problem):
            problem.note(perceptron.NOT_SEPARATED)
    return weights


def _check_pairs(pairs: int, width: int, problem: Problem) -> None:
    """Refuse at once what would only run into the time limit."""
    options, hint = problem.options, "Use the rule argmax"
    problem.limits.check("cells", pairs * width, "weights", hint)
    seconds = pairs * _PAIR_SECONDS[options.method] * (1 + options.folds)
    what = f"seconds, which {pairs:,} pairs of classes would take at least,"
    problem.limits.check("fit_seconds", seconds, what, hint)


def _all_claimed(design: Floats, weights: Floats, rule: str, problem: Problem) -> bool:
    """Whether every row is on its own side of every function that concerns it."""
    count = len(problem.classes)
    sides = iter(2 * np.eye(count) - 1)
    if rule in ("two_class", "pairwise"):
        first, second = np.triu_indices(count, 1)
        sides = (1.0 * (first == index) - (second == index) for index in range(count))
    return all(
        (hyperplanes.scores(design[rows], weights[side != 0]).T * side[side != 0] > 0).all()
        for rows, side in zip(problem.members, sides, strict=True)
    )


def _fit_kernel(problem: Problem) -> dict[str, Any]:
    from decisor.models.linear.kernel_fitting import fit_kernel  # imports SciPy

    return fit_kernel(problem, _most_centers(problem.encoder.width, len(problem.classes)))


def _most_centers(width: int, classes: int) -> int:
    """Fewer than `_CENTERS` where the document would be too large."""
    return min(_CENTERS, max(1000, _KERNEL_NUMBERS // (width + classes)))


def _calibrated(fields: dict[str, Any], calibration: Calibration) -> dict[str, Any]:
    factor, biases = calibration
    weights = factor * fields["weights"]
    weights[:, -1] += biases[0] - biases[1] if fields["rule"] == "two_class" else biases
    return fields | {"link": "logistic", "weights": weights}


def _logistic_candidates(data: DataShape) -> Candidates:
    rows = max(data.rows, data.all_rows / 10)  # the last fit may take ten times as long as a fold
    work = rows * data.classes * (data.width + 30)
    if not data.has_text and work <= _LOGISTIC_WORK * data.seconds:
        yield 10, {}
        if work <= _SECOND_PENALTY_WORK * data.seconds:
            yield 11, {"penalty": 20}
    elif _is_few_shot(data):
        yield 10, {}


def _is_few_shot(data: DataShape) -> bool:
    """On the embeddings of a few examples, logistic regression is more accurate than an SVM."""
    return data.has_embeddings and data.rows < _FEW_SHOT_ROWS * data.classes


def _kernel_candidates(data: DataShape) -> Candidates:
    most = _most_centers(data.width, data.classes)
    if most < _CENTERS_OF_A_CLASS * data.classes:
        return
    # The time to fit it grows with the square of the centres.
    affordable = max(int(_CENTERS * math.sqrt(data.seconds / DEFAULT_SECONDS)), 500)
    own: dict[str, Any] = {"centers": affordable} if affordable < min(most, data.all_rows) else {}
    yield 210, own
    if data.shares_units:
        yield 211, own | {"scale": False}


METHODS = (
    Method(
        "least_squares",
        "linear, by regression",
        partial(_fit, hyperplanes.least_squares, 0.0),
        _OPTIONS,
    ),
    Method(
        "perceptron",
        "linear, for separable classes",
        partial(_fit, perceptron.perceptron, 0.0),
        _OPTIONS,
    ),
    Method(
        "logistic",
        "linear, with probabilities",
        partial(_fit, logistic, 1.0),
        _OPTIONS,
        _logistic_candidates,
        calibrated=_calibrated,
        has_probabilities=True,
    ),
    Method(
        "svm",
        "linear, widest margin",
        partial(_fit, svm, 1.0),
        _OPTIONS,
        lambda data: [(15, {})] if data.has_text and not _is_few_shot(data) else [],
        calibrated=_calibrated,
    ),
    Method(
        "kernel",
        "smooth boundaries, from similarity to the training rows",
        _fit_kernel,
        ("centers", "learn_metric", "penalty"),
        _kernel_candidates,
        calibrated=_calibrated,
        has_probabilities=True,
    ),
)
