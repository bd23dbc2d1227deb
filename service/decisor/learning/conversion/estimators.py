"""Each supported estimator as the fields of a document.

An estimator keeps its own kind where the pipeline only encodes. Where the pipeline does more, its
scores are still polynomials in the encoded columns, so it becomes a linear model with a basis.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from decisor.learning.conversion.columns import (
    Column,
    Inputs,
    Monomial,
    Plain,
    Polynomial,
    coefficients,
    refusal,
)
from decisor.learning.conversion.steps import kind_of, plain
from decisor.table.base import Floats

Fields: TypeAlias = dict[str, Any]
_LOGISTIC = {"link": "logistic"}
_MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
_METRICS = {name: name for name in ("euclidean", "manhattan", "chebyshev", "cosine")} | {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
}


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=np.float64)


def _numbers(columns: list[Column], inputs: Inputs) -> list[Polynomial]:
    return [inputs.as_number(column) for column in columns]


def _order(columns: list[Polynomial], inputs: Inputs) -> list[int] | None:
    """Which column each encoded column is, if the two are the same but for their order."""
    places = inputs.places(columns)
    if places is None or len(places) != len(inputs.layout()):
        return None
    return sorted(range(len(places)), key=places.__getitem__)


def _planes(slopes: Floats, offsets: Any, columns: list[Polynomial], inputs: Inputs) -> Fields:
    monomials, matrix = coefficients(columns)
    weights = slopes @ matrix
    weights[:, 0] += offsets
    return {"kind": "linear", "rule": "argmax"} | inputs.functions(monomials, weights)


def _quadrics(
    means: Floats,
    precisions: Sequence[Floats],
    offsets: Floats,
    columns: list[Polynomial],
    inputs: Inputs,
) -> Fields:
    """Scores offset − (x − mean)ᵀ precision (x − mean) / 2, multiplied out."""
    monomials, matrix = coefficients(columns)
    weights: dict[Monomial, Floats] = defaultdict(lambda: np.zeros(len(means)))
    weights[()] += offsets
    for index, (mean, precision) in enumerate(zip(means, precisions, strict=True)):
        centered = matrix.copy()
        centered[:, 0] -= mean
        form = centered.T @ precision @ centered
        for i, j in np.argwhere(form).tolist():
            weights[tuple(sorted(monomials[i] + monomials[j]))][index] -= form[i, j] / 2
    table = np.column_stack(list(weights.values()))
    table[:, np.ptp(table, axis=0) == 0] = 0  # what every class shares decides nothing
    return {"kind": "linear", "rule": "argmax"} | inputs.functions(list(weights), table)


def _linear(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    if hasattr(model, "_label_binarizer") and model._label_binarizer.y_type_.startswith("multil"):
        raise refusal(f"A multi-label {kind_of(model)}")
    slopes, offsets = np.atleast_2d(_dense(model.coef_)), _dense(model.intercept_)
    two = len(model.classes_) == 2
    sign = -1 if two else 1  # scikit-learn's positive side is the second class
    fields = _planes(sign * slopes, sign * offsets, _numbers(columns, inputs), inputs)
    logistic = kind_of(model).startswith(("LogisticRegression", "LinearDiscriminantAnalysis")) or (
        two and getattr(model, "loss", None) == "log_loss"
    )
    return fields | ({"rule": "two_class"} if two else {}) | (_LOGISTIC if logistic else {})


def _pairwise(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    if model.kernel != "linear" or model.break_ties:
        raise refusal(f"{kind_of(model)} with break_ties or a kernel other than 'linear'")
    return _linear(model, columns, inputs) | {
        "rule": "pairwise" if len(model.classes_) > 2 else "two_class"
    }


def _qda(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    numbers, means = _numbers(columns, inputs), _dense(model.means_)
    parts = [(_dense(r), _dense(s)) for r, s in zip(model.rotations_, model.scalings_, strict=True)]
    order = _order(numbers, inputs)
    if order is None or any(len(spread) < len(numbers) for _, spread in parts):
        offsets = np.log(model.priors_) - [np.log(spread).sum() / 2 for _, spread in parts]
        precisions = [axes / spread @ axes.T for axes, spread in parts]
        return _quadrics(means, precisions, offsets, numbers, inputs) | _LOGISTIC
    roots = [axes[order] * np.sqrt(spread) for axes, spread in parts]
    covariances = np.array([root @ root.T for root in roots])
    return _bayes(model.priors_, type="gaussian", means=means[:, order], covariances=covariances)


def _gaussian_nb(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    numbers, means, variances = _numbers(columns, inputs), _dense(model.theta_), _dense(model.var_)
    order = _order(numbers, inputs)
    if order is None:
        offsets = np.log(model.class_prior_) - np.log(variances).sum(axis=1) / 2
        precisions = [np.diag(1 / row) for row in variances]
        return _quadrics(means, precisions, offsets, numbers, inputs) | _LOGISTIC
    return _bayes(
        model.class_prior_, type="gaussian", means=means[:, order], variances=variances[:, order]
    )


def _bayes(priors: Any, **likelihood: Any) -> Fields:
    priors = _dense(priors)
    return {"kind": "bayes", "priors": (priors / priors.sum()).tolist(), "likelihood": likelihood}


def _logs(model: Any, logs: Any) -> Floats:
    if not np.isfinite(logs).all():
        raise refusal(f"{kind_of(model)} with probabilities of 0 or 1", "Fit it with alpha > 0.")
    return _dense(logs)


def _multinomial_nb(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    numbers, logs = _numbers(columns, inputs), _logs(model, model.feature_log_prob_)
    order = _order(numbers, inputs)
    if order is None or any(feature.get("center") for feature in inputs.used.values()):
        return _planes(logs, model.class_log_prior_, numbers, inputs) | _LOGISTIC
    priors = np.exp(model.class_log_prior_)
    return _bayes(priors, type="multinomial", probabilities=np.exp(logs[:, order]))


def _complement_nb(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    logs = _logs(model, model.feature_log_prob_)
    return _planes(logs, 0.0, _numbers(columns, inputs), inputs) | _LOGISTIC


def _bernoulli_nb(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    present = _logs(model, model.feature_log_prob_)
    with np.errstate(divide="ignore"):
        absent = _logs(model, np.log1p(-np.exp(present)))
    slopes, offsets = present - absent, model.class_log_prior_ + absent.sum(axis=1)
    numbers = _numbers(columns, inputs)
    if model.binarize is None or (0 <= model.binarize < 1 and _are_binary(numbers, inputs)):
        return _planes(slopes, offsets, numbers, inputs) | _LOGISTIC
    # Each step is exactly −1 up to the threshold, and +1 from just above it. Where the engine must
    # allow for the rounding of a subtraction, "just above" leaves room for that.
    threshold = float(model.binarize)
    subtracts = threshold or any(f.get("center") for f in inputs.used.values())
    steepness = "1e12" if subtracts or any(() in number for number in numbers) else "1e100"
    shift = f" - ({threshold!r})" if threshold else ""
    steps = [f"tanh({steepness}*({text}{shift}) - 25)" for text in inputs.expressions(numbers)]
    return _LOGISTIC | {
        "kind": "linear",
        "rule": "argmax",
        "basis": {"type": "terms", "terms": steps},
        "weights": np.column_stack([slopes / 2, offsets + slopes.sum(axis=1) / 2]),
    }


def _are_binary(columns: Sequence[Polynomial], inputs: Inputs) -> bool:
    """Whether each column is an unscaled one-hot column."""
    return all(
        weight == 1 and monomial and all("categories" in inputs.used[s] for s, _ in monomial)
        for column in columns
        for monomial, weight in column.items()
    )


def _categorical_nb(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    tables = [_logs(model, logs) for logs in model.feature_log_prob_]
    indicators: list[Polynomial] = []
    for column, table in zip(columns, tables, strict=True):
        if isinstance(column, Plain) and (column.center, column.scale) == (0, 1):
            column = column._replace(fill=None if column.fill is None else int(column.fill))
            indicators += inputs.as_categories(column, list(range(table.shape[1])))
        elif not isinstance(column, Plain) and _are_binary([column], inputs):
            opposite: Polynomial = {(): 1.0} | dict.fromkeys(column, -1.0)
            indicators += [opposite, column, *[{}] * table.shape[1]][: table.shape[1]]
        else:
            raise refusal("CategoricalNB behind a scaler or PolynomialFeatures")
    return _planes(np.hstack(tables), model.class_log_prior_, indicators, inputs) | _LOGISTIC


def _points(
    points: Floats, columns: list[Polynomial], inputs: Inputs, *, only_ranks: bool
) -> Floats | None:
    """Points in encoded columns, or None if distances there are not the estimator's.

    A column that the estimator never sees is set to 0.5. That adds the same to every distance,
    which leaves their order alone.
    """
    places, width = inputs.places(columns), len(inputs.layout())
    if places is None or (len(places) < width and not only_ranks):
        return None
    placed = np.full((len(points), width), 0.5)
    placed[:, places] = points
    return placed


def _reshaped(model: Any) -> Exception:
    return refusal(
        f"{kind_of(model)} behind PolynomialFeatures, or behind one-hot columns that are scaled, "
        "merged or dropped,",
        "Scale the numeric columns only, and keep every category.",
    )


def _centroid(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    numbers, centroids = _numbers(columns, inputs), _dense(model.centroids_)
    spread = np.ones(len(numbers))
    uniform = np.isclose(model.class_prior_, 1 / len(centroids)).all()
    if uniform and (points := _points(centroids, numbers, inputs, only_ranks=True)) is not None:
        labels = list(map(plain, model.classes_))
        return {"kind": "distance", "metric": model.metric, "prototypes": points, "labels": labels}
    if model.metric != "euclidean":
        raise _reshaped(model) if uniform else refusal("A manhattan NearestCentroid with priors")
    if not uniform:
        spread = np.where(model.within_class_std_dev_ == 0, 1, model.within_class_std_dev_)
    slopes = centroids / spread**2
    offsets = np.log(model.class_prior_) - (slopes * centroids).sum(axis=1) / 2
    return _planes(slopes, offsets, numbers, inputs)


def _knn(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    settings = {k: v for k, v in model.effective_metric_params_.items() if v is not None}
    metric = _METRICS.get(model.effective_metric_)
    if model.effective_metric_ == "minkowski":
        metric = _MINKOWSKI.get(settings.get("p", 2))
    if metric is None or settings.keys() - {"p"} or callable(model.weights):
        raise refusal(
            "KNeighborsClassifier with this metric or weights",
            "The metrics are euclidean, manhattan, chebyshev and cosine, with no parameters.",
        )
    weighting = model.weights or "uniform"
    only_ranks = weighting == "uniform" and metric in ("euclidean", "manhattan")
    points = _points(_dense(model._fit_X), _numbers(columns, inputs), inputs, only_ranks=only_ranks)
    if points is None:
        raise _reshaped(model)
    return {
        "kind": "knn",
        "k": int(model.n_neighbors),
        "metric": metric,
        "weighting": weighting,
        "ties": "first",
        "samples": points,
        "labels": [plain(label) for label in model.classes_[model._y]],
    }


ESTIMATORS: dict[str, Callable[[Any, list[Column], Inputs], Fields]] = {
    "LogisticRegression": _linear,
    "LogisticRegressionCV": _linear,
    "LinearSVC": _linear,
    "SVC": _pairwise,
    "NuSVC": _pairwise,
    "SGDClassifier": _linear,
    "RidgeClassifier": _linear,
    "RidgeClassifierCV": _linear,
    "Perceptron": _linear,
    "LinearDiscriminantAnalysis": _linear,
    "QuadraticDiscriminantAnalysis": _qda,
    "GaussianNB": _gaussian_nb,
    "MultinomialNB": _multinomial_nb,
    "ComplementNB": _complement_nb,
    "BernoulliNB": _bernoulli_nb,
    "CategoricalNB": _categorical_nb,
    "NearestCentroid": _centroid,
    "KNeighborsClassifier": _knn,
}
