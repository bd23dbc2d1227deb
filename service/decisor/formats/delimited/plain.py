"""The usual file: a run of plain numbers, with perhaps ids before it and a label after.

Its lines are rows of JSON in all but their brackets, and the JSON decoder is the quickest there is.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import cast

import numpy as np

from decisor.formats import numbers
from decisor.formats.delimited import numerals
from decisor.formats.delimited.layout import Layout
from decisor.formats.delimited.rows import SPACES
from decisor.formats.delimited.table import TextTable
from decisor.limits import Limits
from decisor.table import Cell, Coded, Floats
from decisor.table.array import select
from decisor.table.cells import MISSING, code_text

_OUTER = 4  # columns at either end that may be text
_SIMPLY_QUOTED = re.compile(rb'"[^"]*+"\n?|[^"]*+')


class _Lines:
    """The rows of a file, whose `inner` columns are to be numbers."""

    def __init__(self, text: bytes, end: int, layout: Layout, inner: range):
        self.text, self.end, self.layout, self.inner = text, end, layout, inner
        self.mark = layout.delimiter.encode()
        self._has_gaps = False
        self._last: list[bytes] = []  # the last column, where `decode` had to split it off anyway
        # Whatever else JSON gives a meaning to must not slip through as one.
        swaps = {}
        if self.mark != b",":
            swaps = {self.mark: b",", b",": b"." if layout.decimal == "," else b"!"}
        if not layout.reads_points:
            swaps[b"."] = b"!"
        self._swaps = swaps and bytes.maketrans(b"".join(swaps), b"".join(swaps.values()))

    def pieces(self) -> Iterator[bytes]:
        at = self.layout.start
        while at < self.end:
            cut = self.text.find(b"\n", at + numbers.PIECE, self.end)
            cut = self.end if cut < 0 else cut
            yield self.text[at:cut]
            at = cut + 1

    def column(self, column: int) -> Coded:
        """The cells of a column that is near either end, as bytes."""
        mark, back = self.mark, self.layout.width - column
        if back == 1 and self._last:
            return code_text(self._last, b"")
        cells: list[bytes] = []
        for piece in self.pieces():
            if column < back:
                found = [line.split(mark, column + 1)[column] for line in _split_lines(piece)]
            else:
                found = [line.rsplit(mark, back)[-back] for line in _split_lines(piece)]
            cells += found
        return code_text(cells, b"")

    def decode(self, piece: bytes) -> Floats | None:
        if b"]" in piece:
            return None
        before, after = self.inner.start, self.layout.width - self.inner.stop
        if before or after:
            rows = _split_lines(piece)
            try:
                rows = [row.split(self.mark, before)[before] for row in rows] if before else rows
                if after:
                    parts = [row.rsplit(self.mark, after) for row in rows]
                    self._last += [cells[after] for cells in parts]
                    rows = [cells[0] for cells in parts]
            except IndexError:
                return None
            piece = (b"\n" if after else b"").join(rows)
        piece = piece.translate(self._swaps) if self._swaps else piece
        piece = b"[[%b]]" % piece.replace(b"\n", b"],[")
        block = None if self._has_gaps else numbers.decode(piece)
        if block is None and self.layout.delimiter != SPACES:
            block, self._has_gaps = _decode_with_gaps(piece), True
        return block if block is not None and block.shape[1] == len(self.inner) else None


def _worth_splitting(lines: int, width: int) -> bool:
    """Splitting has a cost for each line, so Arrow is quicker at many short ones."""
    return lines <= 2_000 or width >= 12


def _split_lines(piece: bytes) -> list[bytes]:
    """Each with its line end. bytes.split is several times slower."""
    return io.BytesIO(piece).readlines()


def _decode_with_gaps(rows: bytes) -> Floats | None:
    if b"N" in rows or b"?" in rows:
        rows = rows.replace(b"NA", b"null").replace(b"?", b"null")
    codes = np.frombuffer(rows, np.uint8)
    commas = codes == ord(",")
    empty = (commas | (codes == ord("[")))[:-1] & (commas | (codes == ord("]")))[1:]
    cuts = [0, *(np.flatnonzero(empty) + 1).tolist(), len(rows)]
    block = numbers.decode_with_gaps(b"null".join([rows[a:b] for a, b in pairwise(cuts)]))
    # A row of nothing but gaps may be a blank one, which is no row at all.
    return None if block is None or np.isnan(block).all(axis=1).any() else block


class PlainTable(TextTable):
    """The cells of its inner columns, should anyone ask for them, are read the general way."""

    def __init__(self, source: _Lines, matrix: Floats, general: Callable[[], TextTable]):
        layout = source.layout
        super().__init__(layout, range(layout.line, layout.line + len(matrix)))
        self._source, self._matrix, self._inner = source, matrix, source.inner
        self._read_general = general
        self._general: TextTable | None = None

    def numbers(self, columns: Sequence[int]) -> Floats:
        inner = self._inner
        if columns == inner:
            return self._matrix
        if len(columns) and min(columns) in inner and max(columns) in inner:
            return select(self._matrix, [column - inner.start for column in columns])
        return super().numbers(columns)

    def cells(self, column: int) -> Coded:
        if _OUTER <= column < self.width - _OUTER or not _worth_splitting(self.rows, self.width):
            self._general = self._general or self._read_general()
            return self._general.cells(column)
        coded = self._source.column(column)
        index: dict[Cell, int] = {"": MISSING}
        texts = (cast(bytes, level).strip(b'"\n').decode() for level in coded.levels)
        codes = coded.recode(index.setdefault(text, len(index) - 1) for text in texts)
        return Coded(list(index)[1:], codes)

    def _quick(self, column: int, rows: int) -> Floats | None:
        return self._matrix[:rows, column - self._inner.start] if column in self._inner else None


def read(
    text: bytes,
    end: int,
    lines: int,
    layout: Layout,
    limits: Limits,
    general: Callable[[], TextTable],
) -> TextTable | None:
    """The table, if the `lines` from the layout's start to `end` are all as plain as the first."""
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
    if len(inner) < width and not _worth_splitting(lines, len(inner)):
        return None
    source = _Lines(text, end, layout, inner)
    matrix = numbers.gather(map(source.decode, source.pieces()), lines * len(inner), limits)
    if matrix is None:
        return None
    if len(inner) < width and text.find(b'"', layout.start) >= 0:
        for column in (*range(inner.start), *range(inner.stop, width)):
            if not all(
                map(_SIMPLY_QUOTED.fullmatch, cast(list[bytes], source.column(column).levels))
            ):
                return None
    return PlainTable(source, matrix, general)


def _inner(cells: list[str]) -> range:
    """The longest run of numbers that leaves no more than the outer columns out."""
    width = len(cells)
    outer = sorted({*range(min(_OUTER, width)), *range(max(width - _OUTER, 0), width)})
    words = [-1, *(at for at in outer if not numerals.is_number(cells[at])), width]
    run = max((range(left + 1, right) for left, right in pairwise(words)), key=len)
    return run if run.start <= _OUTER and run.stop >= width - _OUTER else range(0)
