"""Labelled rows, with their columns chosen and typed but nothing yet learned from them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from decisor.errors import InvalidError
from decisor.table import ArrayTable, Cell, Coded, Floats, Indices


def unfit(detail: str) -> InvalidError:
    """The error for data that cannot give the model that was asked for."""
    return InvalidError(detail, code="cannot_fit")


def take_rows(matrix: Floats, rows: Indices) -> Floats:
    """A copy of some rows, gathered along the matrix's own memory order."""
    if matrix.strides[0] < matrix.strides[1]:
        return matrix.T.take(rows, axis=1).T
    return matrix.take(rows, axis=0)


@dataclass(frozen=True)
class Dataset:
    values: Floats  # rows × features; a categorical feature holds indices; NaN is a gap
    features: list[dict[str, Any]]  # each a name, with whatever the user fixed
    levels: dict[int, list[Cell]]  # the cells of each categorical feature
    gaps: frozenset[int]  # the features that need a fill
    labels: Indices
    classes: list[Cell]
    label_name: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return len(self.labels)

    def take(self, rows: Indices) -> "Dataset":
        return replace(self, values=take_rows(self.values, rows), labels=self.labels[rows])

    def table(self) -> ArrayTable:
        """The samples, for the engine to encode or classify as it would any others."""
        if self.levels:
            return _Samples(self.values, self.levels)
        return ArrayTable(self.values, finite=True)


class _Samples(ArrayTable):
    def __init__(self, values: Floats, levels: dict[int, list[Cell]]):
        super().__init__(values, finite=True)
        self._levels = levels

    def is_numeric(self, column: int) -> bool:
        return column not in self._levels

    def cells(self, column: int) -> Coded:
        return Coded(self._levels[column], level_codes(self.numbers([column])[:, 0]))


def level_codes(values: Floats) -> Indices:
    return np.nan_to_num(values, nan=-1).astype(np.intp)
