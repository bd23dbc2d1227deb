import csv
import io
import json

import numpy as np
import pyarrow as pa
import pytest

from decisor.classifier import Classifier, Options
from decisor.engine.result import Reason, Result
from decisor.errors import InvalidError
from decisor.formats import answers, write_answer
from decisor.table import as_table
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


def test_keep_needs_a_table_to_go_into():
    with pytest.raises(InvalidError, match="Accept: text/csv"):
        write_answer(result(), "m", 1, None, read(TABLE), ["id"])
