"""The cells of a text file, as a table."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from decisor.errors import excerpt
from decisor.formats.delimited.layout import Layout
from decisor.table import Cell, Coded, Floats, Indices, Table, numerals
from decisor.table.cells import MISSING, code_text
from decisor.table.lists import Lists, parse_list

_LEADING_ZERO = re.compile(r" *[-+]?0[0-9]")
_HEAD = 200  # if this many rows at its top are numbers, a column is meant as numbers


class TextTable(Table):
    """Columns of Python strings. The compiled reader's table replaces `texts` and `_plain`."""

    is_text = is_file = True
    lines: Sequence[int] | Indices
    is_part = False  # whether it is a part of a longer file
    has_point = False  # for such a part, whether a "." occurs anywhere in its rows
    unusable: Mapping[str, str] = {}  # cells that are refused in any column that is used, and why

    def __init__(self, layout: Layout, lines: Sequence[int] | Indices, columns: Sequence[Any] = ()):
        self.layout, self.lines, self._columns = layout, lines, columns
        self.rows, self.width = len(lines), layout.width
        self.names, self.notes = layout.names, layout.notes
        self.decimal, self.suggests_point = layout.decimal, layout.delimiter == ","
        self._marks: dict[int, str | None] = {}  # of the columns that `_parse` has read
        self._used: list[Sequence[int]] = []  # the columns that were read as numbers

    def texts(self, column: int) -> Coded:
        """A column's cells, with the levels in the order that they first appear in."""
        return code_text(self._columns[column], "")

    def _plain(self, column: int, rows: int, mark: str | None) -> Floats | None:
        """A column's first rows, if they are plainly written numbers with no mark but `mark`."""
        cells = self._columns[column][:rows]
        if all(map(numerals.PLAIN.fullmatch, cells)) and (mark == "." or "." not in "".join(cells)):
            return np.array(list(map(float, cells)))
        return None

    def _coded(self, column: int) -> tuple[Coded, Mapping[int, str]]:
        coded = self.texts(column)
        unusable = (each for each in self.unusable.items() if each[0] in coded.levels)
        return coded, {coded.levels.index(text): reason for text, reason in unusable}

    def head(self, column: int, rows: int) -> list[Cell | None]:
        return [cell or None for cell in self._columns[column][:rows]]

    def is_plain(self, column: int) -> bool:
        cells = filter(
            lambda cell: not numerals.is_missing(cell), map(str, self.raw(column).levels)
        )
        return all(numerals.PLAIN.fullmatch(c) and not _LEADING_ZERO.match(c) for c in cells)

    def decimal_mark(self, columns: Sequence[int]) -> str | None:
        return self.layout.proven_mark(columns)

    def vector_length(self, column: int) -> int | None:
        tops = (row.cells[column : column + 1] for row in self.layout.sample[:20])
        if any(cell.startswith("[") for top in tops for cell in top):
            return self._lists(column).common_length()
        return None

    def _lists(self, column: int) -> Lists:
        levels, codes = self.raw(column)
        cells = [
            None if numerals.is_missing(text) else parse_list(text) for text in map(str, levels)
        ]
        return Lists.of(list(map([*cells, None].__getitem__, codes.tolist())))

    def trim_padding(self) -> None:
        """With no header, take the empty columns at the end for trailing separators."""
        while self.names is None and self.width > 1 and self.layout.sample:
            last = self.width - 1
            if "".join(self.layout.sample[0].cells[last : last + 1]).strip() or any(
                str(cell).strip() for cell in self.texts(last).levels
            ):
                break
            self.width, self.padding = last, self.padding + 1

    def unchecked(self, columns: Sequence[int]) -> Floats:
        self._used.append(columns)
        matrix = np.empty((self.rows, len(columns)), order="F")
        mark = self._noted(self.layout.plain_mark(columns))
        shared = cache(lambda: self.layout.proven_mark(columns))
        for position, column in enumerate(columns if self.rows else ()):
            values = self._plain(column, self.rows, mark)
            matrix[:, position] = self._parse(column, shared())[0] if values is None else values
        return matrix

    def _not_numbers(self, column: int, rows: list[int], columns: Sequence[int]) -> list[str]:
        return list(map(self._parse(column, self.layout.proven_mark(columns))[1], rows))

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

    def decimal_marks_used(self) -> str:
        if not self.is_part or self.decimal:
            return ""
        marks = set(self._marks.values())
        plain = sorted(set().union(*self._used) - self._marks.keys())
        if self.layout.delimiter != ",":  # between commas, a plain 1.234 is never in doubt
            cells = (cell for column in plain for cell in self.texts(column).levels)
            proven = self.layout.proven_mark(plain)
            has_point = not proven and self.has_point and any("." in str(cell) for cell in cells)
            marks.add("." if has_point else proven)
        return " and ".join(
            name for mark, name in ((".", "point"), (",", "comma")) if mark in marks
        )

    def _noted(self, mark: str | None) -> str | None:
        if mark == "," and not self.layout.decimal:
            self.note("Numbers were read with a decimal comma.")
        return mark

    def _parse(self, column: int, shared: str | None) -> tuple[Floats, Callable[[int], str]]:
        """A column's numbers, with inf for bad cells, and a function that says why a row is bad.

        The column's own cells settle its decimal mark. If they prove none, `shared` does, which
        is the mark of the other columns in use.
        """
        coded, unusable = self._coded(column)
        cells = list(map(str, coded.levels))
        given, semicolons = self.layout.decimal, self.layout.delimiter == ";"
        own = given or next(iter(numerals.decimal_marks(cells)), None)
        if own == "," and not given and not semicolons and _has_mostly_points(cells):
            own = "."  # so a stray 2,5 is the bad cell, and not every 1.234 around it
        if self.layout.delimiter == "," and shared == "," and any("." in cell for cell in cells):
            shared = None  # between commas, 1.234 is a fraction whatever other columns hold
        mark = self._noted(own or shared) or "."
        is_marked = any(numerals.is_number(cell) for cell in cells if "." in cell or "," in cell)
        is_plain = self.layout.delimiter == "," and not any("," in cell for cell in cells)
        self._marks[column] = mark if is_marked and not is_plain else None
        doubtful = self._doubtful_signs(cells, own or shared)
        values = np.full(len(cells) + 1, np.nan)
        for level, cell in enumerate(cells):
            value = numerals.parse(cell, mark)
            if value is None:
                values[level] = math.nan if numerals.is_missing(cell) else math.inf
            elif doubtful and numerals.reads_both_ways(cell) and _is_doubtful(cell, doubtful):
                values[level] = math.inf
            else:
                values[level] = value

        def problem(row: int) -> str:
            level = coded.codes[row]
            return unusable.get(level) or _not_a_number(cells[level], mark)

        return values[coded.codes], problem

    def _doubtful_signs(self, cells: list[str], mark: str | None) -> str:
        """The signs for which a cell such as 1,234 or 1.234 is refused, given any known `mark`."""
        semicolons = self.layout.delimiter == ";"
        if not mark:
            return ",." if semicolons else ","
        if self.layout.decimal:
            return ""
        if mark == "," and not semicolons:
            return "."
        # Among fractions with no thousands mark, 1,234 is as likely the wrong mark as a thousand.
        group = "," if mark == "." else "."
        fractions = [cell for cell in cells if mark in cell]
        return group if fractions and not any(group in cell for cell in fractions) else ""


