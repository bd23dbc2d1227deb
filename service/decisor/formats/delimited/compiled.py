"""The compiled reader's table. A scan has read its numbers, and text is cut out when asked for."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from threading import Event
from typing import Any

import numpy as np

from decisor.engine.parallel import check_stop, run_blocks
from decisor.formats.delimited import loops
from decisor.formats.delimited.layout import Layout
from decisor.formats.delimited.rows import LONGEST_LINE, SPACES, Row
from decisor.formats.delimited.scan import Scan, scan_text
from decisor.formats.delimited.text_table import TextTable
from decisor.table import Cell, Coded, Floats, Indices, numerals
from decisor.table.array import select
from decisor.table.cells import MISSING, code_text

_BLOCK = 2**16  # rows whose cells a thread cuts out at a time
_HEAD = 200  # rows
_FEW = 2_000  # cells, up to which Python is about as quick as Arrow


class CompiledTable(TextTable):
    """A cell that the scan could not take for a plain number is called unread."""

    def __init__(self, layout: Layout, lines: Sequence[int] | Indices, scan: Scan):
        super().__init__(layout, lines)
        self._scan = scan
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
            data, bounds = self._scan.cut_out(column, rows)
            is_filled = np.packbits(bounds[1:] != bounds[:-1], bitorder="little")
            buffers = list(map(pa.py_buffer, (is_filled, bounds, data)))
            return pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, buffers)

        if column not in self._strings:
            chunks = run_blocks(read, self.rows, _BLOCK)
            self._strings[column] = pa.chunked_array(chunks, pa.large_string())
        return self._strings[column]

    def head(self, column: int, rows: int) -> list[Cell | None]:
        data, bounds = self._scan.cut_out(column, slice(rows))
        text = data.tobytes()
        return [text[start:stop].decode() or None for start, stop in pairwise(bounds.tolist())]

    def is_plain(self, column: int) -> bool:
        bits, is_read = self._scan.column_bits[column], self._is_read_with(column, ".")
        if is_read and bits != loops.UNREAD:
            return not bits  # it has no unread cell, or it has one with a leading zero
        if not TextTable.is_plain(self._part(column, slice(_HEAD)), column):
            return False
        return TextTable.is_plain(self._unread(column)[1] if is_read else self, column)

    def numbers(self, columns: Sequence[int]) -> Floats:
        is_clean = not self._unfinished(columns, self.layout.plain_mark(columns))
        return self.unchecked(columns) if is_clean else super().numbers(columns)

    def unchecked(self, columns: Sequence[int]) -> Floats:
        slots = list(map(self._scan.slots.__getitem__, columns))
        if not self.rows or min(slots, default=-1) < 0:
            return super().unchecked(columns)
        self._used.append(columns)
        mark = self._noted(self.layout.plain_mark(columns))
        matrix = select(self._scan.numbers, slots)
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
                return rows, *self._part(column, rows)._parse(column, shared)
        return np.arange(self.rows), *self._parse(column, shared)

    def _unfinished(self, columns: Sequence[int], mark: str | None) -> list[int]:
        """The positions of the columns in which the first pass did not read every cell."""
        bits, marks = self._scan.column_bits, self._scan.marks
        is_all_read = max(bits) < loops.UNREAD and -1 not in self._scan.slots
        if is_all_read and marks.count(mark) == self.width:
            return []
        return [
            position
            for position, column in enumerate(columns)
            if bits[column] & loops.UNREAD or not self._is_read_with(column, mark)
        ]

    def _is_read_with(self, column: int, mark: str | None) -> bool:
        """Whether the first pass read a column's numbers as they are with this decimal mark."""
        own = self._scan.marks[column]
        if self._scan.slots[column] < 0:
            return False
        if own in (mark, None):
            return True
        if any(own in str(cell) for cell in self.head(column, _HEAD)):
            return False
        return own.encode() not in self._scan.cut_out(column, slice(None))[0].tobytes()

    def _numbers(self, column: int) -> Floats:
        return self._scan.numbers[:, self._scan.slots[column]]

    def _unread(self, column: int) -> tuple[Indices, "CompiledTable"]:
        """The rows whose cell in this column is not a plain number, also as a table."""
        rows = np.flatnonzero(self._scan.line_bits >= loops.UNREAD)
        rows = rows[np.isinf(self._numbers(column)[rows])]
        return rows, self._part(column, rows)

    def _part(self, column: int, rows: Indices | slice) -> "CompiledTable":
        """Some rows as text alone. Only `column` may be read, since the others are not copied."""
        scan = self._scan
        own = scan.offsets[rows, column // loops.STRIDE]
        offsets = np.broadcast_to(own[:, None], (len(own), scan.offsets.shape[1]))
        scan = scan._replace(slots=[-1] * self.width, offsets=offsets)
        part = CompiledTable(self.layout, range(len(own)), scan)
        part.unusable = self.unusable
        return part


def read(
    text: bytes, layout: Layout, cells_of: Callable[[Row], list[str] | None], stop: Event | None
) -> TextTable | None:
    """None if the file has to be read row by row, which also names a bad quote or a long line.

    `cells_of` judges the rows that may be blank or of the wrong length, and gives None for a blank.
    """
    if layout.delimiter == SPACES:
        return None
    scan = scan_text(text, layout.start, layout.delimiter, layout, stop)
    if scan is None or scan.longest >= LONGEST_LINE:
        return None
    for row in scan.irregular_rows(layout.line):
        check_stop(stop)
        cells = cells_of(row)
        if cells is None:
            scan.line_bits[row.line - layout.line] = 0
        elif cells[: len(row.cells)] != row.cells[: layout.width]:  # runs of tabs align the cells
            return None
    count = np.count_nonzero(scan.line_bits)
    if np.count_nonzero(scan.line_bits[:count]) == count:  # then no copy is needed
        return CompiledTable(
            layout, range(layout.line, layout.line + count), scan.take(slice(count))
        )
    rows = np.flatnonzero(scan.line_bits)
    return CompiledTable(layout, layout.line + rows, scan.take(rows))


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
    scan = scan_text(b"".join(parts), 1, ",", layout, stop)
    assert scan is not None
    return CompiledTable(layout, np.concatenate(lines), scan.take(np.flatnonzero(scan.line_bits)))
