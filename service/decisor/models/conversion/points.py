"""An estimator's stored points, such as neighbours or support vectors, in encoded columns."""

from typing import Any

import numpy as np

from decisor.models.conversion.steps import class_name
from decisor.models.conversion.symbolic import Inputs, Polynomial, refusal
from decisor.table import Floats


def encoded_points(
    points: Floats, columns: list[Polynomial], inputs: Inputs, *, only_ranks: bool
) -> Floats | None:
    """Points in encoded columns, or None if distances there are not the estimator's.

    A category that the pipeline drops is set to 0.5, halfway between its two values. That adds
    the same to every distance, which is right if `only_ranks` of the distances matter.
    """
    places, layout = inputs.places(columns), inputs.layout()
    categorical = np.array(["categories" in inputs.used.get(source, ()) for source, _ in layout])
    if places is None or (np.delete(categorical, places).any() and not only_ranks):
        return None
    inputs.ignore_unused()
    placed = np.tile(0.5 * categorical, (len(points), 1))
    placed[:, places] = points
    return placed


def distances_refusal(model: Any) -> Exception:
    return refusal(
        f"{class_name(model)} behind PolynomialFeatures, or behind one-hot columns that are "
        "scaled, merged or dropped,",
        "Scale the numeric columns only, and keep every category.",
    )
