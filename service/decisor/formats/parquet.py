"""Parquet, which can hold a great deal in a few bytes."""

import pyarrow as pa
from pyarrow import parquet

from decisor.formats.arrow import ArrowTable, readable
from decisor.limits import Limits
from decisor.table import Table
from decisor.table.objects import check_size

_VALUE_BYTES = {"BOOLEAN": 1, "INT64": 8, "DOUBLE": 8, "INT96": 12}
_BATCH_ROWS = 2**15
_INSIDE = "bytes inside the Parquet file"


def read(body: bytes, limits: Limits) -> Table:
    with readable("Parquet"):
        about = parquet.read_metadata(pa.BufferReader(body))
        check_size(about.num_rows, about.num_columns, limits)
        columns = [about.schema.column(index) for index in range(about.num_columns)]
        size = sum(_VALUE_BYTES.get(c.physical_type) or max(c.length, 4) for c in columns)
        limits.check("body_bytes", size * about.num_rows, _INSIDE)
        # Not a group's `column()`: on damaged metadata pyarrow ends the process there.
        sizes = [about.row_group(index).total_byte_size for index in range(about.num_row_groups)]
        limits.check("body_bytes", sum(sizes), _INSIDE)

        # One long text may stand in every row. So text stays coded or, in the encodings where
        # pyarrow cannot keep it so, is read a few rows at a time.
        texts = [at for at, column in enumerate(columns) if column.physical_type == "BYTE_ARRAY"]
        try:
            return _read_rows(body, texts, _BATCH_ROWS, limits)
        except OSError:
            step = min(_BATCH_ROWS, 8 * limits.body_bytes // max([1, *sizes]))
            return _read_rows(body, [], max(1, step), limits)


def _read_rows(body: bytes, coded: list[int], step: int, limits: Limits) -> Table:
    file = parquet.ParquetFile(pa.BufferReader(body), read_dictionary=coded)
    schema = file.schema_arrow
    # A list in a cell can be no feature, and nothing checked so far bounds its length.
    flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
    wanted = None if len(flat) == len(schema) else flat
    batches, rows, size = [], 0, 0
    for batch in file.iter_batches(step, columns=wanted, use_threads=False):
        rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
        check_size(rows, len(schema), limits)
        limits.check("body_bytes", size, _INSIDE)
        batches.append(batch)
    table = pa.Table.from_batches(batches) if batches else schema.empty_table()
    table.validate(full=True)
    return ArrowTable(table)
