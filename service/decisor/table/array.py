"""A table that is one array of numbers."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.table.base import Table
from decisor.table.cells import (
    EXACT,
    FEW_ROWS,
    MISSING,
    Cell,
    Coded,
    Floats,
    Indices,
    Lookup,
    code_numbers,
    look_up,
)

_FLOAT = np.dtype(np.float64)


class ArrayTable(Table):
    """A 2-D array of real numbers, with NaN for missing values.

    `finite` promises that none is infinite. A column that has `levels` holds indices into them.
    """

    is_array = True
    # If the array was decoded from text: reads that again, keeping integers too long for a float.
    reread: Callable[[], Table] | None = None
    _exact: Table | None = None

    def __init__(
        self,
        matrix: NDArray[Any],
        names: Sequence[str] | None = None,
        at: str = "/samples",
        finite: bool = False,
        levels: Mapping[int, Sequence[Cell]] | None = None,
    ):
        self._known_levels = levels or {}
        self._given = matrix
        self._checked = finite
        self.rows, self.width = matrix.shape
        self.names = names
        self.at = at

    def numbers(self, columns: Sequence[int]) -> Floats:
        matrix = self.unchecked(columns)
        if matrix.dtype != _FLOAT or not matrix.flags.aligned:
            with np.errstate(all="ignore"):
                matrix = matrix.astype(np.float64)
        return matrix if self._checked else self._finite(matrix, columns)

    def unchecked(self, columns: Sequence[int]) -> NDArray[Any]:
        if not self.rows:
            return np.empty((0, len(columns)))
        return self._given if columns == range(self.width) else select(self._given, columns)

    def cells(self, column: int) -> Coded:
        if not self.rows:
            return Coded([], np.empty(0, np.intp))
        if column in self._known_levels:
            codes = np.nan_to_num(self._given[:, column], nan=MISSING).astype(np.intp)
            return Coded(list(self._known_levels[column]), codes)
        if self._given.dtype.kind != "f":
            return code_numbers(self._given[:, column])
        values = self.numbers([column])[:, 0]
        if self.reread and (np.abs(values) >= EXACT).any():
            self._exact = self._exact or self.reread()
            return self._exact.cells(column)
        return code_numbers(values)

    def code_columns(self, columns: Sequence[int], lookups: Sequence[Lookup]) -> Indices:
        if 0 < self.rows <= FEW_ROWS and self._given.dtype.kind != "b" and not self._known_levels:
            values = self.numbers(columns)
            if np.abs(values).max(initial=0) < EXACT:
                with suppress(KeyError):
                    return look_up(values.T.ravel().tolist(), lookups)
        return super().code_columns(columns, lookups)

    def is_numeric(self, column: int) -> bool:
        return column not in self._known_levels


def select(matrix: NDArray[Any], columns: Sequence[int]) -> NDArray[Any]:
    """Some columns of a matrix, without a copy if they are side by side."""
    first = columns[0] if len(columns) else 0
    if list(columns) == list(range(first, first + len(columns))):
        return matrix[:, first : first + len(columns)]
    return matrix[:, columns] if matrix.flags.f_contiguous else matrix.take(columns, axis=1)
