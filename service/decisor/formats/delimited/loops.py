"""Compiled loops that split a text file into cells, and read its numbers on the way.

They split as `rows.walk` does. The text must end with a line end.
"""

from typing import Any

import numpy as np

from decisor.engine.jit import array, compiled, inlined, pointer
from decisor.formats.number_loops import MINUS, PLUS, ZERO, byte_at, is_digit, read_number
from decisor.table.cells import MISSING_WORDS

STRIDE = 8  # a row keeps the offset of every eighth cell, and the others are found from there
BAD_QUOTE = 2**62  # more than the size of any row
NO_MARK = 256  # no byte is equal to it
# Bits that describe a line: a row starts on it; that row may be blank or of the wrong length.
ROW, IRREGULAR = 1, 2
# Bits that describe a line or a column: a cell is not a plain number; one has a leading zero.
UNREAD, PADDED = 4, 8

_LINE_END, _SPACE, _QUOTE = b'\n "'
# Each word as one integer. A 1 in front keeps a leading NUL from being lost.
_MISSING = np.array([int.from_bytes(b"\1" + word.encode()) for word in sorted(MISSING_WORDS)])
_LONGEST_MISSING = max(map(len, MISSING_WORDS))
_TEXT, _OFFSETS = array(np.uint8), array(np.intp, strided=True)


@inlined
def _skip_spaces(text: Any, at: int) -> int:
    while byte_at(text, at) == _SPACE:
        at += 1
    return at


@inlined
def _cell_end(text: Any, at: int, stop: int, delimiter: int) -> tuple[int, int]:
    """Where the cell at `at` ends, and how many line ends it holds. An open quote gives `stop`."""
    breaks = 0
    if byte_at(text, at) != _QUOTE:
        while byte_at(text, at) != delimiter and byte_at(text, at) != _LINE_END:
            at += 1
        return at, breaks
    at += 1
    while at < stop:
        byte = byte_at(text, at)
        at += 1
        breaks += byte == _LINE_END
        if byte == _QUOTE:
            if byte_at(text, at) != _QUOTE:
                break
            at += 1
    return at, breaks


@inlined
def _whole_cell(text: Any, start: int, stop: int, mark: int) -> float:
    """The number in text[start:stop]. NaN if it is missing, and infinite for any other text."""
    value, end = read_number(text, start, mark)
    if abs(value) < np.inf and _skip_spaces(text, end) == stop:
        return value
    if stop - start <= _LONGEST_MISSING:
        word = 1
        for at in range(start, stop):
            word = word << 8 | byte_at(text, at)
        for index in range(len(_MISSING)):
            if _MISSING[index] == word:
                return np.nan
    return np.inf


@inlined
def _is_padded(text: Any, at: int) -> bool:
    """Whether a number starts with 0 and another digit. One comparison is quicker than two."""
    at += (byte_at(text, at) == MINUS) | (byte_at(text, at) == PLUS)
    return is_digit(((byte_at(text, at) - ZERO) << 8) + byte_at(text, at + 1))


@inlined
def _is_visible(byte: int) -> bool:
    """Whether a character that starts with this byte is sure not to be a space, in UTF-8."""
    return byte > _SPACE and byte != 0xC2 and not 0xE1 <= byte <= 0xE3


@compiled(_TEXT)
def count_lines(codes: Any) -> int:
    count = 0
    for at in range(len(codes)):
        count += codes[at] == _LINE_END
    return count


@compiled(
    *(_TEXT, np.intp, np.intp, np.intp, array(np.intp), array(np.intp)),
    *(array(np.float64, 2, output=True), array(np.intp, 2, output=True)),
    *(array(np.uint8, output=True), array(np.uint8, output=True)),
)
def split_rows(
    codes: Any,
    at: int,
    stop: int,
    delimiter: int,
    slots: Any,
    marks: Any,
    numbers: Any,
    offsets: Any,
    line_bits: Any,
    column_bits: Any,
) -> int:
    """Read the lines of codes[at:stop], and give the size of the longest row, or else BAD_QUOTE.

    A column has its decimal mark in `marks`. In `slots` it has its place in `numbers`, or else -1.
    `numbers`, `offsets` and `line_bits` have an entry for each line, which is filled if a row
    starts there. A missing number is NaN, and any other cell but a plain number is infinite.
    """
    text, width, line, longest = pointer(codes), len(slots), 0, 0
    while at < stop:
        row, bits, is_filled, has_ended, index = np.uintp(line), ROW, False, False, 0
        while index < width or not has_ended:
            slot, mark = -1, NO_MARK
            if index < width:
                column = np.uintp(index)
                slot, mark = slots[column], marks[column]
                if index % STRIDE == 0:
                    offsets[row, column // np.uintp(STRIDE)] = at
            index += 1
            if slot >= 0 and mark != delimiter:  # most cells are a bare number and a delimiter
                value, end = read_number(text, at, mark)
                is_bare = byte_at(text, end) == delimiter and abs(value) < np.inf
                if is_bare and not _is_padded(text, at):
                    numbers[row, np.uintp(slot)] = value
                    at, is_filled = end + 1, True
                    continue
            at = _skip_spaces(text, at)
            end, breaks = _cell_end(text, at, stop, delimiter)
            if end == stop or (byte_at(text, end) != delimiter and byte_at(text, end) != _LINE_END):
                return BAD_QUOTE
            if has_ended or (index > width and end > at):  # a cell is lacking, or is surplus
                bits |= IRREGULAR
            is_quoted = byte_at(text, at) == _QUOTE
            first, last = at + is_quoted, end - is_quoted
            is_filled |= first < last and _is_visible(byte_at(text, first))
            if slot >= 0:
                mark = mark if is_quoted or mark != delimiter else NO_MARK
                numbers[row, np.uintp(slot)] = value = _whole_cell(text, first, last, mark)
                if value == np.inf:
                    bits |= UNREAD
                    column_bits[index - 1] |= UNREAD
                elif np.isfinite(value) and _is_padded(text, first):
                    column_bits[index - 1] |= PADDED
            has_ended, line = byte_at(text, end) == _LINE_END, line + breaks
            at = end if has_ended else end + 1
        line_bits[row] = bits if is_filled else bits | IRREGULAR
        at, line, longest = at + 1, line + 1, max(longest, at - offsets[row, 0])
    return longest


@compiled(
    _TEXT, _OFFSETS, np.intp, np.intp, array(np.uint8, output=True), array(np.int64, output=True)
)
def copy_cells(codes: Any, offsets: Any, skip: int, delimiter: int, data: Any, ends: Any) -> None:
    """Copy the cell that is `skip` cells after each of the offsets that `split_rows` gave.

    The cells go into `data` without their quotes, and `ends` gets the end of each.
    """
    text, size = pointer(codes), 0
    for row in range(len(offsets)):
        at = _skip_spaces(text, offsets[row])
        for _ in range(skip):
            at = _cell_end(text, at, len(codes), delimiter)[0]
            at = _skip_spaces(text, at + (byte_at(text, at) == delimiter))
        if byte_at(text, at) == _QUOTE:
            at += 1
            while byte_at(text, at) != _QUOTE or byte_at(text, at + 1) == _QUOTE:
                data[np.uintp(size)] = byte = byte_at(text, at)
                at, size = at + 1 + (byte == _QUOTE), size + 1
        else:
            while byte_at(text, at) != delimiter and byte_at(text, at) != _LINE_END:
                data[np.uintp(size)] = byte_at(text, at)
                at, size = at + 1, size + 1
        ends[row] = size
