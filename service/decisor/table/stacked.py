"""A long batch that was decoded piece by piece."""

from collections.abc import Iterator, Sequence

import numpy as np

from decisor.table.array import MemoryTable
from decisor.table.cells import GAP, Cell, Coded, Floats, typed
from decisor.table.objects import ObjectTable


class StackedTable(MemoryTable):
    """Tables one below the other. Pieces of records may each have keys of their own."""

    def __init__(self, parts: Sequence[ObjectTable]):
        self._parts = parts
        self.rows, self.width = sum(part.rows for part in parts), parts[0].width
        if parts[0].names is not None:
            self.names = list(dict.fromkeys(name for part in parts for name in part.names or ()))
            self.width = len(self.names)

    def numbers(self, columns: Sequence[int]) -> Floats:
        matrix = np.full((self.rows, len(columns)), np.nan)
        for part, rows, found in self._find(columns):
            matrix[rows, list(found)] = part.numbers(list(found.values()))
        return matrix

    def cells(self, column: int) -> Coded:
        index: dict[tuple[int, Cell], int] = {}
        codes = np.full(self.rows, GAP, np.intp)
        for part, rows, found in self._find([column]):
            coded = part.cells(found[0])
            codes[rows] = coded.recode(index.setdefault(typed(v), len(index)) for v in coded.levels)
        return Coded([cell for _, cell in index], codes)

    def is_numeric(self, column: int) -> bool:
        verdicts = [
            part.is_numeric(found[0])
            for part, _, found in self._find([column])
            if not part.is_empty(found[0])
        ]
        return any(verdicts) or not verdicts

    def _find(self, columns: Sequence[int]) -> Iterator[tuple[ObjectTable, slice, dict[int, int]]]:
        """Each piece that has some of these columns, its rows, and where it keeps which."""
        for part in self._parts:
            found = dict(enumerate(columns))
            if self.names is not None and part.names != self.names:
                own = {name: column for column, name in enumerate(part.names or ())}
                names = (self.names[column] for column in columns)
                found = {place: own[name] for place, name in enumerate(names) if name in own}
            if found:
                yield part, slice(part.first_row, part.first_row + part.rows), found
