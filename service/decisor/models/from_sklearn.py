"""A fitted scikit-learn classifier or pipeline as a model document.

This runs in the user's own process, so no server unpickles anything.
"""

from typing import Any

import numpy as np

from decisor.errors import InvalidError
from decisor.models.bayes import from_sklearn as bayes
from decisor.models.conversion.steps import class_name, flatten, json_cell, transform
from decisor.models.conversion.symbolic import Column, Fields, Inputs, Plain, refusal
from decisor.models.linear import from_sklearn as linear
from decisor.models.neighbors import from_sklearn as neighbors
from decisor.models.text_from_sklearn import convert_text, has_vectoriser
from decisor.models.trees import from_sklearn as trees

CONVERTERS = linear.CONVERTERS | bayes.CONVERTERS | neighbors.CONVERTERS


def convert(estimator: Any) -> Fields:
    *steps, model = flatten(estimator) or [estimator]
    name = class_name(model)
    if name not in CONVERTERS and name not in trees.READERS:
        advice = "Pass its best_estimator_. " if hasattr(model, "best_estimator_") else ""
        if name.endswith(".Booster"):
            advice = "Pass the file that its save_model writes to decisor.from_model_file. "
        known = (each.rpartition(".")[2] for each in (*CONVERTERS, *trees.READERS))
        raise refusal(name, f"{advice}These can: {', '.join(known)}.")
    if not hasattr(model, "classes_"):
        raise InvalidError(f"{name} is not fitted. Call fit first.", code="unsupported_estimator")
    if not isinstance(model.classes_, np.ndarray):
        raise refusal(f"A multi-output {name}")

    if any(map(has_vectoriser, steps)):
        fields = convert_text(steps, model)
    else:
        first = next(step for step in [*steps, model] if hasattr(step, "n_features_in_"))
        names = list(map(str, getattr(first, "feature_names_in_", ()))) or None
        build = trees.convert if name in trees.READERS else _expanded
        fields = build(steps, model, names, first.n_features_in_)
    library, _, short_name = name.rpartition(".sklearn.")
    return {
        "kind": fields["kind"],
        "description": f"Converted from {library or 'scikit-learn'}'s {short_name}",
        "classes": [json_cell(label) for label in model.classes_],
        "resolve": True,  # predict() always answers
    } | fields


def _expanded(steps: list[Any], model: Any, names: list[str] | None, width: int) -> Fields:
    """With the pipeline's steps multiplied out into the model's features and weights."""
    inputs = Inputs(width, names)
    fields = _fields(steps, model, inputs)
    if inputs.centers:  # some features lie far from zero, so start again with those centred
        inputs = Inputs(inputs.width, names, inputs.centers)
        fields = _fields(steps, model, inputs)
    if inputs.imprecise:
        raise refusal(
            f"{inputs.imprecise} on columns that lie this far from zero",
            "Multiplying it out would lose digits. Start the pipeline with a StandardScaler.",
        )
    return {"features": inputs.features()} | fields


def _fields(steps: list[Any], model: Any, inputs: Inputs) -> Fields:
    columns: list[Column] = [Plain(source) for source in range(inputs.width)]
    for step in steps:
        columns = transform(step, columns, inputs)
    return CONVERTERS[class_name(model)](model, columns, inputs)
