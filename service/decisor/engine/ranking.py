"""The option `top`: each row's most probable classes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from decisor.engine.result import Label, Result
from decisor.limits import NO_LIMITS, Limits
from decisor.table import Floats, Indices
from decisor.table.cells import MISSING


class Top(NamedTuple):
    """Each row's most probable classes, best first. A row with no probabilities has -1 and NaN."""

    indices: Indices
    probabilities: Floats

    def listed(self, classes: Sequence[Label], rows: slice = slice(None)) -> list[list[Any]]:
        """For each row, a list of `{class, probability}`."""
        return [
            [{"class": classes[i], "probability": p} for i, p in zip(*row, strict=True) if i >= 0]
            for row in zip(*(matrix[rows].tolist() for matrix in self), strict=True)
        ]


def top_classes(result: Result, count: int, limits: Limits = NO_LIMITS) -> Top:
    """Among classes that are equally probable, the row's label comes first."""
    longest = max(len(str(label)) for label in result.classes)
    size = len(result.indices) * min(count, len(result.classes)) * (longest + 50)
    limits.check("answer_bytes", size, "bytes of top classes", "Ask for fewer")
    values = result.probabilities
    assert values is not None
    keys = -values
    labelled = np.flatnonzero(result.indices >= 0)
    own = labelled, result.indices[labelled]
    keys[own] = np.nextafter(keys[own], -np.inf)
    order = keys.argsort(axis=1, kind="stable")[:, :count]
    best = np.take_along_axis(values, order, axis=1)
    return Top(np.where(np.isnan(best), MISSING, order), best)
