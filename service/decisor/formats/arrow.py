"""Arrow IPC, in and out."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from decisor.errors import DecisorError, MalformedError
from decisor.limits import Limits
from decisor.table import Coded, Floats, Table
from decisor.table.cells import EXACT, MISSING, spelling
from decisor.table.columns import Column, ColumnTable, to_column
from decisor.table.objects import check_size

_FILE_MAGIC = b"ARROW1\0\0"
_EXACT = np.float64(EXACT)
_PANDAS_INDEX = "__index_level_0__"


class ArrowTable(ColumnTable):
    is_file = True

    def __init__(self, table: Any):
        self._table = table
        self.rows, self.width = table.shape
        self.names = ["" if name == _PANDAS_INDEX else name for name in table.column_names]
        self.is_array = all(
            _is_number(values.type) and values.num_chunks == 1 for values in table.columns
        )

    def column(self, column: int) -> Column:
        values = self._table.column(column)
        if _is_number(values.type):
            found: NDArray[Any] = values.to_numpy()
            # With nulls, integers come as floats, which may not hold a long id.
            if not values.null_count or not (np.abs(found) >= _EXACT).any():
                return found
        try:
            return _code(values)
        except (pa.ArrowException, ValueError, ArithmeticError):
            detail = "Arrow's type for it is not a number, text or a boolean. Convert it to one."
            raise self.refuse(0, column, detail) from None

    def numbers(self, columns: Sequence[int]) -> Floats:
        return self._finite(self.unchecked(columns), columns)

    def unchecked(self, columns: Sequence[int]) -> Floats:
        table, kinds = self._table, self._table.schema.types
        for column in columns if self.rows else ():
            if types.is_boolean(kinds[column]):  # as one-hot encoders write 0 and 1
                ones = table.column(column).cast(pa.int8())
                table = table.set_column(column, table.column_names[column], ones)
        return (self if table is self._table else ArrowTable(table))._side_by_side(columns)


def _is_number(kind: Any) -> bool:
    return bool(types.is_floating(kind) or types.is_integer(kind))


def _code(values: Any) -> Column:
    """Through its distinct values, so that a long text which is repeated is never copied."""
    if not types.is_dictionary(values.type):
        values = values.dictionary_encode()
    values = values.combine_chunks()
    levels = values.dictionary
    if types.is_temporal(levels.type) or types.is_binary(levels.type):
        levels = levels.cast(pa.string())
    if types.is_nested(levels.type):
        raise ValueError("nested")
    codes = values.indices.cast(pa.int64()).fill_null(MISSING).to_numpy()
    used = np.unique(codes[codes != MISSING])
    cells = levels.to_pylist()
    inner = to_column([cells[index] for index in used.tolist()])
    places = np.where(codes == MISSING, MISSING, np.searchsorted(used, codes))
    if isinstance(inner, Coded):
        return Coded(inner.levels, np.append(inner.codes, MISSING)[places])
    return np.append(inner, np.nan)[places]


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except DecisorError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, OverflowError, struct.error):
        raise MalformedError(
            f"The body is not a whole, valid {name} file. Save it again."
        ) from None


def read(body: bytes, limits: Limits) -> Table:
    stream = pa.py_buffer(body)[len(_FILE_MAGIC) if body.startswith(_FILE_MAGIC) else 0 :]
    with readable("Arrow IPC"):
        size = 0
        for count, message in enumerate(pa.ipc.MessageReader.open_stream(stream)):
            if count:
                size += _inflated_size(message)
                limits.check("body_bytes", size, "bytes after decompression")
        reader = pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
        check_size(0, len(reader.schema), limits)
        table = reader.read_all()
        check_size(table.num_rows, table.num_columns, limits)
        table.validate(full=True)
        return ArrowTable(table)


def _inflated_size(message: Any) -> int:
    """What a batch will take once read. pyarrow cannot be asked, so this reads its flatbuffer."""
    meta = message.metadata.to_pybytes()

    def follow(at: int) -> int:
        return at + int(struct.unpack_from("<I", meta, at)[0])

    def field(table: int, index: int) -> int | None:
        slots = table - struct.unpack_from("<i", meta, table)[0]
        if 4 + 2 * index >= struct.unpack_from("<H", meta, slots)[0]:
            return None
        offset = struct.unpack_from("<H", meta, slots + 4 + 2 * index)[0]
        return follow(table + offset) if offset else None

    batch = field(follow(0), 2)  # Message.header
    if batch and message.type == "dictionary":
        batch = field(batch, 1)  # DictionaryBatch.data
    buffers = batch and field(batch, 2)  # RecordBatch.buffers
    if not batch or not buffers or not field(batch, 3):  # RecordBatch.compression
        return 0
    count = struct.unpack_from("<I", meta, buffers)[0]
    spans = struct.iter_unpack("<qq", meta[buffers + 4 : buffers + 4 + 16 * count])
    body = memoryview(message.body)
    return sum(max(size, struct.unpack_from("<q", body, at)[0]) for at, size in spans if size)


def write(
    columns: Mapping[str, Coded],
    numbers: Mapping[str, Floats],
    about: dict[str, str],
    as_file: bool,
) -> bytes:
    arrays = {name: _decoded(coded) for name, coded in columns.items()}
    arrays |= {name: pa.array(v, mask=~np.isfinite(v)) for name, v in numbers.items()}
    table = pa.table(arrays, metadata=about)
    sink = pa.BufferOutputStream()
    with (pa.ipc.new_file if as_file else pa.ipc.new_stream)(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _decoded(coded: Coded) -> Any:
    kinds = set(map(type, coded.levels))
    try:
        if len(kinds) != 1 and kinds != {int, float}:
            raise TypeError("no one type")
        levels = pa.array(coded.levels)
    except (TypeError, ValueError, OverflowError):
        levels = pa.array(map(spelling, coded.levels), pa.string())
    return pc.take(levels, pa.array(coded.codes, mask=coded.codes == MISSING))
