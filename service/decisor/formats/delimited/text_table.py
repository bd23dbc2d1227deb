"""The cells of a text file, as a table."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from decisor.errors import Fault, excerpt
from decisor.formats.delimited import numerals
from decisor.formats.delimited.layout import Layout
from decisor.table import Coded, Floats, Indices, Table
from decisor.table.cells import MISSING, code_text

_HEAD = 200  # if this many rows at its top are numbers, a column is meant as numbers


class TextTable(Table):
    """Columns of Python strings. Subclasses hold large files, and replace `texts` and `_plain`."""

    is_text = is_file = True
    unusable: Mapping[str, str] = {}  # cells that are refused in any column that is used, and why

    def __init__(self, layout: Layout, lines: Sequence[int] | Indices, columns: Sequence[Any] = ()):
        self.layout, self.lines, self._columns = layout, lines, columns
        self.rows, self.width = len(lines), layout.width
        self.names, self.notes = layout.names, layout.notes

    def texts(self, column: int) -> Coded:
        """A column's cells, with the levels in the order that they first appear in."""
        return code_text(self._columns[column], "")

    def _plain(self, column: int, rows: int, mark: str | None) -> Floats | None:
        """A column's first rows, if they are plainly written numbers with no mark but `mark`."""
        cells = self._columns[column][:rows]
        if all(map(numerals.PLAIN.fullmatch, cells)) and (mark == "." or "." not in "".join(cells)):
            return np.array(list(map(float, cells)))
        return None

    def cells(self, column: int) -> Coded:
        coded = self.texts(column)
        for text, reason in self.unusable.items():
            if text in coded.levels:
                raise self.refuse(coded.first_row([coded.levels.index(text)]), column, reason)
        return coded

    def trim_padding(self) -> None:
        """With no header, take the empty columns at the end for trailing separators."""
        while self.names is None and self.width > 1 and self.layout.sample:
            last = self.width - 1
            if "".join(self.layout.sample[0].cells[last : last + 1]).strip() or any(
                str(cell).strip() for cell in self.texts(last).levels
            ):
                break
            self.width, self.padding = last, self.padding + 1

    def numbers(self, columns: Sequence[int]) -> Floats:
        matrix = np.empty((self.rows, len(columns)), order="F")
        mark = self._noted(self.layout.plain_mark(columns))
        shared = cache(lambda: self.layout.proven_mark(columns))
        for position, column in enumerate(columns if self.rows else ()):
            values = self._plain(column, self.rows, mark)
            matrix[:, position] = self._parse(column, shared()) if values is None else values
        return matrix

    def is_numeric(self, column: int) -> bool:
        head = self._plain(column, _HEAD, self.layout.plain_mark([column]))
        if head is not None and not np.isnan(head).all():
            return True
        coded = self.cells(column)
        kinds = coded.recode(
            MISSING if numerals.is_missing(str(cell)) else numerals.is_meant_as_number(str(cell))
            for cell in coded.levels
        )
        return bool(np.count_nonzero(kinds == 1) >= np.count_nonzero(kinds == 0))

    def fault(self, row: int, column: int | None, detail: str) -> Fault:
        fault = Fault(detail=detail, line=int(self.lines[row]) if self.rows else self.layout.line)
        if column is not None:
            fault["column"] = self.name(column)[:60]
        return fault

    def _noted(self, mark: str | None) -> str | None:
        if mark == "," and not self.layout.decimal:
            self.note("Numbers were read with a decimal comma.")
        return mark

    def _parse(self, column: int, shared: str | None) -> Floats:
        """A column however its numbers are written. Refuses the first cell that is not a number.

        The column's own cells settle its decimal mark. If they prove none, `shared` does, which
        is the mark of the other columns in use.
        """
        coded = self.cells(column)
        cells = list(map(str, coded.levels))
        given, semicolons = self.layout.decimal, self.layout.delimiter == ";"
        own = given or next(iter(numerals.decimal_marks(cells)), None)
        if self.layout.delimiter == "," and shared == "," and any("." in cell for cell in cells):
            shared = None  # between commas, 1.234 is a fraction whatever other columns hold
        mark = self._noted(own or shared) or "."
        # `doubtful` holds the signs for which a cell such as 1,234 or 1.234 is refused.
        if own or shared:
            # Among short fractions, 1,234 is as likely the wrong mark as a thousand.
            group = "," if mark == "." else "."
            fractions = [cell for cell in cells if mark in cell]
            doubtful = group if fractions and not any(group in cell for cell in fractions) else ""
            doubtful = "" if given else "." if mark == "," and not semicolons else doubtful
        else:
            doubtful = ",." if semicolons else ","
        values = np.full(len(cells) + 1, np.nan)
        for level, cell in enumerate(cells):
            value = numerals.parse(cell, mark)
            if value is None and numerals.is_missing(cell):
                continue
            if value is None or math.isinf(value):
                problem = _not_a_number(cell, value, mark)
            elif numerals.reads_both_ways(cell) and any(sign in cell for sign in doubtful):
                problem = (
                    f"{excerpt(cell)} may be a fraction or more than a thousand. "
                    "Say which mark is the decimal one with decimal=point or decimal=comma."
                )
            else:
                values[level] = value
                continue
            raise self.refuse(coded.first_row([level]), column, problem)
        return values[coded.codes]


def _not_a_number(cell: str, value: float | None, mark: str) -> str:
    if value is not None or cell.strip().lstrip("+-").lower() in ("inf", "infinity"):
        return f"{excerpt(cell)} is infinite or too large. Give a finite number, or leave it empty."
    if numerals.is_number(cell):
        used, other = ("point", "comma") if mark == "." else ("comma", "point")
        return (
            f"{excerpt(cell)} does not use the column's decimal {used}. "
            f"Write all its numbers one way, or send decimal={other}."
        )
    return (
        f"{excerpt(cell)} is not a number. Correct it, or leave the cell empty. "
        "(In a fit, ignore= or categorical= can name a column that is not numbers.)"
    )
