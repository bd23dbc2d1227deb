"""JSON arrays of numbers, straight to float64 with no Python object for each.

Every function here gives None for text that is not exactly what it expects, valid or not. The
general decoders then read it, or say what is wrong with it.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from decisor.limits import Limits
from decisor.table import Floats
from decisor.table.objects import check_size

try:
    import simdjson
except ImportError:  # it has no wheels for the newest Pythons
    simdjson = None  # type: ignore[assignment]

PIECE = 2**18  # bytes decoded in one call: they stay in cache, and other threads get their turn
LONGEST = 32 * PIECE
_STAND_IN = b" -7.0625e-307 "  # for null, which simdjson cannot put into a buffer
_ROWS = re.compile(rb"\[\s*\[")
_idle_parsers: deque[Any] = deque(maxlen=2)  # a new one takes as long to get its memory as to parse


def decode(text: bytes, flat: bool = False) -> Floats | None:
    """One array of rows, or a flat one."""
    if simdjson is None or len(text) > LONGEST:
        return None
    try:
        parser = _idle_parsers.pop()
    except IndexError:
        parser = simdjson.Parser()
    try:
        array = parser.parse(text)
        values, rows = np.frombuffer(array.as_buffer(of_type="d")), 0 if flat else len(array)
        # as_buffer flattens whatever it finds, so the shape has to be proved.
        if rows > 1 and len(set(map(len, array))) > 1:
            return None
    except (ValueError, TypeError, RuntimeError):
        return None
    del array  # a parser cannot be used again while anything refers to its document
    if len(text) < 2 * PIECE:
        _idle_parsers.append(parser)
    if not values.size or count(text, b"[") != rows + 1:
        return None
    return values if flat else values.reshape(rows, -1)


def decode_row(text: bytes) -> Floats | None:
    """A flat array as a matrix of one row. `text` ends at its first ], so it cannot be nested."""
    try:
        array: Any = simdjson and simdjson.Parser().parse(text)
        return np.frombuffer(array.as_buffer(of_type="d"))[None] if array else None
    except (ValueError, TypeError, RuntimeError):
        return None


def decode_with_missing(text: bytes) -> Floats | None:
    """An array of rows that may hold `null`, which becomes NaN."""
    if b"n" not in text:
        return decode(text)
    filled = text.replace(b"null", _STAND_IN)
    values = decode(filled)
    if values is None:
        return None
    missing = values == float(_STAND_IN)
    nulls = (len(filled) - len(text)) // (len(_STAND_IN) - len(b"null"))
    return np.where(missing, np.nan, values) if np.count_nonzero(missing) == nulls else None


def count(body: bytes, byte: bytes, start: int = 0, end: int | None = None) -> int:
    """bytes.count, which is several times slower on long text."""
    if len(body) < 4096:
        return body.count(byte, start, end)
    codes = np.frombuffer(body, np.uint8)[start:end]
    if len(codes) <= PIECE:
        return int(np.count_nonzero(codes == byte[0]))
    blocks = range(0, len(codes), PIECE)
    return sum(int(np.count_nonzero(codes[at : at + PIECE] == byte[0])) for at in blocks)


def gather(blocks: Iterable[Floats | None], cells: int, limits: Limits) -> Floats | None:
    """Blocks of rows as one matrix, which must come to exactly `cells` numbers."""
    matrix, filled = None, 0
    for block in blocks:
        if block is None:
            return None
        if matrix is None:
            width = block[0].size
            if block.ndim == 2:
                check_size(cells // width, width, limits)
            limits.check("cells", cells, "numbers")
            if block.size == cells:
                matrix, filled = block, len(block)
                continue
            matrix = np.empty((cells // width, *block.shape[1:]))
        if block.shape != matrix[filled : filled + len(block)].shape:
            return None
        matrix[filled : filled + len(block)] = block
        filled += len(block)
    return matrix if matrix is not None and matrix[:filled].size == cells else None


def pieces(body: bytes, start: int, end: int, after: bytes) -> Iterator[bytes]:
    """The items of the array at body[start:end], a piece at a time, each as an array.

    Cuts are made at the first comma past `after`. A wrong cut leaves a piece that cannot parse.
    """
    view = memoryview(body)
    while start < end:
        cut = body.find(after, start + PIECE, end)
        cut = body.find(b",", cut, end) if cut >= 0 else cut
        cut = end - 1 if cut < 0 else cut
        yield b"".join((b"[", view[start + 1 : cut], b"]"))
        start = end if cut == end - 1 and body[cut] != ord(",") else cut


def end_of_numbers(body: bytes, start: int) -> int:
    """Where the array at `start` ends, provided that it holds only numbers."""
    quote = body.find(b'"', start)
    quote = len(body) if quote < 0 else quote
    brace = body.find(b"}", start, quote)
    return body.rfind(b"]", start, quote if brace < 0 else brace) + 1


def has_rows(body: bytes, start: int) -> bool:
    return bool(_ROWS.match(body, start))


def read_array(body: bytes, start: int, end: int, limits: Limits, nulls: bool) -> Floats | None:
    """The flat or 2-D array at body[start:end]."""
    flat = not has_rows(body, start)
    block = decode_with_missing if nulls and not flat else partial(decode, flat=flat)
    if end - start <= PIECE:
        only = block(body[start:end]) if end > start else None
        return None if only is None else gather([only], only.size, limits)
    blocks = map(block, pieces(body, start, end, b"," if flat else b"]"))
    return gather(blocks, count(body, b",", start, end) + 1, limits)
