"""Samples in any form, as request bodies that can be cut in two."""

import errno
import io
import math
import mmap
import os
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias, cast

from decisor.client.body import Body, dumps, json_body
from decisor.client.options import Array, Reading
from decisor.errors import InvalidError, counted, excerpt

File: TypeAlias = str | os.PathLike[str] | IO[bytes]
Samples: TypeAlias = Sequence[Sequence[Any] | Mapping[str, Any] | Array | None] | Array | File

_ANY_FILE = "application/octet-stream"  # the server knows each format by its first bytes
_ARROW = "application/vnd.apache.arrow.stream"
_JSON_LINES = "application/x-ndjson"
_PROBED_ROWS = 16


class Piece(ABC):
    """Consecutive rows. `first_row` is their place in the batch, and `size` its bytes, roughly."""

    first_row = 0

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def body(self, fields: Mapping[str, object]) -> Body:
        """The rows, with the request's other fields."""

    @abstractmethod
    def split(self) -> Sequence["Piece"]:
        """Smaller pieces that make up this one; none if it cannot be split."""


class _Rows(Piece):
    """Anything that can be sliced."""

    def __init__(self, rows: Any, first_row: int = 0):
        self.rows, self.first_row = rows, first_row

    @property
    def size(self) -> int:
        return int(self.rows.nbytes)

    @property
    def count(self) -> int:
        return len(self.rows) if isinstance(self.rows, list) else int(self.rows.shape[0])

    def split(self) -> Sequence[Piece]:
        half = self.count // 2
        if not half:
            return []
        cut = type(self)
        return [cut(self.rows[:half], self.first_row), cut(self.rows[half:], self.first_row + half)]


