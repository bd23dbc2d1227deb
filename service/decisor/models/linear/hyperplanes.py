"""Four ways to find separating hyperplanes.

Each takes standardised columns and labels 0, 1, …, and gives rows of weights with the intercept
last. For two labels that is one row, positive on the side of label 0.
"""

from typing import Any

import numpy as np

from decisor.models.problem import Problem
from decisor.table import Floats, Indices

NOT_SEPARATED = (
    "The perceptron did not converge: it found no hyperplanes that separate the classes, so its "
    "weights were averaged. logistic and svm suit classes that overlap."
)
_LARGE_CELLS = 1_000_000  # from here on, sampling error is far above scikit-learn's tolerance
_HARD_MARGIN = 1e-6  # used in place of penalty=0, because an SVM needs some penalty
_PERCEPTRON_CELLS = 20_000_000  # the cells that a perceptron may visit, over all its passes


def scores(design: Floats, weights: Floats) -> Floats:
    return design @ weights[:, :-1].T + weights[:, -1]


def least_squares(design: Floats, labels: Indices, penalty: float, _: Problem) -> Floats:
    """Regression on targets of +1 for the class and −1 for the rest; minimum norm if not unique."""
    functions = 1 if labels.max() == 1 else labels.max() + 1
    targets = np.where(labels[:, None] == np.arange(functions), 1.0, -1.0)
    center, mean_target = design.mean(axis=0), targets.mean(axis=0)
    axes, squares = _principal(design, center)
    slopes = (targets - mean_target).T @ design @ axes / (squares + penalty) @ axes.T
    return np.column_stack([slopes, mean_target - slopes @ center])


def _principal(design: Floats, center: Floats) -> tuple[Floats, Floats]:
    """The directions in which the rows vary, and the sum of squares along each."""
    rows, width = design.shape
    if design.size > _LARGE_CELLS / 10 and rows > width:
        squares, axes = np.linalg.eigh(design.T @ design - rows * np.outer(center, center))
    else:
        _, lengths, transposed = np.linalg.svd(design - center, full_matrices=False)
        squares, axes = lengths**2, transposed.T
    varying = squares > max(1e-13 * squares.max(), 1e-20 * rows)
    return axes[:, varying], squares[varying]


def logistic(design: Floats, labels: Indices, penalty: float, problem: Problem) -> Floats:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(
        C=1 / penalty if penalty else np.inf, tol=_tolerance(design), max_iter=1000
    )
    if penalty or not np.ptp(design, axis=0).any():
        return _weights(model.fit(design, labels))
    # With no penalty the answer is the same in any coordinates, and L-BFGS is quickest in these.
    center = design.mean(axis=0)
    axes, squares = _principal(design, center)
    whitening = axes / np.sqrt(squares / len(design))
    white = design @ whitening - center @ whitening
    weights = _weights(model.fit(white, labels))
    if (model.predict(white) == labels).all():
        problem.note(
            "The classes can be separated, so with penalty=0 the weights do not converge and the "
            "probabilities are overconfident. A penalty above 0 prevents this."
        )
    slopes = weights[:, :-1] @ whitening.T
    return np.column_stack([slopes, weights[:, -1] - slopes @ center])


def svm(design: Floats, labels: Indices, penalty: float, _: Problem) -> Floats:
    from sklearn.svm import LinearSVC

    # The primal solver draws no random numbers. Scaling weakens its penalty on the intercept.
    model = LinearSVC(
        C=1 / max(penalty, _HARD_MARGIN),
        dual=False,
        tol=_tolerance(design),
        intercept_scaling=1 if design.size > _LARGE_CELLS else 10,
    )
    return _weights(model.fit(design, labels))


def perceptron(design: Floats, labels: Indices, penalty: float, problem: Problem) -> Floats:
    return _weights(_passes(design, labels, penalty, problem, intercept=True))


def joint_perceptron(
    design: Floats, labels: Indices, separate: Floats, penalty: float, problem: Problem
) -> Floats:
    """Weights for `argmax`, which can separate classes that no one hyperplane cuts from the rest.

    If the `separate` hyperplanes make errors, Kesler's construction turns "my class scores above
    each other" into one two-class problem.
    """
    from scipy import sparse

    def errors(weights: Floats) -> int:
        return int((scores(design, weights).argmax(axis=1) != labels).sum())

    count, width = separate.shape
    best = separate
    if errors(best) and 2 * (count - 1) * len(design) * width <= _PERCEPTRON_CELLS / 5:
        # The classes go in order of appearance, so that their names cannot affect the result.
        order = np.argsort(np.unique(labels, return_index=True)[1])
        rows, places = np.nonzero(labels[:, None] != order)
        others = order[places]
        flipped = np.arange(len(rows)) % 2  # the solver wants two labels, so half are negated
        points = np.column_stack([design, np.ones(len(design))])[rows] * (1 - 2 * flipped)[:, None]
        blocks = np.column_stack([labels[rows], others])[:, :, None] * width + np.arange(width)
        starts = np.arange(0, blocks.size + 1, 2 * width, dtype=np.int32)
        parts = np.hstack([points, -points]).ravel(), blocks.ravel().astype(np.int32), starts
        joined = sparse.csr_array(parts, shape=(len(rows), count * width))
        model = _passes(joined, flipped, penalty, problem, intercept=False)
        best = min(best, -model.coef_.reshape(count, width), key=errors)
    if errors(best):
        problem.note(NOT_SEPARATED)
    return best


def _passes(design: Any, labels: Indices, penalty: float, problem: Problem, intercept: bool) -> Any:
    """A perceptron that separates the rows if one is found in time, or else an averaged one."""
    from sklearn.linear_model import SGDClassifier

    def run(passes: int, average: bool) -> tuple[Any, float]:
        model = SGDClassifier(
            "perceptron",
            penalty="l2" if penalty else None,
            alpha=min(penalty / len(labels), 0.5),
            fit_intercept=intercept,
            learning_rate="constant",
            eta0=1,
            max_iter=passes,
            tol=None,
            average=average,
            random_state=problem.options.seed,
        ).fit(design, labels)
        return model, float((model.decision_function(design) * (2 * labels - 1) <= 0).mean())

    most = int(np.clip(_PERCEPTRON_CELLS // (design.size + 20 * len(labels)), 5, 3000))
    averaged, errors = run(min(most, 20), average=True)
    # Far from separable, more passes would only cost time.
    if errors and (errors < 0.03 or errors * len(labels) < 20):
        for passes in sorted({min(most, 100), most}):
            model, left = run(passes, average=False)
            if not left:
                return model
    return averaged


def _tolerance(design: Floats) -> float:
    return 1e-4 if design.size > _LARGE_CELLS else 1e-6


def _weights(model: Any) -> Floats:
    weights = np.column_stack([model.coef_, model.intercept_])
    return -weights if len(weights) == 1 else weights
