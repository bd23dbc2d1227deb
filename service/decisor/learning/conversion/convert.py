"""A fitted scikit-learn classifier or pipeline as a model document."""

from typing import Any

import numpy as np

from decisor.errors import InvalidError
from decisor.models.bayes import from_sklearn as bayes
from decisor.models.conversion.steps import flatten, kind_of, plain, transform
from decisor.models.conversion.symbolic import Column, Fields, Inputs, Plain, refusal
from decisor.models.linear import from_sklearn as linear
from decisor.models.neighbors import from_sklearn as neighbors

CONVERTERS = linear.CONVERTERS | bayes.CONVERTERS | neighbors.CONVERTERS


def convert(estimator: Any) -> Fields:
    *steps, model = flatten(estimator) or [estimator]
    name = kind_of(model)
    if name not in CONVERTERS:
        search = "Pass its best_estimator_. " if hasattr(model, "best_estimator_") else ""
        raise refusal(name, f"{search}These can: {', '.join(CONVERTERS)}.")
    if not hasattr(model, "classes_"):
        raise InvalidError(f"{name} is not fitted. Call fit first.", code="unsupported_estimator")
    if not isinstance(model.classes_, np.ndarray):
        raise refusal(f"A multi-output {name}")

    first = next(step for step in [*steps, model] if hasattr(step, "n_features_in_"))
    names = list(map(str, getattr(first, "feature_names_in_", ()))) or None
    inputs = Inputs(first.n_features_in_, names)
    fields = _fields(steps, model, inputs)
    if inputs.centers:  # some features lie far from zero, so start again with those centred
        inputs = Inputs(inputs.width, names, inputs.centers)
        fields = _fields(steps, model, inputs)
    if inputs.imprecise:
        raise refusal(
            f"{inputs.imprecise} on columns that lie this far from zero",
            "Multiplying it out would lose digits. Start the pipeline with a StandardScaler.",
        )
    return {
        "kind": fields["kind"],
        "description": f"Converted from scikit-learn's {name}",
        "classes": [plain(label) for label in model.classes_],
        "features": inputs.features(),
        "resolve": True,  # predict() always answers
    } | fields


def _fields(steps: list[Any], model: Any, inputs: Inputs) -> Fields:
    columns: list[Column] = [Plain(source) for source in range(inputs.width)]
    for step in steps:
        columns = transform(step, columns, inputs)
    return CONVERTERS[kind_of(model)](model, columns, inputs)
