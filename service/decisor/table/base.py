"""Samples as they arrived. Cells stay as typed until a model or a fit says what they are."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.errors import Fault, InvalidError, excerpt
from decisor.table import matching
from decisor.table.cells import (
    MISSING,
    MISSING_WORDS,
    UNKNOWN,
    Cell,
    Coded,
    Floats,
    Indices,
    Lookup,
    integers_if_plain,
    spelling,
    tidy,
)

__all__ = ["Cell", "Coded", "Floats", "Indices", "Table"]

_COMPARED = 10_000  # levels searched for two that look alike


class Table(ABC):
    """Rows × columns from any source. Columns are addressed by position."""

    rows: int
    width: int
    names: Sequence[str] | None = None  # None for rows, arrays and files with no header
    is_text: bool = False  # cells were typed into a file, so "1" may mean 1 and "NA" a gap
    is_file: bool = False  # a file or a data frame: its columns have an order as well as names
    is_array: bool = False  # all its cells are already machine numbers, so reading costs little
    padding: int = 0  # empty columns past `width`: trailing separators, or gaps in every row
    notes: Sequence[str] = ()  # every guess made in reading

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> Floats:
        """A (rows × len(columns)) matrix in any memory order, with NaN for gaps. Not to be changed.

        A cell that is not a finite number or a gap is refused with its place.
        """

    def unchecked(self, columns: Sequence[int]) -> NDArray[Any]:
        """As `numbers`, but of any real type, and perhaps with infinities for `numbers` to name."""
        return self.numbers(columns)

    @abstractmethod
    def cells(self, column: int) -> Coded:
        """One column exactly as given: `01` is not `1`, and `NA` is not a gap."""

    @abstractmethod
    def is_numeric(self, column: int) -> bool:
        """Whether a column is meant as numbers. It is so with a typo too: `numbers` names that."""

    @abstractmethod
    def fault(self, row: int, column: int | None, detail: str) -> Fault:
        """Point at a cell or a row the way its source would: by JSON pointer, or by line."""

    def absent(self, column: int) -> NDArray[np.bool_] | None:
        """Which records lack this column's key, as opposed to giving null. None if none do."""
        return None

    def name(self, column: int) -> str:
        """A column's name. With no header they are x1, x2, ..."""
        return f"x{column + 1}" if self.names is None else self.names[column]

    def refuse(self, row: int, column: int | None, detail: str) -> InvalidError:
        """The error for one cell or row, with its place in words as well."""
        fault = self.fault(row, column, detail)
        if "line" in fault:
            place = f"Line {fault['line']}"
        else:
            place = f"Row {row}" + (f" ({fault['pointer']})" if "pointer" in fault else "")
        if column is not None and (self.names is not None or self.is_file):
            place += f", column {excerpt(self.name(column))}"
        return InvalidError(f"{place}: {detail}", code="invalid_samples", errors=[fault])

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes = [*self.notes, text]

    def find(self, name: str) -> int:
        """The column of this name. In a file, case and stray spaces do not count."""
        return matching.find(self, name)

    def match(
        self, names: Sequence[str], classes: Sequence[Cell] = (), label: int | None = None
    ) -> Sequence[int]:
        """The column of each of a model's features. `label` is a column known not to be one."""
        if self.names is None and self.width == len(names) and label is None:
            return range(self.width)
        return matching.match(self, names, classes, label)

    def codes(self, column: int, categories: Sequence[Cell] | Lookup) -> Indices:
        """Each row's index into `categories`: -1 for a gap, -2 for anything else."""
        known = categories if isinstance(categories, Lookup) else Lookup(categories)

        def code(cell: Cell) -> int:
            if type(cell) is not bool and cell in known.plain:
                return known.plain[cell]
            index = known.find(cell, self.is_text)
            return MISSING if index == UNKNOWN and self._is_gap(cell) else index

        coded = self.cells(column)
        return coded.recode(map(code, coded.levels))

    def code_columns(self, columns: Sequence[int], lookups: Sequence[Lookup]) -> Indices:
        """`codes` for several columns, as (columns × rows)."""
        return np.array(list(map(self.codes, columns, lookups)))

    def categories(self, column: int) -> Coded:
        """A column's sorted categories, all of one type. Gaps are -1."""
        coded = self.cells(column)
        cells = [None if self._is_gap(cell) else self._tidy(cell) for cell in coded.levels]
        kinds = {type(cell) for cell in cells if cell is not None}
        if len(kinds) > 1 or float in kinds:
            cells = [None if cell is None else spelling(cell) for cell in cells]
        return self._settle(column, coded, cells)

    def labels(self, column: int, classes: Sequence[Cell] | None = None) -> Coded:
        """A column as labels, sorted and all of one type. Only an empty cell is -1.

        Given `classes`, the levels are those classes and then any new labels.
        """
        coded = self.cells(column)
        cells = [None if cell == "" else cell for cell in map(self._tidy, coded.levels)]
        if not classes:
            self._check_labels(column, coded, cells, None)
            return self._settle(column, coded, cells)
        known = Lookup(classes)
        found = [MISSING if cell is None else known.find(cell, self.is_text) for cell in cells]
        new: Sequence[Cell | None]
        new = [cell if at == UNKNOWN else None for cell, at in zip(cells, found, strict=True)]
        if self.is_text and type(classes[0]) is int:
            new = [integers_if_plain([cell])[0] for cell in new]
        self._check_labels(column, coded, new, classes[0])
        added = coded.merge(new)
        codes = coded.recode(found)
        unknown = codes == UNKNOWN
        codes[unknown] = len(classes) + added.codes[unknown]
        return Coded([*classes, *added.levels], codes)

    def _tidy(self, cell: Cell) -> Cell:
        return tidy(cell) if self.is_text and isinstance(cell, str) else cell

    def _is_gap(self, cell: Cell) -> bool:
        return self._tidy(cell) in MISSING_WORDS if self.is_text else cell == ""

    def _settle(self, column: int, coded: Coded, cells: Sequence[Cell | None]) -> Coded:
        settled = coded.merge(integers_if_plain(cells) if self.is_text else cells)
        seen: dict[str, Cell] = {}
        for level in settled.levels[:_COMPARED]:
            key = matching.fold(str(level)).rstrip(".")
            if len(key) > 1 and seen.setdefault(key, level) != level:
                self.note(
                    f"Column {excerpt(self.name(column))} has both {excerpt(seen[key])} and "
                    f"{excerpt(level)}. They were kept apart: spell them alike if they are one."
                )
                break
        return settled

    def _check_labels(
        self, column: int, coded: Coded, cells: Sequence[Cell | None], like: Cell | None
    ) -> None:
        for level, cell in enumerate(cells):
            if cell is None:
                continue
            like = cell if like is None else like
            if isinstance(cell, float):
                detail = f"{excerpt(cell)} cannot be a label. Use text, integers or booleans."
            elif type(cell) is not type(like):
                detail = (
                    f"the label {excerpt(cell)} is not of the same type as {excerpt(like)}. "
                    "Use all text, all integers or all booleans."
                )
            else:
                continue
            raise self.refuse(coded.first_row([level]), column, detail)
