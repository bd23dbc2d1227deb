"""JSON arrays whose items are all alike, straight to float64 with no Python object for a number.

Every function here gives None for text that is not exactly what it expects, valid or not. The
general decoders then read it, or say what is wrong with it.
"""

import io
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from decisor.engine.lazy_loops import LazyLoops
from decisor.limits import Limits
from decisor.table import Floats

PIECE = 2**18  # bytes decoded in one call, so that they stay in cache
BARE, ROWS = b"", b"["  # the layouts other than those of records
_BYTE_WORK = 200  # what a byte takes without the compiled reader, in multiply-adds
_MOST_CACHED_BYTES = 2**14
_COMMA = ord(",")
loops = LazyLoops("decisor.formats.json_loops")


@dataclass(slots=True)
class Piece:
    """Some items of an array: bare values, rows of one length, or records with the same keys."""

    values: Floats  # a row for each item, with NaN for null and infinity for each of `others`
    layout: bytes  # equal for items that are alike; see `names_of`
    others: list[Any]  # the texts, booleans and long integers, row by row
    end: int  # just past the comma or the closing bracket that follows
    is_last: bool


def first_piece(body: bytes, start: int) -> Piece | None:
    """The start of the array at `start`. For a short body, None until the reader is imported."""
    if loops.module is None:
        if len(body) > PIECE:  # then this is not the event loop
            loops.load()
        elif loops.request(_BYTE_WORK * (len(body) - start)) is None:
            return None
    return _piece(body, start, PIECE)


def next_piece(body: bytes, last: Piece) -> Piece | None:
    """The piece that follows `last`, if its items are like those."""
    piece = _piece(body, last.end - 1, PIECE)
    is_alike = piece and (piece.layout, len(piece.values[0])) == (last.layout, len(last.values[0]))
    return piece if is_alike else None


def _piece(body: bytes, start: int, size: int) -> Piece | None:
    room = min(size, len(body) - start)
    values, spare = np.empty(room // 2), np.empty(2 * room, np.uint8)
    read = loops.module.read_items(body, start, start + room, values, spare)
    rows, width, layout_size, others_size, end = read
    if end <= start:  # an item may be longer than a piece
        return _piece(body, start, 4 * size) if end == start and room == size else None
    matrix, others = np.ndarray((rows, width), float, values), []
    if others_size:
        try:
            others = orjson.loads(b"[%b]" % spare[room : room + others_size - 1].tobytes())
        except orjson.JSONDecodeError:
            return None
        if all(type(each) is float for each in others):
            matrix[matrix == np.inf], others = others, []
    return Piece(matrix, spare[:layout_size].tobytes(), others, end + 1, body[end] != _COMMA)


def names_of(layout: bytes) -> tuple[str, ...] | None:
    """The keys in the layout of records, unless one is repeated or is not valid."""
    return (_recent_names if len(layout) < _MOST_CACHED_BYTES else _names)(layout)


def _names(layout: bytes) -> tuple[str, ...] | None:
    try:
        names = orjson.loads(b"[%b]" % layout[1:-1].replace(b"\n", b","))
    except orjson.JSONDecodeError:
        return None
    return tuple(names) if len(set(names)) == len(names) else None


_recent_names = lru_cache(32)(_names)


def gather(body: bytes, first: Piece, limits: Limits) -> tuple[Floats, int] | None:
    """The array that starts with `first` as a matrix, and its end, unless it has `others`."""
    if first.is_last and not first.others and first.values.size <= limits.cells:
        return first.values, first.end
    piece: Piece | None = first
    rows, width, buffer = 0, first.values.shape[1], io.BytesIO()
    while piece is not None and not piece.others:
        rows += len(piece.values)
        limits.check("cells", rows * width, "cells", "Send fewer at a time")
        buffer.write(piece.values.data)
        if piece.is_last:
            return np.frombuffer(buffer.getbuffer()).reshape(rows, width), piece.end
        piece = next_piece(body, piece)
    return None


def read_array(
    body: bytes, start: int, limits: Limits, nulls: bool = False
) -> tuple[Floats, int] | None:
    """The flat or 2-D array of numbers at `start`, and its end. With `nulls`, null is NaN."""
    first = first_piece(body, start)
    if first is None or first.layout not in (BARE, ROWS):
        return None
    found = gather(body, first, limits)
    if found is None or (not nulls and np.isnan(found[0].max())):
        return None
    matrix = found[0].copy() if first.is_last else found[0]  # a piece holds spare memory
    return matrix[:, 0] if first.layout == BARE else matrix, found[1]


def count(body: bytes, byte: bytes, start: int = 0, end: int | None = None) -> int:
    """bytes.count, which is several times slower on long text."""
    if len(body) < 4096:
        return body.count(byte, start, end)
    codes = np.frombuffer(body, np.uint8)[start:end]
    if len(codes) <= PIECE:
        return int(np.count_nonzero(codes == byte[0]))
    blocks = range(0, len(codes), PIECE)
    return sum(int(np.count_nonzero(codes[at : at + PIECE] == byte[0])) for at in blocks)
