"""A long batch of rows or records that is decoded piece by piece, to keep memory low."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.table.array import ArrayTable, select
from decisor.table.base import Table
from decisor.table.cells import EXACT, MISSING, UNKNOWN, Coded, Floats, code_numbers
from decisor.table.columnar import NUMBERS, Column, ColumnTable, has_nested, take, to_column
from decisor.table.lists import Lists
from decisor.table.objects import ObjectTable

Key: TypeAlias = str | int  # a record's key, or a position in a row
Rows: TypeAlias = slice | NDArray[np.int32]


class _Piece(NamedTuple):
    rows: slice
    block: NDArray[Any]  # the columns that hold only numbers
    places: Mapping[Key, int]  # where each is in `block`
    others: Mapping[Key, tuple[Rows, Column]]  # the other columns, with the rows that have them


class StackedTable(ColumnTable):
    """Pieces one below the other. Pieces of records may each have keys of their own."""

    def __init__(self) -> None:
        self.rows = self.width = 0
        self._keys: Sequence[Any] = []
        self._pieces: list[_Piece] = []
        self._nested: dict[Key, list[tuple[Rows, Lists]]] = {}  # the pieces that hold lists
        self.ragged: dict[int, str] = {}

    def add(
        self,
        keys: Sequence[Any],
        block: Floats,
        places: Mapping[Key, int],
        others: Mapping[Key, Column],
        given: Mapping[Key, Rows] | None = None,
    ) -> None:
        """Append rows. `given` has the rows of each of `others`, if some records lack its key."""
        rows = slice(self.rows, self.rows + len(block))
        if self._pieces:
            last = self._pieces[-1].places
            places = last if places == last else places
            # A small integer takes two bytes as JSON, so use float32 wherever it is exact.
            with np.errstate(all="ignore"):
                narrow: Any = block.astype(np.float32)
            block = narrow if (narrow == block).all() else block
        placed = {key: (given[key] if given else rows, others[key]) for key in others}
        self._pieces.append(_Piece(rows, block, places, placed))
        if keys != self._keys:
            self._keys = keys if isinstance(keys, range) else [*dict.fromkeys([*self._keys, *keys])]
        self.names = None if isinstance(keys, range) else self._keys
        self.rows, self.width = rows.stop, len(self._keys)

    def add_objects(self, table: ObjectTable) -> None:
        """Append decoded JSON, without keeping its Python objects."""
        keys, samples = table.keys, table.samples
        self.ragged |= {self.rows + row: detail for row, detail in table.ragged.items()}
        if sum(map(len, samples)) < table.rows * table.width:
            found: dict[Key, dict[int, object]] = {key: {} for key in keys}
            for row, record in enumerate(samples, self.rows):
                for key, value in record.items():
                    found[key][row] = value
            columns = {key: to_column(list(cells.values())) for key, cells in found.items()}
            given = {key: np.fromiter(cells, np.int32) for key, cells in found.items()}
            for key, cells in found.items():
                if has_nested(columns[key]):
                    lists = Lists.of(list(cells.values()))
                    self._nested.setdefault(key, []).append((given[key], lists))
            return self.add(keys, np.empty((table.rows, 0)), {}, columns, given)
        numeric = [at for at, key in enumerate(keys) if type(samples[0][key]) in NUMBERS]
        block = table.packed(numeric)
        if block is None or (np.abs(block) >= EXACT).any():
            numeric = [at for at in range(table.width) if not isinstance(table.column(at), Coded)]
            block = np.array(list(map(table.column, numeric))).reshape(-1, table.rows).T
        places = {keys[at]: place for place, at in enumerate(numeric)}
        others = {key: table.column(at) for at, key in enumerate(keys) if key not in places}
        rows = slice(self.rows, self.rows + table.rows)
        for at, key in enumerate(keys):
            if key in others and has_nested(others[key]):
                self._nested.setdefault(key, []).append((rows, table._lists(at)))
        return self.add(keys, block, places, others)

    def column(self, column: int) -> Column:
        parts = list(self._parts(column))
        if not any(isinstance(values, Coded) for _, values in parts):
            numbers = np.full(self.rows, np.nan)
            for rows, values in parts:
                numbers[rows] = values
            return numbers
        levels: list[Any] = []
        codes = np.full(self.rows, MISSING, np.intp)
        for rows, values in parts:
            coded = values if isinstance(values, Coded) else code_numbers(values)
            codes[rows] = coded.recode(range(len(levels), len(levels) + len(coded.levels)))
            levels += coded.levels
        return take(to_column(levels), codes)

    def unchecked(self, columns: Sequence[int]) -> Floats:
        keys = [self._keys[column] for column in columns]
        try:
            blocks = [select(p.block, [p.places[key] for key in keys]) for p in self._pieces]
        except KeyError:
            return super().unchecked(columns)
        return np.concatenate(blocks, dtype=np.float64)

    def _lists(self, column: int) -> Lists:
        lengths = np.where(self.raw(column).codes == MISSING, MISSING, UNKNOWN)
        values = [np.empty(0)]
        for rows, lists in self._nested.get(self._keys[column], ()):
            lengths[rows] = lists.lengths
            values.append(lists.values)
        return Lists(lengths, np.concatenate(values))

    def absent(self, column: int) -> NDArray[np.bool_] | None:
        lacks = np.ones(self.rows, bool)
        for rows, _ in self._parts(column):
            lacks[rows] = False
        return lacks if lacks.any() else None

    def _parts(self, column: int) -> Iterator[tuple[Rows, Column]]:
        key = self._keys[column]
        for rows, block, places, others in self._pieces:
            if key in places:
                yield rows, block[:, places[key]]
            elif key in others:
                yield others[key]


def with_keys(table: Table, keys: Set[str]) -> Table:
    """Records that are part of a larger batch, with a column for each of that batch's `keys`.

    A key that only the other parts have is then absent from each record, and not an unknown column.
    """
    if table.is_file or table.names is None or not table.rows or keys <= set(table.names):
        return table
    wider = table if isinstance(table, StackedTable) else StackedTable()
    if isinstance(table, ObjectTable):
        wider.add_objects(table)
    elif isinstance(table, ArrayTable):
        places: dict[Key, int] = {name: at for at, name in enumerate(table.names)}
        wider.add(table.names, table.unchecked(range(table.width)), places, {})
    wider.add(sorted(keys), np.empty((0, 0)), {}, {})
    wider.lines, wider.skipped, wider.ragged = table.lines, table.skipped, dict(table.ragged)
    return wider
