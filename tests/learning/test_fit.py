"""POST /models/{name}/fit: options and reports."""

import io
import json

import numpy as np
import pytest
from sklearn import datasets
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import decisor
from decisor.api.routes.learning import Fitted
from tests.support.needs import ROOT

CASES = [c for c in json.loads((ROOT / "tests/cases/hard.json").read_text()) if "fit" in c]
TINY = {"samples": [[0, 0], [1, 0], [0, 1], [5, 5], [6, 5], [5, 6]], "labels": list("aaabbb")}
WINE = datasets.load_wine()
WINES = {"samples": WINE.data.tolist(), "labels": WINE.target.tolist()}


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_hard_cases(case, send, http):
    name, expect = f"hard{CASES.index(case)}", case["expect"]
    if "refused" in expect:
        send(f"{name}/fit", case["fit"], expect["refused"])
        assert http.get(f"/models/{name}").status_code == 404
    else:
        send(f"{name}/fit", case["fit"], 201)
        assert send(f"{name}/classify", case["request"])["labels"] == expect["labels"]


def test_the_stored_document_is_the_librarys(send, http):
    answer = send("wine/fit", WINES | {"method": "logistic"})
    Fitted.model_validate(answer)
    stored = http.get("/models/wine").json()
    document = decisor.fit(WINE.data, WINE.target, "logistic")
    assert {key: stored[key] for key in document} == document
    assert (answer["rows"], answer["report"]["folds"], answer["leaderboard"]) == (178, 5, None)
    ranges = document["metadata"]["fit"]["features"]
    assert ranges["x1"] == {"min": 11.03, "max": 14.83, "typical": 13.05}


def test_scaling_and_fills_are_learned_inside_each_fold(send):
    random = np.random.default_rng(0)
    samples, labels = random.standard_cauchy((60, 3)), random.integers(3, size=60)
    samples[random.random(samples.shape) < 0.3] = np.nan
    steps = SimpleImputer(strategy="median"), StandardScaler()
    folds = StratifiedKFold(4, shuffle=True, random_state=7)

    def confusion(estimator, samples):
        decided = cross_val_predict(estimator, samples, labels, cv=folds)
        return np.bincount(3 * labels + decided, minlength=9).reshape(3, 3).tolist()

    honest = confusion(make_pipeline(*steps, NearestCentroid()), samples)
    assert honest != confusion(NearestCentroid(), make_pipeline(*steps).fit_transform(samples))
    rows = np.where(np.isnan(samples), None, samples).tolist()
    body = {"samples": rows, "labels": labels.tolist(), "method": "centroid", "folds": 4, "seed": 7}
    assert send("folds/fit", body)["report"]["confusion"] == honest


def test_a_category_of_one_row_is_unknown_to_its_fold(send):
    table = "size,colour,label\n" + "1,red,a\n2,red,a\n8,blue,b\n9,blue,b\n" * 3 + "9,pink,b\n"
    answer = send("rare/fit", table, method="logistic")
    assert answer["categories"] == {"colour": ["blue", "pink", "red"]}
    assert (answer["report"]["correct"], answer["report"]["reasons"]) == (
        12,
        {"unknown_category": 1},
    )
    assert any("1 row as undecided" in note for note in answer["notes"])


@pytest.mark.parametrize(
    ("labels", "confusion"),
    [("aaabbbc", [[3, 0, 0], [0, 3, 0], [0, 1, 0]]), ("aaaaaac", [[6, 0], [1, 0]])],
)
def test_a_class_of_one_row_is_missed_in_the_report(send, labels, confusion):
    count = len(confusion)
    body = {
        "samples": [[0], [1], [2], [10], [11], [12], [90]],
        "labels": list(labels),
        "method": "lda",
        "priors": [1 / count] * count,
        "loss": (1 - np.eye(count)).tolist(),
    }
    assert send("lone/fit", body)["report"]["confusion"] == confusion
    assert send("lone/classify", {"samples": [[90]]})["labels"] == ["c"]


