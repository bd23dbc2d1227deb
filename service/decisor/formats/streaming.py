"""A file of any length as a series of requests, each of which reads as the whole file would."""

import codecs
import gzip
import io
import zlib
from collections import deque
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from decisor.errors import MalformedError
from decisor.formats import text as encodings
from decisor.formats.delimited.layout import Hints, Layout, find_layout
from decisor.formats.delimited.reader import unix_lines
from decisor.formats.delimited.rows import offset_of, walk
from decisor.formats.reading import format_of
from decisor.limits import MIB, NO_LIMITS

_HEAD = MIB  # enough to tell the layout from


class Batch(NamedTuple):
    body: bytes
    content_type: str
    query: dict[str, Any]  # the reader options to send with it
    first_line: int  # of its first row, in the whole file


def batches(file: IO[bytes], target_bytes: int = 4 * MIB, **options: Any) -> Iterator[Batch]:
    """CSV, gzipped or not, in batches of about `target_bytes`; any other format as one batch.

    `options` are those of READER_OPTIONS.
    """
    options = {name: value for name, value in options.items() if value is not None}
    head = file.read(_HEAD)
    kind = format_of(head, None)
    if kind == "gzip":
        try:
            with gzip.GzipFile(fileobj=io.BufferedReader(_Rejoined(head, file))) as inner:
                yield from batches(inner, target_bytes, **options)  # type: ignore[arg-type]
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise MalformedError("The gzip file is cut short or damaged.") from None
    elif kind == "csv":
        options.pop("sheet", None)
        hints = Hints(**options)
        yield from _split(_blocks(head, file, hints.encoding), target_bytes, hints)
    else:
        yield Batch(head + file.read(), "application/octet-stream", options, 1)


class _Rejoined(io.RawIOBase):
    """A stream with what was read from it put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]):
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _blocks(block: bytes, file: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    """The file as UTF-8 with \\n for line ends. Its encoding is judged once there is a need."""
    encoding = encoding and encodings.checked(encoding)
    decoder, held = None, ""
    while block:
        following = file.read(_HEAD)
        if decoder is None and (encoding or not encodings.is_ascii(block)):
            encoding = encoding or encodings.detect(block + following)
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            text = held + (decoder.decode(block, not following) if decoder else block.decode())
        except UnicodeError:
            raise encodings.undecodable(encoding or "text") from None
        held = "\r" if following and text.endswith("\r") else ""  # half of \r\n, perhaps
        yield unix_lines(text.removesuffix(held).removeprefix("\ufeff").encode())
        block = following


def _split(blocks: Iterator[bytes], target: int, hints: Hints) -> Iterator[Batch]:
    text = next(blocks, b"") + next(blocks, b"")
    whole_lines = text if len(text) < _HEAD else text[: text.rfind(b"\n") + 1] or text
    layout = find_layout(whole_lines, NO_LIMITS, hints)
    header, text, line = text[layout.top : layout.start], text[layout.start :], layout.line
    if layout.numbered:
        header = b'""' + layout.delimiter.encode() + header
    query: dict[str, Any] = {"header": layout.names is not None, "delimiter": layout.delimiter}
    query |= {"encoding": "utf-8"} | ({"decimal": layout.decimal} if layout.decimal else {})
    more, size = True, target
    while True:
        while more and len(text) <= size:
            block = next(blocks, None)
            more, text = block is not None, text + (block or b"")
        cut = len(text) if len(text) <= size else _last_row_end(text[:size], layout)
        size = target if cut else 2 * size
        rows, text = text[:cut], text[cut:]
        # Blank lines alone are no table, but a header alone is one.
        if rows.strip(b" \t\n" + layout.delimiter.encode()) or (line == layout.line and not text):
            first_line = line - header.count(b"\n")
            yield Batch(header + rows, "text/csv", query | {"first_line": first_line}, line)
        line += rows.count(b"\n")
        if not text and not more:
            return


def _last_row_end(text: bytes, layout: Layout) -> int:
    """Past the last line end that is not inside quotes; 0 if there is none."""
    end = text.rfind(b"\n") + 1
    if b'"' not in text:
        return end
    rows = walk(text[:end] + b"\n", layout.delimiter, strict=False)
    last = deque(rows, maxlen=1)  # the added empty line, or a row whose quote is still open
    return offset_of(text, last[0].line - 1) if last else end
