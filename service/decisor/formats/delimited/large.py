"""A large text file, whose cells are held in Arrow columns."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from decisor.engine.parallel import run_blocks
from decisor.formats.arrow import blank_as_null
from decisor.formats.delimited.layout import Layout
from decisor.formats.delimited.rows import SPACES
from decisor.formats.delimited.text_table import TextTable
from decisor.table import Cell, Coded, Floats
from decisor.table.cells import MISSING, MISSING_WORDS

_TRIAL = 200  # rows that are cast first, since Arrow is slow to fail on a whole column
_PIECE = 1.9  # blocks that a thread reads at a time, with room for the rest of the last line
_CUT = re.compile(rb"\n(?=[^\n])(?!\xef\xbb\xbf)")  # Arrow would drop a leading byte order mark


class ArrowTextTable(TextTable):
    def texts(self, column: int) -> Coded:
        coded = self._columns[column].dictionary_encode().combine_chunks()
        levels, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy().astype(np.intp)
        if "" in levels:
            del levels[(empty := levels.index(""))]
            codes = np.where(codes == empty, MISSING, codes - (codes > empty))
        return Coded(levels, codes)

    def strings(self, column: int) -> Any:
        return blank_as_null(self._columns[column])

    def head(self, column: int, rows: int) -> list[Cell | None]:
        return [cell or None for cell in self._columns[column].slice(0, rows).to_pylist()]

    def is_plain(self, column: int) -> bool:
        head = self._plain(column, min(_TRIAL, self.rows), ".")
        values = None if head is None else self._plain(column, self.rows, ".")
        if values is None:
            return False
        self._already_cast[column] = values
        if (values[:_TRIAL] % 1 > 0).any():  # codes have no fractions
            return True
        texts = self._columns[column]
        # In this order lie the cells that start with 0 and another digit. A pattern is slower.
        unsigned = pc.ascii_ltrim(texts, " +-")
        return not pc.any(
            pc.and_(pc.greater_equal(unsigned, "00"), pc.less(unsigned, "0:"))
        ).as_py()

    @cached_property
    def _already_cast(self) -> dict[int, Floats]:
        """The columns that `is_plain` has read with a decimal point, until they are asked for."""
        return {}

    def _plain(self, column: int, rows: int, mark: str | None) -> Floats | None:
        if mark == "." and column in self._already_cast:
            take = self._already_cast.pop if rows >= self.rows else self._already_cast.__getitem__
            return take(column)[:rows]
        texts = self._columns[column].slice(0, rows)
        if mark != ".":
            if pc.any(pc.match_substring(texts, ".")).as_py():
                return None
            if mark == ",":
                texts = pc.replace_substring(texts, ",", ".")
        values = _cast(texts)
        if values is None:
            texts = pc.ascii_trim_whitespace(texts)
            values = _cast(pc.if_else(pc.is_in(texts, pa.array(MISSING_WORDS)), None, texts))
        return values


def _cast(texts: Any) -> Floats | None:
    try:
        if len(texts) > 10 * _TRIAL:
            texts.slice(0, _TRIAL).cast(pa.float64())
        values: Floats = texts.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    finite = np.count_nonzero(np.isfinite(values))
    return values if finite + texts.null_count == len(values) else None


def read_regular(text: bytes, end: int, lines: int, layout: Layout) -> TextTable | None:
    """The table, if it has one row of the usual length on each line that is not empty."""
    columns = None if layout.delimiter == SPACES else _read_columns(text, end, layout)
    if columns is None:
        return None
    if len(columns[0]) != lines or not all(_empty(c).all() for c in columns[layout.width :]):
        return None
    kept = np.ones(lines, bool)
    blank = np.flatnonzero(_empty(columns[0]))
    for column in columns[1:]:
        if len(blank):
            blank = blank[_empty(column.take(blank))]
    if len(blank):
        if layout.width == 1:
            return None
        kept[blank] = False
        columns = [column.filter(kept) for column in columns]
    table = ArrowTextTable(layout, layout.line + np.flatnonzero(kept), columns)
    table.skipped = layout.line + blank
    return table


def _read_columns(text: bytes, end: int, layout: Layout) -> list[Any] | None:
    """The text is cut between lines, and the threads share the pieces."""
    names = list(map(str, range(layout.length)))
    # Each block has a cost for each column, so a wide file needs long ones.
    block = max(2**20, 2**12 * len(names))
    cuts = [layout.start]
    while cut := _CUT.search(text, cuts[-1] + int(_PIECE * block), end):
        cuts.append(cut.end())
    cuts.append(len(text))

    def read(piece: slice) -> Any:
        start, stop = cuts[piece.start], cuts[piece.stop]
        if not _quotes_are_plain(text, start, stop, layout.delimiter):
            raise pa.ArrowInvalid("A quote is out of place.")
        return csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start : min(stop, end)]),
            csv.ReadOptions(use_threads=False, block_size=block, column_names=names),
            csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )

    try:
        return list(pa.concat_tables(run_blocks(read, len(cuts) - 1, 1)).columns)
    except pa.ArrowInvalid:
        return None


def _quotes_are_plain(text: bytes, start: int, stop: int, delimiter: str) -> bool:
    """Whether every quote is in its proper place. Arrow would accept others without an error."""
    if text.find(b'"', start, stop) < 0:
        return True
    mark = f"\\x{ord(delimiter):02x}"
    cell = f'(?:"(?:[^"\\n]|"")*"|[^"\\n{mark}]*)'
    whole = pa.array([memoryview(text)[start:stop]], pa.large_binary())
    return bool(pc.match_substring_regex(whole, f"\\A{cell}(?:[\\n{mark}]{cell})*\\z")[0].as_py())


def _empty(texts: Any) -> Any:
    return pc.utf8_is_space(texts).to_numpy() | (pc.binary_length(texts).to_numpy() == 0)


def from_batches(layout: Layout, batches: Iterable[tuple[list[int], list[list[str]]]]) -> TextTable:
    """The table for rows that were read one by one."""
    lines = [np.empty(0, np.intp)]
    chunks: list[list[Any]] = [[] for _ in range(layout.width)]
    for numbers, rows in batches:
        lines.append(np.array(numbers, np.intp))
        for column, cells in zip(chunks, zip(*rows, strict=True), strict=False):
            column.append(pa.array(cells, pa.string()))
    columns = [pa.chunked_array(column, pa.string()) for column in chunks]
    return ArrowTextTable(layout, np.concatenate(lines), columns)
