"""Arrow IPC, in and out."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from threading import Event
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from decisor.engine.parallel import check_stop
from decisor.errors import DecisorError, MalformedError
from decisor.limits import Limits
from decisor.table import Cell, Coded, Floats, Table
from decisor.table.cells import EXACT, MISSING, UNKNOWN, spelling
from decisor.table.columnar import Column, ColumnTable, seconds, take, to_column
from decisor.table.lists import Lists
from decisor.table.objects import check_size

_FILE_MAGIC = b"ARROW1\0\0"
_DAMAGE = (OSError, EOFError, ValueError, LookupError, OverflowError, TypeError, struct.error)
_NUMBER_IDS = frozenset(pa.from_numpy_dtype(np.dtype(code)).id for code in "bhiqBHIQefd")
_EXACT = np.float64(EXACT)
_PERIODS = pa.opaque(pa.int64(), "period", "pandas")
_UNNAMED_INDEX = re.compile(r"__index_level_[0-9]+__")


class _Period:
    """Stands for a pandas Period, which is refused where it is used, as it is in a data frame."""

    def __repr__(self) -> str:
        return "a pandas Period"


class ArrowTable(ColumnTable):
    is_file = True

    def __init__(self, table: Any, memory: Any = None):
        """`memory` is an Arrow buffer in which columns of numbers may lie side by side."""
        self._table, self._memory = table, memory
        self.rows, self.width = table.shape
        names = table.column_names
        self.names = ["" if _UNNAMED_INDEX.fullmatch(name) else name for name in names]
        with suppress(ValueError, LookupError, TypeError):  # the metadata may hold anything
            index = table.schema.pandas_metadata["index_columns"]
            self.index_columns = [at for at, name in enumerate(names) if name in index]
        self._columns, self._types = table.columns, list(map(type_of, table.schema))
        for at, kind in enumerate(self._types):
            # An extension of a list or a struct, such as a tensor, is read as that list or struct.
            if isinstance(kind, pa.BaseExtensionType) and types.is_nested(kind.storage_type):
                chunks = [chunk.storage for chunk in self._columns[at].chunks]
                self._types[at] = kind.storage_type
                self._columns[at] = pa.chunked_array(chunks, kind.storage_type)
        self._is_whole = [values.num_chunks == 1 for values in self._columns]
        self.is_array = all(self._is_whole) and all(map(is_number, self._types))

    def unchecked(self, columns: Sequence[int]) -> NDArray[Any]:
        matrix = self._in_place(columns)
        return super().unchecked(columns) if matrix is None else matrix

    def _in_place(self, columns: Sequence[int]) -> NDArray[Any] | None:
        """Columns as a matrix without a copy, if they are alike and evenly spaced in `memory`."""
        if self._memory is None or len(columns) < 2 or not self.rows:
            return None
        kind = self._types[columns[0]]
        is_alike = (self._is_whole[at] and self._types[at].id == kind.id for at in columns)
        if not is_number(kind) or not all(is_alike):
            return None
        arrays = [self._columns[at].chunk(0) for at in columns]
        if any(values.null_count or values.offset for values in arrays):
            return None
        starts = [values.buffers()[1].address - self._memory.address for values in arrays]
        step, size = starts[1] - starts[0], self.rows * kind.byte_width
        is_even = step >= size and starts == list(range(starts[0], starts[-1] + 1, step))
        if not is_even or starts[0] < 0 or starts[-1] + size > self._memory.size:
            return None
        shape, strides = (self.rows, len(columns)), (kind.byte_width, step)
        return np.ndarray(shape, kind.to_pandas_dtype(), self._memory, starts[0], strides)

    def column(self, column: int) -> Column:
        values = self._columns[column]
        if self._types[column] is _PERIODS:
            return Coded([_Period()], np.where(values.is_null(), MISSING, 0))  # type: ignore[list-item]
        if is_number(values.type):
            found: NDArray[Any] = values.to_numpy()
            # With nulls, integers come as floats, which may not hold a long id.
            if not values.null_count or not (np.abs(found) >= _EXACT).any():
                return found
        if types.is_duration(values.type):
            return np.asarray(seconds(values.to_numpy()))
        if types.is_nested(values.type):  # one list stands for all of them
            return Coded([[]], np.where(values.is_null(), MISSING, 0))  # type: ignore[list-item]
        try:
            return _code(values)
        except (pa.ArrowException, ValueError, ArithmeticError):
            detail = "Arrow's type for it is not a number, text or a boolean. Convert it to one."
            raise self.refuse(0, column, detail) from None

    def _number_column(self, column: int) -> NDArray[Any]:
        values = self._columns[column]
        if types.is_boolean(values.type):  # as one-hot encoders write 0 and 1
            return np.asarray(values.cast(pa.int8()))
        return super()._number_column(column)

    def is_nested(self, column: int) -> bool:
        return bool(types.is_nested(self._types[column]))

    def head(self, column: int, rows: int) -> list[Cell | None]:
        top = ArrowTable(self._table.select([column]).slice(0, rows))
        return ColumnTable.head(top, 0, rows)

    def dates(self, column: int) -> NDArray[np.datetime64] | None:
        values = self._columns[column]
        if types.is_date(values.type) or (types.is_timestamp(values.type) and not values.type.tz):
            return np.asarray(values.to_numpy(), "M8[us]")
        return None

    def _lists(self, column: int) -> Lists:
        values = self._columns[column]
        if not is_number_list(values.type):
            return Lists(np.where(values.is_null(), MISSING, UNKNOWN), np.empty(0))
        lengths = pc.list_value_length(values).cast(pa.int64()).fill_null(MISSING).to_numpy()
        return Lists(lengths, np.asarray(pc.list_flatten(values).to_numpy(), np.float64))


def type_of(field: Any) -> Any:
    """A column's type. Unless pandas is imported, Arrow takes its periods for plain integers."""
    name = getattr(field.type, "extension_name", "").encode()
    name = name or (field.metadata or {}).get(b"ARROW:extension:name")
    return _PERIODS if name == b"pandas.period" else field.type


