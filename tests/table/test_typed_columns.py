"""Dates, lists, bad cells and ragged rows, as every source gives them."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from decisor.errors import InvalidError, LimitError
from decisor.formats import json_reader
from decisor.formats.arrow import ArrowTable
from decisor.limits import Limits
from decisor.table import as_table
from tests.support.tables import arrow, multipart, npy, parquet, read, spelled_out, xlsx
from tests.support.text_readers import use_reader

MOMENTS = [dt.datetime(2024, 1, 2, 3, 4, 5), None, dt.datetime(1969, 12, 31)]
VECTORS = [[1.5, 2], None, [3, -4]]


@pytest.fixture(params=["as it comes", "in pieces"], autouse=True)
def _any_reader(request, monkeypatch):
    use_reader(monkeypatch, "compiled" if request.param == "in pieces" else "row by row")
    if request.param == "in pieces":
        monkeypatch.setattr(json_reader, "SMALL", 8)
        monkeypatch.setattr(json_reader, "WINDOW", 24)


def sources(values):
    columns = {"v": values, "n": range(len(values))}
    return {
        "records": lambda: as_table([{"v": value} for value in values]),
        "rows": lambda: as_table([[value] for value in values]),
        "pandas": lambda: as_table(pd.DataFrame(columns)),
        "polars": lambda: as_table(pl.DataFrame(columns, strict=False)),
        "pyarrow": lambda: as_table(pa.table(columns)),
        "arrow": lambda: read(arrow(columns)),
        "parquet": lambda: read(parquet(columns, row_group_size=2)),
    }


DATES = sources(MOMENTS) | {
    "xlsx": lambda: read(xlsx(data=[["v", "n"], *([value, 1] for value in MOMENTS)])),
    "npy": lambda: read(npy(np.array([(value,) for value in MOMENTS], [("v", "M8[ns]")]))),
}
LISTS = sources(VECTORS) | {
    "json": lambda: read(json.dumps([{"v": value} for value in VECTORS])),
    "json rows": lambda: read(json.dumps([[value] for value in VECTORS])),
    "sparse json": lambda: read('[{"v": [1.5, 2]}, {"n": 1}, {"v": [3, -4]}]'),
    "csv": lambda: read('v,n\n"[1.5, 2]",1\n,2\n[ 3. -4.],3\n'),
}


@pytest.mark.parametrize("source", DATES)
def test_typed_dates_are_iso_text(source):
    table = DATES[source]()
    expected = np.array(MOMENTS, "M8[us]")
    for texts in (spelled_out(table.cells(0)), table.strings(0).to_pylist()):
        np.testing.assert_array_equal(np.array(texts, "M8[us]"), expected)
    if source not in ("records", "rows", "xlsx"):
        np.testing.assert_array_equal(table.dates(0), expected)


@pytest.mark.parametrize("source", sources([]))
def test_a_time_keeps_its_zone(source):
    moment = pd.Timestamp("2024-01-02 23:00", tz="America/New_York").to_pydatetime()
    table = sources([moment])[source]()
    assert table.dates(0) is None
    assert dt.datetime.fromisoformat(table.cells(0).levels[0]).isoformat() == moment.isoformat()


@pytest.mark.parametrize("source", LISTS)
def test_lists_of_one_length_are_vectors(source):
    table = LISTS[source]()
    assert table.vector_length(0) == 2
    np.testing.assert_array_equal(table.vectors(0, 2), [[1.5, 2], [np.nan] * 2, [3, -4]])
    with pytest.raises(InvalidError, match="a list of 3 finite numbers"):
        table.vectors(0, 3)


def test_a_cell_that_is_no_vector_is_marked():
    table = read(json.dumps([[[1, 2]], [[1]], [5], [["a", "b"]], [[3, 4]]]))
    assert table.vector_length(0) is None
    assert table.vectors(0, 2, checked=False)[:, 0].tolist() == [1, np.inf, np.inf, np.inf, 3]
    assert spelled_out(table.raw(0))[1:3] == ["a list", 5]
    assert table.invalid(0).tolist() == [True, True, False, True, True]


def test_the_lists_of_a_parquet_file_are_counted_before_they_are_read():
    with pytest.raises(LimitError, match="inside the Parquet"):
        read(parquet({"v": [np.zeros(100_000)]}), limits=Limits(body_bytes=100_000))


@pytest.mark.parametrize(
    "body", ["a,b,c\n1,2,3\nx,5,6\ny,8,z\n", '[[1,2,3],["x",5,6],["y",8,"z"]]']
)
def test_bad_numbers_are_marked_or_listed_for_every_column(body):
    table = read(body, header=True)
    assert table.unchecked(range(3)).tolist() == [[1, 2, 3], [np.inf, 5, 6], [np.inf, 8, np.inf]]
    with pytest.raises(InvalidError, match=r"'x'.*'z'") as refusal:
        table.numbers(range(3))
    assert [fault["detail"][:3] for fault in refusal.value.errors] == ["'x'", "'z'", "'y'"]


def test_plain_columns_and_first_cells():
    table = read("a,b,c,d\n1.5,00501,$5,0\nNA,10001,$6,-0.5\n")
    assert list(map(table.is_plain, range(4))) == [True, False, False, True]
    assert table.head(1, 1) == ["00501"]
    assert table.numbers([0, 3])[0].tolist() == [1.5, 0]


@pytest.mark.parametrize("body", ["a,b\n1\n3,4\n5,6\n7,8,9\n", "[[1],[3,4],[5,6],[7,8,9]]"])
def test_ragged_rows_are_kept_only_if_that_is_asked(body, monkeypatch):
    monkeypatch.setattr(json_reader, "WINDOW", 1000)
    with pytest.raises(InvalidError):
        read(body)
    tables = [read(body, on_error="undecided")]
    tables.append(read(*multipart(body.encode(), on_error="undecided")))
    if body.startswith("["):
        tables.append(read(f'{{"samples": {body}, "on_error": "undecided"}}'))
    for table in tables:
        assert list(table.ragged) == [0, 3]
        assert table.numbers([0]).ravel().tolist() == [1, 3, 5, 7]


def test_a_pandas_period_is_refused_in_every_form_and_never_read_as_its_ordinal():
    frame = pd.DataFrame({"month": pd.period_range("2025-01", periods=2, freq="M"), "x": [1, 2]})
    # This is how the column arrives in a process that has not imported pandas.
    bare = pa.field("month", pa.int64(), metadata={"ARROW:extension:name": "pandas.period"})
    unregistered = pa.table([[660, 661], [1, 2]], pa.schema([bare, ("x", pa.int64())]))
    files = read(arrow(frame)), read(parquet(frame)), ArrowTable(unregistered)
    for table in (as_table(frame), *files):
        assert table.numbers([1]).tolist() == [[1], [2]]
        for columns in [0], [0, 1]:
            with pytest.raises(InvalidError, match=r"month.*Period.*Convert it"):
                table.numbers(columns)
