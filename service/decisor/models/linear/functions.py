"""A linear model's decision functions in the user's own units and names."""

from itertools import combinations
from typing import Any

from decisor.engine.result import Label
from decisor.errors import NotFoundError
from decisor.limits import Limits
from decisor.models.linear.document import Linear
from decisor.models.linear.polynomial import Polynomial


def decision_functions(document: object, limits: Limits) -> list[dict[str, Any]]:
    """Each function's `terms` and `weights`, and the class or pair of classes that it is for."""
    if not isinstance(document, Linear):
        raise NotFoundError("Only a linear model has decision functions.")
    encoder = document.encoder()
    basis = document.basis.compile(encoder) if document.basis else Polynomial(encoder, 1)
    size = document.weights.size * (100 + basis.name_bytes)
    limits.check("answer_bytes", size, "answer bytes", "Read the weights from the document")
    owners: list[tuple[Label, Label | None]] = [(label, None) for label in document.classes]
    if document.rule in ("two_class", "pairwise"):
        owners = list(combinations(document.classes, 2))
    terms = [*basis.user_names(), "1"]
    weights = basis.in_user_units(document.weights).tolist()
    return [
        {"between": between, "terms": terms, "weights": row}
        for between, row in zip(owners, weights, strict=True)
    ]
