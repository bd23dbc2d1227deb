"""A long batch that was decoded piece by piece."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from decisor.table.array import MemoryTable, select
from decisor.table.cells import EXACT, MISSING, Cell, Coded, Floats, typed
from decisor.table.columns import NUMBERS, Column, ColumnTable, meant_as_numbers, to_column
from decisor.table.objects import ObjectTable


class Piece(ColumnTable):
    """Some rows as a matrix of numbers, with the columns that are not numbers beside it."""

    def __init__(
        self, matrix: Floats, others: dict[int, Column], names: Sequence[str] | None, first_row: int
    ):
        # Small whole numbers take two bytes as JSON, and `numbers` will hold them all again.
        with np.errstate(all="ignore"):
            narrow = matrix.astype(np.float32)
        self._matrix: NDArray[np.floating] = narrow if (narrow == matrix).all() else matrix
        self._others = others
        self.lacking: dict[int, NDArray[np.bool_] | None] = {}
        self.rows, self.width = matrix.shape
        self.names, self.first_row = names, first_row

    def column(self, column: int) -> Column:
        return self._others[column] if column in self._others else self._matrix[:, column]

    def absent(self, column: int) -> NDArray[np.bool_] | None:
        return self.lacking.get(column)

    def numbers(self, columns: Sequence[int]) -> Floats:
        if self._others.keys().isdisjoint(columns):
            return np.asarray(select(self._matrix, columns), np.float64)
        return super().numbers(columns)


class _SparsePiece(ColumnTable):
    """Records that share few keys: for each key, the rows that have it and their values."""

    def __init__(self, table: ObjectTable):
        self.rows, self.width = table.rows, table.width
        self.names, self.first_row = table.names, table.first_row
        found: dict[str, dict[int, object]] = {name: {} for name in table.names or ()}
        for row, record in enumerate(table.samples):
            for name, value in record.items():
                found[name][row] = value
        self._columns = [
            (np.fromiter(given, np.int32), to_column(list(given.values())))
            for given in found.values()
        ]

    def column(self, column: int) -> Column:
        rows, given = self._columns[column]
        if isinstance(given, Coded):
            codes = np.full(self.rows, MISSING, np.intp)
            codes[rows] = given.codes
            return Coded(given.levels, codes)
        values = np.full(self.rows, np.nan)
        values[rows] = given
        return values

    def absent(self, column: int) -> NDArray[np.bool_]:
        return ~np.isin(np.arange(self.rows), self._columns[column][0])


def compact(table: ObjectTable) -> ColumnTable:
    """Decoded JSON without its Python objects."""
    if 2 * sum(map(len, table.samples)) < table.rows * table.width:
        return _SparsePiece(table)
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
    piece = Piece(matrix, others, table.names, table.first_row)
    if sum(map(len, table.samples)) < table.rows * table.width:
        piece.lacking = {column: table.absent(column) for column in range(table.width)}
    return piece


class StackedTable(MemoryTable):
    """Tables one below the other. Pieces of records may each have keys of their own."""

    def __init__(self, parts: Sequence[ColumnTable]):
        self._parts = parts
        self.rows, self.width = sum(part.rows for part in parts), parts[0].width
        if parts[0].names is not None:
            self.names = list(dict.fromkeys(name for part in parts for name in part.names or ()))
            self.width = len(self.names)
        index = {name: column for column, name in enumerate(self.names or ())}
        self._own = [
            None
            if part.names == self.names
            else {index[name]: column for column, name in enumerate(part.names or ())}
            for part in parts
        ]

    def numbers(self, columns: Sequence[int]) -> Floats:
        if len(self._parts) == 1:
            return self._parts[0].numbers(columns)
        matrix = np.full((self.rows, len(columns)), np.nan)
        for part, rows, found in self._find(columns):
            matrix[rows, slice(None) if len(found) == len(columns) else list(found)] = part.numbers(
                list(found.values())
            )
        return matrix

    def cells(self, column: int) -> Coded:
        index: dict[tuple[int, Cell], int] = {}
        codes = np.full(self.rows, MISSING, np.intp)
        for part, rows, found in self._find([column]):
            coded = part.cells(found[0])
            codes[rows] = coded.recode(index.setdefault(typed(v), len(index)) for v in coded.levels)
        return Coded([cell for _, cell in index], codes)

    def absent(self, column: int) -> NDArray[np.bool_] | None:
        lacks = np.ones(self.rows, bool)
        for part, rows, found in self._find([column]):
            own = part.absent(found[0])
            lacks[rows] = False if own is None else own
        return lacks if lacks.any() else None

    def is_numeric(self, column: int) -> bool:
        levels: list[Cell] = []
        for part, _, found in self._find([column]):
            values = part.column(found[0])
            if isinstance(values, Coded):
                levels += values.levels
            elif not np.isnan(values).all():
                return True
        return meant_as_numbers(levels)

    def _find(self, columns: Sequence[int]) -> Iterator[tuple[ColumnTable, slice, dict[int, int]]]:
        """Each piece that has some of these columns, its rows, and where it keeps which."""
        for part, own in zip(self._parts, self._own, strict=True):
            found = dict(enumerate(columns))
            if own is not None:
                found = {place: own[column] for place, column in found.items() if column in own}
            if found:
                yield part, slice(part.first_row, part.first_row + part.rows), found
