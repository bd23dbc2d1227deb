"""A file of any length as a series of requests, all with the layout of the whole file."""

import codecs
import gzip
import io
import shutil
import tempfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from decisor.errors import MalformedError
from decisor.formats import charset, json_lines, zipped
from decisor.formats.delimited.layout import Hints, Layout, find_layout
from decisor.formats.delimited.rows import offset_of, walk
from decisor.formats.reading import format_of
from decisor.limits import MIB, NO_LIMITS

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

ANY_FILE = "application/octet-stream"  # the server knows each format by its first bytes
_HEAD = MIB  # enough to tell the layout from


class Batch(NamedTuple):
    body: bytes
    content_type: str
    query: dict[str, Any]  # the reader options to send with it
    first_row: int = 0  # in the whole file, where rows have no line numbers


def batches(
    file: IO[bytes], target_bytes: int = 4 * MIB, wanted: Sequence[str] = (), **options: Any
) -> Iterator[Batch]:
    """CSV, JSON Lines, Parquet or Arrow in batches of about `target_bytes`, also from a gzip or
    zip file. Any other format is one batch.

    `wanted` and `options` are as for `read_samples`.
    """
    options = {name: value for name, value in options.items() if value is not None}
    head = file.read(_HEAD)
    kind = format_of(head, None)
    if kind == "gzip":
        try:
            with gzip.GzipFile(fileobj=_rejoined(head, file), mode="rb") as inner:
                yield from batches(_rejoined(b"", inner), target_bytes, wanted, **options)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise MalformedError("The gzip file is cut short or damaged.") from None
    elif kind == "zip":
        with _seekable(head, file) as whole, zipped.readable(), zipfile.ZipFile(whole) as archive:
            if member := zipped.table_in(archive):
                with archive.open(member) as table:
                    yield from batches(_rejoined(b"", table), target_bytes, wanted, **options)
            else:
                whole.seek(0)
                yield Batch(whole.read(), ANY_FILE, options)
    elif kind in ("arrow", "parquet"):
        from decisor.formats import arrow_parts

        is_stream = kind == "arrow" and not head.startswith(b"ARROW1")
        with _rejoined(head, file) if is_stream else _seekable(head, file) as whole:
            for body, row in arrow_parts.split(
                whole, "stream" if is_stream else kind, target_bytes
            ):
                yield Batch(body, arrow_parts.MEDIA_TYPE, {}, row)
    elif kind == "csv" or (kind == "json" and json_lines.is_lines(head)):
        options.pop("sheet", None)
        blocks = _blocks(head, file, charset.encoding_of(head, options.pop("encoding", None)))
        if kind == "csv":
            yield from _split_table(blocks, target_bytes, Hints(**options, wanted=wanted), options)
        else:
            line = options.get("first_line", 1)
            for part, _ in _parts(b"", blocks, target_bytes, _last_line_end):
                if part.strip():
                    yield Batch(part, json_lines.MEDIA_TYPE, {"first_line": line})
                line += part.count(b"\n")
    else:
        yield Batch(head + file.read(), ANY_FILE, options)


class _Rejoined(io.RawIOBase):
    def __init__(self, head: bytes, rest: Any):
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._head.read(len(view)) or self._rest.read(len(view))
        view[: len(data)] = data
        return len(data)


def _rejoined(head: bytes, rest: Any) -> IO[bytes]:
    """The bytes that were read, put back in front of a file, since a pipe cannot seek."""
    return io.BufferedReader(_Rejoined(head, rest))


@contextmanager
def _seekable(head: bytes, file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The whole file, for a format that has its index at the end. A pipe is copied to disk."""
    if file.seekable() and file.tell() == len(head):
        file.seek(0)
        yield file
        return
    with tempfile.SpooledTemporaryFile(64 * MIB) as copy:
        shutil.copyfileobj(_rejoined(head, file), copy)
        copy.seek(0)
        yield copy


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


def _split_table(
    blocks: Iterator[bytes], target: int, hints: Hints, options: dict[str, Any]
) -> Iterator[Batch]:
    text = next(blocks, b"") + next(blocks, b"")
    while len(text) <= target and (block := next(blocks, None)) is not None:
        text += block
    if len(text) <= target:
        yield Batch(text, "text/csv", options)
        return
    whole_lines = text if len(text) < _HEAD else text[: text.rfind(b"\n") + 1] or text
    layout = find_layout(whole_lines, NO_LIMITS, hints)
    header, text, line = text[layout.top : layout.start], text[layout.start :], layout.line
    if layout.numbered:
        header = b'""' + layout.delimiter.encode() + header
    query: dict[str, Any] = {"header": layout.names is not None, "delimiter": layout.delimiter}
    query |= {"decimal": layout.decimal} if layout.decimal else {}
    blank = b" \t\n" + layout.delimiter.encode()
    for rows, is_last in _parts(text, blocks, target, partial(_last_row_end, layout=layout)):
        # Blank lines alone are not sent, but a file that has only a header is.
        if rows.strip(blank) or (line == layout.line and is_last):
            place: dict[str, Any] = {"first_line": line - header.count(b"\n")}
            if not is_last or hints.footer is not None:
                place["footer"] = is_last and hints.footer
            yield Batch(header + rows, "text/csv", query | place)
        line += rows.count(b"\n")


def _parts(
    text: bytes, blocks: Iterator[bytes], target: int, last_end: Callable[[bytes], int]
) -> Iterator[tuple[bytes, bool]]:
    """Whole rows of about `target` bytes, and whether they are the last.

    The last part is never very short, so that it has enough rows to tell a footer from.
    """
    more, size = True, target
    while more or text:
        while more and len(text) <= size * 5 // 4:
            block = next(blocks, None)
            more, text = block is not None, text + (block or b"")
        cut = len(text) if len(text) <= size * 5 // 4 else last_end(text[:size])
        size = target if cut else 2 * size
        rows, text = text[:cut], text[cut:]
        if rows or not (text or more):
            yield rows, not (text or more)


def _last_line_end(text: bytes) -> int:
    """Blank lines are left for the next part."""
    filled = len(text[: text.rfind(b"\n") + 1].rstrip())
    return filled and text.find(b"\n", filled) + 1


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
