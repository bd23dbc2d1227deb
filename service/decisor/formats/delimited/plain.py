"""The usual small file: a run of plain numbers, with perhaps ids before it and a label after.

With brackets added, its lines are rows of JSON, which is read with little set-up.
"""

import io
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias, cast

import numpy as np

from decisor.formats import json_numbers
from decisor.formats.delimited.layout import Layout
from decisor.formats.delimited.rows import SPACES
from decisor.formats.delimited.text_table import TextTable
from decisor.limits import Limits
from decisor.table import Cell, Coded, Floats, Table, numerals
from decisor.table.array import first_numbers, select
from decisor.table.cells import MISSING, code_text
from decisor.table.objects import check_size

ReadAgain: TypeAlias = Callable[[], TextTable]
LONGEST = 2**17  # bytes, past which the compiled reader is worth importing
TRIAL = 2**14  # bytes
_OUTER = 4  # columns at either end that may be text
_SIMPLY_QUOTED = re.compile(rb'"[^"]*+"\n?|[^"]*+')


class _Lines:
    """The rows of a file, whose `inner` columns are to be numbers."""

    def __init__(self, text: bytes, layout: Layout, inner: range):
        self.text, self.layout, self.inner = text, layout, inner
        self.delimiter = layout.delimiter.encode()
        self.decimal = layout.plain_mark(inner)

    @cached_property
    def _lines(self) -> list[bytes]:
        """The lines with their ends. bytes.split is several times slower."""
        return io.BytesIO(self.text).readlines()

    def column(self, column: int) -> Coded:
        """The cells of a column that is near either end, as bytes."""
        delimiter, back = self.delimiter, self.layout.width - column
        if column < back:
            cells = [line.split(delimiter, column + 1)[column] for line in self._lines]
        else:
            cells = [line.rsplit(delimiter, back)[-back] for line in self._lines]
        return code_text(cells, b"")

    def decode(self) -> Floats | None:
        text, delimiter = self.text, self.delimiter
        if b"]" in text:
            return None
        before, after = self.inner.start, self.layout.width - self.inner.stop
        if before or after:
            rows = self._lines
            try:
                rows = [row.split(delimiter, before)[before] for row in rows] if before else rows
                rows = [row.rsplit(delimiter, after)[-after - 1] for row in rows] if after else rows
            except IndexError:
                return None
            text = (b"\n" if after else b"").join(rows)
        # A comma or point that is not the decimal mark becomes "!", which JSON refuses.
        swaps = {}
        if delimiter != b",":
            swaps = {delimiter: b",", b",": b"." if self.decimal == "," else b"!"}
        if self.decimal != ".":
            swaps[b"."] = b"!"
        if swaps:
            text = text.translate(bytes.maketrans(b"".join(swaps), b"".join(swaps.values())))
        text = b"[[%b]]" % text.replace(b"\n", b"],[")
        block = json_numbers.decode(text)
        if block is None and self.layout.delimiter != SPACES:
            block = _decode_with_missing(text)
        return block if block is not None and block.shape[1] == len(self.inner) else None


def _decode_with_missing(rows: bytes) -> Floats | None:
    if b"N" in rows or b"?" in rows:
        rows = rows.replace(b"NA", b"null").replace(b"?", b"null")
    codes = np.frombuffer(rows, np.uint8)
    commas = codes == ord(",")
    empty = (commas | (codes == ord("[")))[:-1] & (commas | (codes == ord("]")))[1:]
    cuts = [0, *(np.flatnonzero(empty) + 1).tolist(), len(rows)]
    block = json_numbers.decode(b"null".join([rows[a:b] for a, b in pairwise(cuts)]), nulls=True)
    # A row of nothing but missing values may be a blank one, which is no row at all.
    return None if block is None or np.isnan(block).all(axis=1).any() else block


