"""The JSON of an inference request."""

import re
from contextlib import suppress
from typing import Any

from decisor.errors import MalformedError
from decisor.formats import json_numbers, read_json
from decisor.formats.json_reader import SMALL
from decisor.formats.json_text import STRING
from decisor.limits import Limits

_DATA = re.compile(rb'"data"\s*+:\s*+(?=\[)')
_STRING_OR_NAN = re.compile(STRING + rb"?|NaN", re.DOTALL)  # the closing quote is optional


def read_json_part(text: bytes, limits: Limits) -> Any:
    """Long lists of numbers come back as arrays."""
    try:
        return _lone_tensor(text, limits) or read_json(text, limits)
    except MalformedError:
        if b"NaN" not in text:
            raise
    # tritonclient writes a missing number as a bare NaN.
    mended, start = bytearray(), 0
    for token in _STRING_OR_NAN.finditer(text):
        if token[0] == b"NaN":
            mended += text[start : token.start()] + b"null"
            start = token.end()
    return read_json(bytes(mended + text[start:]), limits)


def _lone_tensor(text: bytes, limits: Limits) -> Any:
    """The usual request, one flat list of floats, or None for any other.

    Cutting the list out spares a walk through the JSON, and its shape spares counting it.
    """
    key = _DATA.search(text, 0, SMALL)
    if key is None:
        return None
    start, end = key.end(), text.find(b"]", key.end()) + 1
    if not end or start + len(text) - end > SMALL:
        return None
    rest = text[:start] + b"[]" + text[end:]
    # With no escapes and one such key, the list that was cut out can only be the tensor's.
    if b"\\" in rest or rest.count(b'"data"') != 1:
        return None
    with suppress(MalformedError, LookupError, TypeError, ValueError):
        request = read_json(rest, limits)
        (tensor,) = request["inputs"]
        rows, width = tensor["shape"]
        if "data" not in tensor or tensor["datatype"] not in ("FP64", "FP32"):
            return None
        if not (type(rows) is type(width) is int and 0 < rows * width < end - start):
            return None
        pieces = map(json_numbers.decode_row, json_numbers.pieces(text, start, end, b","))
        blocks = (None if row is None else row[0] for row in pieces)
        tensor["data"] = json_numbers.gather(blocks, rows * width, limits)
        return None if tensor["data"] is None else request
    return None
