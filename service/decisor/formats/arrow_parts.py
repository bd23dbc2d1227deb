"""A Parquet or Arrow file of any length, as a series of short Arrow streams."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet, types

from decisor.formats.arrow import readable, record_batches
from decisor.limits import MIB

MEDIA_TYPE = "application/vnd.apache.arrow.stream"
_MOST_ROWS = 2**14  # read at a time


def split(file: IO[bytes], kind: str, target_bytes: int) -> Iterator[tuple[bytes, int]]:
    """Each part, with the number of its first row. `kind` is parquet, arrow or stream."""
    with readable("Parquet" if kind == "parquet" else "Arrow IPC"):
        if kind == "parquet":
            reader = parquet.ParquetFile(file, buffer_size=MIB // 16, pre_buffer=False)
            step = min(_MOST_ROWS, 1 + target_bytes // 8 // max(1, reader.metadata.num_columns))
            schema, batches = reader.schema_arrow, reader.iter_batches(step, use_threads=False)
        else:
            reader = (pa.ipc.open_stream if kind == "stream" else pa.ipc.open_file)(file)
            schema, batches = reader.schema, record_batches(reader)
        schema = pa.schema([f.with_type(_sliceable(f.type)) for f in schema], schema.metadata)
        held: list[Any] = []
        row = size = 0
        for batch in _slices(batches, schema, target_bytes):
            if held and size + batch.nbytes > target_bytes:
                yield _stream(held, schema), row
                held, row, size = [], row + sum(map(len, held)), 0
            held.append(batch)
            size += batch.nbytes
        yield _stream(held, schema), row


def _sliceable(kind: Any) -> Any:
    """A slice of a dictionary or of string views would carry the text of the whole column."""
    if types.is_dictionary(kind):
        return _sliceable(kind.value_type)
    if types.is_string_view(kind):
        return pa.string()
    return pa.binary() if types.is_binary_view(kind) else kind


def _slices(batches: Iterator[Any], schema: Any, target_bytes: int) -> Iterator[Any]:
    for batch in batches:
        batch.validate(full=True)
        for start in range(0, len(batch), _MOST_ROWS):
            columns = map(_cast, batch.slice(start, _MOST_ROWS).columns, schema.types)
            rows = pa.record_batch(list(columns), schema=schema)
            step = max(1, len(rows) * target_bytes // max(1, rows.nbytes))
            yield from (rows.slice(at, step) for at in range(0, len(rows), step))


def _cast(values: Any, kind: Any) -> Any:
    if types.is_dictionary(values.type):
        return values.dictionary.cast(kind).take(values.indices)
    return values if values.type == kind else values.cast(kind)


def _stream(batches: list[Any], schema: Any) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as writer:
        writer.write_table(pa.Table.from_batches(batches, schema).combine_chunks())
    return bytes(sink.getvalue())
