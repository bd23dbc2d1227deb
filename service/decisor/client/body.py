"""A request's body, kept in parts so that an array is not copied and can be sent again."""

import math
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import orjson

from decisor.errors import InvalidError
from decisor.model_files import model_file_type

JSON = "application/json"
_SCALARS = frozenset({float, int, bool, str, type(None)})
_INFINITIES = frozenset({math.inf, -math.inf})
_CHUNK_BYTES = 256 * 1024  # httpx copies what is left of a chunk after each partial write
_QUERY_LENGTH = 1024  # percent-encoding triples it, and proxies refuse a URL of 8 KB


@dataclass(frozen=True)
class Body:
    parts: Sequence[bytes | memoryview]
    content_type: str
    query: Mapping[str, object] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Type": self.content_type, "Content-Length": str(self.size)}

    def chunks(self) -> Iterator[bytes]:
        for part in self.parts if self.size > _CHUNK_BYTES else [b"".join(self.parts)]:
            for start in range(0, len(part), _CHUNK_BYTES):
                yield bytes(part[start : start + _CHUNK_BYTES])

    def with_fields(self, fields: Mapping[str, object]) -> "Body":
        """This table with options: in the query, or in a form if they are long or hold data."""
        texts = dict.fromkeys(fields, "null") | as_text(fields)
        is_short = sum(map(len, texts.values())) <= _QUERY_LENGTH
        if is_short and texts.keys().isdisjoint(("labels", "ids")):
            return replace(self, query={**self.query, **texts})
        boundary = secrets.token_hex(16)
        start = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = "".join(f'{start}"{name}"\r\n\r\n{text}\r\n' for name, text in texts.items())
        head += f'{start}"file"; filename="samples"\r\nContent-Type: {self.content_type}\r\n\r\n'
        parts = [head.encode(), *self.parts, f"\r\n--{boundary}--\r\n".encode()]
        return Body(parts, f"multipart/form-data; boundary={boundary}", self.query)


def json_body(value: object, content_type: str = JSON) -> Body:
    """Bytes are taken to be JSON already."""
    return Body([value if isinstance(value, bytes) else dumps(value)], content_type)


def document_body(document: object, binary_above: int) -> Body:
    """A model document: as JSON, or in the compact binary form if its JSON is large.

    Another library's model file is sent as it is.
    """
    text = document if isinstance(document, bytes) else dumps(document)
    if len(text) <= binary_above or model_file_type(text):
        return Body([text], JSON)
    from decisor.formats import binary_document  # it imports numpy

    return Body(binary_document.encode(text), binary_document.MEDIA_TYPE)


def as_text(options: Mapping[str, object]) -> dict[str, str]:
    """Options as a query or a form holds them: text as it is, the rest as JSON."""
    return {
        name: value if isinstance(value, str) else dumps(value).decode()
        for name, value in options.items()
        if value is not None
    }


def dumps(value: object) -> bytes:
    """JSON, with NaN as null. Arrays go through `tolist`, which keeps a float32's exact value."""
    try:
        text = orjson.dumps(value, default=_plain, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError as error:
        raise InvalidError(f"This cannot be sent as JSON. {error}.") from None
    if b"null" in text and _holds_infinity(value):  # as null, it would pass for a missing value
        raise InvalidError("Infinity cannot be sent. Use None for a missing value.")
    return text


def _plain(value: Any) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "__float__"):
        return float(value)
    raise TypeError


def _holds_infinity(value: Any) -> bool:
    if isinstance(value, float):
        return math.isinf(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        if _SCALARS.issuperset(map(type, value)):
            return not _INFINITIES.isdisjoint(value)
        return any(map(_holds_infinity, value))
    if value is None or isinstance(value, str | int):
        return False
    try:
        return _holds_infinity(_plain(value))
    except TypeError:  # a UUID or the like, which orjson writes as text
        return False
