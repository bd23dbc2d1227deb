"""Decision boundaries as equations in the user's own units and names."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from decisor.engine.notation import equation
from decisor.engine.result import Label
from decisor.engine.scorer import Scorer, no_planes
from decisor.features.encoder import Encoder
from decisor.limits import Limits
from decisor.models.linear.basis import Basis
from decisor.models.linear.polynomial import Polynomial
from decisor.models.linear.scorer import LinearScorer
from decisor.table import Floats


@np.errstate(all="ignore")
def boundaries(
    scorer: Scorer, encoder: Encoder, classes: Sequence[Label], loss: Floats | None, limits: Limits
) -> list[dict[str, Any]]:
    basis: Basis | None = scorer.basis if isinstance(scorer, LinearScorer) else None
    basis = basis or Polynomial(encoder, 1)
    count = len(classes)
    scorer.plane(0, None if scorer.against_rest else 1)  # a model with none says so first
    planes = count if scorer.against_rest else count * (count - 1) // 2
    size = planes * (basis.count + 1) * (100 + 2 * basis.name_bytes)
    limits.check("answer_bytes", size, "answer bytes", "Read the weights from the document")

    pairs: list[tuple[int, int | None]] = [(first, None) for first in range(count)]
    if not scorer.against_rest:
        pairs = list(combinations(range(count), 2))
    weights = np.array([scorer.plane(*pair) for pair in pairs])
    if loss is not None:
        first, second = np.array(pairs).T
        stakes = np.log(_stakes(loss))
        weights[:, -1] += stakes[first] - stakes[second]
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
        # A class with no prior, say, never wins, and so has no boundary.
        if np.isfinite(row).all()
    ]


def _stakes(loss: Floats) -> Floats:
    """What missing each class costs. The least risk is then the highest stake × probability."""
    extra = loss - loss.diagonal()[:, None]
    mistakes = extra[~np.eye(len(loss), dtype=bool)].reshape(len(loss), -1)
    if (mistakes != mistakes[:, :1]).any() or (mistakes < 0).any():
        raise no_planes(
            "a loss leaves the boundaries flat only if, for each true class, all mistakes cost "
            "the same, and no less than the right answer"
        )
    return mistakes[:, 0]
