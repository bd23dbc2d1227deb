"""Made-up tables as people have them, each fitted and then evaluated by a running server."""

import json
from pathlib import Path

import pytest

from tests.support.app import serving

FOLDER = Path(__file__).parent / "cases" / "tables"
CASES = json.loads((FOLDER / "cases.json").read_text())


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("tables")) as http:
        yield http


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_table(http, case):
    def upload(route, name, query=None):
        file = {"file": (name, (FOLDER / name).read_bytes())}
        return http.post(f"/models/{case['name']}/{route}", params=query, files=file)

    expect, answer = case["expect"], upload("fit", case["fit"], case["query"])
    if answer.status_code in (400, 422) and "or_refused_naming" in expect:
        assert expect["or_refused_naming"] in answer.json()["detail"]
        return
    assert answer.is_success, answer.text
    fitted = answer.json()
    assert fitted["rows"] == expect.get("rows", fitted["rows"])
    assert len(fitted["classes"]) == expect.get("classes", len(fitted["classes"]))
    assert set(expect.get("without", ())).isdisjoint(fitted["features"])
    assert fitted["report"]["accuracy"] <= expect.get("report_at_most", 1)
    if "baseline" in expect:
        assert fitted["report"]["baseline"]["accuracy"] == pytest.approx(expect["baseline"])
    if "accuracy" in expect:
        evaluated = upload("evaluate", case["test"])
        assert evaluated.is_success, evaluated.text
        assert evaluated.json()["accuracy"] >= expect["accuracy"]
