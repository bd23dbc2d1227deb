"""Reasons through the server's interfaces."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pytest

from decisor.formats.answers import ARROW, XLSX
from tests.support.records import applicants, decide, fit_credit, look_up, succeeded

ROWS = applicants(6, seed=1)[0]


@pytest.fixture
def expected(http):
    fit_credit(http, "why")
    found = decide(http, "why", ROWS, include=["reasons"], max_reasons=2)["reasons"]
    assert max(map(len, found)) == 2
    return found


def test_every_format_gives_the_same_reasons(http, expected):
    text = "income,age,plan\n" + "".join(f"{r['income']},{r['age']},{r['plan']}\n" for r in ROWS)

    def answer(accept):
        headers = {"content-type": "text/csv", "accept": accept}
        path = "/models/why/classify?include=reasons&max_reasons=2"
        return http.post(path, content=text, headers=headers).raise_for_status()

    header, *rows = openpyxl.load_workbook(io.BytesIO(answer(XLSX).content)).active.values
    for cells in (
        [row["reasons"] for row in csv.DictReader(io.StringIO(answer("text/csv").text))],
        pa.ipc.open_stream(answer(ARROW).content).read_all()["reasons"].to_pylist(),
        [row[header.index("reasons")] for row in rows],
    ):
        assert list(map(json.loads, cells)) == expected


def test_the_inference_protocol_gives_them_when_they_are_named(http, expected):
    types = {"income": "FP64", "age": "INT64", "plan": "BYTES"}
    inputs = [
        {"name": name, "datatype": datatype, "shape": [6], "data": [row[name] for row in ROWS]}
        for name, datatype in types.items()
    ]
    body = {"inputs": inputs, "outputs": [{"name": "reasons"}], "parameters": {"max_reasons": 2}}
    (output,) = succeeded(http.post("/v2/models/why/infer", json=body))["outputs"]
    assert list(map(json.loads, output["data"])) == expected


def test_a_recorded_decision_is_explained_by_its_own_version_and_options(http):
    fit_credit(http, "why-recorded")
    succeeded(http.put("/models/why-recorded/recording", json={}))
    options = {"loss": {"bad": {"good": 50}}}
    then = decide(http, "why-recorded", ROWS, include=["reasons"], **options)["reasons"]
    decide(http, "why-recorded", ROWS, ids=list("abcdef"), **options)
    fit_credit(http, "why-recorded", seed=5)
    found = [look_up(http, "why-recorded", id, include="reasons")[0] for id in "abcdef"]
    assert [each["reasons"] for each in found] == then
    assert "reasons" not in look_up(http, "why-recorded", "a")[0]
