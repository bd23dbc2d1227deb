"""The cells of a text file, as a table."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from decisor.errors import Fault, excerpt
from decisor.formats.delimited import numerals
from decisor.formats.delimited.layout import Layout
from decisor.table import Coded, Floats, Indices, Table
from decisor.table.cells import MISSING, code_text

_HEAD = 200  # rows that, if all are numbers, show what a column is meant to be


class TextTable(Table):
    is_text = is_file = True

    def __init__(self, layout: Layout, lines: Sequence[int] | Indices):
        self.layout, self.lines = layout, lines
        self.rows, self.width = len(lines), layout.width
        self.names, self.notes = layout.names, layout.notes

    @abstractmethod
    def _quick(self, column: int, rows: int) -> Floats | None:
        """A column's first rows as numbers, if they are all plainly written or gaps."""

    def set_padding_aside(self) -> None:
        """With no header, only their being empty tells trailing separators from columns."""
        sample = [row.cells for row in self.layout.sample[:1]]
        while self.names is None and self.width > 1 and sample:
            last = self.width - 1
            if "".join(sample[0][last : last + 1]).strip() or any(
                str(cell).strip() for cell in self.cells(last).levels
            ):
                break
            self.width, self.padding = last, self.padding + 1

    def numbers(self, columns: Sequence[int]) -> Floats:
        matrix = np.empty((self.rows, len(columns)), order="F")
        for position, column in enumerate(columns if self.rows else ()):
            values = self._quick(column, self.rows)
            matrix[:, position] = self._parse(column) if values is None else values
        return matrix

    def is_numeric(self, column: int) -> bool:
        head = self._quick(column, _HEAD)
        if head is not None and not np.isnan(head).all():
            return True
        coded = self.cells(column)
        kinds = coded.recode(
            MISSING if numerals.is_gap(str(cell)) else numerals.is_meant_as_number(str(cell))
            for cell in coded.levels
        )
        return bool(np.count_nonzero(kinds == 1) >= np.count_nonzero(kinds == 0))

    def fault(self, row: int, column: int | None, detail: str) -> Fault:
        fault = Fault(detail=detail, line=int(self.lines[row]) if self.rows else self.layout.line)
        if column is not None:
            fault["column"] = self.name(column)[:60]
        return fault

    def _parse(self, column: int) -> Floats:
        """A column however its numbers are written, or the first cell that is not one."""
        coded = self.cells(column)
        cells = list(map(str, coded.levels))
        mark = self.layout.decimal or numerals.decimal_mark(cells)
        if mark is None:
            doubtful = "," if self.layout.reads_points else ",."
        elif self.layout.decimal_given:
            doubtful = ""
        else:
            # Among short fractions, 1,234 is as likely the wrong mark as a thousand.
            group = "," if mark == "." else "."
            fractions = [cell for cell in cells if mark in cell]
            doubtful = group if fractions and not any(group in cell for cell in fractions) else ""
        values = np.full(len(cells) + 1, np.nan)
        # Levels are in the order that they first appear in, so the first fault is found first.
        for level, cell in enumerate(cells):
            value = numerals.parse(cell, mark or ".")
            if value is None and numerals.is_gap(cell):
                continue
            if value is None or math.isinf(value):
                problem = _not_a_number(cell, value, mark or ".")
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
        used = "point" if mark == "." else "comma"
        return f"{excerpt(cell)} does not use the file's decimal {used}. Write all numbers one way."
    return (
        f"{excerpt(cell)} is not a number. Correct it, or leave the cell empty. "
        "(In a fit, ignore= or categorical= can name a column that is not numbers.)"
    )


class ListTable(TextTable):
    """A small file, whose cells are Python strings."""

    def __init__(self, layout: Layout, lines: Sequence[int], rows: list[list[str]]):
        super().__init__(layout, lines)
        self._columns = list(zip(*rows, strict=True)) or [()] * layout.width

    def cells(self, column: int) -> Coded:
        return code_text(self._columns[column], "")

    def _quick(self, column: int, rows: int) -> Floats | None:
        cells = self._columns[column][:rows]
        if all(map(numerals.PLAIN.fullmatch, cells)) and (
            self.layout.reads_points or "." not in "".join(cells)
        ):
            return np.array(list(map(float, cells)))
        return None
