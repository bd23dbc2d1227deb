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
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        limits.check("body_bytes", sum(group.total_byte_size for group in groups), _INSIDE)

        # One long text may stand in every row. So text stays coded, or, where pyarrow cannot
        # keep it so, is read a few rows at a time.
        texts, step = [], _BATCH_ROWS
        for at in (at for at, column in enumerate(columns) if column.physical_type == "BYTE_ARRAY"):
            chunks = [group.column(at) for group in groups]
            encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
            if encodings.isdisjoint(("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY")):
                texts.append(at)
            else:
                longest = max(1, *(chunk.total_uncompressed_size for chunk in chunks))
                step = min(step, max(1, 8 * limits.body_bytes // longest))
        file = parquet.ParquetFile(pa.BufferReader(body), metadata=about, read_dictionary=texts)
        schema = file.schema_arrow
        # A list in a cell can be no feature, and its length is not in what was checked above.
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        batches, rows, size = [], 0, 0
        wanted = None if len(flat) == len(schema) else flat
        for batch in file.iter_batches(step, columns=wanted, use_threads=False):
            rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
            check_size(rows, len(columns), limits)
            limits.check("body_bytes", size, _INSIDE)
            batches.append(batch)
        table = pa.Table.from_batches(batches) if batches else schema.empty_table()
        table.validate(full=True)
        return ArrowTable(table)
