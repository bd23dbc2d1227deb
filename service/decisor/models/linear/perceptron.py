"""The perceptron: hyperplanes that separate the rows if it finds some, or else averaged ones."""

import math

import numpy as np

from decisor.engine.parallel import threads
from decisor.models.linear import hyperplanes
from decisor.models.problem import Problem, parallel_map
from decisor.table import Floats, Indices

NOT_SEPARATED = (
    "The perceptron did not converge: it found no hyperplanes that separate the classes, so its "
    "weights were averaged. logistic and svm suit classes that overlap."
)
_CELLS = 20_000_000  # that a function may visit, over all its passes
_AVERAGED_PASSES = 20
_MOST_AT_ONCE = 128  # functions; their weights stay in the processor's cache


def perceptron(design: Floats, labels: Indices, penalty: float, problem: Problem) -> Floats:
    """Each class against the rest. No function depends on those that share its passes."""
    functions = hyperplanes.function_count(labels)
    parts = min(functions, max(threads(), math.ceil(functions / _MOST_AT_ONCE)))
    return np.vstack(
        parallel_map(
            lambda owners: _train(design, labels, owners, False, penalty, problem.options.seed),
            np.array_split(np.arange(functions), parts),
            design.size,
        )
    )


def for_argmax(
    design: Floats, labels: Indices, separate: Floats, penalty: float, problem: Problem
) -> Floats:
    """`argmax` can separate classes that no one hyperplane cuts from the rest.

    So if the `separate` hyperplanes make errors, the classes are also trained together.
    """
    best, errors = separate, hyperplanes.count_errors(design, labels, separate)
    if errors and len(design) * separate.size <= _CELLS:
        joint = _train(design, labels, np.arange(len(best)), True, penalty, problem.options.seed)
        if (fewer := hyperplanes.count_errors(design, labels, joint)) < errors:
            best, errors = joint, fewer
    if errors:
        problem.note(NOT_SEPARATED)
    return best


def _train(
    design: Floats, labels: Indices, owners: Indices, is_joint: bool, penalty: float, seed: int
) -> Floats:
    from decisor.models.linear.perceptron_loop import epoch

    rows, random = len(design), np.random.default_rng(seed)
    design, labels = np.ascontiguousarray(design), labels.astype(np.intp, copy=False)
    decay = 1 - min(penalty / rows, 0.5)

    def run(passes: int, owners: Indices, weights: Floats) -> Floats:
        """Gives the mean of the weights over these passes."""
        totals = np.zeros_like(weights)
        for left in reversed(range(passes)):
            arguments = design, labels, random.permutation(rows), owners, is_joint, decay
            if not epoch(*arguments, weights, totals) and not penalty:
                totals += left * rows * weights  # they would never change again
                break
        return totals / (passes * rows)

    def errors(owners: Indices, weights: Floats) -> Floats:
        if is_joint:
            return np.full(len(owners), hyperplanes.count_errors(design, labels, weights.T), float)

        def wrong(block: slice) -> Floats:
            values = hyperplanes.scores(design[block], weights.T)
            np.negative(values, out=values, where=labels[block] == owners[:, None])
            return np.array(np.count_nonzero(values >= 0, axis=1), float)

        return hyperplanes.sum_over_blocks(wrong, rows, max(weights.shape))

    most = int(np.clip(_CELLS // (design.size + 20 * rows), 5, 3000))
    latest, done = np.zeros((design.shape[1] + 1, len(owners))), min(most, _AVERAGED_PASSES)
    best = run(done, owners, latest)
    # Far from separable, more passes would only cost time.
    wrong = errors(owners, best)
    hopeful = np.flatnonzero((wrong > 0) & (wrong < max(0.03 * rows, 20)))
    for passes in sorted({min(most, 100), most}):
        if not hopeful.size:
            break
        weights = latest.take(hopeful, axis=1)
        if passes > done:
            run(passes - done, owners[hopeful], weights)
        latest[:, hopeful], done = weights, passes
        separates = errors(owners[hopeful], weights) == 0
        best[:, hopeful[separates]] = weights[:, separates]
        hopeful = hopeful[~separates]
    return best.T
