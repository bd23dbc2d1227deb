"""The Bayes methods, which estimate each class's likelihood and prior."""

from functools import partial
from typing import Any

import numpy as np

from decisor.errors import excerpt
from decisor.features.dataset import unfit
from decisor.fields import refuse_option
from decisor.models.bayes.likelihood_document import check_factoring
from decisor.models.bayes.moments import class_moments, pooled_covariance, regularised
from decisor.models.bayes.wide import wide_likelihood
from decisor.models.calibration import Calibration
from decisor.models.method import DataShape, Method
from decisor.models.problem import Problem
from decisor.models.solvers import canonical_columns, count_distinct, solve_each_class
from decisor.table import Floats

_NGRAM_WEIGHT = 100  # the values of n-grams are far below 1, which Laplace smoothing would swamp
_COMPONENTS = 2
_COVARIANCE_COLUMNS = 1_000  # `auto` tries no covariance on a table that is wider and longer
_FEW_COLUMNS = 20  # nor does it take this few columns for counts
_RIDGE = 1e-6  # in pooled variances; it keeps EM stable, and is subtracted afterwards


def _fit_lda(problem: Problem) -> dict[str, Any]:
    if wide := wide_likelihood(problem, is_shared=True):
        return _bayes(problem, **wide)
    moments = class_moments(problem, 1)
    covariance = _symmetric(pooled_covariance(moments, problem)[0])
    return _bayes(problem, type="gaussian", means=moments.means, covariance=covariance)


def _fit_qda(problem: Problem) -> dict[str, Any]:
    if wide := wide_likelihood(problem, is_shared=False):
        return _bayes(problem, **wide)
    moments = class_moments(problem, len(problem.classes))
    pooled, filler = pooled_covariance(moments, problem)
    estimates = [
        regularised(scatter / max(count - 1, 1), count, pooled, filler, problem)
        for scatter, count in zip(moments.scatters, moments.counts, strict=True)
    ]
    if blended := [index for index, (_, singular) in enumerate(estimates) if singular]:
        problem.note(
            f"The covariance of {problem.named(blended)} is singular (too few rows, or a "
            "column with no variance there), so it was blended with the pooled covariance."
        )
    covariances = _symmetric(np.array([covariance for covariance, _ in estimates]))
    return _bayes(problem, type="gaussian", means=moments.means, covariances=covariances)


def _fit_naive_bayes(problem: Problem) -> dict[str, Any]:
    moments = class_moments(problem)
    counts, amount = moments.counts[:, None], problem.options.shrinkage or 0
    variances = (1 - amount) * moments.squares / counts + amount * moments.variances
    borrowed = (variances == 0) & ~problem.indicators
    variances = np.where(borrowed, moments.variances / counts, variances)
    variances[:, moments.constant] = moments.variances[moments.constant]
    borrowed[:, moments.constant] = False
    if borrowed.any():
        problem.note(
            f"Some columns are constant inside {problem.named(np.flatnonzero(borrowed.any(1)))}. "
            "There they got the pooled variance, divided by the class's rows."
        )
    if not problem.indicators.any():
        return _bayes(problem, type="gaussian", means=moments.means, variances=variances)
    features: list[dict[str, Any]] = []
    for span, is_coded in problem.encoder.variables:
        means = moments.means[:, span]
        if is_coded:
            tallies = np.round(means * counts)
            features.append({"type": "categorical", "probabilities": _smoothed(tallies, amount)})
        else:
            column = variances[:, span.start].tolist()
            features.append(
                {"type": "gaussian", "means": means[:, 0].tolist(), "variances": column}
            )
    return _bayes(problem, type="naive", features=features)


def fit_multinomial(problem: Problem) -> dict[str, Any]:
    if problem.options.encoder:
        detail = "multinomial needs counts, not embeddings. Send encoder=null, or use logistic."
        refuse_option("encoder", detail)
    if problem.encoder.is_sparse:
        lows, tallies = _sparse_tallies(problem)
    else:
        lows, tallies = np.swapaxes(problem.per_class(lambda x: (x.min(0), x.sum(0))), 0, 1)
    for name, span in zip(problem.encoder.names, problem.spans, strict=True):
        if lows[:, span].min() < 0:
            raise unfit(
                f"multinomial is for counts, but column {excerpt(name)} has negative values. "
                "Use naive_bayes, or ignore the column."
            )
    probabilities = _smoothed(tallies, problem.options.shrinkage or 0)
    return _bayes(problem, type="multinomial", probabilities=probabilities)


def _sparse_tallies(problem: Problem) -> tuple[Floats, Floats]:
    """Each column's least value, and its sum in each class, scaled up for the smoothing."""
    encoder, classes = problem.encoder, len(problem.classes)
    problem.limits.check("cells", classes * encoder.width, "probabilities", "Use fewer classes")
    block = encoder.encode_coded(problem.data.samples(encoder))
    rows, lows = encoder.as_sparse(block), np.zeros((1, encoder.width))
    lows[0, encoder.numeric_columns] = block.x.min(axis=0)
    cells = problem.labels[rows.rows] * encoder.width + rows.columns
    tallies = np.bincount(cells, rows.values, classes * encoder.width).reshape(classes, -1)
    return lows, _NGRAM_WEIGHT * tallies.astype(np.float64)