def test_tiny_data_gets_a_small_k_and_few_folds(send):
    answer = send("tiny/fit", TINY | {"method": "knn"})
    assert (answer["k"], answer["report"]["folds"], answer["report"]["accuracy"]) == (3, 3, 1)
    assert send("tiny/fit", TINY | {"method": "knn", "k": 6})["report"]["rows"] == 6
    assert send("tiny/fit", TINY | {"method": "knn", "folds": 0})["report"] is None
    assert send("tiny/fit", {"samples": [[0], [1]], "labels": [True, False]})["report"] is None


@pytest.mark.parametrize(
    ("options", "pointer"),
    [
        ({"method": "forest"}, "/method"),
        ({"method": "lda", "k": 3}, "/k"),
        ({"k": 3}, "/k"),
        ({"method": "knn", "priors": [0.5, 0.5]}, "/priors"),
        ({"method": "knn", "seconds": 1}, "/seconds"),
        ({"method": "knn", "k": 7}, "/k"),
        ({"method": "centroid", "per_class": 2}, "/per_class"),
        ({"method": "qda", "components": 2}, "/components"),
        ({"method": "svm", "loss": [[0, 1], [1, 0]]}, "/loss"),
        ({"method": "logistic", "rule": "pairwise", "loss": [[0, 1], [1, 0]]}, "/rule"),
        ({"method": "logistic", "reject": {"max_distance": 1}}, "/reject/max_distance"),
        ({"method": "lda", "loss": [[0, 1, 1]] * 3}, "/loss"),
        ({"method": "lda", "priors": [0.2, 0.3, 0.5]}, "/priors"),
        ({"method": "lda", "priors": [0.2, 0.3]}, "/priors"),
        ({"method": "svm", "rule": "two_class", "labels": list("aabbcc")}, "/rule"),
        ({"method": "svm", "degree": 2, "basis": {"type": "rbf"}}, "/degree"),
        ({"method": "svm", "basis": {"type": "terms", "terms": ["x3"]}}, "/basis/terms/0"),
        ({"method": "svm", "basis": {"type": "rbf", "centers": 0}}, "/basis/centers"),
        ({"method": "svm", "basis": {}}, "/basis/type"),
        ({"method": "svm", "penalty": -1}, "/penalty"),
        ({"folds": 1}, "/folds"),
        ({"fold": 3}, "/fold"),
        ({"ignore": ["x9"]}, "/ignore"),
        ({"features": ["a"]}, "/features"),
        ({"features": ["a", "a"]}, "/features"),
        ({"labels": ["a", "b"]}, "/labels"),
        ({"labels": None}, "/labels"),
        ({"label": "x1"}, "/label"),
    ],
)
def test_a_wrong_option_is_refused_at_its_place(send, http, options, pointer):
    problem = send("refused/fit", TINY | options, 422)
    assert (problem["code"], problem["errors"][0]["pointer"]) == ("invalid_option", pointer)
    assert http.get("/models/refused").status_code == 404


def test_an_undefined_term_is_refused(send):
    body = TINY | {"method": "svm", "basis": {"type": "terms", "terms": ["x1", "log(x2)"]}}
    assert "Term 2" in send("refused/fit", body, 422)["detail"]


def test_a_huge_basis_is_refused_before_it_is_built(send):
    send("refused/fit", WINES | {"method": "svm", "degree": 30}, 413)


def test_the_write_is_guarded(http):
    body = TINY | {"method": "centroid", "folds": 0}
    etag = http.post("/models/guarded/fit", json=body).headers["etag"]
    statuses = [
        http.post("/models/guarded/fit", json=body, headers={"if-match": etag}).status_code
        for _ in range(2)
    ]
    assert statuses == [200, 412]


def test_an_array_upload_takes_labels_as_a_form_field(http):
    array = io.BytesIO()
    np.save(array, WINE.data)
    form = {"labels": json.dumps(WINES["labels"]), "method": "lda"}
    answer = http.post("/models/array/fit", files={"file": array.getvalue()}, data=form).json()
    assert (len(answer["features"]), answer["classes"]) == (13, [0, 1, 2])