def is_number_list(kind: Any) -> bool:
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return bool(is_list) and is_number(kind.value_type)


def is_number(kind: Any) -> bool:
    return kind.id in _NUMBER_IDS


def _code(values: Any) -> Column:
    """A column through its distinct values, so that a repeated long text is never copied."""
    if types.is_decimal(values.type) and values.type.bit_width < 128:  # too narrow to encode
        values = values.cast(pa.decimal128(values.type.precision, values.type.scale))
    if isinstance(values.type, pa.UuidType):
        return to_column(values.to_pylist())
    if not types.is_dictionary(values.type):
        values = values.dictionary_encode()
    values = values.combine_chunks()
    levels = values.dictionary
    if types.is_temporal(levels.type) or types.is_binary(levels.type):
        levels = levels.cast(pa.string())
    codes = values.indices.cast(pa.int64()).fill_null(MISSING).to_numpy()
    used = np.unique(codes[codes != MISSING])
    cells = levels.to_pylist()
    inner = to_column([cells[index] for index in used.tolist()])
    return take(inner, np.where(codes == MISSING, MISSING, np.searchsorted(used, codes)))


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except DecisorError:
        raise
    except (pa.ArrowException, *_DAMAGE):
        detail = f"The body is not a whole, valid {name} file. Save it again."
        raise MalformedError(detail) from None


def read(body: bytes, limits: Limits, stop: Event | None) -> Table:
    buffer, is_file = pa.py_buffer(body), body.startswith(_FILE_MAGIC)
    with readable("Arrow IPC"):
        size = 0
        for message in _listed(buffer) if is_file else pa.ipc.MessageReader.open_stream(buffer):
            size += _inflated_size(message)
            limits.check("body_bytes", size, "bytes after decompression")
        options = pa.ipc.IpcReadOptions(use_threads=False)
        reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(buffer, options=options)
        check_size(0, len(reader.schema), limits)
        batches = []
        for batch in record_batches(reader):
            check_stop(stop)
            batches.append(batch)
        table = pa.Table.from_batches(batches, reader.schema)
        check_size(table.num_rows, table.num_columns, limits)
        table.validate(full=True)
        return ArrowTable(table, buffer)


def record_batches(reader: Any) -> Iterator[Any]:
    """The batches of a reader of either a file or a stream."""
    if isinstance(reader, pa.ipc.RecordBatchFileReader):
        return map(reader.get_batch, range(reader.num_record_batches))
    return (batch for batch in reader)


# pyarrow cannot tell a batch's size without decompressing it, so the next functions read it from
# the flatbuffers that Arrow's File.fbs and Message.fbs describe.


def _listed(file: Any) -> Iterator[Any]:
    """The messages that a file's footer lists."""
    end = file.size - len(b"sizeARROW1")
    footer = file[end - struct.unpack_from("<I", file, end)[0] : end].to_pybytes()
    for index in (2, 3):  # Footer.dictionaries and Footer.recordBatches
        for offset, _, _ in _structs(footer, _field(footer, index), "<qi4xq"):
            yield pa.ipc.read_message(file[offset:])


def _inflated_size(message: Any) -> int:
    if message.type == "schema":
        return 0
    meta, body = message.metadata.to_pybytes(), memoryview(message.body)
    batch = (2, 1) if message.type == "dictionary" else (2,)  # Message.header, then .data
    if not _field(meta, *batch, 3):  # RecordBatch.compression
        return len(meta) + len(body)
    spans = _structs(meta, _field(meta, *batch, 2), "<qq")  # RecordBatch.buffers
    return sum(max(size, struct.unpack_from("<q", body, at)[0]) for at, size in spans if size)


def _field(flat: bytes, *path: int) -> int:
    """Where the field is that these field numbers lead to from the root; 0 if it is absent."""
    at: int = struct.unpack_from("<I", flat)[0]
    for index in path:
        slots = at - struct.unpack_from("<i", flat, at)[0]
        has_slot = 4 + 2 * index < struct.unpack_from("<H", flat, slots)[0]
        offset = has_slot and struct.unpack_from("<H", flat, slots + 4 + 2 * index)[0]
        if not offset:
            return 0
        at += offset + struct.unpack_from("<I", flat, at + offset)[0]
    return at


def _structs(flat: bytes, at: int, layout: str) -> Iterator[tuple[int, ...]]:
    """The entries of the vector of structs that starts at `at`, or none if `at` is 0."""
    size = struct.calcsize(layout) * struct.unpack_from("<I", flat, at)[0] if at else 0
    return struct.iter_unpack(layout, flat[at + 4 : at + 4 + size])


def write(columns: Mapping[str, Coded | Floats], about: dict[str, str], as_file: bool) -> bytes:
    arrays = {
        name: decoded(v) if isinstance(v, Coded) else pa.array(v, mask=~np.isfinite(v))
        for name, v in columns.items()
    }
    table = pa.table(arrays, metadata=about)
    sink = pa.BufferOutputStream()
    with (pa.ipc.new_file if as_file else pa.ipc.new_stream)(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def decoded(coded: Coded) -> Any:
    kinds = set(map(type, coded.levels))
    try:
        if len(kinds) != 1 and kinds != {int, float}:
            raise TypeError("no one type")
        levels = pa.array(coded.levels)
    except (TypeError, ValueError, OverflowError):
        levels = pa.array(map(spelling, coded.levels), pa.string())
    return pc.take(levels, pa.array(coded.codes, mask=coded.codes == MISSING))
