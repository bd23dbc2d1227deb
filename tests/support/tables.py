"""Reading a body the way a fit does, for tests of the readers."""

import io
import math

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet

from decisor.errors import DecisorError
from decisor.formats import read_samples
from decisor.limits import Limits


def read(body, content_type=None, limits=None, **options):
    body = body.encode() if isinstance(body, str) else body
    return read_samples(body, content_type, limits or Limits(), **options).table


def contents(table):
    """{name: values}: numbers for numeric columns, categories for others, None where missing."""
    numeric = [column for column in range(table.width) if table.is_numeric(column)]
    numbers = dict(zip(numeric, table.numbers(numeric).T.tolist(), strict=True))
    return {
        table.name(column): [None if math.isnan(x) else x for x in numbers[column]]
        if column in numbers
        else spelled_out(table.categories(column))
        for column in range(table.width)
    }


def spelled_out(coded):
    return [coded.levels[code] if code >= 0 else None for code in coded.codes]


def outcome(body, content_type=None, **options):
    """The contents, or the refusal."""
    try:
        return contents(read(body, content_type, **options))
    except DecisorError as error:
        return error


def npy(array, **options):
    file = io.BytesIO()
    np.save(file, array, **options)
    return file.getvalue()


def arrow(columns, new=pa.ipc.new_stream, **options):
    table, sink = pa.table(columns), pa.BufferOutputStream()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def parquet(columns, **options):
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.table(columns), sink, **options)
    return bytes(sink.getvalue())


def xlsx(**sheets):
    """Each sheet is a list of rows, or {"A1": value}."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, content in sheets.items():
        sheet = book.create_sheet(name)
        if isinstance(content, dict):
            for place, value in content.items():
                sheet[place] = value
        else:
            for row in content:
                sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def multipart(file, **fields):
    parts = [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    parts += [] if file is None else [('name="file"; filename="data"', file)]
    body = b"".join(
        b"--cut\r\nContent-Disposition: form-data; %b\r\n\r\n%b\r\n" % (head.encode(), content)
        for head, content in parts
    )
    return body + b"--cut--\r\n", "multipart/form-data; boundary=cut"
