"""JSON records that all have the same keys in the same order, which is how programs write them.

The keys are checked and blanked out in place, and any text is lifted out. What is left is an
array of rows of numbers. For anything else the answer is None, and the general decoder reads it.
"""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from decisor.formats import json_numbers
from decisor.table import Floats, Indices
from decisor.table.cells import EXACT
from decisor.table.columnar import Column, to_column

_FIRST = re.compile(rb"\[\s*(\{[^{}]*+\})")
_KEY = re.compile(rb'[{,]\s*+"[^"]*+":')
_LONGEST_FIRST = 2**20


class _Words(NamedTuple):
    """The keys, cut into machine words of one size so that numpy can compare and replace them."""

    columns: Indices  # which key each word is part of
    backs: Indices  # how far before the colon it starts
    expected: NDArray[np.unsignedinteger]
    blanked: NDArray[np.unsignedinteger]


def _words(keys: tuple[bytes, ...]) -> list[_Words]:
    parts = defaultdict(list)
    for column, key in enumerate(keys):
        blank = (b"," if column else b"[").ljust(len(key))
        size = 8 if len(key) >= 8 else 4
        for at in (*range(0, len(key) - size, size), len(key) - size):
            word = slice(at, at + size)
            parts[size].append((column, len(key) - 1 - at, key[word], blank[word]))
    words = []
    for size, group in parts.items():
        columns, backs, texts, blanks = zip(*group, strict=True)
        expected, blanked = (np.frombuffer(b"".join(t), f"u{size}") for t in (texts, blanks))
        words.append(_Words(np.array(columns), np.array(backs), expected, blanked))
    return words


_recent_words = lru_cache(32)(_words)


class Template:
    """The keys of the first record as they are written, each with the comma or brace before it."""

    def __init__(self, first: dict[str, object], keys: list[bytes]):
        self.names = list(first)
        # The columns that a float cannot hold: text, booleans and long integers.
        self.texts = [
            at
            for at, value in enumerate(first.values())
            if type(value) in (str, bool) or (type(value) is int and abs(value) >= EXACT)
        ]
        self._lengths = list(map(len, keys))
        self._words = (_recent_words if sum(self._lengths) < 2**14 else _words)(tuple(keys))

    @classmethod
    def of(cls, body: bytes, start: int) -> "Template | None":
        """The template of the array at `start`, if it holds flat records."""
        found = _FIRST.match(body, start, start + _LONGEST_FIRST)
        if found is None:
            return None
        try:
            first = orjson.loads(found[1])
        except orjson.JSONDecodeError:
            return None
        keys = _KEY.findall(found[1])
        return cls(first, keys) if keys and len(keys) == len(first) else None

    def decode(self, piece: bytes) -> tuple[Floats, dict[int, Column]] | None:
        """An array of records as its numbers, and its columns of text or booleans."""
        if len(piece) > json_numbers.LONGEST or piece.find(b"[", 1) >= 0:
            return None
        codes = np.frombuffer(piece, np.uint8).copy()
        ends = codes == ord(":")
        if self.texts:
            ends[1:] &= codes[:-1] == ord('"')
        colons: Indices = np.flatnonzero(ends)
        if not len(colons) or len(colons) % len(self.names):
            return None
        colons = colons.reshape(-1, len(self.names))
        for columns, backs, expected, blanked in self._words:
            places = colons.take(columns, axis=1) - backs
            words = np.ndarray(len(codes) - expected.itemsize + 1, expected.dtype, codes, 0, (1,))
            if places[0].min() < 0 or not (words[places] == expected).all():
                return None
            words[places] = blanked
        others = {column: self._lift(piece, codes, colons, column) for column in self.texts}
        lifted = {column: values for column, values in others.items() if values is not None}
        block = json_numbers.decode_with_missing(codes.tobytes().replace(b"}", b"]"))
        if block is None or block.shape != colons.shape or len(lifted) != len(others):
            return None
        return block, lifted

    def _lift(
        self, piece: bytes, codes: NDArray[np.uint8], colons: Indices, column: int
    ) -> Column | None:
        """One column's values, leaving a 0 in place of each."""
        starts = colons[:, column] + 1
        if column + 1 < len(self.names):
            ends = colons[:, column + 1] + 1 - self._lengths[column + 1]
        else:
            ends = np.flatnonzero(codes == ord("}"))
        if len(ends) != len(starts) or (ends <= starts).any() or (ends[:-1] > starts[1:]).any():
            return None
        spans = map(slice, starts.tolist(), ends.tolist())
        try:  # no string may hold a line end, so none can run from one value into the next
            values = orjson.loads(b"[%b]" % b",\n".join(map(piece.__getitem__, spans)))
        except orjson.JSONDecodeError:
            return None
        if len(values) != len(starts) or dict in set(map(type, values)):
            return None
        sizes = ends - starts
        codes[np.repeat(ends - sizes.cumsum(), sizes) + np.arange(sizes.sum())] = ord(" ")
        codes[starts] = ord("0")
        return to_column(values)
