"""Linear methods on sparse rows, which a model with text has."""

from typing import Any

import numpy as np

from decisor.engine.scorer import Block
from decisor.engine.sparse import SparseRows, side_by_side
from decisor.features.encoder import Encoder
from decisor.fields import refuse_option
from decisor.models.linear.class_names import with_class_names
from decisor.models.problem import Problem
from decisor.table import Floats, Indices

# Each method's loss in `dual_loops`, its default penalty, and the violation at which it stops.
_SETTINGS = {"svm": (0, 1.0, 0.02), "least_squares": (1, 1.0, 0.02), "logistic": (2, 0.02, 0.002)}
_EMBEDDING_PENALTIES = {"svm": 2.0, "least_squares": 2.0, "logistic": 0.2}  # the rows are longer
_LEAST_PENALTY = 1e-3  # the dual problem needs one
_MIN_STEPS, _MAX_EPOCHS = 20_000, 200
_SMALLEST_WEIGHT = 0.002  # of the largest; an n-gram's smaller weights are pruned to zero


def fit_sparse_linear(problem: Problem) -> dict[str, Any]:
    options, classes = problem.options, len(problem.classes)
    rule = options.rule or ("two_class" if classes == 2 else "argmax")
    _check_options(problem, rule)
    block, labels = with_class_names(problem)
    rows, center, factor = _standardised(block, problem.encoder)
    weights = _solve(rows, labels, problem)
    slopes, offsets = weights[:, :-1] * factor, weights[:, -1]
    ngrams = weights[:, problem.encoder.sparse_columns]
    ngrams[abs(ngrams) < _SMALLEST_WEIGHT * abs(ngrams).max(initial=0)] = 0
    slopes[:, problem.encoder.sparse_columns] = ngrams.round(6)
    weights = np.column_stack([slopes, offsets - slopes @ center]) + 0.0
    if classes == 2 and rule in ("two_class", "pairwise"):
        weights = weights[:1] - weights[1:] if options.method == "logistic" else weights[:1]
    link = {"link": "logistic"} if options.method == "logistic" and rule != "pairwise" else {}
    return {"kind": "linear", "rule": rule, **link, "weights": weights}


def _check_options(problem: Problem, rule: str) -> None:
    options = problem.options
    if options.basis or (options.degree or 1) > 1:
        detail = "A basis cannot be used with text. Leave it out, or ignore the text columns."
        refuse_option("basis" if options.basis else "degree", detail)
    if rule == "pairwise" and len(problem.classes) > 2:
        refuse_option("rule", "`pairwise` cannot be used with text. Use argmax.")
    if rule == "one_vs_rest" and options.method == "logistic":
        refuse_option("rule", "With text, `one_vs_rest` needs the method svm or least_squares.")


def _standardised(block: Block, encoder: Encoder) -> tuple[SparseRows, Floats, Floats]:
    """The rows with their numbers as (x − center) × factor, and a last column of ones.

    A text's columns have a norm near 1 together. The numbers of one feature get the same.
    """
    center, factor = np.zeros(encoder.width), np.ones(encoder.width)
    owners = np.array(encoder.numeric_at, np.intp)
    is_text = np.array([feature.type == "text" for feature in encoder.features])[owners]
    spread = block.x.std(axis=0) * np.sqrt(np.bincount(owners)[owners])
    mean = np.where(is_text, 0, block.x.mean(axis=0))
    scaling = np.where(is_text, 1, np.divide(1, spread, np.zeros(len(spread)), where=spread > 0))
    center[encoder.numeric_columns], factor[encoder.numeric_columns] = mean, scaling
    block.x = (block.x - mean) * scaling
    if block.sparse is None:  # the texts have embeddings and no n-grams
        block.sparse = SparseRows.from_dense(block.x[:, :0])
    ones = SparseRows.from_dense(np.ones((len(block.x), 1)))
    return side_by_side([encoder.as_sparse(block), ones]), center, factor


def _solve(rows: SparseRows, labels: Indices, problem: Problem) -> Floats:
    """Weights (classes × columns). The free term is penalised like the others."""
    from decisor.models.linear import dual_loops

    options, classes = problem.options, len(problem.classes)
    loss, penalty, tolerance = _SETTINGS[options.method]
    penalty = _EMBEDDING_PENALTIES[options.method] if options.encoder else penalty
    penalty = penalty if options.penalty is None else max(options.penalty, _LEAST_PENALTY)
    problem.limits.check("cells", classes * max(rows.shape), "weights", "Use fewer classes")
    duals = np.zeros((len(rows), classes))
    if loss == dual_loops.SOFTMAX:
        duals[np.arange(len(rows)), labels] = 1
        penalty *= 2 if classes == 2 else 1  # it is meant for the two functions' difference
    weights = np.zeros((rows.width, classes if classes < 4 else -(-classes // 8) * 8), np.float32)
    arrays = rows.starts, rows.columns, rows.values.astype(np.float32), labels
    random = np.random.default_rng(options.seed)
    for done in range(1, _MAX_EPOCHS + 1):
        order = random.permutation(len(rows))
        violation = dual_loops.epoch(*arrays, order, loss, penalty, weights, duals)
        if violation < tolerance and (done * len(rows) > _MIN_STEPS or violation < tolerance / 20):
            break
    if violation >= tolerance:
        problem.note("The solver stopped before it converged. A larger penalty may help.")
    return weights[:, :classes].T.astype(np.float64, order="C")