def _has_mostly_points(cells: list[str]) -> bool:
    points = sum("." in cell and "," not in cell for cell in cells)
    return points >= sum("," in cell for cell in cells)


def _is_doubtful(cell: str, signs: str) -> bool:
    return any(sign in unicodedata.normalize("NFKC", cell) for sign in signs)


def _not_a_number(cell: str, mark: str) -> str:
    value = numerals.parse(cell, mark)
    if value is not None and math.isfinite(value):
        return (
            f"{excerpt(cell)} may be a fraction or more than a thousand. "
            "Say which mark is the decimal one with decimal=point or decimal=comma."
        )
    if value is not None or cell.strip().lstrip("+-").lower() in ("inf", "infinity"):
        return f"{excerpt(cell)} is infinite or too large. Give a finite number, or leave it empty."
    if cell.strip() in ("-", "–", "—"):
        return f"{excerpt(cell)} may mean zero or no value. Write 0, or leave the cell empty."
    if numerals.is_number(cell):
        used, other = ("point", "comma") if mark == "." else ("comma", "point")
        return (
            f"{excerpt(cell)} does not use the column's decimal {used}. "
            f"Write all its numbers one way, or send decimal={other}."
        )
    if numerals.is_meant_as_number(cell) and any(map(str.isdigit, cell)):
        return (
            f"{excerpt(cell)} is not a number like those of its column, which are plain. "
            "Remove any unit or brackets, put a minus sign first, and write 5% as 0.05."
        )
    return (
        f"{excerpt(cell)} is not a number. Correct it, or leave the cell empty. "
        "(In a fit, `types` can make the column a category, or leave it out.)"
    )
