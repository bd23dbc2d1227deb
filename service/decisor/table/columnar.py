"""Tables whose columns have types of their own: rows and records, data frames, Arrow."""

import datetime
import math
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from decisor.errors import Fault, excerpt
from decisor.table import numerals
from decisor.table.array import code_array, first_numbers
from decisor.table.base import Table
from decisor.table.cells import EXACT, MISSING, Cell, Coded, Indices, code_text, plain
from decisor.table.source import NOT_FINITE

# The levels of a Coded column may be anything at all: they are refused only if it is used.
Column: TypeAlias = NDArray[Any] | Coded
NUMBERS = frozenset({int, float, np.float64, np.float32, np.int64, np.int32})
NUMBERS_OR_NONE = NUMBERS | {type(None)}
_NESTED = (list, tuple, dict, np.ndarray)
_NUMERAL = re.compile(r"[-+]?(?:[0-9]*+[.,])?[0-9]++")


class ColumnTable(Table):
    """`locate` gives a cell's JSON pointer, where that is not the usual one."""

    locate: Callable[[int, int | None], str] | None = None

    @abstractmethod
    def column(self, column: int) -> Column: ...

    def fault(self, row: int, column: int | None, detail: str) -> Fault:
        if self.locate is None:
            return super().fault(row, column, detail)
        return Fault(detail=detail, pointer=self.locate(row, column))

    def unchecked(self, columns: Sequence[int]) -> NDArray[Any]:
        matrix = np.empty((self.rows, len(columns)), order="F")
        with np.errstate(all="ignore"):
            for position, column in enumerate(columns if self.rows else ()):
                matrix[:, position] = self._number_column(column)
        return matrix

    def _number_column(self, column: int) -> NDArray[Any]:
        values = self.column(column)
        if not isinstance(values, Coded):
            return values
        return np.array([*map(self._number, values.levels), None], dtype=np.float64)[values.codes]

    def _number(self, cell: Any) -> Any:
        """A data frame or a file may hold numbers as text. They are read as in a plain CSV file."""
        if not (self.is_file and isinstance(cell, str)):
            return math.inf if not_a_number(cell) else cell
        if numerals.is_missing(cell):
            return math.nan
        value = None if "," in cell else numerals.parse(cell, ".")
        return math.inf if value is None else value

    def _not_numbers(self, column: int, rows: list[int], columns: Sequence[int]) -> list[str]:
        values = self.column(column)
        if not isinstance(values, Coded):
            return super()._not_numbers(column, rows, columns)
        cells = (values.levels[code] for code in values.codes[rows])
        return [
            f"{excerpt(cell)} is not a plain number, such as 1234.5. Correct it, or leave it empty."
            if self.is_file and isinstance(cell, str)
            else not_a_number(cell)
            for cell in cells
        ]

    def _coded(self, column: int) -> tuple[Coded, Mapping[int, str]]:
        values = self.column(column) if self.rows else np.empty(0)
        if not isinstance(values, Coded):
            return code_array(values)
        levels = [str(level) if isinstance(level, Decimal) else level for level in values.levels]
        problems = {at: why for at, level in enumerate(levels) if (why := _not_a_cell(level))}
        for at in problems:
            levels[at] = "a list" if isinstance(levels[at], np.ndarray) else excerpt(levels[at])
        return Coded(levels, values.codes), problems

    def head(self, column: int, rows: int) -> list[Cell | None]:
        values = self.column(column)
        if isinstance(values, Coded):
            return super().head(column, rows)
        return first_numbers(values[:rows])

    def is_plain(self, column: int) -> bool:
        values = self.column(column)
        if isinstance(values, Coded):
            return {*NUMBERS, Decimal}.issuperset(map(type, values.levels))
        return values.dtype.kind != "b"

    def is_numeric(self, column: int) -> bool:
        values = self.column(column)
        if not isinstance(values, Coded):
            return values.dtype.kind != "b"
        # Fractions in quotes are numbers sent the wrong way, but digits alone may be a code.
        texts = {level for level in values.levels if type(level) is str}
        numbers = list(filter(_NUMERAL.fullmatch, texts))
        if 2 * len(numbers) >= len(texts) and not all(map(str.isdigit, numbers)):
            return True
        return not values.levels or not {*NUMBERS, Decimal}.isdisjoint(map(type, values.levels))

    def is_nested(self, column: int) -> bool:
        return has_nested(self.column(column))


def has_nested(values: Column) -> bool:
    return isinstance(values, Coded) and any(isinstance(v, _NESTED) for v in values.levels)


def take(values: Column, indices: Indices) -> Column:
    """The values at these indices. An index of -1 gives a missing value."""
    if isinstance(values, Coded):
        return Coded(values.levels, np.append(values.codes, MISSING)[indices])
    return np.append(values, np.nan)[indices]


def to_column(values: Sequence[Any]) -> Column:
    """Python objects as a column. None and NaN are missing."""
    kinds = set(map(type, values))
    if kinds <= NUMBERS_OR_NONE:
        try:
            numbers = np.array(values, dtype=np.float64)
        except OverflowError:
            pass
        else:
            if kinds <= {float, type(None)} or not (np.abs(numbers) >= EXACT).any():
                return numbers
    if kinds <= {str, type(None)} or kinds <= {bool, type(None)}:
        return code_text(values, None)
    levels: dict[tuple[type, Any], tuple[int, Any]] = {}
    codes = np.full(len(values), MISSING, np.intp)
    for row, value in enumerate(map(_native, values)):
        if value is not None:
            key = type(value), value if isinstance(value, str | int | float | Decimal) else None
            codes[row] = levels.setdefault(key, (len(levels), value))[0]
    return Coded([value for _, value in levels.values()], codes)


def seconds(durations: Any) -> Any:
    """A duration is a number of seconds, whatever unit its format stores."""
    return durations / np.timedelta64(1, "s")


def _native(value: Any) -> Any:
    """A value as a built-in type, a date as text and a duration as seconds.

    A Decimal that neither an int nor a float holds is kept.
    """
    if isinstance(value, datetime.timedelta | np.timedelta64):
        value = seconds(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, datetime.date | datetime.time | np.datetime64):
        if value != value:  # NaT
            return None
        return str(value) if isinstance(value, np.datetime64) else value.isoformat()
    if isinstance(value, Decimal) and math.isfinite(value):
        if value == value.to_integral_value():
            return int(value)
        return float(value) if Decimal(repr(float(value))) == value else value
    if isinstance(value, np.floating | Decimal):
        value = float(value)
    elif isinstance(value, np.integer | np.bool_ | np.str_):
        value = value.item()
    return (None if math.isnan(value) else plain(value)) if isinstance(value, float) else value


def not_a_number(value: object) -> str:
    """Why a value is not a finite number, with a hint; empty if it is one."""
    if isinstance(value, bool | np.bool_):
        return f"{str(value).lower()} is a boolean, not a number. Send 1 or 0."
    if isinstance(value, int | float | Decimal | np.integer | np.floating):
        try:
            return "" if math.isfinite(value) else NOT_FINITE
        except OverflowError:
            return NOT_FINITE
    if isinstance(value, str):
        return f"{excerpt(value)} is text, not a number. Send a number without quotes, or null."
    if isinstance(value, _NESTED):
        return "this is nested too deeply: a single value belongs here, not a list or an object."
    return f"{excerpt(value)} is not a number, text or a boolean. Convert it to one."


def _not_a_cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if isinstance(value, bool) else not_a_number(value)
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        return "this text has half of a surrogate pair. Send valid Unicode."
    return ""
