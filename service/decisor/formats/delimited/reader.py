"""A text file as a table, read by compiled loops or else row by row."""

import re
import sys
from array import array
from collections.abc import Iterator
from threading import Event

import numpy as np

from decisor.engine.lazy_loops import LazyLoops
from decisor.engine.parallel import check_stop
from decisor.errors import Fault, InvalidError, MalformedError, counted
from decisor.formats import json_numbers
from decisor.formats.delimited import footer
from decisor.formats.delimited.layout import Hints, Layout, find_layout, obvious_layout
from decisor.formats.delimited.rows import Row, bad_line, extent, filled, is_blank, walk
from decisor.formats.delimited.text_table import TextTable
from decisor.limits import MIB, Limits
from decisor.table.objects import check_size

SMALL = 2**17  # bytes, up to which a request does not wait for numba to be imported
_BYTE_WORK = 1_200  # the time for a byte without the compiled reader, in multiply-adds
_SPARE_LINES = 1_000  # for titles and blank lines
_BATCH_CELLS = 2**17
_LONE_CR = re.compile(rb"\r(?!\n)")
compiled = LazyLoops("decisor.formats.delimited.compiled")


def read(text: bytes, limits: Limits, hints: Hints, stop: Event | None = None) -> TextTable:
    """`text` is UTF-8."""
    if 0 <= text.find(b"\0") < len(text.rstrip(b"\0\r\n")):
        line = 1 + text.count(b"\n", 0, text.find(b"\0"))
        detail = (
            "it has a NUL character, so the file may be binary or in UTF-16. Remove the character, "
            "save the file as UTF-8, or name its encoding, such as encoding=utf-16-le."
        )
        raise MalformedError(f"Line {line}: {detail}", errors=[Fault(detail=detail, line=line)])
    if b"\r" in text:  # dropping every CR is several times quicker than replacing each CRLF
        text = _LONE_CR.sub(b"\n", text).replace(b"\r", b"")
    if text.endswith(b"\n\n"):
        text = text.rstrip(b"\n") + b"\n"
    lines = _count_lines(text)
    if lines > limits.rows + _SPARE_LINES:
        limits.check("rows", lines, "lines", "Send them in several requests")

    def read_rows(top: bytes) -> TextTable:
        count = lines if top is text else _count_lines(top)
        layout = obvious_layout(top, hints) or find_layout(top, limits, hints)
        count -= layout.line - hints.first_line
        # In a large file every line counts as a row, since telling them apart takes long.
        check_size(count if len(top) > MIB else 0, layout.width, limits)
        return _read_rows(top, count, layout, limits, stop, hints.keep_ragged)

    table = None
    if lines > 2 and hints.footer is not False and footer.may_have_footer(text):
        table = footer.without_footer(text, find_layout(text, limits, hints), hints, read_rows)
    table = table or read_rows(text)
    if hints.first_line > 1 or hints.footer is False:
        table.is_part, table.has_point = True, text.find(b".", table.layout.start) >= 0
    return table


def _count_lines(text: bytes) -> int:
    return json_numbers.count(text, b"\n") + (not text.endswith(b"\n"))


