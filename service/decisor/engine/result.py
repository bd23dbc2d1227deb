"""What classifying a batch gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import compress
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from decisor.table.base import Floats, Indices

T = TypeVar("T")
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
    INVALID_VALUE = 9


REASON_NAMES = tuple(reason.name.lower() if reason else "" for reason in Reason)
# The optional fields of a `Result` that a batch is run with.
_EXTRAS = "scores", "probabilities", "explanation", "fills", "causes", "reasons", "similar"


def pick(items: Sequence[T], indices: NDArray[np.integer]) -> list[T]:
    """`items[index]` for each index, so -1 takes the last."""
    if len(indices) < 32 + len(items):
        return [items[index] for index in indices.tolist()]
    picked: list[T] = np.array(items, dtype=object).take(indices).tolist()
    return picked


class Fills(NamedTuple):
    """Some cells, in row order: those that were replaced, or that left their rows undecided."""

    cells: Indices  # (2 × cells): each one's row, and its index into `entries`
    entries: Sequence[dict[str, Any]]  # `{feature, value}`

    @property
    def nbytes(self) -> int:
        """Roughly, their size as JSON."""
        counts = np.bincount(self.cells[1])
        used = counts.nonzero()[0].tolist()
        return int(counts[used] @ [len(str(self.entries[at])) + 12 for at in used])

    def of_rows(self, rows: slice) -> "Fills | None":
        first, end = self.cells[0].searchsorted([rows.start, rows.stop])
        cells = self.cells[:, first:end] - np.array([[rows.start], [0]])
        return Fills(cells, self.entries) if first < end else None


@dataclass(eq=False, slots=True)
class Result:
    """Decisions for N rows among M classes. Per-class arrays follow the order of `classes`."""

    classes: Sequence[Label]
    indices: Indices  # (N,) into `classes`; -1 where there is no label
    reason_codes: NDArray[np.uint8]  # (N,) a `Reason` each
    candidates: NDArray[np.bool_]  # (undecided rows × M), in row order
    score: ScoreName
    scores: Floats | None = None  # (N × M)
    probabilities: Floats | None = None  # (N × M)
    explanation: list[dict[str, Any] | None] | None = None
    fills: Fills | None = None
    causes: Fills | None = None  # for each row that one of its cells left undecided
    reasons: list[list[dict[str, Any]]] | None = None  # `{feature, value, effect}`, strongest first
    similar: list[list[dict[str, Any]]] | None = None  # the nearest training rows
    top: list[list[dict[str, Any]]] | None = None  # `{class, probability}`, best first
    # Not functools.cached_property: on Python 3.11 one lock would serve every request.
    _labels: list[Label | None] | None = field(default=None, init=False, repr=False)
    _undecided: list[dict[str, Any]] | None = field(default=None, init=False, repr=False)

    @property
    def labels(self) -> list[Label | None]:
        """Each row's class, or None."""
        if self._labels is None:
            self._labels = pick([*self.classes, None], self.indices)
        return self._labels

    @property
    def undecided(self) -> list[dict[str, Any]]:
        """`{row, reason, candidates}` for each row that is undecided.

        If one of its cells is the cause, the row also has that cell's `feature` and `value`.
        """
        if not len(self.candidates):
            return []
        if self._undecided is None:
            rows = np.flatnonzero(self.reason_codes)
            masks = map(np.ndarray.tobytes, self.candidates)
            self._undecided = [
                {
                    "row": row,
                    "reason": REASON_NAMES[reason],
                    "candidates": list(compress(self.classes, mask)),
                }
                for row, reason, mask in zip(
                    rows.tolist(), self.reason_codes[rows].tolist(), masks, strict=True
                )
            ]
            if self.causes is not None:
                (blamed, indices), entries = self.causes
                for at, index in zip(
                    rows.searchsorted(blamed).tolist(), indices.tolist(), strict=True
                ):
                    self._undecided[at] |= entries[index]
        return self._undecided

    @property
    def details(self) -> dict[str, Sequence[Any]]:
        """Those of `explanation`, `reasons` and `similar` that it has: some JSON for each row."""
        if self.explanation is None and self.reasons is None and self.similar is None:
            return {}
        found = {"explanation": self.explanation, "reasons": self.reasons, "similar": self.similar}
        return {name: rows for name, rows in found.items() if rows is not None}

    @property
    def filled(self) -> list[dict[str, Any]]:
        """`{row, feature, value}` for each missing value that a `fill` replaced.

        A caller who may not see training data gets no `value`.
        """
        if self.fills is None:
            return []
        (rows, indices), entries = self.fills.cells.tolist(), self.fills.entries
        return [{"row": row, **entries[at]} for row, at in zip(rows, indices, strict=True)]

    @property
    def filled_bytes(self) -> int:
        """Roughly, the size of `filled` as JSON, found without building it."""
        return 0 if self.fills is None else self.fills.nbytes

    def split(self, sizes: Iterable[int]) -> list["Result"]:
        """Split the result of joined batches into one for each, given their numbers of rows."""
        extras = [(name, whole) for name in _EXTRAS if (whole := getattr(self, name)) is not None]
        parts, start, listed, nothing = [], 0, 0, self.candidates[:0]
        for size in sizes:
            rows = slice(start, start + size)
            reasons = self.reason_codes[rows]
            undecided = int(np.count_nonzero(reasons)) if len(self.candidates) else 0
            candidates = self.candidates[listed : listed + undecided] if undecided else nothing
            part = Result(self.classes, self.indices[rows], reasons, candidates, self.score)
            for name, whole in extras:
                setattr(part, name, whole.of_rows(rows) if type(whole) is Fills else whole[rows])
            parts.append(part)
            start, listed = start + size, listed + undecided
        return parts
