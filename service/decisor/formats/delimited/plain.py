"""The usual large file: plain numbers, with perhaps an id before them and a label after.

Its lines are rows of JSON in all but their brackets, and the JSON decoder is the quickest there is.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import cast

from decisor.formats import numbers
from decisor.formats.delimited import numerals
from decisor.formats.delimited.layout import Layout
from decisor.formats.delimited.table import TextTable
from decisor.limits import Limits
from decisor.table import Coded, Floats
from decisor.table.array import select
from decisor.table.cells import code_text


class PlainTable(TextTable):
    """What is asked of it beyond its numbers and its outer columns is read the general way."""

    def __init__(
        self,
        layout: Layout,
        matrix: Floats,
        first: int,
        source: "_Source",
        general: Callable[[], TextTable],
    ):
        super().__init__(layout, range(layout.line, layout.line + len(matrix)))
        self._matrix, self._inner = matrix, range(first, first + matrix.shape[1])
        self._source, self._read_general = source, general
        self._general: TextTable | None = None

    def numbers(self, columns: Sequence[int]) -> Floats:
        inner = self._inner
        if columns == inner:
            return self._matrix
        if len(columns) and min(columns) in inner and max(columns) in inner:
            return select(self._matrix, [column - inner.start for column in columns])
        return super().numbers(columns)

    def cells(self, column: int) -> Coded:
        if column in (0, self.width - 1):
            levels, codes = code_text(self._source.outer_cells(last=column > 0), b"")
            return Coded([cast(bytes, level).decode() for level in levels], codes)
        self._general = self._general or self._read_general()
        return self._general.cells(column)

    def _quick(self, column: int, rows: int) -> Floats | None:
        return self._matrix[:rows, column - self._inner.start] if column in self._inner else None


class _Source:
    def __init__(self, text: bytes, start: int, end: int, delimiter: bytes):
        self.text, self.start, self.end, self.delimiter = text, start, end, delimiter

    def pieces(self) -> Iterator[bytes]:
        at = self.start
        while at < self.end:
            cut = self.text.find(b"\n", at + numbers.PIECE, self.end)
            cut = self.end if cut < 0 else cut
            yield self.text[at:cut]
            at = cut + 1

    def outer_cells(self, last: bool) -> list[bytes]:
        mark, cells = self.delimiter, []
        for piece in self.pieces():
            if last:
                cells += [line[line.rfind(mark) + 1 :] for line in piece.split(b"\n")]
            else:
                cells += [line.partition(mark)[0] for line in piece.split(b"\n")]
        return cells


def read(
    text: bytes,
    end: int,
    lines: int,
    layout: Layout,
    limits: Limits,
    general: Callable[[], TextTable],
) -> TextTable | None:
    if not layout.sample or layout.width != layout.length or text.find(b'"', layout.start) >= 0:
        return None
    outer = layout.sample[0].cells
    first, last = (not numerals.is_number(outer[column]) for column in (0, -1))
    width, mark = layout.width - first - last, layout.delimiter.encode()
    if width < 1 or not outer[-1].strip():
        return None
    # Whatever else JSON gives a meaning to must not slip through as one.
    swaps = {mark: b","} if mark != b"," else {}
    if swaps:
        swaps[b","] = b"." if layout.decimal == "," else b"?"
    if not layout.reads_points:
        swaps[b"."] = b"?"
    table = bytes.maketrans(b"".join(swaps), b"".join(swaps.values()))

    def decode(piece: bytes) -> Floats | None:
        if first or last:
            rows = piece.split(b"\n")
            if first:
                rows = [row.partition(mark)[2] for row in rows]
            if last:
                rows = [row.rpartition(mark)[0] for row in rows]
            piece = b"\n".join(rows)
        if b"]" in piece:
            return None
        piece = piece.translate(table) if swaps else piece
        block = numbers.decode(b"[[%b]]" % piece.replace(b"\n", b"],["))
        return block if block is not None and block.shape[1] == width else None

    source = _Source(text, layout.start, end, mark)
    matrix = numbers.gather(map(decode, source.pieces()), lines * width, limits)
    return None if matrix is None else PlainTable(layout, matrix, first, source, general)
