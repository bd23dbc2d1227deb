"""The compiled reader. One pass finds the cells and reads the numbers; text is cut out later."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, compress, pairwise
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decisor.engine.parallel import check_stop, run_blocks
from decisor.formats.delimited import loops
from decisor.formats.delimited.layout import Layout
from decisor.formats.delimited.rows import Row, walk
from decisor.formats.delimited.text_table import TextTable
from decisor.table import Cell, Coded, Floats, Indices, numerals
from decisor.table.array import select
from decisor.table.cells import MISSING, code_text

PIECE = 2**20  # bytes that a thread reads at a time
_BLOCK = 2**16  # rows whose cells a thread cuts out at a time
_MARK_BYTES = {".": ord("."), ",": ord(","), None: loops.NO_MARK}
_PLAIN_ROW = re.compile(r"-?[0-9.]*+(?:,-?[0-9.]*+)*+")
_TOP = 6  # rows that tell whether a column is worth reading as numbers
_HEAD = 200  # rows
_FEW = 2_000  # cells, up to which Python is about as quick as Arrow


class Cells(NamedTuple):
    """What `loops.split_rows` found in a text."""

    text: bytes
    delimiter: str
    longest: int  # the bytes of the longest row
    slots: list[int]  # each column's place in `numbers`, or -1 if it was not read as numbers
    marks: list[str | None]  # the decimal mark that each column was read with
    column_bits: list[int]
    # These have an entry for each row or, until the rows have been picked out, for each line.
    numbers: Floats
    offsets: Indices
    line_bits: NDArray[np.uint8]

    def take(self, rows: Indices | slice) -> "Cells":
        taken = self.numbers[rows], self.offsets[rows], self.line_bits[rows]
        return self._replace(numbers=taken[0], offsets=taken[1], line_bits=taken[2])

    def cut_out(self, column: int, rows: slice) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Some cells of a column end to end, and the offsets of their bounds."""
        offsets = self.offsets[rows, column // loops.STRIDE]
        span = offsets[-1] - offsets[0] + self.longest if len(offsets) else 0
        data, bounds = np.empty(span, np.uint8), np.zeros(len(offsets) + 1, np.int64)
        text = np.frombuffer(self.text, np.uint8)
        loops.copy_cells(
            text, offsets, column % loops.STRIDE, ord(self.delimiter), data, bounds[1:]
        )
        data.resize(bounds[-1], refcheck=False)
        return data, bounds

    def as_table(self, layout: Layout) -> "CompiledTable":
        """The table of the lines on which a row starts."""
        count = np.count_nonzero(self.line_bits)
        if count == len(self.line_bits) or not self.line_bits[count:].any():
            cells = self if count == len(self.line_bits) else self.take(slice(count))
            return CompiledTable(layout, range(layout.line, layout.line + count), cells)
        rows = np.flatnonzero(self.line_bits)
        return CompiledTable(layout, layout.line + rows, self.take(rows))

    def irregular_rows(self, first_line: int) -> Iterator[Row]:
        """The rows that may be blank or of the wrong length, before any are picked out."""
        lines = (self.line_bits & loops.IRREGULAR).nonzero()[0]
        if not len(lines):
            return
        for line, offset in zip(lines.tolist(), self.offsets[lines, 0].tolist(), strict=True):
            if self.text.startswith(b"\n", offset):
                yield Row(first_line + line, first_line + line, [])
            else:
                yield next(walk(self.text, self.delimiter, first_line + line, start=offset))


class CompiledTable(TextTable):
    def __init__(self, layout: Layout, lines: Sequence[int] | Indices, cells: Cells):
        super().__init__(layout, lines)
        self._cells = cells
        self._strings: dict[int, Any] = {}

    def texts(self, column: int) -> Coded:
        if self.rows <= _FEW:
            return code_text(self.head(column, self.rows), None)
        strings = self.strings(column)
        coded = strings.dictionary_encode().combine_chunks()
        codes = coded.indices.fill_null(MISSING) if strings.null_count else coded.indices
        return Coded(coded.dictionary.to_pylist(), codes.to_numpy().astype(np.intp))

    def strings(self, column: int) -> Any:
        import pyarrow as pa

        def read(rows: slice) -> Any:
            data, bounds = self._cells.cut_out(column, rows)
            is_filled = np.packbits(bounds[1:] != bounds[:-1], bitorder="little")
            buffers = list(map(pa.py_buffer, (is_filled, bounds, data)))
            return pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, buffers)

        if column not in self._strings:
            chunks = run_blocks(read, self.rows, _BLOCK)
            self._strings[column] = pa.chunked_array(chunks, pa.large_string())
        return self._strings[column]

    def head(self, column: int, rows: int) -> list[Cell | None]:
        data, bounds = self._cells.cut_out(column, slice(rows))
        text = data.tobytes()
        return [text[start:stop].decode() or None for start, stop in pairwise(bounds.tolist())]

    def is_plain(self, column: int) -> bool:
        if not self._is_read_with(column, "."):
            parts = (self._part(slice(_HEAD)), self)
            return all(TextTable.is_plain(part, column) for part in parts)
        bits, values = self._cells.column_bits[column], self._numbers(column)
        if bits & loops.PADDED and not (np.modf(values[:_HEAD])[0] > 0).any():
            return False  # these may be codes, which have no fractions
        return not bits & loops.UNREAD or TextTable.is_plain(self._unread(column)[1], column)

    def numbers(self, columns: Sequence[int]) -> Floats:
        is_clean = not self._unfinished(columns, self.layout.plain_mark(columns))
        return self.unchecked(columns) if is_clean else super().numbers(columns)

    def unchecked(self, columns: Sequence[int]) -> Floats:
        slots = list(map(self._cells.slots.__getitem__, columns))
        if not self.rows or min(slots, default=-1) < 0:
            return super().unchecked(columns)
        self._used.append(columns)
        mark = self._noted(self.layout.plain_mark(columns))
        matrix = select(self._cells.numbers, slots)
        unfinished = self._unfinished(columns, mark)
        shared = self.layout.proven_mark(columns) if unfinished else None
        for position in unfinished:
            rows, values, _ = self._parse_unread(columns[position], mark, shared)
            if not np.array_equal(matrix[rows, position], values, equal_nan=True):
                matrix = matrix if matrix.flags.owndata else matrix.copy()
                matrix[rows, position] = values
        return matrix

    def _plain(self, column: int, rows: int, mark: str | None) -> Floats | None:
        if not self._is_read_with(column, mark):
            return None
        values = self._numbers(column)[:rows]
        return None if np.isinf(values).any() else values

    def _not_numbers(self, column: int, rows: list[int], columns: Sequence[int]) -> list[str]:
        marks = self.layout.plain_mark(columns), self.layout.proven_mark(columns)
        parsed, _, problem = self._parse_unread(column, *marks)
        if not np.isin(rows, parsed).all():
            return super()._not_numbers(column, rows, columns)
        return list(map(problem, parsed.searchsorted(rows).tolist()))

    def _parse_unread(
        self, column: int, mark: str | None, shared: str | None
    ) -> tuple[Indices, Floats, Callable[[int], str]]:
        """Some rows, and `_parse` of them. The numbers that were read in the other rows stand.

        The unread cells are enough, unless they could change the column's decimal mark.
        """
        if self._is_read_with(column, mark):
            rows, part = self._unread(column)
            cells = list(map(str, part.texts(column).levels))
            if not any(map(numerals.is_number, cells)):
                return rows, *part._parse(column, shared)
            head = [str(cell) for cell in dict.fromkeys(self.head(column, _HEAD))]
            proofs = numerals.decimal_marks(head), numerals.decimal_marks(head + cells)
            if all(marks[:1] == [mark] for marks in proofs):
                rows = np.union1d(np.arange(min(_HEAD, self.rows)), rows)
                return rows, *self._part(rows)._parse(column, shared)
        return np.arange(self.rows), *self._parse(column, shared)

    def _unfinished(self, columns: Sequence[int], mark: str | None) -> list[int]:
        """The positions of the columns in which the first pass did not read every cell."""
        bits, marks = self._cells.column_bits, self._cells.marks
        is_all_read = max(bits) < loops.UNREAD and -1 not in self._cells.slots
        if is_all_read and marks.count(mark) == self.width:
            return []
        return [
            position
            for position, column in enumerate(columns)
            if bits[column] & loops.UNREAD or not self._is_read_with(column, mark)
        ]

    def _is_read_with(self, column: int, mark: str | None) -> bool:
        """Whether the first pass read a column's numbers as they are with this decimal mark."""
        own = self._cells.marks[column]
        if self._cells.slots[column] < 0:
            return False
        if own in (mark, None):
            return True
        if any(own in str(cell) for cell in self.head(column, _HEAD)):
            return False
        return own.encode() not in self._cells.cut_out(column, slice(None))[0].tobytes()

    def _numbers(self, column: int) -> Floats:
        return self._cells.numbers[:, self._cells.slots[column]]

    def _unread(self, column: int) -> tuple[Indices, "CompiledTable"]:
        """The rows whose cell in this column is not a plain number, also as a table."""
        rows = np.flatnonzero(self._cells.line_bits >= loops.UNREAD)
        rows = rows[np.isinf(self._numbers(column)[rows])]
        return rows, self._part(rows)

    def _part(self, rows: Indices | slice) -> "CompiledTable":
        """Some rows, as text alone."""
        cells = self._cells._replace(slots=[-1] * self.width, numbers=self._cells.numbers[:, :0])
        cells = cells.take(rows)
        part = CompiledTable(self.layout, range(len(cells.offsets)), cells)
        part.unusable = self.unusable
        return part


