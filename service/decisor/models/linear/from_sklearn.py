"""Converters for scikit-learn's linear classifiers."""

from itertools import combinations
from typing import Any

import numpy as np

from decisor.models.conversion.expansion import LOGISTIC, linear_fields
from decisor.models.conversion.points import distances_refusal, encoded_points
from decisor.models.conversion.steps import class_name
from decisor.models.conversion.symbolic import Column, Converter, Fields, Inputs, dense, refusal
from decisor.table import Floats

_LARGEST_EXPONENT = 1000


def linear_parts(model: Any) -> tuple[Floats, Floats, Fields]:
    """The slopes, the offsets, and the document's `rule` and `link`."""
    if hasattr(model, "_label_binarizer") and model._label_binarizer.y_type_.startswith("multil"):
        raise refusal(f"A multi-label {class_name(model)}")
    slopes, offsets = np.atleast_2d(dense(model.coef_)), dense(model.intercept_)
    two = len(model.classes_) == 2
    sign = -1 if two else 1  # scikit-learn's positive side is the second class
    logistic = class_name(model).startswith(
        ("LogisticRegression", "LinearDiscriminantAnalysis")
    ) or (two and getattr(model, "loss", None) == "log_loss")
    settings = ({"rule": "two_class"} if two else {}) | (LOGISTIC if logistic else {})
    return sign * slopes, sign * offsets, settings


def _linear(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    slopes, offsets, settings = linear_parts(model)
    return linear_fields(slopes, offsets, inputs.as_numbers(columns), inputs) | settings


def _pairwise(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    """With `resolve`, the rule `pairwise` counts votes as libsvm does, and the first tied wins."""
    two = len(model.classes_) == 2
    if model.kernel not in ("linear", "rbf") or (model.break_ties and not two):
        raise refusal(
            f"{class_name(model)} with break_ties, or a kernel other than linear and rbf,"
        )
    convert = _linear if model.kernel == "linear" else _radial
    return convert(model, columns, inputs) | {"rule": "two_class" if two else "pairwise"}


def _radial(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    numbers, steepness = inputs.as_numbers(columns), float(model._gamma)
    centers = encoded_points(dense(model.support_vectors_), numbers, inputs, only_ranks=True)
    if centers is None:
        raise distances_refusal(model)
    # Each category that the pipeline drops adds 1/4 to every squared distance.
    kept = {atom for number in numbers for (atom,) in number}
    dropped = sum(
        "categories" in inputs.used[source] for source, _ in inputs.layout().keys() - kept
    )
    if steepness * dropped > _LARGEST_EXPONENT:
        raise distances_refusal(model)
    # libsvm keeps each vector's coefficients against the other classes, in their order.
    coefficients, count = dense(model.dual_coef_), len(model.classes_)
    owners = np.repeat(np.arange(count), model.n_support_)
    weights = np.array(
        [
            coefficients[second - 1] * (owners == first) + coefficients[first] * (owners == second)
            for first, second in combinations(range(count), 2)
        ]
    )
    weights = np.column_stack([weights * np.exp(steepness * dropped / 4), model.intercept_])
    return {
        "kind": "linear",
        "basis": {"type": "rbf", "centers": centers, "gamma": steepness},
        "weights": (-weights if count == 2 else weights) + 0.0,
    }


CONVERTERS: dict[str, Converter] = {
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
}
