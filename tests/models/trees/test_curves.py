import numpy as np
import pytest

from decisor import Classifier
from tests.support.app import serving
from tests.support.tree_data import frame
from tests.support.trees import document, stump, tree

PLAN = {"name": "<plan>", "categories": ["free", "$paid$"]}
MODEL = document(
    stump(0, 30, [1, 2], adds_to="b", missing="R"),
    stump(0, 10, [0, 4], adds_to="a", missing="L"),
    stump(1, 0, [-1, 1], adds_to="b", categories=[[1]]),
    tree([9, 8, 7], [0, 2], [5, 5], [1, -1], [-3, -2], adds_to="b"),
    features=["age", PLAN, "only in a pair"],
)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("curves")) as client:
        client.put("/models/m", json=MODEL).raise_for_status()
        yield client


def test_a_curve_is_the_sum_of_the_trees_on_its_feature_alone(api):
    answer = api.get("/models/m/curves", params={"format": "json"}).json()
    assert answer["curves"] == [
        {
            "feature": "age",
            "thresholds": [10, 30],
            "scores": [[0, 1], [4, 1], [4, 2]],
            "missing": [0, 2],
        },
        {
            "feature": "<plan>",
            "categories": ["free", "$paid$"],
            "scores": [[0, 1], [0, -1]],
            "missing": None,
        },
    ]
    assert "The curves leave out 1 tree on two features." in answer["notes"]
    assert all(text in answer["svg"] for text in (">age<", "&lt;plan&gt;", "$paid$", ">missing<"))


def test_features_can_be_chosen(api):
    picture = api.get("/models/m/curves", params={"features": "age"})
    assert (picture.headers["content-type"], "plan" in picture.text) == ("image/svg+xml", False)
    assert api.get("/models/m/curves", params={"format": "png"}).content.startswith(b"\x89PNG")
    refused = api.get("/models/m/curves", params={"features": "height"})
    assert (refused.status_code, refused.json()["code"]) == (422, "invalid_option")


def test_the_curves_of_a_fit_add_up_to_its_scores(api):
    table, labels = frame()
    fitted = api.post(
        "/models/fitted/fit",
        params={"method": "additive", "interactions": "false", "label": "label", "folds": 2},
        content=table.assign(label=labels).to_csv(index=False),
        headers={"content-type": "text/csv"},
    )
    assert fitted.json()["has_curves"], fitted.text
    totals = np.zeros((len(table), 2))
    for curve in api.get("/models/fitted/curves", params={"format": "json"}).json()["curves"]:
        for row, value in enumerate(table[curve["feature"]]):
            if value is None or value != value:
                totals[row] += curve["missing"]
            elif "categories" in curve:
                totals[row] += curve["scores"][curve["categories"].index(value)]
            else:
                totals[row] += curve["scores"][np.searchsorted(curve["thresholds"], value)]
    scores = Classifier(api.get("/models/fitted").json()).classify(table, include=["scores"]).scores
    assert np.ptp(scores - totals, axis=0).max() < 1e-12


def test_dates_vectors_and_many_categories_are_split_explained_and_drawn(api):
    random = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + random.integers(700, size=900)
    vectors, shops = random.normal(size=(900, 3)), random.integers(300, size=900)
    labels = (~np.is_busday(days) | (vectors[:, 1] > 1)).tolist()
    samples = [
        {"sold": str(day), "place": vector, "shop": f"shop {shop}"}
        for day, vector, shop in zip(days, vectors.tolist(), shops, strict=True)
    ]
    samples[0]["sold"] = samples[1]["place"] = None
    request = {"method": "additive", "folds": 0, "categorical": ["shop"]}
    body = request | {"samples": samples[:700], "labels": labels[:700]}
    api.post("/models/dated/fit", json=body).raise_for_status()
    body = {"samples": [*samples[700:], *samples[:2]], "include": ["explanation"]}
    answer = api.post("/models/dated/classify", json=body).json()
    assert np.mean(np.equal(answer["labels"][:200], labels[700:])) > 0.97
    assert None not in answer["labels"][200:]
    assert "sold.weekday in {" in str(answer["explanation"])
    drawn = api.get("/models/dated/curves", params={"format": "json"}).json()
    assert {"sold.weekday", "place[1]"} <= {curve["feature"] for curve in drawn["curves"]}
