"""Parquet. Its compression is so strong that sizes are checked before and while reading."""

from collections.abc import Iterator
from itertools import compress
from threading import Event
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from decisor.engine.parallel import check_stop, run_blocks
from decisor.formats.arrow import ArrowTable, is_number, is_number_list, readable, type_of
from decisor.limits import Limits
from decisor.table import Table
from decisor.table.objects import check_size

_VALUE_BYTES = {"BOOLEAN": 1, "INT64": 8, "DOUBLE": 8, "INT96": 12}
_BATCH_ROWS = 2**15
_BLOCK_CELLS = 2**17
_UNREAD = pa.scalar({}, pa.struct([]))  # stands for each cell of a column that is not read
_INSIDE = "bytes inside the Parquet file"


def read(body: bytes, limits: Limits, stop: Event | None) -> Table:
    with readable("Parquet"):
        about = parquet.read_metadata(pa.BufferReader(body))
        _check_sizes(body, about, limits)
        file = parquet.ParquetFile(pa.BufferReader(body), metadata=about)
        schema = file.schema_arrow
        matrix, numbers = _read_numbers(body, file, stop)
        # Structs and other lists are not read, since no check bounds their size.
        names = [f.name for f in schema if _is_read(f.type) and f.name not in numbers]
        others = _read_others(body, about, names, limits, stop)

        def column_of(field: Any) -> Any:
            """An unread column keeps its name and place, so that using it is refused by name."""
            if field.name in numbers:
                return pa.array(numbers[field.name])
            return next(others) if _is_read(field.type) else pa.repeat(_UNREAD, about.num_rows)

        columns = list(map(column_of, schema))
        fields = [f.with_type(column.type) for f, column in zip(schema, columns, strict=True)]
        table = pa.table(columns, schema=pa.schema(fields, schema.metadata))
        table.validate(full=True)
        return ArrowTable(table, pa.py_buffer(matrix))


def _check_sizes(body: bytes, about: Any, limits: Limits) -> None:
    check_size(about.num_rows, about.num_columns, limits)
    columns = [about.schema.column(index) for index in range(about.num_columns)]
    size = sum(_VALUE_BYTES.get(c.physical_type) or max(c.length, 4) for c in columns)
    limits.check("body_bytes", size * about.num_rows, _INSIDE)
    groups = [about.row_group(index) for index in range(about.num_row_groups)]
    check_size(sum(group.num_rows for group in groups), about.num_columns, limits)
    limits.check("body_bytes", sum(group.total_byte_size for group in groups), _INSIDE)
    lists = [at for at, column in enumerate(columns) if _is_in_number_list(column)]
    limits.check("body_bytes", 8 * _count_values(body, lists), _INSIDE)


def _read_numbers(
    body: bytes, file: Any, stop: Event | None
) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
    """The columns of numbers as the rows of one matrix, and by name those that it holds exactly."""
    schema = file.schema_arrow
    leaves = {path[0]: at for at, path in enumerate(file.reader.column_paths)}
    is_unique = len(leaves) == len(schema)
    names = [field.name for field in schema if is_unique and is_number(type_of(field))]
    has_doubles = any(map(pa.types.is_float64, schema.types))
    matrix = np.empty((len(names), file.metadata.num_rows), "f8" if has_doubles else "f4")
    fits = _fill(matrix, body, file.metadata, [leaves[name] for name in names], stop)
    return matrix, dict(compress(zip(names, matrix, strict=True), fits))


def _read_others(
    body: bytes, about: Any, names: list[str], limits: Limits, stop: Event | None
) -> Iterator[Any]:
    """The columns with these names, which `_read_numbers` did not read.

    One long text may be repeated in every row, so text is kept dictionary-encoded. In the
    encodings where pyarrow cannot do that, a few rows are read at a time instead.
    """
    if not names:
        return iter(())
    kinds = [about.schema.column(at).physical_type for at in range(about.num_columns)]
    texts = [at for at, kind in enumerate(kinds) if kind == "BYTE_ARRAY"]
    try:
        return _read_rows(body, names, texts, None, limits, stop)
    except OSError:
        sizes = [about.row_group(at).total_byte_size for at in range(about.num_row_groups)]
        step = min(_BATCH_ROWS, 8 * limits.body_bytes // max([1, *sizes]))
        return _read_rows(body, names, [], max(1, step), limits, stop)


def _fill(
    matrix: NDArray[Any], body: bytes, about: Any, leaves: list[int], stop: Event | None
) -> list[bool]:
    """Decode columns of numbers into the rows of `matrix`, and say which it holds exactly.

    Only a few columns are decoded at a time, because pyarrow keeps large buffers for each.
    """
    fits = [True] * len(leaves)
    largest = 2.0 ** (np.finfo(matrix.dtype).nmant + 1)  # from here on, integers may be rounded

    def decode(part: slice) -> None:
        reader = parquet.ParquetFile(pa.BufferReader(body), metadata=about, pre_buffer=False).reader
        groups, row = range(about.num_row_groups), 0
        for batch in reader.iter_batches(_BATCH_ROWS, groups, leaves[part], use_threads=False):
            for at, values in enumerate(batch.columns, part.start):
                target = matrix[at, row : row + len(batch)]
                np.copyto(target, values.to_numpy(zero_copy_only=False), casting="unsafe")
                if pa.types.is_integer(values.type) and (abs(target) >= largest).any():
                    fits[at] = False
            row += len(batch)
        if row != about.num_rows:
            raise EOFError

    run_blocks(decode, len(leaves), max(1, _BLOCK_CELLS // max(1, about.num_rows)), stop)
    return fits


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
    body: bytes,
    names: list[str],
    coded: list[int],
    step: int | None,
    limits: Limits,
    stop: Event | None,
) -> Iterator[Any]:
    """The columns of these names, read `step` rows at a time, or else by whole row groups."""
    file = parquet.ParquetFile(pa.BufferReader(body), read_dictionary=coded)
    schema, wanted = file.schema_arrow, set(names)
    options = {"columns": None if len(names) == len(schema) else names, "use_threads": False}
    groups = (file.read_row_group(index, **options) for index in range(file.num_row_groups))
    empty = pa.Table.from_batches([], pa.schema(f for f in schema if f.name in wanted))
    parts, rows, size = [empty], 0, 0
    for part in map(pa.table, file.iter_batches(step, **options)) if step else groups:
        check_stop(stop)
        rows, size = rows + part.num_rows, size + part.get_total_buffer_size()
        check_size(rows, len(schema), limits)
        limits.check("body_bytes", size, _INSIDE)
        parts.append(part)
    return iter(list(pa.concat_tables(parts[1:] or parts).columns))


def _is_read(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)  # of an extension type
    return not pa.types.is_nested(kind) or is_number_list(kind)