def split(
    text: bytes, start: int, delimiter: str, layout: Layout, stop: Event | None
) -> Cells | None:
    """The cells from `start` on. None if a quote is out of place."""
    text = text if text.endswith(b"\n") else text + b"\n"
    cuts = [start]
    while cuts[-1] < len(text):
        cuts.append(text.find(b"\n", cuts[-1] + PIECE) + 1 or len(text))
    cells = _split_pieces(text, cuts, delimiter, layout, stop)
    if cells is None and len(cuts) > 2:  # a cut may have fallen inside a cell of several lines
        return _split_pieces(text, [start, len(text)], delimiter, layout, stop)
    return cells


def _split_pieces(
    text: bytes, cuts: list[int], delimiter: str, layout: Layout, stop: Event | None
) -> Cells | None:
    numeric, marks = _number_columns(layout)
    slots = np.arange(layout.width) if all(numeric) else np.cumsum(numeric) * numeric - 1
    mark_bytes = np.fromiter(map(_MARK_BYTES.get, marks), np.intp, len(marks))
    codes = np.frombuffer(text, np.uint8)
    firsts = [0, *accumulate(loops.count_lines(codes[a:b]) for a, b in pairwise(cuts))]
    numbers = np.empty((firsts[-1], numeric.count(True)))
    offsets = np.empty((firsts[-1], -(-layout.width // loops.STRIDE)), np.intp)
    line_bits = np.zeros(firsts[-1], np.uint8)
    column_bits = np.zeros((len(cuts), layout.width), np.uint8)

    def read(piece: slice) -> int:
        lines = slice(firsts[piece.start], firsts[piece.stop])
        return loops.split_rows(
            *(codes, cuts[piece.start], cuts[piece.stop], ord(delimiter)),
            *(slots, mark_bytes, numbers[lines], offsets[lines]),
            *(line_bits[lines], column_bits[piece.start]),
        )

    check_stop(stop)
    sizes = [read(slice(0, 1))] if len(cuts) == 2 else run_blocks(read, len(cuts) - 1, 1, stop)
    longest = max(sizes, default=0)
    if longest == loops.BAD_QUOTE:
        return None
    bits = np.bitwise_or.reduce(column_bits).tolist()
    return Cells(text, delimiter, longest, slots.tolist(), marks, bits, numbers, offsets, line_bits)


def _number_columns(layout: Layout) -> tuple[list[bool], list[str | None]]:
    """Which columns are not all words in their first rows, and the decimal mark of each."""
    width, rows = layout.width, [row.cells for row in layout.sample[:_TOP]]
    first, numeric = rows[0][:width] if rows else [], [True] * width
    if not _PLAIN_ROW.fullmatch(",".join(first)):  # one match is quicker than one for each cell
        for column in [at for at, cell in enumerate(first) if not numerals.PLAIN.fullmatch(cell)]:
            cells = (row[column] for row in rows if column < len(row))
            numeric[column] = any(numerals.is_number(c) or numerals.is_missing(c) for c in cells)
    columns = list(compress(range(width), numeric))
    if layout.delimiter == "," or layout.proven_mark(columns):
        return numeric, [layout.plain_mark(columns)] * width
    return numeric, [layout.plain_mark([column]) for column in range(width)]


def from_batches(
    layout: Layout, batches: Iterable[tuple[list[int], list[list[str]]]], stop: Event | None
) -> TextTable:
    """The table for rows that were read one by one. They are written again, in a regular form."""
    lines, parts = [np.empty(0, np.intp)], [b"\n"]
    for numbers, rows in batches:
        lines.append(np.array(numbers, np.intp))
        part = io.StringIO()
        csv.writer(part, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(rows)
        parts.append(part.getvalue().encode())
    cells = split(b"".join(parts), 1, ",", layout, stop)
    assert cells is not None
    return CompiledTable(layout, np.concatenate(lines), cells.take(np.flatnonzero(cells.line_bits)))