class _RowChecker:
    """Tells samples from blank lines and from rows of the wrong length."""

    def __init__(self, text: bytes, layout: Layout, keep_ragged: bool):
        self.blank = array("q")
        self.ragged: dict[int, str] = {}  # by line
        self._text, self._layout, self._keep_ragged = text, layout, keep_ragged
        # In a file of one column, "" is an empty cell, and not an empty line.
        self._quotes_empty_cells = layout.width == 1 and b'""' in text

    def rows(self) -> Iterator[Row]:
        """Every row. A file that was cut off may end inside quotes, which spoils only that line."""
        text, layout = self._text, self._layout
        try:
            yield from walk(text, layout.delimiter, layout.line, start=layout.start)
        except InvalidError as error:
            start = text.rfind(b"\n", 0, -1) + 1
            line = layout.line + text.count(b"\n", layout.start, start)
            if not self._keep_ragged or error.errors[0]["line"] != line:
                raise
            self.ragged[line] = error.errors[0]["detail"]
            yield Row(line, line, text[start:].decode().strip().split(layout.delimiter))

    def cells(self, row: Row) -> list[str] | None:
        """As many cells as the table has columns, or None for a blank row."""
        layout, width = self._layout, self._layout.width
        if is_blank(row.cells) and not (self._quotes_empty_cells and len(row.cells) == 1):
            self.blank.append(row.line)
            return None
        cells = row.cells if len(row.cells) == width else _trimmed(row.cells, layout)
        if cells is None:
            if not self._keep_ragged:
                raise bad_line(row.line, _wrong_length(row.cells, layout))
            self.ragged[row.line] = sys.intern(_wrong_length(row.cells, layout))
            cells = (row.cells + [""] * width)[:width]
        return cells


def _read_rows(
    text: bytes, lines: int, layout: Layout, limits: Limits, stop: Event | None, keep_ragged: bool
) -> TextTable:
    size = len(text) - layout.start
    table: TextTable | None = None
    if size > SMALL and compiled.module is None:
        compiled.load()
    is_loaded = compiled.module or compiled.request(_BYTE_WORK * size)
    # The compiled reader sets a whole row aside for every line, also for a blank one.
    if is_loaded and lines <= limits.rows and lines * layout.width <= min(limits.cells, 4 * size):
        checker = _RowChecker(text, layout, keep_ragged)
        table = compiled.module.read(text, layout, checker.cells, stop)
    if table is None:
        checker = _RowChecker(text, layout, keep_ragged)
        batches = _batches(layout, checker, limits, stop)
        if size > SMALL:
            table = compiled.module.from_batches(layout, batches, stop)
        else:
            parts = list(batches)
            rows = (row for _, rows in parts for row in rows)
            columns = list(zip(*rows, strict=True)) or [()] * layout.width
            table = TextTable(layout, [line for lines, _ in parts for line in lines], columns)
    if checker.blank:
        skipped = np.asarray(checker.blank)
        table.skipped = skipped[skipped < (table.lines[-1] if table.rows else 0)]
    if checker.ragged:
        ragged = np.searchsorted(table.lines, list(checker.ragged)).tolist()
        table.ragged = dict(zip(ragged, checker.ragged.values(), strict=True))
    table.trim_padding()
    return table


def _batches(
    layout: Layout, checker: _RowChecker, limits: Limits, stop: Event | None
) -> Iterator[tuple[list[int], list[list[str]]]]:
    """Rows of the table's width with their lines, in at least one batch."""
    lines: list[int] = []
    rows: list[list[str]] = []
    width, count = layout.width, 0
    size = max(_BATCH_CELLS // width, 64)
    for row in checker.rows():
        check_stop(stop)
        if (cells := checker.cells(row)) is None:
            continue
        lines.append(row.line)
        rows.append(cells)
        if len(rows) == size:
            count += size
            check_size(count, width, limits)
            yield lines, rows
            lines, rows = [], []
    check_size(count + len(rows), width, limits)
    yield lines, rows


def _trimmed(cells: list[str], layout: Layout) -> list[str] | None:
    """A row without its surplus separators, if that gives it the table's width."""
    width = layout.width
    if extent(cells) <= width < len(cells):
        return cells[:width]
    if layout.delimiter == "\t" and len(filled(cells)) == width:
        return filled(cells)
    return None


def _wrong_length(cells: list[str], layout: Layout) -> str:
    width = layout.width
    count = len(cells) if len(cells) < width else extent(cells)
    others = "the other rows have" if layout.names is None else "the header has"
    if count < width:
        hint = "Give it every cell, empty where a value is missing, or remove the line."
    else:
        hint = "Put quotes around a cell that holds the separator, or remove the extra cell."
    return f"it has {counted(count, 'cell')}, but {others} {width:,}. {hint}"
