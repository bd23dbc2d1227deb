"""The compiled reader of a JSON array whose items are all alike.

No index is checked. Python ends every bytes object with a zero byte, at which each loop stops.
"""

from typing import Any

import numba
import numpy as np

from decisor.engine.jit import array, compiled, inlined, pointer, unchecked
from decisor.formats.number_loops import MINUS, PLUS, byte_at, is_digit, read_number
from decisor.table.cells import EXACT

_OPEN, _CLOSE, _OPEN_RECORD, _CLOSE_RECORD, _COMMA, _COLON, _POINT = b"[]{},:."
_QUOTE, _BACKSLASH, _SPACE, _LINE_FEED = b'"\\ \n'
_N, _U, _L, _A, _Z, _LOWER_CASE = b"nulaz "
_WHITE_SPACE = sum(1 << byte for byte in b" \t\r\n")


@inlined
def _skip_space(text: Any, at: int) -> int:
    byte = byte_at(text, at)
    while byte <= _SPACE and (1 << byte) & _WHITE_SPACE:
        at += 1
        byte = byte_at(text, at)
    return at


@inlined
def _is_null(text: Any, at: int) -> bool:
    if byte_at(text, at) != _N or byte_at(text, at + 1) != _U:
        return False
    return byte_at(text, at + 2) == _L and byte_at(text, at + 3) == _L


@inlined
def _end_of_string(text: Any, at: int) -> int:
    """Where the string at `at` ends, or `at` if there is none."""
    if byte_at(text, at) != _QUOTE:
        return at
    end, is_escaped = at + 1, False
    while True:
        byte = byte_at(text, end)
        end += 1
        if byte < _SPACE:
            return at
        if byte == _QUOTE and not is_escaped:
            return end
        is_escaped = byte == _BACKSLASH and not is_escaped


@inlined
def _end_of_word(text: Any, at: int) -> int:
    """Where a run of the characters of numbers, `true` and `false` ends."""
    while True:
        byte = byte_at(text, at)
        is_mark = (byte == MINUS) | (byte == PLUS) | (byte == _POINT)
        if not (is_mark | is_digit(byte) | (_A <= byte | _LOWER_CASE <= _Z)):
            return at
        at += 1


@inlined
def _append(text: Any, start: int, end: int, buffer: Any, size: int, last: int) -> int:
    """Append text[start:end] and the byte `last` to the buffer. Gives its new size."""
    for at in range(end - start):
        buffer[size + at] = text[start + at]
    buffer[size + end - start] = last
    return size + end - start + 1


@inlined
def _copy_key(text: Any, at: int, stop: int, keys: Any, place: int) -> int:
    """Put the key at `at` at `place` in `keys`. Gives its length, or 0 if there is none."""
    end = _end_of_string(text, at)
    if end < stop:
        _append(text, at, end, keys, place, _LINE_FEED)
    return end - at


@inlined
def _match_key(text: Any, at: int, keys: Any, place: int) -> int:
    """The length of the key at `place` in `keys`, if the text has it at `at`. Otherwise 0."""
    length = 0
    while byte_at(keys, place + length) != _LINE_FEED:
        if byte_at(keys, place + length) != byte_at(text, at + length):
            return 0
        length += 1
    return length


@inlined
def _read_other(text: Any, at: int) -> tuple[float, int]:
    """NaN for null or infinity for any other value, and its end. That is `at` if there is none."""
    if _is_null(text, at):
        return np.nan, at + 4
    if byte_at(text, at) == _QUOTE:
        return np.inf, _end_of_string(text, at)
    return np.inf, _end_of_word(text, at)


@unchecked
@compiled(
    numba.typeof(b""), np.intp, np.intp, array(float, output=True), array(np.uint8, output=True)
)
def read_items(body: bytes, start: int, stop: int, values: Any, spare: Any) -> tuple[int, ...]:
    """Read the whole items between the bracket or comma at `start`, and `stop`.

    They must be bare values, or rows of one length, or records with the same keys in the same
    order. Nothing may be nested in them. With n = `stop - start`, there are three outputs:

    - `values`, of n // 2 elements, gets each number, NaN for `null`, and infinity for any other.
    - The first n bytes of `spare` get the layout: `[` for rows, `{` and a line with each key for
      records, or else nothing.
    - Its next n bytes get the other values, each with a comma after it and not yet checked. They
      are texts, booleans, and numbers that are very large or need exact arithmetic to be rounded.

    It gives the number of items, the values in each, the sizes of the layout and of the other
    values, and the place of the comma or bracket after the last item. That place is -1 if the
    text is anything else, valid or not.
    """
    text, cells = pointer(body), pointer(values)
    keys, copies = pointer(spare), pointer(spare[stop - start :])
    at = _skip_space(text, start + 1)
    opener = keys[0] = byte_at(text, at)
    has_keys = opener == _OPEN_RECORD
    is_bare = not has_keys and opener != _OPEN
    layout_size, closer = 0 if is_bare else 1, _CLOSE_RECORD if has_keys else _CLOSE
    filled = copied = place = rows = width = others_size = 0
    end, starts_item = start, True
    while True:  # Each turn reads one value. A break means that the text is unexpected.
        if starts_item and not is_bare:
            if byte_at(text, at) != opener:
                break
            at, place = _skip_space(text, at + 1), 1
        if has_keys:
            if rows == 0:
                length = _copy_key(text, at, stop, keys, place)
                layout_size += length + 1
            else:
                length = _match_key(text, at, keys, place) if place < layout_size else 0
            at, place = _skip_space(text, at + length), place + length + 1
            if length == 0 or byte_at(text, at) != _COLON:
                break
            at = _skip_space(text, at + 1)

        value, after = read_number(text, at, _POINT, True)
        if not abs(value) < EXACT:
            value, after = _read_other(text, at)
            if after == at:
                break
            if value == np.inf and after < stop:
                copied = _append(text, at, after, copies, copied, _COMMA)
        if after >= stop:
            return rows, width, layout_size, others_size, end
        cells[filled], filled = value, filled + 1
        at = _skip_space(text, after)

        starts_item = is_bare or byte_at(text, at) != _COMMA
        if starts_item:
            if not is_bare:
                if byte_at(text, at) != closer:
                    break
                at = _skip_space(text, at + 1)
            width = filled if rows == 0 else width
            rows, others_size, end = rows + 1, copied, at
            if filled == rows * width and byte_at(text, at) == _CLOSE:
                return rows, width, layout_size, others_size, end
            if filled != rows * width or byte_at(text, at) != _COMMA:
                break
        at = _skip_space(text, at + 1)
    return 0, 0, 0, 0, -1
