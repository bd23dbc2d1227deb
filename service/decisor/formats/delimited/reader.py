"""A text file as a table, by the quickest reader that is sure to get it right."""

import sys
from array import array
from collections.abc import Iterator
from threading import Event

import numpy as np

from decisor.errors import AbandonedError, counted
from decisor.formats import charset, json_numbers
from decisor.formats.delimited import footer, plain
from decisor.formats.delimited.layout import Hints, Layout, find_layout, obvious_layout
from decisor.formats.delimited.rows import bad_line, extent, filled, is_blank, walk
from decisor.formats.delimited.text_table import TextTable
from decisor.limits import MIB, Limits
from decisor.table.objects import check_size

SMALL = 2**15  # up to this many bytes, Python is quicker than Arrow
_SPARE_LINES = 1_000  # for titles and blank lines
_BATCH_CELLS = 2**17


def read(text: bytes, limits: Limits, hints: Hints, stop: Event | None = None) -> TextTable:
    """`text` is UTF-8."""
    if 0 <= text.find(b"\0") < len(text.rstrip(b"\0\r\n")):  # a binary file, or UTF-16
        raise charset.undecodable("utf-8", 1 + text.count(b"\n", 0, text.find(b"\0")))
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    end, lines = _extent(text)
    if lines > limits.rows + _SPARE_LINES:
        limits.check("rows", lines, "lines", "Send them in several requests")

    def read_above(top: bytes) -> TextTable:
        return _read_rows(top, *_extent(top), None, limits, hints, stop)

    table = layout = None
    if lines > 2 and hints.footer is not False and footer.may_have_footer(text, end):
        layout = find_layout(text, limits, hints)
        table = footer.without_footer(text, layout, hints, read_above)
    table = table or _read_rows(text, end, lines, layout, limits, hints, stop)
    if hints.first_line > 1 or hints.footer is False:
        table.is_part, table.has_point = True, text.find(b".", table.layout.start) >= 0
    return table


def _extent(text: bytes) -> tuple[int, int]:
    """Where the text ends without its last line ends, and how many lines it has."""
    end = len(text.rstrip(b"\n")) if text.endswith(b"\n\n") else len(text) - text.endswith(b"\n")
    return end, json_numbers.count(text, b"\n", 0, end) + 1


def _read_rows(
    text: bytes,
    end: int,
    lines: int,
    layout: Layout | None,
    limits: Limits,
    hints: Hints,
    stop: Event | None,
) -> TextTable:
    def read_plain(layout: Layout) -> TextTable | None:
        return plain.read(text, end, below(layout), layout, limits, lambda: read_general(layout))

    def read_general(layout: Layout) -> TextTable:
        return _read_general(text, end, below(layout), layout, limits, stop, hints.keep_ragged)

    def below(layout: Layout) -> int:
        count = lines - (layout.line - hints.first_line)
        if len(text) > MIB:  # every line counts as a row, since telling them apart takes long
            check_size(count, layout.width, limits)
        return count

    obvious = None if layout else obvious_layout(text, hints)
    table = read_plain(obvious) if obvious else None
    if table is None:
        layout = layout or find_layout(text, limits, hints)
        tried = obvious and (obvious.start, obvious.delimiter) == (layout.start, layout.delimiter)
        table = (None if tried else read_plain(layout)) or read_general(layout)
    return table


def _read_general(
    text: bytes,
    end: int,
    lines: int,
    layout: Layout,
    limits: Limits,
    stop: Event | None,
    keep_ragged: bool,
) -> TextTable:
    blank = array("q")
    ragged: dict[int, str] = {}
    batches = _batches(text, layout, blank, ragged if keep_ragged else None, limits, stop)
    if len(text) - layout.start <= SMALL:
        numbers, rows = next(batches)
        table = TextTable(layout, numbers, list(zip(*rows, strict=True)) or [()] * layout.width)
    else:
        from decisor.formats.delimited import large

        fits = lines <= limits.rows and lines * layout.length <= limits.cells
        regular = large.read_regular(text, end, lines, layout) if fits else None
        table = regular or large.from_batches(layout, batches)
    if blank or len(table.skipped):
        skipped = np.asarray(blank or table.skipped)
        table.skipped = skipped[skipped < (table.lines[-1] if table.rows else 0)]
    table.ragged = ragged
    table.trim_padding()
    return table


def _batches(
    text: bytes,
    layout: Layout,
    blank: "array[int]",
    ragged: dict[int, str] | None,
    limits: Limits,
    stop: Event | None,
) -> Iterator[tuple[list[int], list[list[str]]]]:
    """Rows of the table's width with their lines, in at least one batch.

    It fills `blank`. It also fills `ragged` if that is given, and otherwise refuses such a row.
    """
    lines: list[int] = []
    rows: list[list[str]] = []
    width, count = layout.width, 0
    size = max(_BATCH_CELLS // width, 64)
    # In a file of one column, "" is an empty cell, and not an empty line.
    quotes_empty_cells = width == 1 and b'""' in text
    for row in walk(text[layout.start :], layout.delimiter, layout.line):
        if stop and stop.is_set():
            raise AbandonedError("The client left.")
        if is_blank(row.cells) and not (quotes_empty_cells and len(row.cells) == 1):
            blank.append(row.line)
            continue
        cells = row.cells if len(row.cells) == width else _fit(row.cells, layout)
        if cells is None:
            if ragged is None:
                raise bad_line(row.line, _misfit(row.cells, layout))
            ragged[count + len(rows)] = sys.intern(_misfit(row.cells, layout))
            cells = (row.cells + [""] * width)[:width]
        lines.append(row.line)
        rows.append(cells)
        if len(rows) == size:
            count += size
            check_size(count, width, limits)
            yield lines, rows
            lines, rows = [], []
    check_size(count + len(rows), width, limits)
    yield lines, rows


def _fit(cells: list[str], layout: Layout) -> list[str] | None:
    """A row without its surplus separators, if that gives it the table's width."""
    width = layout.width
    if extent(cells) <= width < len(cells):
        return cells[:width]
    if layout.delimiter == "\t" and len(filled(cells)) == width:
        return filled(cells)
    return None


def _misfit(cells: list[str], layout: Layout) -> str:
    width = layout.width
    count = len(cells) if len(cells) < width else extent(cells)
    others = "the other rows have" if layout.names is None else "the header has"
    if count < width:
        hint = "Give it every cell, empty where a value is missing, or remove the line."
    else:
        hint = "Put quotes around a cell that holds the separator, or remove the extra cell."
    return f"it has {counted(count, 'cell')}, but {others} {width:,}. {hint}"
