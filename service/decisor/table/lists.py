"""Columns whose cells are lists of numbers, such as embeddings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from decisor.table.cells import MISSING, UNKNOWN, Floats, Indices

_NUMBERS_OR_NONE = frozenset({int, float, np.float64, np.float32, np.int64, np.int32, type(None)})


class Lists(NamedTuple):
    """Every row's numbers, one row after another.

    A row's length is -1 if its cell is missing, and -2 if the cell is not a list of numbers.
    """

    lengths: Indices
    values: Floats

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "Lists":
        lengths = np.full(len(cells), UNKNOWN, np.intp)
        parts = [np.empty(0)]
        for row, cell in enumerate(cells):
            if cell is None or (isinstance(cell, float) and np.isnan(cell)):
                lengths[row] = MISSING
            elif (numbers := _numbers(cell)) is not None:
                lengths[row] = len(numbers)
                parts.append(numbers)
        return cls(lengths, np.concatenate(parts))

    def common_length(self) -> int | None:
        """The length of every cell that is not missing, if there is one."""
        lengths = np.unique(self.lengths[self.lengths != MISSING])
        return int(lengths[0]) if len(lengths) == 1 and lengths[0] > 0 else None

    def matrix(self, length: int) -> Floats:
        """One row for each cell: NaN if it is missing, and infinite if it is not of this length."""
        fits = self.lengths == length
        if fits.all():
            return self.values.reshape(len(fits), length)
        matrix = np.full((len(fits), length), np.inf)
        matrix[self.lengths == MISSING] = np.nan
        matrix[fits] = self.values[fits.repeat(self.lengths.clip(0))].reshape(-1, length)
        return matrix


def _numbers(cell: Any) -> Floats | None:
    if isinstance(cell, np.ndarray) and cell.ndim == 1:
        if cell.dtype.kind in "iuf":
            return cell.astype(np.float64)
        cell = cell.tolist()
    if not isinstance(cell, list | tuple) or not _NUMBERS_OR_NONE.issuperset(map(type, cell)):
        return None
    try:
        return np.array(cell, np.float64)
    except OverflowError:
        return None


def parse_list(text: str) -> object:
    """The list that a cell of a text file spells, as JSON or as numpy prints it; else the text."""
    inside = text.strip()
    if inside.startswith("[") and inside.endswith("]"):
        items = inside[1:-1].split("," if "," in inside else None)
        try:
            return orjson.loads(inside)
        except orjson.JSONDecodeError:
            pass
        try:
            return list(map(float, items))
        except ValueError:
            pass
    return text
