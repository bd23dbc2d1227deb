"""Converters for scikit-learn's linear classifiers."""

from typing import Any

import numpy as np

from decisor.models.conversion.expansion import LOGISTIC, linear_fields
from decisor.models.conversion.steps import kind_of
from decisor.models.conversion.symbolic import Column, Converter, Fields, Inputs, dense, refusal


def _linear(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    if hasattr(model, "_label_binarizer") and model._label_binarizer.y_type_.startswith("multil"):
        raise refusal(f"A multi-label {kind_of(model)}")
    slopes, offsets = np.atleast_2d(dense(model.coef_)), dense(model.intercept_)
    two = len(model.classes_) == 2
    sign = -1 if two else 1  # scikit-learn's positive side is the second class
    fields = linear_fields(sign * slopes, sign * offsets, inputs.as_numbers(columns), inputs)
    logistic = kind_of(model).startswith(("LogisticRegression", "LinearDiscriminantAnalysis")) or (
        two and getattr(model, "loss", None) == "log_loss"
    )
    return fields | ({"rule": "two_class"} if two else {}) | (LOGISTIC if logistic else {})


def _pairwise(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    if model.kernel != "linear" or model.break_ties:
        raise refusal(f"{kind_of(model)} with break_ties or a kernel other than 'linear'")
    return _linear(model, columns, inputs) | {
        "rule": "pairwise" if len(model.classes_) > 2 else "two_class"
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