class PlainTable(TextTable):
    """The inner columns are a matrix. If their text is needed, `general` reads the file again."""

    def __init__(self, source: _Lines, matrix: Floats, general: ReadAgain):
        layout = source.layout
        super().__init__(layout, range(layout.line, layout.line + len(matrix)))
        self._source, self._matrix, self._inner = source, matrix, source.inner
        self._read_general = general
        self._reread: TextTable | None = None
        self._outer: dict[int, Coded] = {}

    def _general(self) -> TextTable:
        self._reread = self._reread or self._read_general()
        return self._reread

    def numbers(self, columns: Sequence[int]) -> Floats:
        is_inner = columns == self._inner  # then every cell is known to be finite or missing
        return self.unchecked(columns) if is_inner else super().numbers(columns)

    def unchecked(self, columns: Sequence[int]) -> Floats:
        self._used.append(columns)
        inner = self._inner
        if columns == inner:
            self._noted(self._source.decimal)
            return self._matrix
        is_inner = len(columns) and min(columns) in inner and max(columns) in inner
        if is_inner and self._noted(self.layout.plain_mark(columns)) == self._source.decimal:
            return select(self._matrix, [column - inner.start for column in columns])
        return super().unchecked(columns)

    def head(self, column: int, rows: int) -> list[Cell | None]:
        if column in self._inner:
            return first_numbers(self._matrix[:rows, column - self._inner.start])
        return Table.head(self, column, rows)

    def is_plain(self, column: int) -> bool:
        return self._source.decimal != "," if column in self._inner else super().is_plain(column)

    def is_numeric(self, column: int) -> bool:
        return column in self._inner or super().is_numeric(column)

    def texts(self, column: int) -> Coded:
        if _OUTER <= column < self.width - _OUTER:
            return self._general().texts(column)
        if column not in self._outer:
            coded = self._source.column(column)
            index: dict[Cell, int] = {"": MISSING}
            texts = (
                cast(bytes, level).lstrip(b" ").strip(b'"\n').decode() for level in coded.levels
            )
            codes = coded.recode(index.setdefault(text, len(index) - 1) for text in texts)
            self._outer[column] = Coded(list(index)[1:], codes)
        return self._outer[column]

    def _plain(self, column: int, rows: int, mark: str | None) -> Floats | None:
        if column not in self._inner:
            return None
        if mark == self._source.decimal:
            return self._matrix[:rows, column - self._inner.start]
        return self._general()._plain(column, rows, mark)


def read(
    text: bytes, end: int, layout: Layout, limits: Limits, general: ReadAgain
) -> TextTable | None:
    """The table, if the lines from the layout's start to `end` are all as plain as the first."""
    width = layout.width
    if not layout.sample or width != layout.length:
        return None
    line_end = text.find(b"\n", layout.start, end)
    first = text[layout.start : end if line_end < 0 else line_end].decode().split(layout.delimiter)
    if len(first) != width or (layout.names is None and not first[-1].strip()):
        return None
    inner = _inner(first)
    if not inner or (layout.delimiter == SPACES and len(inner) < width):
        return None
    source = _Lines(text[layout.start : end], layout, inner)
    matrix = source.decode()
    if matrix is None:
        return None
    check_size(len(matrix), width, limits)
    if len(inner) < width and b'"' in source.text:
        outer = map(source.column, (*range(inner.start), *range(inner.stop, width)))
        cells = cast(list[bytes], [level for coded in outer for level in coded.levels])
        if not all(map(_SIMPLY_QUOTED.fullmatch, cells)):
            return None
    return PlainTable(source, matrix, general)


def _inner(cells: list[str]) -> range:
    """The longest run of numbers that leaves no more than the outer columns out."""
    width = len(cells)
    outer = sorted({*range(min(_OUTER, width)), *range(max(width - _OUTER, 0), width)})
    words = [-1, *(at for at in outer if not numerals.is_number(cells[at])), width]
    run = max((range(left + 1, right) for left, right in pairwise(words)), key=len)
    return run if run.start <= _OUTER and run.stop >= width - _OUTER else range(0)
