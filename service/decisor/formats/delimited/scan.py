"""One compiled pass over a text file, which finds its cells and reads its plain numbers."""

import re
from collections.abc import Iterator
from itertools import accumulate, compress, pairwise
from threading import Event
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from decisor.engine.parallel import check_stop, run_blocks
from decisor.formats.delimited import loops
from decisor.formats.delimited.layout import Layout
from decisor.formats.delimited.rows import Row, walk
from decisor.table import Floats, Indices, numerals

PIECE = 2**20  # bytes that a thread reads at a time
_MARK_BYTES = {".": ord("."), ",": ord(","), None: loops.NO_MARK}
_PLAIN_ROW = re.compile(r"-?[0-9.]*+(?:,-?[0-9.]*+)*+")
_TOP = 6  # rows that tell whether a column is worth reading as numbers


class Scan(NamedTuple):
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

    def take(self, rows: Indices | slice) -> "Scan":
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


def scan_text(
    text: bytes, start: int, delimiter: str, layout: Layout, stop: Event | None
) -> Scan | None:
    """The lines from `start` on. None if a quote is out of place."""
    text = text if text.endswith(b"\n") else text + b"\n"
    cuts = [start]
    while cuts[-1] < len(text):
        cuts.append(text.find(b"\n", cuts[-1] + PIECE) + 1 or len(text))
    scan = _scan_pieces(text, cuts, delimiter, layout, stop)
    if scan is None and len(cuts) > 2:  # a cut may have fallen inside a cell of several lines
        return _scan_pieces(text, [start, len(text)], delimiter, layout, stop)
    return scan


def _scan_pieces(
    text: bytes, cuts: list[int], delimiter: str, layout: Layout, stop: Event | None
) -> Scan | None:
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
    return Scan(text, delimiter, longest, slots.tolist(), marks, bits, numbers, offsets, line_bits)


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
