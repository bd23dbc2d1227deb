"""Decision boundaries and decision functions as equations in the user's own units and names."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from decisor.engine.notation import equation
from decisor.engine.result import Label
from decisor.engine.scorer import Scorer, no_planes
from decisor.errors import NotFoundError
from decisor.features.encoder import Encoder
from decisor.limits import Limits
from decisor.models.linear.basis import Basis
from decisor.models.linear.document import Linear
from decisor.models.linear.polynomial import Polynomial
from decisor.models.linear.scorer import LinearScorer
from decisor.table import Floats


def decision_functions(document: object, limits: Limits) -> list[dict[str, Any]]:
    """Each function's `terms` and `weights`, and the class or pair of classes that it is for."""
    if not isinstance(document, Linear):
        raise NotFoundError("Only a linear model has decision functions.")
    encoder = document.encoder()
    basis = document.basis.compile(encoder) if document.basis else Polynomial(encoder, 1)
    _check_size(len(document.weights), basis, limits)
    owners: list[tuple[Label, Label | None]] = [(label, None) for label in document.classes]
    if document.rule in ("two_class", "pairwise"):
        owners = list(combinations(document.classes, 2))
    return _restated(owners, document.weights, basis)


@np.errstate(all="ignore")
def boundaries(
    scorer: Scorer, encoder: Encoder, classes: Sequence[Label], loss: Floats | None, limits: Limits
) -> list[dict[str, Any]]:
    basis = (isinstance(scorer, LinearScorer) and scorer.basis) or Polynomial(encoder, 1)
    count = len(classes)
    scorer.plane(0, None if scorer.against_rest else 1)  # raises first if there are no planes
    _check_size(count if scorer.against_rest else count * (count - 1) // 2, basis, limits)

    pairs: list[tuple[int, int | None]] = [(first, None) for first in range(count)]
    if not scorer.against_rest:
        pairs = list(combinations(range(count), 2))
    weights = np.array([scorer.plane(*pair) for pair in pairs])
    if loss is not None:
        first, second = np.array(pairs).T
        costs = np.log(_mistake_costs(loss))
        weights[:, -1] += costs[first] - costs[second]
    owners = [(classes[one], None if other is None else classes[other]) for one, other in pairs]
    return [
        line | {"equation": equation(line["weights"], line["terms"][:-1])}
        for line in _restated(owners, weights, basis)
        # A class that can never win, such as one with a prior of 0, has no boundary.
        if np.isfinite(line["weights"]).all()
    ]


def _check_size(functions: int, basis: Basis, limits: Limits) -> None:
    size = functions * (basis.count + 1) * (100 + 2 * basis.name_bytes)
    limits.check("answer_bytes", size, "answer bytes", "Read the weights from the document")


def _restated(owners: Sequence[Any], weights: Floats, basis: Basis) -> list[dict[str, Any]]:
    terms, rows = [*basis.user_names(), "1"], (basis.in_user_units(weights) + 0.0).tolist()
    return [
        {"between": list(between), "terms": terms, "weights": row}
        for between, row in zip(owners, rows, strict=True)
    ]


def _mistake_costs(loss: Floats) -> Floats:
    """The cost of missing each class. The least risk is then the highest cost × probability."""
    extra = loss - loss.diagonal()[:, None]
    mistakes = extra[~np.eye(len(loss), dtype=bool)].reshape(len(loss), -1)
    if (mistakes != mistakes[:, :1]).any() or (mistakes < 0).any():
        raise no_planes(
            "a loss leaves the boundaries flat only if, for each true class, all mistakes cost "
            "the same, and no less than the right answer"
        )
    return mistakes[:, 0]
