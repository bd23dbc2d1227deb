"""A long batch that was decoded piece by piece."""

from collections.abc import Iterator, Sequence

import numpy as np

from decisor.table.array import MemoryTable, select
from decisor.table.cells import EXACT, GAP, Cell, Coded, Floats, typed
from decisor.table.columns import NUMBERS, Column, ColumnTable
from decisor.table.objects import ObjectTable


class Piece(ColumnTable):
    """Some rows as a matrix of numbers, with the columns that are not numbers beside it."""

    def __init__(
        self, matrix: Floats, others: dict[int, Column], names: Sequence[str] | None, first_row: int
    ):
        self._matrix, self._others = matrix, others
        self.rows, self.width = matrix.shape
        self.names, self.first_row = names, first_row

    def column(self, column: int) -> Column:
        return self._others[column] if column in self._others else self._matrix[:, column]

    def numbers(self, columns: Sequence[int]) -> Floats:
        if self._others.keys().isdisjoint(columns):
            return select(self._matrix, columns)
        return super().numbers(columns)


def compact(table: ObjectTable) -> ColumnTable:
    """Decoded JSON without its Python objects, unless they are records that share few keys."""
    if 4 * sum(map(len, table.samples)) < table.rows * table.width:
        return table
    first = table.samples[0]
    values = first if table.names is None else map(first.get, table.names)
    plain = [column for column, value in enumerate(values) if type(value) in NUMBERS]
    matrix = np.zeros((table.rows, table.width))
    packed = table.packed(plain)
    if packed is None or (np.abs(packed) >= EXACT).any():
        plain = []
    else:
        matrix[:, plain] = packed
    others: dict[int, Column] = {}
    for column in set(range(table.width)).difference(plain):
        found = table.column(column)
        if isinstance(found, Coded):
            others[column] = found
        else:
            matrix[:, column] = found
    return Piece(matrix, others, table.names, table.first_row)


class StackedTable(MemoryTable):
    """Tables one below the other. Pieces of records may each have keys of their own."""

    def __init__(self, parts: Sequence[ColumnTable]):
        self._parts = parts
        self.rows, self.width = sum(part.rows for part in parts), parts[0].width
        if parts[0].names is not None:
            self.names = list(dict.fromkeys(name for part in parts for name in part.names or ()))
            self.width = len(self.names)

    def numbers(self, columns: Sequence[int]) -> Floats:
        matrix = np.full((self.rows, len(columns)), np.nan)
        for part, rows, found in self._find(columns):
            matrix[rows, slice(None) if len(found) == len(columns) else list(found)] = part.numbers(
                list(found.values())
            )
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

    def _find(self, columns: Sequence[int]) -> Iterator[tuple[ColumnTable, slice, dict[int, int]]]:
        """Each piece that has some of these columns, its rows, and where it keeps which."""
        for part in self._parts:
            found = dict(enumerate(columns))
            if self.names is not None and part.names != self.names:
                own = {name: column for column, name in enumerate(part.names or ())}
                names = (self.names[column] for column in columns)
                found = {place: own[name] for place, name in enumerate(names) if name in own}
            if found:
                yield part, slice(part.first_row, part.first_row + part.rows), found
