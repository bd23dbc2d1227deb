"""A request's body as a table, whatever its format."""

import re
from threading import Event
from typing import Any, NamedTuple

from decisor.errors import InvalidError, MalformedError, UnsupportedError, excerpt
from decisor.formats import delimited, json_samples, npy
from decisor.formats.compression import inflate
from decisor.formats.delimited import Hints
from decisor.formats.json_writer import write_json
from decisor.limits import NO_LIMITS, Limits
from decisor.table import Table

READER_OPTIONS = (*Hints._fields, "sheet")

_MAGIC = {
    npy.MAGIC: "npy",
    b"PAR1\x15": "parquet",
    b"ARROW1\0\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
    b"\xd0\xcf\x11\xe0": "xlsx",
    b"\x1f\x8b": "gzip",
}
_MEDIA = {
    "application/json": "json",
    "text/json": "json",
    "text/csv": "csv",
    "application/csv": "csv",
    "text/tab-separated-values": "csv",
    "text/tsv": "csv",
    "application/x-npy": "npy",
    "application/vnd.apache.arrow.stream": "arrow",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.parquet": "parquet",
    "application/x-parquet": "parquet",
    "application/parquet": "parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "multipart/form-data": "multipart",
}
_CURL = "application/x-www-form-urlencoded"
# These say nothing of the format. Windows calls any .csv file vnd.ms-excel.
_VAGUE = (
    *("", _CURL, "text/plain", "application/octet-stream", "application/vnd.ms-excel"),
    *("application/gzip", "application/x-gzip"),
)
_JSON = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*+(?:\{|//|/\*|```json|\[\s*+[\[{\]"0-9-])|\xff\xfe[{\[]\0'
)


class Payload(NamedTuple):
    table: Table
    fields: dict[str, Any]  # the other members of a JSON body, or the other fields of an upload


def read_samples(
    body: bytes,
    content_type: str | None,
    limits: Limits = NO_LIMITS,
    stop: Event | None = None,
    **options: Any,
) -> Payload:
    """`options` are those of READER_OPTIONS. They say how a text file or a sheet is laid out."""
    if content_type == "application/json" and body[:1] == b"{":
        return Payload(*json_samples.read(body, limits))
    kind = format_of(body, content_type)
    if kind != "multipart":
        return _read(kind, body, limits, options)
    from decisor.formats import multipart

    file, fields = multipart.read(body, content_type or "")
    for name in fields.keys() & READER_OPTIONS:
        value = fields.pop(name)
        options.setdefault(name, _typed_option(name, value))
    table, members = _read(format_of(file, None), file, limits, options)
    # An upload's fields are text, with JSON for what is structured.
    as_text = {k: v if isinstance(v, str) else write_json(v).decode() for k, v in members.items()}
    return Payload(table, as_text | fields)


def format_of(body: bytes, content_type: str | None) -> str:
    """A binary file says what it is. Otherwise the type does, or failing that the first bytes."""
    media = (content_type or "").partition(";")[0].strip().lower()
    declared = "json" if media.endswith("+json") else _MEDIA.get(media)
    for magic, kind in _MAGIC.items():
        if body.startswith(magic):
            return kind
    if declared:
        return declared
    if media not in _VAGUE:
        raise UnsupportedError(
            f"Content-Type {excerpt(media)} is not supported. Send application/json, text/csv, "
            "application/x-npy, Arrow, Parquet or xlsx, as it is or as a multipart upload."
        )
    if (
        media == _CURL
        and b"\n" not in body
        and b"\r" not in body
        and body
        and not _JSON.match(body)
    ):
        raise MalformedError(
            "The body is not JSON. For a file use curl --data-binary, since -d drops line ends, "
            "and send its Content-Type."
        )
    return "json" if _JSON.match(body) else "csv"


def _read(kind: str, body: bytes, limits: Limits, options: dict[str, Any]) -> Payload:
    if kind == "gzip":
        body = inflate(body, "gzip", limits)
        kind = format_of(body, None)
    if kind == "json":
        return Payload(*json_samples.read(body, limits))
    if kind == "npy":
        return Payload(npy.read(body, limits), {})
    if kind in ("arrow", "parquet"):
        from decisor.formats import arrow, parquet

        return Payload((arrow if kind == "arrow" else parquet).read(body, limits), {})
    hints = Hints(**{k: v for k, v in options.items() if k != "sheet" and v is not None})
    if kind == "xlsx":
        from decisor.formats import xlsx

        return Payload(xlsx.read(body, limits, hints, options.get("sheet")), {})
    return Payload(delimited.read(body, limits, hints), {})


def _typed_option(name: str, text: str) -> Any:
    if name == "header" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if name == "first_line" and re.fullmatch("[1-9][0-9]{0,15}", text):
        return int(text)
    if name in ("header", "first_line"):
        wanted = "true or false" if name == "header" else "a line number"
        raise InvalidError(f"{name} must be {wanted}, not {excerpt(text)}.", code="invalid_option")
    return text