def _fit_mixture(problem: Problem) -> dict[str, Any]:
    """scikit-learn's EM finds each class's components. Their covariances are repaired as in QDA."""
    from sklearn.mixture import GaussianMixture

    wanted, seed = problem.options.components or _COMPONENTS, problem.options.seed
    if wide := wide_likelihood(problem, is_shared=False):
        if wanted > 1:
            problem.note(f"There are too few rows for {wanted} components, so each class has one.")
        return _bayes(problem, **wide)
    moments = class_moments(problem, len(problem.classes))
    pooled, filler = pooled_covariance(moments, problem)
    units = np.outer(moments.units, moments.units)
    sizes = np.clip(moments.counts // (moments.varying_columns + 1), 1, wanted)
    entries = int(sizes.sum()) * pooled.size
    problem.limits.check("cells", entries, "covariance entries", "Ask for fewer components")
    check_factoring(int(sizes.sum()), len(pooled), problem.limits, "Ask for fewer components")

    def component(weight: float, mean: Floats, covariance: Floats, rows: float) -> dict[str, Any]:
        covariance = _symmetric(regularised(covariance, rows, pooled, filler, problem)[0])
        return {"weight": float(weight), "mean": mean.tolist(), "covariance": covariance}

    def mixture(index: int) -> list[dict[str, Any]]:
        rows, mean = problem.rows_of(index), moments.means[index]
        size = count_distinct(rows, sizes[index])
        if size == 1:
            return [component(1, mean, moments.scatters[index] / max(len(rows) - 1, 1), len(rows))]
        model = GaussianMixture(size, reg_covar=_RIDGE, random_state=seed)
        standardised = (rows - mean) / moments.units
        order = canonical_columns(standardised)
        model.fit(standardised.take(order, axis=1))
        back = np.argsort(order)
        covariances = model.covariances_[:, back][:, :, back] - _RIDGE * np.eye(len(pooled))
        for covariance in covariances:
            collapsed = np.diag(covariance) < 1e-6 * _RIDGE
            covariance[collapsed] = covariance[:, collapsed] = 0
        centers = mean + model.means_[:, back] * moments.units
        parts = model.weights_, centers, covariances * units, model.weights_ * len(rows)
        return list(map(component, *parts))

    components = solve_each_class(mixture, problem)
    if short := [index for index, parts in enumerate(components) if len(parts) < wanted]:
        problem.note(f"There are too few rows for {wanted} components in {problem.named(short)}.")
    return _bayes(problem, type="mixture", components=components)


def _bayes(problem: Problem, **likelihood: Any) -> dict[str, Any]:
    given = problem.options.priors
    priors = (problem.counts / len(problem.labels) if given is None else given).tolist()
    return {"kind": "bayes", "priors": priors, "likelihood": likelihood}


def _smoothed(tallies: Floats, shrinkage: float) -> Floats:
    """Each class's frequencies with Laplace smoothing, shrunk towards those of all classes."""
    own, overall = tallies + 1, tallies.sum(axis=0) + 1
    shares: Floats = own / own.sum(axis=1, keepdims=True)
    return (1 - shrinkage) * shares + shrinkage * overall / overall.sum()  # type: ignore[no-any-return]


def _symmetric(matrices: Floats) -> Floats:
    return (matrices + matrices.swapaxes(-1, -2)) / 2


def _suits_qda(data: DataShape) -> bool:
    """Whether an average class has rows enough for a covariance of its own."""
    return data.width <= _COVARIANCE_COLUMNS / 10 and data.rows > data.classes * data.width


def _calibrated(fields: dict[str, Any], calibration: Calibration) -> dict[str, Any]:
    """The priors stay as they are, so the calibration must have no biases of its own."""
    return fields | {"temperature": 1 / calibration.factor}


_method = partial(
    Method,
    options=("priors", "shrinkage"),
    calibrated=_calibrated,
    has_probabilities=True,
    has_distance=True,
)
METHODS = (
    _method(
        "lda",
        "Gaussians with one covariance",
        _fit_lda,
        candidates=lambda data: (
            [(20, {})] if min(data.all_rows, data.width) <= _COVARIANCE_COLUMNS else []
        ),
    ),
    _method(
        "qda",
        "Gaussians with a covariance each",
        _fit_qda,
        candidates=lambda data: [(40, {})] if _suits_qda(data) else [],
    ),
    _method(
        "naive_bayes", "independent features", _fit_naive_bayes, candidates=lambda _: [(30, {})]
    ),
    _method(
        "mixture",
        "several Gaussians for each class",
        _fit_mixture,
        options=("priors", "shrinkage", "components"),
        candidates=lambda data: [(110, {})] if data.needs_bayes and _suits_qda(data) else [],
    ),
    _method(
        "multinomial",
        "for counts",
        fit_multinomial,
        candidates=lambda data: (
            [(50, {})] if data.may_be_counts and data.width > _FEW_COLUMNS else []
        ),
        has_distance=False,
        scales=False,
    ),
)
