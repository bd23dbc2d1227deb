"""JSON records that all have the same keys and only numbers, which is how programs write them.

The keys are checked and blanked out in place. What is left is an array of rows.
"""

import re
from collections import defaultdict

import numpy as np
import orjson

from decisor.formats import numbers
from decisor.limits import Limits
from decisor.table import Floats

_FIRST = re.compile(rb"\[\s*(\{[^{}]*+\})")
_KEY = re.compile(rb'[{,]\s*"[^":]*+"\s*:')
_LONGEST_FIRST = 2**20


def read(body: bytes, start: int, limits: Limits) -> tuple[Floats, list[str], int] | None:
    """The numbers and keys of the array that starts here, and where it ends."""
    first = _FIRST.match(body, start, start + _LONGEST_FIRST)
    end = body.find(b"]", start) + 1
    if first is None or end <= first.end():
        return None
    try:
        names = list(orjson.loads(first[1]))
    except orjson.JSONDecodeError:
        return None
    keys = _KEY.findall(first[1])
    if not names or len(keys) != len(names):
        return None
    template = _Template(keys)
    blocks = map(template.decode, numbers.pieces(body, start, end, b"}"))
    matrix = numbers.gather(blocks, numbers.count(body, b":", start, end), limits)
    return None if matrix is None else (matrix, names, end)


class _Template:
    """The text of each key, from the comma or brace before it to its colon, as machine words."""

    def __init__(self, keys: list[bytes]):
        self.width = len(keys)
        words = defaultdict(list)
        for column, key in enumerate(keys):
            blank = (b"," if column else b"[").ljust(len(key))
            size = 8 if len(key) >= 8 else 4
            for at in (*range(0, len(key) - size, size), len(key) - size):
                words[size].append(
                    (column, len(key) - 1 - at, key[at : at + size], blank[at : at + size])
                )
        self.words = []
        for size, group in words.items():
            columns, backs, texts, blanks = zip(*group, strict=True)
            expected, blanked = (np.frombuffer(b"".join(t), f"u{size}") for t in (texts, blanks))
            self.words.append((np.array(columns), np.array(backs), expected, blanked))

    def decode(self, piece: bytes) -> Floats | None:
        if len(piece) > numbers.LONGEST or piece.find(b"[", 1) >= 0:
            return None
        text = bytearray(piece)
        colons = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(":"))
        if not len(colons) or len(colons) % self.width:
            return None
        colons = colons.reshape(-1, self.width)
        for columns, backs, expected, blanked in self.words:
            places = colons.take(columns, axis=1) - backs
            if places[0].min() < 0:
                return None
            shape = len(text) - expected.itemsize + 1
            given = np.ndarray(shape, expected.dtype, piece, strides=(1,))
            if not (given[places] == expected).all():
                return None
            np.ndarray(shape, expected.dtype, text, strides=(1,))[places] = blanked
        block = numbers.decode_with_gaps(bytes(text).replace(b"}", b"]"))
        return block if block is not None and block.shape == colons.shape else None
