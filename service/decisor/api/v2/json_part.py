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
    text = bytes(mended + text[start:])
    return _lone_tensor(text, limits) or read_json(text, limits)


def _lone_tensor(text: bytes, limits: Limits) -> Any:
    """The usual request, one list of floats, or None for any other.

    Cutting the list out spares a walk through the JSON.
    """
    key = _DATA.search(text, 0, SMALL)
    found = key and json_numbers.read_array(text, key.end(), limits, nulls=True)
    if not (key and found) or key.end() + len(text) - found[1] > SMALL:
        return None
    rest = text[: key.end()] + b"[]" + text[found[1] :]
    # With no escapes and one such key, the list that was cut out can only be the tensor's.
    if b"\\" in rest or rest.count(b'"data"') != 1:
        return None
    with suppress(MalformedError, LookupError, TypeError, ValueError):
        request = read_json(rest, limits)
        (tensor,) = request["inputs"]
        if "data" in tensor and tensor["datatype"] in ("FP64", "FP32"):
            tensor["data"] = found[0]
            return request
    return None
