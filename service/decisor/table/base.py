"""Samples as they arrived. Cells stay as typed until a model or a fit says what they are."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.errors import Fault

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Cell: TypeAlias = str | int | float | bool


class Coded(NamedTuple):
    """A column as its distinct cells, and each row's index into them: -1 where it is empty."""

    levels: list[Cell]
    codes: Indices


class Table(ABC):
    """Rows × columns from any source. Columns are addressed by position."""

    rows: int
    width: int
    names: Sequence[str] | None = None  # None for rows, arrays and files with no header
    is_text: bool = False  # cells were typed into a file, so "1" may mean 1 and "NA" a gap
    notes: Sequence[str] = ()  # every guess made in reading

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> Floats:
        """A (rows × len(columns)) matrix in any memory order, with NaN for gaps. Not to be changed.

        A cell that is not a finite number or a gap is refused with its place.
        """

    @abstractmethod
    def cells(self, column: int) -> Coded:
        """One column exactly as given: `01` is not `1`, and `NA` is not a gap."""

    @abstractmethod
    def is_numeric(self, column: int) -> bool:
        """Whether a column is meant as numbers. It is so with a typo too: `numbers` names that."""

    @abstractmethod
    def fault(self, row: int, column: int | None, detail: str) -> Fault:
        """Point at a cell or a row the way its source would: by JSON pointer, or by line."""
