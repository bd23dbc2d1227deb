"""Decision boundaries as equations in the user's own units and names."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from decisor.engine.notation import equation
from decisor.engine.result import Label
from decisor.engine.scorer import BoundaryTerms, Scorer, no_planes
from decisor.features.encoder import Encoder
from decisor.limits import Limits
from decisor.table import Floats


class _Columns:
    """The terms of a model without a basis: its encoded columns."""

    name_bytes = 30

    def __init__(self, encoder: Encoder):
        self._encoder, self.count = encoder, encoder.width

    def user_names(self) -> list[str]:
        return self._encoder.column_names()

    def in_user_units(self, weights: Floats) -> Floats:
        slopes = weights[:, :-1] / self._encoder.scale
        free = np.column_stack([weights[:, -1], -self._encoder.center * slopes]).cumsum(axis=1)
        return np.column_stack([slopes, free[:, -1]])


@np.errstate(all="ignore")
def boundaries(
    scorer: Scorer, encoder: Encoder, classes: Sequence[Label], loss: Floats | None, limits: Limits
) -> list[dict[str, Any]]:
    basis: BoundaryTerms = scorer.basis or _Columns(encoder)
    count = len(classes)
    scorer.plane(0, None if scorer.against_rest else 1)  # raises first if there are no planes
    planes = count if scorer.against_rest else count * (count - 1) // 2
    size = planes * (basis.count + 1) * (100 + 2 * basis.name_bytes)
    limits.check("answer_bytes", size, "answer bytes", "Read the weights from the document")

    pairs: list[tuple[int, int | None]] = [(first, None) for first in range(count)]
    if not scorer.against_rest:
        pairs = list(combinations(range(count), 2))
    weights = np.array([scorer.plane(*pair) for pair in pairs])
    if loss is not None:
        first, second = np.array(pairs).T
        costs = np.log(_mistake_costs(loss))
        weights[:, -1] += costs[first] - costs[second]
    terms = basis.user_names()
    return [
        {
            "between": [classes[first], None if second is None else classes[second]],
            "terms": [*terms, "1"],
            "weights": row,
            "equation": equation(row, terms),
        }
        for (first, second), row in zip(
            pairs, (basis.in_user_units(weights) + 0.0).tolist(), strict=True
        )
        # A class that can never win, such as one with a prior of 0, has no boundary.
        if np.isfinite(row).all()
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
