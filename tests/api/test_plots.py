import io
import json

import pytest
from PIL import Image

from tests.support.app import serving
from tests.support.http import NEAREST, REGIONS, ok, problem
from tests.support.pictures import texts

MIXED = {
    "kind": "distance",
    "features": ["a", "b", {"name": "c", "categories": ["p", "q"]}],
    "prototypes": [[0, 0, 1, 0], [1, 1, 0, 1]],
    "labels": ["low", "high"],
}


@pytest.fixture(scope="module")
def plots(tmp_path_factory, new_database):
    with serving(
        tmp_path_factory.mktemp("plots"), database=new_database(), admin_keys="a", classify_keys="c"
    ) as http:
        http.headers["authorization"] = "Bearer a"
        ok(http.put("/models/m", json=REGIONS), 201)
        ok(http.put("/models/m", json=NEAREST))
        ok(http.put("/models/mixed", json=MIXED), 201)
        ok(http.put("/models/line", json={**NEAREST, "samples": [[0], [1], [5], [6]]}), 201)
        yield http


def test_svg_is_the_default_and_can_run_nothing(plots):
    response = plots.get("/models/m/plot")
    assert response.headers["content-type"] == "image/svg+xml"
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert {"m, version 2", "a", "b"} <= set(texts(response.content))
    assert "W1" in texts(plots.get("/models/m/plot?version=1").content)


def test_png_has_two_pixels_to_the_point(plots):
    response = plots.get("/models/m/plot?format=png&width=400")
    assert response.headers["content-type"] == "image/png"
    assert Image.open(io.BytesIO(response.content)).width == 800


def test_json_says_what_is_where(plots):
    query = {"x": "b", "y": "c", "x_range": "-1e-1,2", "hold": '{"a": 0.25}', "format": "json"}
    answer = ok(plots.get("/models/mixed/plot", params=query))
    assert answer["x"] == {"name": "b", "range": [-0.1, 2]}
    assert answer["y"] == {"name": "c", "categories": ["p", "q"]}
    assert answer["typical"] == [0.5, 0.5, "p"]
    assert "Held at a = 0.25." in texts(answer["svg"])


def test_a_request_may_bring_its_own_reject_rule(plots):
    response = plots.get("/models/m/plot", params={"reject": json.dumps({"max_distance": 1})})
    assert "rejected: outlier" in texts(response.content)


@pytest.mark.parametrize(
    ("query", "place", "cure"),
    [
        ("mixed/plot?x=z", "/x", "It has 'a', 'b', 'c'"),
        ("mixed/plot?x=a&y=a", "/y", "different feature"),
        ("mixed/plot?x=c&x_range=0,1", "/x_range", "has categories"),
        ("mixed/plot?x_range=2,1", "/x_range", "lower end first"),
        ("mixed/plot?x_range=0,nan", "/x_range", "within"),
        ("mixed/plot?x_range=1", "/x_range", "two numbers"),
        ("mixed/plot?x_range=[1,2,3]", "/x_range", "two numbers"),
        ("mixed/plot?y_range=1e9,1000000000.000001", "/y_range", "Widen"),
        ('mixed/plot?hold={"c":"r"}', "/hold/c", "one of 'p', 'q'"),
        ('mixed/plot?hold={"a":"1"}', "/hold/a", "a number"),
        ('mixed/plot?hold={"z":1}', "/hold/z", "no feature 'z'"),
        ("mixed/plot?hold=a=1", "/hold", "object"),
        ("mixed/plot?format=gif", "/format", "svg"),
        ("mixed/plot?width=100000", "/width", "2000"),
        ("mixed/plot?loss=[[0,1],[1,0]]", "/loss", "probabilities"),
        ("mixed/plot?include=scores", "/include", "no option"),
        ("mixed/plot?max_reasons=2", "/max_reasons", "no option"),
        ("mixed/plot?on_error=undecided", "/on_error", "no option"),
        ("line/plot?y=x1", "/y", "one feature"),
    ],
)
def test_a_bad_option_is_named_with_its_cure(plots, query, place, cure):
    refusal = problem(plots.get(f"/models/{query}"), 422, "invalid_option")
    assert refusal["errors"][0]["pointer"] == place
    assert cure in refusal["detail"]


def test_a_classify_key_cannot_see_the_examples_in_a_plot(plots):
    problem(plots.get("/models/m/plot", headers={"authorization": "Bearer c"}), 403)
    problem(plots.get("/models/absent/plot"), 404, "model_not_found")
