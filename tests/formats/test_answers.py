import csv
import io
import json
import subprocess

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from decisor.classifier import Classifier
from decisor.classify_options import Options
from decisor.engine.result import Reason, Result
from decisor.errors import LimitError
from decisor.formats import answers, write_answer
from decisor.table import as_table
from tests.support.needs import program
from tests.support.tables import read

TABLE = 'id,label,x\n007,"a,b",1.50\n=1+1,NA,-2\n,-x,3\n'


def result(classes=("cat", "=dog")):
    return Result(
        classes,
        np.array([1, -1, 0]),
        np.array([0, Reason.MISSING_VALUE, Reason.TIE], np.uint8),
        np.array([[False, False], [True, True]]),
        "votes",
        probabilities=np.array([[0.1, 0.9], [np.nan, np.nan], [0.5, 0.5]], order="F"),
    )


@pytest.fixture(params=[answers.BLOCK, 1], autouse=True)
def _in_blocks_or_not(request, monkeypatch):
    monkeypatch.setattr(answers, "BLOCK", request.param)


def test_json():
    body, media = write_answer(result(), "m", 3)
    assert media == "application/json"
    assert json.loads(body) == {
        "model": "m",
        "version": 3,
        "classes": ["cat", "=dog"],
        "labels": ["=dog", None, "cat"],
        "undecided": [
            {"row": 1, "reason": "missing_value", "candidates": []},
            {"row": 2, "reason": "tie", "candidates": ["cat", "=dog"]},
        ],
        "probabilities": [[0.1, 0.9], [None, None], [0.5, 0.5]],
    }


def test_csv_keeps_columns_as_typed_and_runs_no_formula():
    body, _ = write_answer(result(), "m", 3, "text/csv", read(TABLE), ["id", "label", "x"])
    assert list(csv.reader(io.StringIO(body.decode()))) == [
        ["id", "input_label", "x", "label", "reason", "probability_cat", "probability_=dog"],
        ["007", "a,b", "1.50", "'=dog", "", "0.1", "0.9"],
        ["'=1+1", "NA", "-2", "", "missing_value", "", ""],
        ["", "'-x", "3", "cat", "tie", "0.5", "0.5"],
    ]


@pytest.mark.parametrize("label", ["=a", "+a", "-1+2", "@a", "\ta", "\ra", " =a", "-1\n=a"])
def test_every_start_of_a_formula_is_defused(label):
    body, _ = write_answer(result(["x", label]), "m", 1, "text/csv")
    assert list(csv.reader(io.StringIO(body.decode(), newline="")))[1][0] == "'" + label


@pytest.mark.parametrize("classes", [["a", "=b"], [-1, 1], [False, True]])
def test_arrow_keeps_types(classes):
    body, _ = write_answer(result(classes), "m", 3, answers.ARROW, read(TABLE), ["id"])
    table = pa.ipc.open_stream(body).read_all()
    assert repr(table["label"].to_pylist()) == repr([classes[1], None, classes[0]])
    assert table["id"].to_pylist() == ["007", "=1+1", None]
    assert table["reason"].to_pylist() == [None, "missing_value", "tie"]
    assert table.column(3).to_pylist() == [0.1, None, 0.5]
    assert table.schema.metadata[b"version"] == b"3"


@pytest.mark.parametrize(
    ("accept", "media"),
    [
        ("*/*", answers.JSON),
        ("text/html", answers.JSON),
        ("TEXT/CSV; charset=utf-8, */*", answers.CSV),
        ("text/csv;q=0.5, application/json", answers.JSON),
        ("text/csv;q=0", answers.JSON),
        ("text/csv; q=.5, application/json; q=0.7", answers.JSON),
        ("text/*", answers.CSV),
        ("*/*, text/csv;q=0.5", answers.JSON),
        ("application/json;q=0, */*", answers.CSV),
    ],
)
def test_accept(accept, media):
    assert answers.negotiate(accept) == media


