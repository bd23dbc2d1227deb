"""A table that is one array of numbers."""

from collections.abc import Mapping, Sequence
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
    Indices,
    Lookup,
    code_numbers,
    look_up,
)
from decisor.table.source import NOT_FINITE


class ArrayTable(Table):
    """A 2-D array of real numbers, with NaN for missing values.

    `finite` promises that none is infinite. A column that has `levels` holds indices into them.
    """

    is_array = True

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
        self.is_finite = finite
        self.rows, self.width = matrix.shape
        self.names = names
        self.at = at

    def unchecked(self, columns: Sequence[int]) -> NDArray[Any]:
        if not self.rows:
            return np.empty((0, len(columns)))
        return self._given if columns == range(self.width) else select(self._given, columns)

    def _coded(self, column: int) -> tuple[Coded, Mapping[int, str]]:
        values = self.unchecked([column])[:, 0]
        if column in self._known_levels:
            codes = np.nan_to_num(values, nan=MISSING).astype(np.intp)
            return Coded(list(self._known_levels[column]), codes), {}
        return code_array(values)

    def head(self, column: int, rows: int) -> list[Cell | None]:
        if column in self._known_levels:
            return super().head(column, rows)
        return first_numbers(self._given[:rows, column])

    def code_columns(self, columns: Sequence[int], lookups: Sequence[Lookup]) -> Indices:
        if 0 < self.rows <= FEW_ROWS and self._given.dtype.kind != "b" and not self._known_levels:
            values = np.asarray(self.unchecked(columns), np.float64)
            if np.abs(values).max(initial=0) < EXACT:
                with suppress(KeyError):
                    return look_up(values.T.ravel().tolist(), lookups)
        return super().code_columns(columns, lookups)

    def is_numeric(self, column: int) -> bool:
        return column not in self._known_levels


def code_array(values: NDArray[Any]) -> tuple[Coded, Mapping[int, str]]:
    """Numbers as cells, and the levels that are refused, which are the infinities."""
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            values = values.astype(np.float64, copy=False)
    coded = code_numbers(values)
    ends = {0, len(coded.levels) - 1} if coded.levels else set()  # the levels are sorted
    problems = {at: NOT_FINITE for at in ends if coded.levels[at] in (np.inf, -np.inf)}
    for at in problems:
        coded.levels[at] = str(coded.levels[at])
    return coded, problems


def first_numbers(values: NDArray[Any]) -> list[Cell | None]:
    return [None if value != value else value for value in values.tolist()]


def select(matrix: NDArray[Any], columns: Sequence[int]) -> NDArray[Any]:
    """Some columns of a matrix, without a copy if they are side by side."""
    first = columns[0] if len(columns) else 0
    if list(columns) == list(range(first, first + len(columns))):
        return matrix[:, first : first + len(columns)]
    return matrix[:, columns] if matrix.flags.f_contiguous else matrix.take(columns, axis=1)
