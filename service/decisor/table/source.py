"""The cells of samples as they arrived, which each format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.errors import MAX_FAULTS, Fault, InvalidError, excerpt, pointer
from decisor.table.cells import MISSING, UNKNOWN, Cell, Coded, Floats, Indices, spelling
from decisor.table.lists import Lists
from decisor.table.refusals import BadCellsError

_FLOAT = np.dtype(np.float64)
NOT_FINITE = "this number is infinite or too large. Send a finite one, or null for a missing value."


class Source(ABC):
    """Rows × columns from any source. Columns are addressed by position."""

    rows: int
    width: int
    names: Sequence[str] | None = None  # None for rows, arrays and files with no header
    is_text: bool = False  # cells were typed into a file, so "1" may mean 1 and "NA" missing
    is_file: bool = False  # a file or a data frame: its columns have an order as well as names
    is_array: bool = False  # all its cells are already machine numbers, so reading costs little
    is_finite: bool = False  # `unchecked` is known to give no infinity
    padding: int = 0  # empty columns past `width`, which may be trailing separators
    index_columns: Sequence[int] = ()  # a saved data frame's index: features only if named so
    decimal: str | None = None  # the decimal mark that the request gave
    suggests_point: bool = False  # a decimal point is likely, as in a sheet or between commas
    notes: Sequence[str] = ()  # every guess made in reading
    lines: Sequence[int] | Indices | None = None  # each row's line, in a file that has lines
    skipped: Sequence[int] | Indices = ()  # a file's blank lines, and then those of its footer
    footer: Sequence[int] = ()  # the lines of totals and footnotes under a table
    hint = ""  # added to an error about a missing column: where else it may be
    ragged: Mapping[int, str] = {}  # rows of the wrong shape that were kept, and what is wrong
    at = "/samples"  # the JSON pointer to the rows

    @abstractmethod
    def unchecked(self, columns: Sequence[int]) -> NDArray[Any]:
        """A (rows × len(columns)) matrix of any real type and order, which must not be changed.

        A missing value is NaN. Any other cell that is not a finite number is infinite.
        """

    @abstractmethod
    def is_numeric(self, column: int) -> bool:
        """Whether a column is meant as numbers, even if it has a typo that `numbers` refuses."""

    @abstractmethod
    def _coded(self, column: int) -> tuple[Coded, Mapping[int, str]]:
        """A column's cells, and what is wrong with those of its levels that cannot be used."""

    def _not_numbers(self, column: int, rows: list[int], columns: Sequence[int]) -> list[str]:
        """Why `unchecked(columns)` is infinite in these rows of one of its columns."""
        return [NOT_FINITE] * len(rows)

    def _lists(self, column: int) -> Lists:
        codes = self.raw(column).codes
        return Lists(np.where(codes == MISSING, MISSING, UNKNOWN), np.empty(0))

    def numbers(self, columns: Sequence[int]) -> Floats:
        """As `unchecked`, but float64, and one error refuses the bad cells of all the columns."""
        matrix = self.unchecked(columns)
        if matrix.dtype != _FLOAT or not matrix.flags.aligned:
            with np.errstate(all="ignore"):
                matrix = matrix.astype(np.float64)
        if self.is_finite or not np.count_nonzero(bad := np.isinf(matrix)):
            return matrix
        cells = []
        for position in np.flatnonzero(bad.any(axis=0))[:MAX_FAULTS].tolist():
            column, rows = columns[position], np.flatnonzero(bad[:, position])[:MAX_FAULTS].tolist()
            problems = self._not_numbers(column, rows, columns)
            cells += [(row, column, problem) for row, problem in zip(rows, problems, strict=True)]
        raise self.refuse_cells(cells)

    def cells(self, column: int) -> Coded:
        """One column exactly as given: `01` is not `1`, and `NA` is not missing.

        Dates and times are ISO 8601 text. A list, an infinity and the like are refused.
        """
        coded, problems = self._coded(column)
        if problems:
            rows = np.flatnonzero(np.isin(coded.codes, list(problems)))[:MAX_FAULTS].tolist()
            raise self.refuse_cells((row, column, problems[coded.codes[row]]) for row in rows)
        return coded

    def raw(self, column: int) -> Coded:
        """As `cells`, but a cell that would be refused becomes a short text."""
        return self._coded(column)[0]

    def invalid(self, column: int) -> NDArray[np.bool_] | None:
        """The rows that `cells` refuses. None if there are none."""
        coded, problems = self._coded(column)
        return np.isin(coded.codes, list(problems)) if problems else None

    def free_texts(self, column: int, checked: bool) -> Sequence[str | None]:
        """The cells as text, with "" for an empty one. Unless `checked`, a bad one is None."""
        levels, codes = self.cells(column) if checked else self.raw(column)
        texts = np.array([*map(spelling, levels), ""], object)[codes]
        if not checked and (invalid := self.invalid(column)) is not None:
            texts[invalid] = None
        return list(texts.tolist())

    def head(self, column: int, rows: int) -> list[Cell | None]:
        """Some of a column's first cells, cheaply. Plainly written numbers may come as floats."""
        levels, codes = self.raw(column)
        return [None if code == MISSING else levels[code] for code in codes[:rows].tolist()]

    def strings(self, column: int) -> Any:
        """`raw` as an Arrow chunked array of strings, with null for an empty cell."""
        import pyarrow as pa

        levels, codes = self.raw(column)
        texts = pa.array(list(map(spelling, levels)), pa.string())
        return pa.chunked_array([texts.take(pa.array(codes, mask=codes == MISSING))])

    def dates(self, column: int) -> NDArray[np.datetime64] | None:
        """The column in microseconds, if its type is a date or a date and time with no zone."""
        return None

    def is_plain(self, column: int) -> bool:
        """Whether each cell is missing, or a number with no sign of being a code or an amount."""
        return self.is_numeric(column)

    def decimal_mark(self, columns: Sequence[int]) -> str | None:
        """The mark that was given, or the only one that these columns' first rows prove."""
        return self.decimal

    def decimal_marks_used(self) -> str:
        """For part of a text file, the marks that its numbers were read with, in words."""
        return ""

    def is_nested(self, column: int) -> bool:
        """Whether a column holds lists or structs, which `numbers` and `cells` refuse."""
        return False

    def vector_length(self, column: int) -> int | None:
        """How many numbers each cell has, if all that are not missing are lists of one length."""
        return self._lists(column).common_length() if self.is_nested(column) else None

    def vectors(self, column: int, length: int, checked: bool = True) -> Floats:
        """A column of lists as a (rows × length) matrix, with NaN for missing values.

        Any other cell is refused or, unless `checked`, has an infinity in its row.
        """
        matrix = self._lists(column).matrix(length) if self.rows else np.empty((0, length))
        if checked and len(bad := np.flatnonzero(np.isinf(matrix).any(axis=1))):
            detail = f"a list of {length:,} finite numbers belongs here. Send one, or null."
            raise self.refuse_cells((row, column, detail) for row in bad[:MAX_FAULTS].tolist())
        return matrix

    def fault(self, row: int, column: int | None, detail: str) -> Fault:
        """Point at a cell or a row the way its source would: by JSON pointer, or by line."""
        if self.lines is None:
            at = () if column is None else (column if self.names is None else self.names[column],)
            return Fault(detail=detail, pointer=self.at + pointer(row, *at))
        fault = Fault(detail=detail, line=int(self.lines[row]) if self.rows else 1)
        if column is not None:
            fault["column"] = self.name(column)[:60]
        return fault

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

    def refuse_cells(self, cells: Iterable[tuple[int, int, str]]) -> InvalidError:
        """One error for several cells, each given as its row, its column and what is wrong."""
        columns: dict[int, tuple[str, list[Fault]]] = {}
        for row, column, detail in cells:
            if column not in columns:
                columns[column] = self.refuse(row, column, detail).detail, []
            columns[column][1].append(self.fault(row, column, detail))
        return BadCellsError(list(columns.values()))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes = [*self.notes, text]