def test_filled_values_are_listed_in_every_format():
    features = [{"name": "a", "fill": 1.5}, {"name": "b", "fill": 2}]
    document = {"kind": "linear", "features": features, "weights": [[1, 0, 0], [0, 1, 0]]}
    document["classes"] = ["x", "y"]
    model = Classifier(document)
    table = as_table([{"a": None, "b": None}, {"a": 1, "b": 3}, {"b": 1}, {"a": 0, "b": None}])
    found = model.run(table, Options())
    answer = json.loads(write_answer(found, "m", 1)[0])
    assert [(e["row"], e["reason"]) for e in answer["undecided"]] == [(2, "missing_value")]
    assert answer["filled"] == [
        {"row": 0, "feature": "a", "value": 1.5},
        {"row": 0, "feature": "b", "value": 2},
        {"row": 3, "feature": "b", "value": 2},
    ]
    rows = csv.DictReader(io.StringIO(write_answer(found, "m", 1, answers.CSV)[0].decode()))
    arrow = pa.ipc.open_stream(write_answer(found, "m", 1, answers.ARROW)[0]).read_all()
    for column in ([row["filled"] for row in rows], arrow["filled"].to_pylist()):
        assert [json.loads(cell or "{}") for cell in column] == [
            {"a": 1.5, "b": 2},
            {},
            {},
            {"b": 2},
        ]


def test_skipped_lines_are_listed():
    table, expected = read("x\n1\n\n2\n \n3\n"), [{"line": n, "reason": "blank"} for n in (3, 5)]
    assert json.loads(write_answer(result(), "m", 1, None, table)[0])["skipped"] == expected
    body, _ = write_answer(result(), "m", 1, answers.ARROW, table)
    assert json.loads(pa.ipc.open_stream(body).schema.metadata[b"skipped"]) == expected


def test_json_keeps_columns():
    table = as_table([{"id": 2**70, "x": "007"}, {"id": None, "x": 1.5}, {"id": 3}])
    answer = json.loads(write_answer(result(), "m", 1, None, table, ["id", "x"])[0])
    assert answer["kept"] == {"id": [2**70, None, 3], "x": ["007", 1.5, None]}


def test_without_escaping_keys_are_untouched():
    table = read("id,x\n-Nx3k,1\n+44 20,2\n=a,3\n")
    body, _ = write_answer(result(), "m", 1, "text/csv", table, ["id"], escape=False)
    rows = [row[:2] for row in csv.reader(io.StringIO(body.decode()))]
    assert rows[1:] == [["-Nx3k", "=dog"], ["+44 20", ""], ["=a", "cat"]]


def test_the_top_classes():
    found = result()
    found.indices[2] = 1  # a tie that was resolved
    answer = json.loads(write_answer(found, "m", 1, top=3, only_top=True)[0])
    assert "probabilities" not in answer
    assert answer["top"] == [
        [{"class": "=dog", "probability": 0.9}, {"class": "cat", "probability": 0.1}],
        [],
        [{"class": "=dog", "probability": 0.5}, {"class": "cat", "probability": 0.5}],
    ]
    lines = write_answer(found, "m", 1, "text/csv", top=1)[0].decode().splitlines()
    assert lines[:3] == [
        "label,reason,top_1,top_1_probability,probability_cat,probability_=dog",
        "'=dog,,'=dog,0.9,0.1,0.9",
        ",missing_value,,,,",
    ]


AWKWARD = [
    {"id": "007", "long": 12345678901234567890, "=name": "=1+1"},
    {"id": "1E5", "long": 42, "=name": "<r>a</r>"},
    {"id": "2024-01-02", "long": None, "=name": "http://a.example é_x0041_"},
]
SHOWN = [
    ["id", "long", "=name", "label", "reason", "probability_cat", "probability_=dog"],
    ["007", "12345678901234567890", "=1+1", "=dog", None, 0.1, 0.9],
    ["1E5", "42", "<r>a</r>", None, "missing_value", None, None],
    ["2024-01-02", None, "http://a.example é_x0041_", "cat", "tie", 0.5, 0.5],
]


def workbook(records=AWKWARD):
    return write_answer(result(), "m", 1, answers.XLSX, as_table(records), list(records[0]))[0]


def test_xlsx_has_ids_as_text_and_no_formula():
    sheet = openpyxl.load_workbook(io.BytesIO(workbook())).active
    assert [[cell.value for cell in row] for row in sheet.rows] == SHOWN
    assert {cell.data_type for row in sheet.rows for cell in row} == {"s", "n"}


def test_text_that_a_sheet_would_cut_is_refused():
    with pytest.raises(LimitError, match="32,767 characters"):
        workbook([{"id": "a" * 40_000}] * 3)


@pytest.mark.slow
def test_libreoffice_shows_the_workbook_as_it_was_written(tmp_path):
    (tmp_path / "answers.xlsx").write_bytes(workbook())
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76", "answers.xlsx"]
    subprocess.run([program("soffice"), profile, "--headless", *convert], cwd=tmp_path, check=True)
    rows = list(csv.reader((tmp_path / "answers.csv").read_text("utf-8").splitlines()))
    assert rows == [["" if cell is None else str(cell) for cell in row] for row in SHOWN]