class _Objects(_Rows):
    batch_keys: frozenset[Any] = frozenset()  # of all the records in the whole batch

    @property
    def size(self) -> int:
        if len(self.rows) < 2:
            return 0
        probe = self.rows[:: max(1, len(self.rows) // _PROBED_ROWS)]
        return len(dumps(probe)) * len(self.rows) // len(probe)

    def body(self, fields: Mapping[str, object]) -> Body:
        # The server refuses records that all lack a feature, unless other pieces have it.
        if self.batch_keys and (elsewhere := self.batch_keys.difference(*self.rows)):
            fields = {**fields, "batch_keys": list(map(str, elsewhere))}
        return json_body({**fields, "samples": self.rows})

    def split(self) -> Sequence[Piece]:
        halves = cast(list[_Objects], super().split())
        if halves and all(isinstance(row, Mapping) for row in self.rows):
            keys = self.batch_keys or frozenset().union(*self.rows)
            for half in halves:
                half.batch_keys = keys
        return halves


class _Matrix(_Rows):
    def body(self, fields: Mapping[str, object]) -> Body:
        import numpy as np

        rows = self.rows if self.rows.flags.forc else np.ascontiguousarray(self.rows)
        head = io.BytesIO()
        np.lib.format.write_array_header_1_0(head, np.lib.format.header_data_from_array_1_0(rows))
        cells = rows.ravel("K").view(np.uint8).data
        return Body([head.getvalue(), cells], "application/x-npy").with_fields(fields)


class _Sparse(_Rows):
    """Made dense one piece at a time."""

    @property
    def size(self) -> int:
        return math.prod(self.rows.shape) * int(self.rows.dtype.itemsize)

    def body(self, fields: Mapping[str, object]) -> Body:
        return _from_array(self.rows.toarray()).body(fields)


class _Columns(_Rows):
    def body(self, fields: Mapping[str, object]) -> Body:
        import pyarrow as pa

        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.rows.schema) as writer:
            writer.write_table(self.rows)
        stream = memoryview(sink.getvalue()).cast("B")
        return Body([stream], _ARROW).with_fields(fields)


class _Bytes(Piece):
    """A file, or a part of one that can be read by itself."""

    wanted: Sequence[str] = ()

    def __init__(self, content: bytes | memoryview, media: str, query: Mapping[str, Any]):
        self._body = Body([content], media, query)

    @property
    def size(self) -> int:
        return self._body.size

    def body(self, fields: Mapping[str, Any]) -> Body:
        body = self._body
        if body.content_type == _JSON_LINES and body.query["first_line"] != 1:
            # The file's first piece was answered, so it had all of these keys.
            fields = {**fields, "batch_keys": [*self.wanted, *fields.get("keep", ())]}
        return body.with_fields(fields)

    def split(self) -> Sequence[Piece]:
        body = self._body
        if body.content_type == _ANY_FILE:
            return []
        if body.content_type == _ARROW:
            import pyarrow as pa

            return _Columns(pa.ipc.open_stream(body.parts[0]).read_all(), self.first_row).split()
        parts = list(_batches(io.BytesIO(body.parts[0]), self.size // 2, self.wanted, body.query))
        return parts if len(parts) > 1 else []


def _batches(
    file: IO[bytes], size: int, wanted: Sequence[str], reading: Mapping[str, Any]
) -> Iterator[Piece]:
    from decisor.formats.streaming import batches

    for batch in batches(file, size, wanted, **reading):
        piece = _Bytes(batch.body, batch.content_type, batch.query)
        piece.first_row, piece.wanted = batch.first_row, wanted
        yield piece


def pieces(
    samples: Samples, options: dict[str, Any], size: int, features: Sequence[str] = ()
) -> Generator[Piece, None, None]:
    """A file in pieces of about `size`, read as they are needed; anything else in one piece.

    The options that say how to read a file are taken out of `options`. The model's `features`
    tell a header of numbers from a row.
    """
    if not is_file(samples):
        batch, ids = _in_memory(samples), options.get("ids")
        if isinstance(ids, list) and len(ids) != batch.count:  # before any piece is recorded
            have, need = counted(len(ids), "id"), counted(batch.count, "sample")
            detail = f"ids: This has {have} for {need}. Send one for each."
            raise InvalidError(detail, code="invalid_option")
        yield batch
        return
    reading = _take_reading(options)
    with _opened(samples) as file:
        yield from _batches(file, size, features, reading)


def whole(samples: Samples, options: dict[str, Any]) -> Body:
    """All the samples in one body, with the options."""
    if not is_file(samples):
        return _in_memory(samples).body(options)
    with _opened(samples) as file:
        content: bytes | memoryview | None = None
        if isinstance(file, io.BufferedReader):
            with suppress(OSError, ValueError):  # a pipe, or an empty file
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                content = memoryview(mapped)[file.tell() :]
        return _Bytes(content or file.read(), _ANY_FILE, _take_reading(options)).body(options)


def _take_reading(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name) for name in Reading.__optional_keys__ & options.keys()}


def is_file(samples: object) -> bool:
    return isinstance(samples, str | os.PathLike | io.IOBase) or hasattr(samples, "readinto")


@contextmanager
def _opened(file: Any) -> Iterator[IO[bytes]]:
    if isinstance(file, io.TextIOBase):
        raise InvalidError('Pass the path of the file, or open it in binary mode: "rb".')
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    if isinstance(file, str) and not os.path.exists(file):  # noqa: PTH110 (it allows any length)
        detail = "No such file. To classify one text, pass it in a list"
        raise FileNotFoundError(errno.ENOENT, detail, file)
    with Path(file).open("rb") as opened:
        yield opened


def _in_memory(samples: Any) -> _Rows:
    if isinstance(samples, Sequence) and not isinstance(samples, bytes | bytearray):
        return _Objects(list(samples))
    if hasattr(samples, "columns") and hasattr(samples, "shape"):
        return _from_frame(samples)
    if hasattr(samples, "tocsr"):
        return _Sparse(samples.tocsr())
    if hasattr(samples, "__array__"):
        return _from_array(samples)
    raise InvalidError(
        f"{excerpt(samples)} is not a batch. "
        "Pass a list of rows or of records, an array, a data frame or a file.",
        code="invalid_samples",
    )


def _from_array(samples: Any) -> _Rows:
    import numpy as np

    array = np.asanyarray(samples)
    if array.ndim == 1 and (names := array.dtype.names):
        fields = (_with_dates_as_text(array[name]).tolist() for name in names)
        return _Objects([dict(zip(names, row, strict=True)) for row in zip(*fields, strict=True)])
    if array.dtype.kind not in "biuf" or array.ndim != 2:
        return _Objects(_with_dates_as_text(np.atleast_1d(array)).tolist())
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float), np.nan)
    return _Matrix(np.asarray(array, float if array.itemsize > 8 else None))


def _with_dates_as_text(array: Any) -> Any:
    """`tolist` would turn dates in nanoseconds into integers."""
    import numpy as np

    is_dates = array.dtype.kind == "M"
    return np.where(np.isnat(array), np.array(None), array.astype(str)) if is_dates else array


def _from_frame(frame: Any) -> _Rows:
    import pyarrow as pa

    if not hasattr(frame, "iloc"):
        return _Columns(pa.table(frame))
    if list(frame.columns) == list(range(frame.shape[1])):  # pandas' way of having no names
        return _from_array(frame)
    names = list(map(str, frame.columns))
    try:
        columns = [pa.array(series, from_pandas=True) for _, series in frame.items()]
    except (pa.ArrowException, TypeError, OverflowError):  # a column of mixed types
        cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        return _Objects([dict(zip(names, row, strict=True)) for row in cells])
    return _Columns(pa.table(columns, names=names))
