"""`decisor classify` on each kind of file, past the server's limit on a body."""

import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from decisor import Client
from decisor.errors import InvalidError
from tests.formats.test_files import zipped
from tests.support.tables import arrow, parquet, xlsx
from tests.support.worked import points, region

POINTS = points(30_000)
COLUMNS = {"x2": [y for _, y in POINTS], "x1": [x for x, _ in POINTS], "id": range(len(POINTS))}
FRAME = pl.DataFrame(COLUMNS).with_columns(pl.col("id").cast(str).str.zfill(20))
LABELS = [region(*row) or "" for row in POINTS]


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


FILES = {
    "parquet": lambda: written(FRAME.write_parquet),
    "arrow file": lambda: written(FRAME.write_ipc),
    "arrow stream": lambda: written(FRAME.write_ipc_stream),
    "json lines": lambda: written(FRAME.write_ndjson),
    "zip": lambda: zipped({"a/b.csv": written(FRAME.write_csv)}),
    "gzipped parquet": lambda: gzip.compress(written(FRAME.write_parquet)),
}


def rows_of(ran):
    assert ran.code == 0, ran.err
    return list(csv.DictReader(io.StringIO(ran.out)))


@pytest.mark.parametrize("name", FILES)
def test_a_long_file_is_streamed_in_order(decisor, name):
    rows = rows_of(decisor("classify", "regions", "--keep=id", stdin=FILES[name]()))
    assert [row["label"] for row in rows] == LABELS
    assert [row["id"] for row in rows] == FRAME["id"].to_list()


@pytest.mark.parametrize("write", [arrow, parquet])
def test_a_bad_row_is_numbered_in_the_whole_file(decisor, write):
    body = write(COLUMNS | {"x1": [*map(float, COLUMNS["x1"][:-1]), np.inf]})
    assert "Row 29999" in decisor("classify", "regions", stdin=body).err


def test_one_bad_last_line_loses_no_answer(decisor):
    body = written(FRAME.write_csv) + b"4"
    rows = rows_of(decisor("classify", "regions", "--on-error=undecided", stdin=body))
    assert [row["label"] for row in rows] == [*LABELS, ""]
    assert rows[-1]["reason"] == "invalid_value"


def test_kept_columns_and_top_classes_as_json(decisor, http):
    fit = {"samples": [[0], [1], [5], [6], [10], [11]], "labels": list("aabbcc"), "method": "lda"}
    http.post("/models/three/fit", json=fit).raise_for_status()
    body = b"id,x1\n" + b"".join(b"%020d,%d\n" % (row, row % 2 * 11) for row in range(20_000))
    answer = json.loads(
        decisor("classify", "three", "--json", "--keep=id", "--top=2", stdin=body).out
    )
    assert answer["kept"] == {"id": [f"{row:020}" for row in range(20_000)]}
    assert [[each["class"] for each in row] for row in answer["top"]] == [
        ["a", "b"],
        ["c", "b"],
    ] * 10_000
    assert "probabilities" not in answer
    assert "top needs probabilities" in decisor("classify", "regions", "--top=2", stdin=b"1,2").err


def test_a_workbook_in_and_out(decisor):
    data = [["id", "x1", "x2"], ["007", 6, 5], ["1E5", 3, 4]]
    body = xlsx(about=[["Column", "Meaning"], ["x1", "width"], ["x2", "height"]], data=data)
    assert decisor("classify", "regions", "--keep=id", "-o", "out.xlsx", stdin=body).code == 0
    assert list(openpyxl.load_workbook(Path("out.xlsx")).active.values) == [
        ("id", "label", "reason"),
        ("007", "W2", None),
        ("1E5", None, "ambiguous"),
    ]


def test_keys_are_escaped_unless_that_is_turned_off(decisor):
    body = b"id,x1,x2\n-Nx3k,6,5\n+44 20,3,4\n"
    for flags, prefix in (((), "'"), (("--no-escape",), "")):
        rows = rows_of(decisor("classify", "regions", "--keep=id", *flags, stdin=body))
        assert [row["id"] for row in rows] == [prefix + "-Nx3k", prefix + "+44 20"]


@pytest.mark.parametrize("batch_bytes", [200, 10**6])
def test_headings_that_are_the_features_are_no_row(http, batch_bytes):
    model = {"kind": "linear", "classes": ["a", "b"], "rule": "two_class", "weights": [[1, -1, 0]]}
    http.put("/models/bands", json={**model, "features": ["1", "2"]}).raise_for_status()
    with Client(str(http.base_url), batch_bytes=batch_bytes) as client:
        assert client.classify("bands", io.BytesIO(b"2,1\n" + b"3,4\n" * 200)).labels == ["a"] * 200


@pytest.mark.parametrize("order", [1, -1])
def test_a_number_does_not_depend_on_its_part(http, order):
    parts = [b"1,5\t2\n" * 25, b"7\t2\n" * 100, b"1.000\t2\n" * 100][::order]
    text = b"x1\tx2\n" + b"".join(parts)
    with Client(str(http.base_url), batch_bytes=200) as client:
        with pytest.raises(InvalidError, match="decimal=comma"):
            client.classify("regions", io.BytesIO(text))
        labels = client.classify("regions", io.BytesIO(text), decimal="comma").labels
        assert labels[::order][-1] == region(1000, 2)
        agreeing = io.BytesIO(text.replace(b"1.000", b"0,25"))
        assert len(client.classify("regions", agreeing).labels) == 225
