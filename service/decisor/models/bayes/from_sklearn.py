"""Converters for scikit-learn's naive Bayes classifiers and QDA."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from decisor.models.conversion.expansion import LOGISTIC, linear_fields, quadratic_fields
from decisor.models.conversion.steps import class_name
from decisor.models.conversion.symbolic import (
    Column,
    Converter,
    Fields,
    Inputs,
    Plain,
    Polynomial,
    dense,
    refusal,
)
from decisor.table import Floats


def _qda(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    numbers, means = inputs.as_numbers(columns), dense(model.means_)
    parts = [(dense(r), dense(s)) for r, s in zip(model.rotations_, model.scalings_, strict=True)]
    order = inputs.permutation(numbers)
    if order is None or any(len(variances) < len(numbers) for _, variances in parts):
        offsets = np.log(model.priors_) - [np.log(variances).sum() / 2 for _, variances in parts]
        precisions = [axes / variances @ axes.T for axes, variances in parts]
        return quadratic_fields(means, precisions, offsets, numbers, inputs) | LOGISTIC
    roots = [axes[order] * np.sqrt(variances) for axes, variances in parts]
    covariances = np.array([root @ root.T for root in roots])
    return _bayes(model.priors_, type="gaussian", means=means[:, order], covariances=covariances)


def _gaussian_nb(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    numbers, means, variances = inputs.as_numbers(columns), dense(model.theta_), dense(model.var_)
    order = inputs.permutation(numbers)
    if order is None:
        offsets = np.log(model.class_prior_) - np.log(variances).sum(axis=1) / 2
        precisions = [np.diag(1 / row) for row in variances]
        return quadratic_fields(means, precisions, offsets, numbers, inputs) | LOGISTIC
    return _bayes(
        model.class_prior_, type="gaussian", means=means[:, order], variances=variances[:, order]
    )


def _bayes(priors: Any, **likelihood: Any) -> Fields:
    priors = dense(priors)
    return {"kind": "bayes", "priors": (priors / priors.sum()).tolist(), "likelihood": likelihood}


def _finite_logs(model: Any, logs: Any) -> Floats:
    if not np.isfinite(logs).all():
        raise refusal(f"{class_name(model)} with probabilities of 0 or 1", "Fit it with alpha > 0.")
    return dense(logs)


def count_weights(model: Any) -> tuple[Floats, Any]:
    """The slopes and offsets of MultinomialNB, ComplementNB or BernoulliNB, which are linear."""
    logs = _finite_logs(model, model.feature_log_prob_)
    if class_name(model) != "BernoulliNB":
        return logs, model.class_log_prior_ if class_name(model) == "MultinomialNB" else 0.0
    with np.errstate(divide="ignore"):
        absent = _finite_logs(model, np.log1p(-np.exp(logs)))
    return logs - absent, model.class_log_prior_ + absent.sum(axis=1)


def _multinomial_nb(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    numbers, (logs, log_priors) = inputs.as_numbers(columns), count_weights(model)
    order = inputs.permutation(numbers)
    if order is None or any(feature.get("center") for feature in inputs.used.values()):
        return linear_fields(logs, log_priors, numbers, inputs) | LOGISTIC
    return _bayes(np.exp(log_priors), type="multinomial", probabilities=np.exp(logs[:, order]))


def _complement_nb(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    return linear_fields(*count_weights(model), inputs.as_numbers(columns), inputs) | LOGISTIC


def _bernoulli_nb(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    slopes, offsets = count_weights(model)
    numbers = inputs.as_numbers(columns)
    if model.binarize is None or (0 <= model.binarize < 1 and _are_binary(numbers, inputs)):
        return linear_fields(slopes, offsets, numbers, inputs) | LOGISTIC
    # Binarising becomes a steep tanh, which is −1 up to the threshold and +1 just above it. If the
    # term holds a subtraction, it is made less steep, to leave room for the rounding of that.
    threshold = float(model.binarize)
    subtracts = threshold or any(f.get("center") for f in inputs.used.values())
    steepness = "1e12" if subtracts or any(() in number for number in numbers) else "1e100"
    shift = f" - ({threshold!r})" if threshold else ""
    steps = [f"tanh({steepness}*({text}{shift}) - 25)" for text in inputs.expressions(numbers)]
    return LOGISTIC | {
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
    tables = [_finite_logs(model, logs) for logs in model.feature_log_prob_]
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
    return linear_fields(np.hstack(tables), model.class_log_prior_, indicators, inputs) | LOGISTIC


CONVERTERS: dict[str, Converter] = {
    "QuadraticDiscriminantAnalysis": _qda,
    "GaussianNB": _gaussian_nb,
    "MultinomialNB": _multinomial_nb,
    "ComplementNB": _complement_nb,
    "BernoulliNB": _bernoulli_nb,
    "CategoricalNB": _categorical_nb,
}
