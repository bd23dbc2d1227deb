"""Parquet. Its compression is so strong that sizes are checked before and while reading."""

from threading import Event
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from decisor.engine.parallel import check_stop
from decisor.formats.arrow import ArrowTable, is_number_list, readable
from decisor.limits import Limits
from decisor.table import Table
from decisor.table.objects import check_size

_VALUE_BYTES = {"BOOLEAN": 1, "INT64": 8, "DOUBLE": 8, "INT96": 12}
_BATCH_ROWS = 2**15
_UNREAD = pa.scalar({}, pa.struct([]))
_INSIDE = "bytes inside the Parquet file"


def read(body: bytes, limits: Limits, stop: Event | None) -> Table:
    with readable("Parquet"):
        about = parquet.read_metadata(pa.BufferReader(body))
        check_size(about.num_rows, about.num_columns, limits)
        columns = [about.schema.column(index) for index in range(about.num_columns)]
        size = sum(_VALUE_BYTES.get(c.physical_type) or max(c.length, 4) for c in columns)
        limits.check("body_bytes", size * about.num_rows, _INSIDE)
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        check_size(sum(group.num_rows for group in groups), about.num_columns, limits)
        sizes = [group.total_byte_size for group in groups]
        limits.check("body_bytes", sum(sizes), _INSIDE)

        lists = [at for at, column in enumerate(columns) if _is_in_number_list(column)]
        limits.check("body_bytes", 8 * _count_values(body, lists), _INSIDE)

        # One long text may be repeated in every row, so text is kept dictionary-encoded. In the
        # encodings where pyarrow cannot do that, a few rows are read at a time instead.
        texts = [at for at, column in enumerate(columns) if column.physical_type == "BYTE_ARRAY"]
        try:
            return _read_rows(body, texts, None, limits, stop)
        except OSError:
            step = min(_BATCH_ROWS, 8 * limits.body_bytes // max([1, *sizes]))
            return _read_rows(body, [], max(1, step), limits, stop)


def _is_in_number_list(column: Any) -> bool:
    is_text = column.physical_type == "BYTE_ARRAY"
    return bool(column.max_repetition_level == 1 and not is_text)


def _count_values(body: bytes, columns: list[int]) -> int:
    """How many values these columns hold, by the file's metadata."""
    if not columns:
        return 0
    file = parquet.ParquetFile(pa.BufferReader(body), pre_buffer=True)
    groups = range(file.num_row_groups)
    # On damaged metadata `column()` ends the process. Reading no rows raises an error instead.
    next(file.reader.iter_batches(0, groups, columns, use_threads=False), None)
    about = map(file.metadata.row_group, groups)
    return sum(abs(group.column(at).num_values) for group in about for at in columns)


def _read_rows(
    body: bytes, coded: list[int], step: int | None, limits: Limits, stop: Event | None
) -> Table:
    """Read `step` rows at a time, or else whole row groups, which each have one dictionary."""
    file = parquet.ParquetFile(pa.BufferReader(body), read_dictionary=coded)
    schema = file.schema_arrow
    # Structs and other lists are not read, since no check bounds their size.
    flat = pa.schema(field for field in schema if _is_read(field.type))
    options = {"columns": None if len(flat) == len(schema) else flat.names, "use_threads": False}
    groups = (file.read_row_group(index, **options) for index in range(file.num_row_groups))
    parts, rows, size = [flat.empty_table()], 0, 0
    for part in map(pa.table, file.iter_batches(step, **options)) if step else groups:
        check_stop(stop)
        rows, size = rows + part.num_rows, size + part.get_total_buffer_size()
        check_size(rows, len(schema), limits)
        limits.check("body_bytes", size, _INSIDE)
        parts.append(part)
    table = pa.concat_tables(parts[1:] or parts)
    table.validate(full=True)
    # They keep their names and places, so that using one is refused by name.
    read = iter(table.columns)
    columns = [next(read) if _is_read(f.type) else pa.repeat(_UNREAD, rows) for f in schema]
    return ArrowTable(pa.table(columns, names=schema.names, metadata=schema.metadata))


def _is_read(kind: Any) -> bool:
    return not pa.types.is_nested(kind) or is_number_list(kind)
