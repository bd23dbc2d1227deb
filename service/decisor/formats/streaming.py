"""A file of any length as a series of requests, all with the layout of the whole file."""

import codecs
import gzip
import io
import zlib
from collections import deque
from collections.abc import Iterator
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

from decisor.errors import MalformedError
from decisor.formats import charset
from decisor.formats.delimited.layout import Hints, Layout, find_layout
from decisor.formats.delimited.rows import offset_of, walk
from decisor.formats.reading import format_of
from decisor.limits import MIB, NO_LIMITS

_HEAD = MIB  # enough to tell the layout from


class Batch(NamedTuple):
    body: bytes
    content_type: str
    query: dict[str, Any]  # the reader options to send with it


def batches(file: IO[bytes], target_bytes: int = 4 * MIB, **options: Any) -> Iterator[Batch]:
    """CSV, gzipped or not, in batches of about `target_bytes`; any other format as one batch.

    `options` are those of READER_OPTIONS.
    """
    options = {name: value for name, value in options.items() if value is not None}
    head = file.read(_HEAD)
    kind = format_of(head, None)
    if kind == "gzip":
        start = io.BytesIO(head)  # put back in front of the file, since a pipe cannot seek
        whole = SimpleNamespace(read=lambda n: (part := start.read(n)) + file.read(n - len(part)))
        try:
            with gzip.GzipFile(fileobj=whole, mode="rb") as inner:
                yield from batches(inner, target_bytes, **options)  # type: ignore[arg-type]
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise MalformedError("The gzip file is cut short or damaged.") from None
    elif kind == "csv":
        options.pop("sheet", None)
        blocks = _blocks(head, file, charset.encoding_of(head, options.pop("encoding", None)))
        yield from _split(blocks, target_bytes, Hints(**options))
    else:
        yield Batch(head + file.read(), "application/octet-stream", options)


def _blocks(block: bytes, file: IO[bytes], encoding: str) -> Iterator[bytes]:
    """The file as UTF-8 with \\n for line ends."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    line = 1
    while block:
        following = file.read(_HEAD)
        try:
            text = decoder.decode(block, not following)
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            raise charset.undecodable(encoding, line) from None
        yield text.removeprefix("\ufeff").encode()
        block, line = following, line + text.count("\n")


def _split(blocks: Iterator[bytes], target: int, hints: Hints) -> Iterator[Batch]:
    text = next(blocks, b"") + next(blocks, b"")
    whole_lines = text if len(text) < _HEAD else text[: text.rfind(b"\n") + 1] or text
    layout = find_layout(whole_lines, NO_LIMITS, hints)
    header, text, line = text[layout.top : layout.start], text[layout.start :], layout.line
    if layout.numbered:
        header = b'""' + layout.delimiter.encode() + header
    query: dict[str, Any] = {"header": layout.names is not None, "delimiter": layout.delimiter}
    query |= {"decimal": layout.decimal} if layout.decimal else {}
    more, size = True, target
    while True:
        while more and len(text) <= size:
            block = next(blocks, None)
            more, text = block is not None, text + (block or b"")
        cut = len(text) if len(text) <= size else _last_row_end(text[:size], layout)
        size = target if cut else 2 * size
        rows, text = text[:cut], text[cut:]
        # Blank lines alone are not sent, but a file that has only a header is.
        if rows.strip(b" \t\n" + layout.delimiter.encode()) or (line == layout.line and not text):
            first_line = line - header.count(b"\n")
            yield Batch(header + rows, "text/csv", query | {"first_line": first_line})
        line += rows.count(b"\n")
        if not text and not more:
            return


def _last_row_end(text: bytes, layout: Layout) -> int:
    """Where the last whole row ends; 0 if there is none.

    Blank lines are left for the next batch, where a row follows them and they count as skipped.
    """
    end = text.rfind(b"\n") + 1
    if b'"' in text:
        rows = walk(text[:end] + b"\n", layout.delimiter, strict=False)
        last = deque(rows, maxlen=1)  # the added empty line, or a row whose quote is still open
        end = offset_of(text, last[0].line - 1) if last else end
    filled = len(text[:end].rstrip(b" \t\n" + layout.delimiter.encode()))
    return filled and text.find(b"\n", filled) + 1
