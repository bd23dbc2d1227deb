"""What classifying a batch gives."""

from collections.abc import Iterable, Sequence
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
        classes = self.classes
        if len(self.indices) < 32 + len(classes):
            return [None if index < 0 else classes[index] for index in self.indices.tolist()]
        choices = np.array([*classes, None], dtype=object)
        labels: list[Label | None] = choices.take(self.indices).tolist()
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

    def split(self, sizes: Iterable[int]) -> list["Result"]:
        """One result for each run of rows, for callers whose batches were classified as one."""
        parts, start, listed = [], 0, 0
        for size in sizes:
            rows = slice(start, start + size)
            reasons = self.reasons[rows]
            undecided = int(np.count_nonzero(reasons)) if len(self.candidates) else 0
            parts.append(
                Result(
                    self.classes,
                    self.indices[rows],
                    reasons,
                    self.candidates[listed : listed + undecided],
                    self.score,
                    None if self.scores is None else self.scores[rows],
                    None if self.probabilities is None else self.probabilities[rows],
                    None if self.explanation is None else self.explanation[rows],
                )
            )
            start, listed = start + size, listed + undecided
        return parts
