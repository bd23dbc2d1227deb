"""A request's body as a table, whatever its format."""

import re
from collections.abc import Sequence
from threading import Event
from typing import Any, NamedTuple

from decisor.errors import InvalidError, MalformedError, UnsupportedError, excerpt
from decisor.formats import charset, delimited, json_lines, json_samples, npy
from decisor.formats.compression import inflate
from decisor.formats.delimited import Hints
from decisor.formats.json_writer import write_json
from decisor.limits import NO_LIMITS, Limits
from decisor.table import Table

READER_OPTIONS = ("header", "delimiter", "decimal", "encoding", "sheet", "footer", "first_line")

_MAGIC = {
    npy.MAGIC: "npy",
    b"PAR1\x15": "parquet",
    b"ARROW1\0\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\xd0\xcf\x11\xe0": "xlsx",
    b"\x1f\x8b": "gzip",
}
_MEDIA = {
    "application/json": "json",
    "text/json": "json",
    json_lines.MEDIA_TYPE: "lines",
    **dict.fromkeys(("application/ndjson", "application/jsonl", "application/x-jsonl"), "lines"),
    **dict.fromkeys(("application/jsonlines", "application/x-jsonlines"), "lines"),
    "application/zip": "zip",
    "application/x-zip-compressed": "zip",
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
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "zip",
    "multipart/form-data": "multipart",
}
_MOST_LAYERS = 3  # a workbook in a zip file, gzipped
_CURL = "application/x-www-form-urlencoded"
# These say nothing of the format. Windows calls any .csv file vnd.ms-excel.
_VAGUE = (
    *("", _CURL, "text/plain", "application/octet-stream", "application/vnd.ms-excel"),
    *("application/gzip", "application/x-gzip"),
)
_CHARSET = re.compile(r';\s*charset="?([^\s";]+)', re.IGNORECASE)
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
    on_error: str | None = None,
    wanted: Sequence[str] = (),
    **options: Any,
) -> Payload:
    """`options` are those of READER_OPTIONS. Setting `stop` ends the reading early.

    `wanted` names the columns that will be used, which picks out a sheet or a header of numbers.
    If `on_error` is `undecided`, here or in the body, rows of the wrong length are kept and listed.
    """
    if content_type == "application/json" and body[:1] == b"{":
        try:
            return Payload(*json_samples.read(body, limits, stop, on_error == "undecided"))
        except MalformedError:
            if not json_lines.is_lines(body):
                raise
    options |= {"keep_ragged": on_error == "undecided", "wanted": wanted}
    kind = format_of(body, content_type)
    if kind != "multipart":
        return _read(kind, body, content_type, limits, stop, options)
    from decisor.formats import multipart

    file, file_type, fields = multipart.read(body, content_type or "")
    for name in fields.keys() & READER_OPTIONS:
        value = _typed_option(name, fields.pop(name))
        if options.get(name) not in (None, value):
            detail = f"{excerpt(name)} is given twice, differently. Keep one."
            raise InvalidError(detail, code="invalid_option")
        options[name] = value
    options["keep_ragged"] |= fields.get("on_error") == "undecided"
    if "label" in fields:
        options["wanted"] = [*wanted, fields["label"]]
    table, members = _read(format_of(file, None), file, file_type, limits, stop, options)
    # An upload's fields are text, with JSON for what is structured.
    as_text = {k: v if isinstance(v, str) else write_json(v).decode() for k, v in members.items()}
    return Payload(table, as_text | fields)


def format_of(body: bytes, content_type: str | None) -> str:
    """The format by its magic number, or else by the Content-Type, or else by the first bytes."""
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
            "application/x-ndjson, application/x-npy, Arrow, Parquet, xlsx or zip, as it is or as "
            "a multipart upload."
        )
    if media == _CURL and body and not (b"\n" in body or b"\r" in body or _JSON.match(body)):
        raise MalformedError(
            "The body is not JSON. For a file use curl --data-binary, since -d drops line ends, "
            "and send its Content-Type."
        )
    return "json" if _JSON.match(body) else "csv"


def _read(
    kind: str,
    body: bytes,
    content_type: str | None,
    limits: Limits,
    stop: Event | None,
    options: dict[str, Any],
) -> Payload:
    for layer in range(_MOST_LAYERS + 1):
        if kind not in ("gzip", "zip"):
            break
        if layer == _MOST_LAYERS:
            raise UnsupportedError("The file is compressed many times over. Unpack it.")
        from decisor.formats import zipped

        inner = inflate(body, "gzip", limits) if kind == "gzip" else zipped.unpack(body, limits)
        body, kind = (body, "xlsx") if inner is None else (inner, format_of(inner, None))
    if kind == "npy":
        return Payload(npy.read(body, limits), {})
    if kind in ("arrow", "parquet"):
        from decisor.formats import arrow, parquet

        return Payload((arrow if kind == "arrow" else parquet).read(body, limits, stop), {})
    given = {name: value for name, value in options.items() if value is not None}
    sheet, encoding = given.pop("sheet", None), given.pop("encoding", None)
    if kind == "xlsx":
        from decisor.formats import xlsx

        return Payload(xlsx.read(body, limits, Hints(**given), sheet, stop), {})
    if not encoding and content_type and (declared := _CHARSET.search(content_type)):
        encoding = declared[1]
    is_utf8 = not encoding or encoding.lower() == "utf-8"  # which the JSON decoder itself checks
    if kind != "json" or not is_utf8 or body.startswith(charset.MARKS):
        body = charset.to_utf8(body, encoding)
    if kind == "csv":
        return Payload(delimited.read(body, limits, Hints(**given), stop), {})
    if kind == "lines" or json_lines.is_lines(body):
        return Payload(json_lines.read(body, limits, Hints(**given), stop), {})
    return Payload(*json_samples.read(body, limits, stop, given["keep_ragged"]))


def _typed_option(name: str, text: str) -> Any:
    if name in ("header", "footer") and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if name == "first_line" and re.fullmatch("[1-9][0-9]{0,15}", text):
        return int(text)
    if name in ("header", "footer", "first_line"):
        wanted = "a line number" if name == "first_line" else "true or false"
        raise InvalidError(f"{name} must be {wanted}, not {excerpt(text)}.", code="invalid_option")
    return text
