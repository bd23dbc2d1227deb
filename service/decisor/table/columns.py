"""Tables whose columns have types of their own: rows and records, data frames, Arrow."""

import math
import re
from abc import abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.errors import InvalidError, excerpt
from decisor.table.array import NOT_FINITE, MemoryTable
from decisor.table.cells import EXACT, MISSING, Coded, Floats, code_numbers, code_text, plain

# The levels of a Coded column may be anything at all: they are refused only if it is used.
Column: TypeAlias = NDArray[Any] | Coded
NUMBERS = frozenset({int, float, np.float64, np.float32, np.int64, np.int32})
_NUMBERS_OR_GAPS = NUMBERS | {type(None)}
_NUMERAL = re.compile(r"[-+]?(?:[0-9]*+[.,])?[0-9]++")


class ColumnTable(MemoryTable):
    first_row = 0  # in the whole batch, where this is one piece of it

    @abstractmethod
    def column(self, column: int) -> Column: ...

    def numbers(self, columns: Sequence[int]) -> Floats:
        return self._finite(self._side_by_side(columns), columns)

    @np.errstate(all="ignore")
    def _side_by_side(self, columns: Sequence[int]) -> Floats:
        matrix = np.empty((self.rows, len(columns)), order="F")
        for position, column in enumerate(columns if self.rows else ()):
            values = self.column(column)
            if isinstance(values, Coded):
                self._refuse_levels(column, values, [not_a_number(v) for v in values.levels])
                values = np.array([*values.levels, None], dtype=np.float64)[values.codes]
            matrix[:, position] = values
        return matrix

    def cells(self, column: int) -> Coded:
        if not self.rows:
            return Coded([], np.empty(0, np.intp))
        values = self.column(column)
        coded = values if isinstance(values, Coded) else code_numbers(values)
        self._refuse_levels(column, coded, [_not_a_cell(level) for level in coded.levels])
        return coded

    def is_numeric(self, column: int) -> bool:
        values = self.column(column)
        if not isinstance(values, Coded):
            return values.dtype.kind != "b"
        return meant_as_numbers(values.levels)

    def refuse(self, row: int, column: int | None, detail: str) -> InvalidError:
        return super().refuse(self.first_row + row, column, detail)

    def _refuse_levels(self, column: int, coded: Coded, problems: list[str]) -> None:
        if any(problems):
            row = coded.first_row([level for level, problem in enumerate(problems) if problem])
            raise self.refuse(row, column, problems[coded.codes[row]])


def meant_as_numbers(levels: Sequence[object]) -> bool:
    """Fractions in quotes are numbers sent the wrong way, where digits alone may be a code."""
    texts = {level for level in levels if type(level) is str}
    numerals = list(filter(_NUMERAL.fullmatch, texts))
    if 2 * len(numerals) >= len(texts) and not all(map(str.isdigit, numerals)):
        return True
    return not levels or any(type(level) in NUMBERS for level in levels)


def to_column(values: Sequence[Any]) -> Column:
    """Python objects as a column. None and NaN are gaps."""
    kinds = set(map(type, values))
    if kinds <= _NUMBERS_OR_GAPS:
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
            key = type(value), value if isinstance(value, str | int | float) else None
            codes[row] = levels.setdefault(key, (len(levels), value))[0]
    return Coded([value for _, value in levels.values()], codes)


def _native(value: Any) -> Any:
    if isinstance(value, np.floating | Decimal):
        value = float(value)
    elif isinstance(value, np.integer | np.bool_ | np.str_):
        value = value.item()
    return (None if math.isnan(value) else plain(value)) if isinstance(value, float) else value


def not_a_number(value: object) -> str:
    """Why a value is not a finite number, with a hint; empty if it is one."""
    if isinstance(value, bool | np.bool_):
        return f"{str(value).lower()} is a boolean, not a number. Send 1 or 0."
    if isinstance(value, int | float | np.integer | np.floating):
        try:
            return "" if math.isfinite(value) else NOT_FINITE
        except OverflowError:
            return NOT_FINITE
    if isinstance(value, str):
        return f"{excerpt(value)} is text, not a number. Send a number without quotes, or null."
    if isinstance(value, list | tuple | dict | np.ndarray):
        return "this is nested too deeply: a single value belongs here."
    return f"{excerpt(value)} is not a number, text or a boolean. Convert it to one."


def _not_a_cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if isinstance(value, bool) else not_a_number(value)
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        return "this text has half of a surrogate pair. Send valid Unicode."
    return ""
