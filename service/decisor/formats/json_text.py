"""A short stretch of JSON: its structure, its value, and what is wrong with it."""

import json
import re
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray

from decisor.errors import Fault, MalformedError, excerpt, pointer
from decisor.formats.json_numbers import count
from decisor.table import Indices

Path: TypeAlias = tuple[str | int, ...]
STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_TOKEN = re.compile(STRING + rb"|[\[\]{},]", re.DOTALL)
_LONG_INTEGER = re.compile(rb"[0-9]{19}")
_NOT_FINITE = re.compile(rb"[-+]?(?:nan|inf)", re.IGNORECASE)


class Structure(NamedTuple):
    brackets: Indices  # the offsets of those outside strings
    depths: Indices  # after each bracket
    quotes: Indices
    codes: NDArray[np.uint8]

    def last_comma(self, end: int) -> int:
        commas = _outside(self.quotes, np.flatnonzero(self.codes[:end] == ord(",")))
        return int(commas[-1]) if len(commas) else 0


def structure(text: bytes) -> Structure:
    """The brackets of text that starts outside any string."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"..").replace(b'\\"', b"..")
    codes = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    braces = codes | 0x20  # [ and ] become { and }
    brackets = _outside(quotes, np.flatnonzero((braces == ord("{")) | (braces == ord("}"))))
    depths = np.where(braces[brackets] == ord("{"), 1, -1).cumsum()
    return Structure(brackets, depths, quotes, codes)


def _outside(quotes: Indices, places: Indices) -> Indices:
    """Those of the places that have an even number of quotes before them."""
    return places.compress(quotes.searchsorted(places) % 2 == 0)


def loads(text: bytes, body: bytes, offset: int = 0, path: Path = (), first: int = 0) -> Any:
    """The value of `text`, which stands at `offset` and `path` in `body`.

    If it is a piece of an array, `first` is the index of its first item.
    """
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        at = len(error.doc[: error.pos].encode(errors="replace"))
        problem = f"{error.msg}."
        if _NOT_FINITE.match(text, at) or _NOT_FINITE.match(text, max(at - 1, 0)):
            problem = "JSON has no NaN or Infinity. Send null for a missing value."
        elif "infinity" in error.msg:
            problem = "this number is too large. Send one below 1.8e308."
        elif "surrogate" in error.msg or "UTF-8" in error.msg:
            problem = "the text is not valid Unicode. Send UTF-8, without lone surrogates."
        raise malformed(body, offset + at, path + _path(text, at, first), problem) from None
    if _may_repeat_keys(text, value):
        json.loads(text, object_pairs_hook=_check_keys, parse_float=len, parse_int=len)
    # orjson rounds integers past 64 bits. In metadata they are kept, for validation to refuse.
    if path[:1] == ("metadata",) and _LONG_INTEGER.search(text):
        return json.loads(text)
    if not path and type(value) is dict and "metadata" in value and _LONG_INTEGER.search(text):
        value["metadata"] = json.loads(text)["metadata"]
    return value


def _may_repeat_keys(text: bytes, value: Any) -> bool:
    """orjson keeps the last of repeated keys. The text then has more colons than the value."""
    colons = count(text, b":")
    records: Any
    keys, records = (len(value), value.get("samples")) if type(value) is dict else (0, value)
    if colons == keys:
        return False
    is_records = type(records) is list and set(map(type, records)) == {dict}
    if is_records and colons == keys + sum(map(len, records)):
        return False
    return b"\\u003" in text or colons != count(orjson.dumps(value), b":")


def _check_keys(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise repeated(key)
        seen.add(key)


def repeated(key: str) -> MalformedError:
    return MalformedError(f"The key {excerpt(key)} appears twice in one JSON object. Give it once.")


def malformed(body: bytes, at: int, path: Path, problem: str) -> MalformedError:
    line, column = count(body, b"\n", 0, at) + 1, at - body.rfind(b"\n", 0, at)
    place = f"line {line}, column {column}"
    where = pointer(*path[:6])
    if path[:1] == ("samples",) and len(path) > 1 and isinstance(path[1], int):
        place += f", in row {path[1]} ({where})"
    fault = Fault(detail=problem, pointer=where, line=line)
    return MalformedError(f"The JSON is not valid at {place}: {problem}", errors=[fault])


def _path(text: bytes, end: int, first: int) -> Path:
    path: list[str | int | None] = []  # None: an object's next key is due
    for token in _TOKEN.findall(text, 0, end):
        if token in b"[{":
            path.append(None if token == b"{" else 0 if path else first)
        elif not path:
            break
        elif token in b"]}":
            path.pop()
        elif token == b",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif path[-1] is None:
            path[-1] = token[1:-1].decode(errors="replace")
    return tuple(step for step in path if step is not None)
