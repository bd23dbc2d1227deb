"""What classifying a batch gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import compress
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.table.base import Floats, Indices

Label: TypeAlias = str | int | bool
ScoreName: TypeAlias = Literal["decision", "distance", "votes", "risk"]


class Reason(IntEnum):
    """Why a row is undecided."""

    DECIDED = 0
    AMBIGUOUS = 1
    UNCLAIMED = 2
    TIE = 3
    LOW_CONFIDENCE = 4
    OUTLIER = 5
    MISSING_VALUE = 6
    UNKNOWN_CATEGORY = 7
    OUT_OF_RANGE = 8


REASON_NAMES = tuple(reason.name.lower() if reason else "" for reason in Reason)


@dataclass(eq=False)
class Result:
    """Decisions for N rows among M classes. Per-class arrays follow the order of `classes`."""

    classes: Sequence[Label]
    indices: Indices  # (N,) into `classes`; -1 where there is no label
    reasons: NDArray[np.uint8]  # (N,) a `Reason` each
    candidates: NDArray[np.bool_]  # (undecided rows × M), in row order
    score: ScoreName
    scores: Floats | None = None  # (N × M)
    probabilities: Floats | None = None  # (N × M)
    explanation: list[dict[str, Any] | None] | None = None

    @cached_property
    def labels(self) -> list[Label | None]:
        """Each row's class, or None."""
        labels: list[Label | None]
        labels = np.array([*self.classes, None], dtype=object)[self.indices].tolist()
        return labels

    @cached_property
    def undecided(self) -> list[dict[str, Any]]:
        """`{row, reason, candidates}` for each row that the rule leaves open."""
        if not len(self.candidates):
            return []
        rows = np.flatnonzero(self.reasons)
        return [
            {
                "row": row,
                "reason": REASON_NAMES[reason],
                "candidates": list(compress(self.classes, claims)),
            }
            for row, reason, claims in zip(
                rows.tolist(), self.reasons[rows].tolist(), self.candidates.tolist(), strict=True
            )
        ]
