"""Walk a pipeline to its estimator, and assemble the document."""

from typing import Any

import numpy as np

from decisor.errors import InvalidError
from decisor.learning.conversion.columns import Column, Inputs, Plain, refusal
from decisor.learning.conversion.estimators import ESTIMATORS
from decisor.learning.conversion.steps import kind_of, plain, transform


def convert(estimator: Any) -> dict[str, Any]:
    steps, model = [], estimator
    while kind_of(model) == "Pipeline":
        *before, model = (step for _, step in model.steps)
        steps += before
    name = kind_of(model)
    if name not in ESTIMATORS:
        search = "Pass its best_estimator_. " if hasattr(model, "best_estimator_") else ""
        raise refusal(name, f"{search}These can: {', '.join(ESTIMATORS)}.")
    if not hasattr(model, "classes_"):
        raise InvalidError(f"{name} is not fitted. Call fit first.", code="unsupported_estimator")
    if not isinstance(model.classes_, np.ndarray):
        raise refusal(f"A multi-output {name}")

    first = next(step for step in [*steps, model] if hasattr(step, "n_features_in_"))
    names = getattr(first, "feature_names_in_", None)
    inputs = Inputs(first.n_features_in_, None if names is None else list(map(str, names)))
    columns: list[Column] = [Plain(source) for source in range(inputs.width)]
    for step in steps:
        columns = transform(step, columns, inputs)
    fields = ESTIMATORS[name](model, columns, inputs)
    return {
        "kind": fields["kind"],
        "description": f"Converted from scikit-learn's {name}",
        "classes": [plain(label) for label in model.classes_],
        "features": inputs.features(),
        "resolve": True,  # predict() always answers
    } | fields
