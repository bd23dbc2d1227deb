import numpy as np
import pytest
from sklearn import datasets, metrics

from decisor.api.routes.learning import Evaluated

# The sample is the likelihoods, so every figure can be worked out by hand.
GIVEN = {"kind": "bayes", "classes": ["ok", "bad"], "likelihood": {"type": "given"}}
ROWS = {
    "samples": [[0.97, 0.03], [0.72, 0.28], [0.42, 0.58], [0.62, 0.38], [0.08, 0.92], [None, 1]],
    "labels": ["ok", "ok", "ok", "bad", "bad", "bad"],
}


@pytest.fixture(autouse=True, scope="module")
def given(http):
    http.put("/models/given", json=GIVEN).raise_for_status()


def test_the_figures(send):
    answer = send("given/evaluate", ROWS)
    Evaluated.model_validate(answer)
    expected = {
        "rows": 6,
        "correct": 3,
        "accuracy": 0.5,
        "undecided": 1,
        "reasons": {"missing_value": 1},
        "confusion": [[2, 1], [1, 1]],
        "average_loss": 0.5,
    }
    assert {key: answer[key] for key in expected} == expected
    assert answer["per_class"][1] == pytest.approx(
        {"class": "bad", "rows": 3, "correct": 1, "undecided": 1}
        | {"precision": 1 / 2, "recall": 1 / 3, "f1": 2 / 5}
    )


def test_a_loss_changes_the_decisions_and_prices_the_undecided(send):
    answer = send("given/evaluate", ROWS | {"loss": [[0, 1], [5, 0]]})
    assert (answer["confusion"], answer["average_loss"]) == ([[1, 2], [0, 2]], (2 + 5) / 6)


def test_abstaining_costs_what_reject_says(send):
    answer = send("given/evaluate", ROWS | {"reject": {"cost": 0.25}})
    assert answer["reasons"] == {"low_confidence": 3, "missing_value": 1}
    assert answer["average_loss"] == (3 * 0.25 + 1) / 6


@pytest.mark.parametrize("method", ["lda", "knn", "centroid"])
def test_each_point_of_the_curve_is_what_its_threshold_gives(send, method):
    samples, labels = datasets.load_iris(return_X_y=True)
    body = {"samples": samples[:, :2].tolist(), "labels": labels.tolist()}
    strict = {"max_distance": 0.5}
    send("curve/fit", body | {"method": method, "folds": 0, "reject": strict})
    answer = send("curve/evaluate", body)
    assert answer["coverage"][0]["coverage"] == 1 > answer["coverage"][-1]["coverage"]
    for point in answer["coverage"]:
        at = send("curve/evaluate", body | {"reject": {answer["coverage_by"]: point["threshold"]}})
        answered = at["rows"] - at["undecided"]
        assert point["coverage"] == answered / at["rows"]
        assert point["accuracy"] == (at["correct"] / answered if answered else None)


def test_agrees_with_scikit_learn(send):
    samples, labels = datasets.load_wine(return_X_y=True)
    body = {"samples": samples[:, :2].tolist(), "labels": labels.tolist()}
    send("wine/fit", body | {"method": "svm", "folds": 0})
    decided = send("wine/classify", {"samples": body["samples"]})["labels"]
    answer = send("wine/evaluate", body)
    assert answer["confusion"] == metrics.confusion_matrix(labels, decided).tolist()
    found = [[row[key] for row in answer["per_class"]] for key in ("precision", "recall", "f1")]
    assert np.allclose(found, metrics.precision_recall_fscore_support(labels, decided)[:3])
    assert (answer["coverage_by"], answer["coverage"]) == (None, [])


@pytest.mark.parametrize("option", [{"include": ["scores"]}, {"max_reasons": 2}])
def test_an_option_that_only_shapes_an_answer_of_classify_is_refused(send, option):
    problem = send("given/evaluate", {"samples": [[1, 0]], "labels": ["ok"]} | option, 422)
    assert problem["errors"][0]["pointer"] == f"/{next(iter(option))}"


def test_a_label_that_the_model_lacks_is_refused_at_its_place(send):
    problem = send("given/evaluate", "x1,x2,label\n1,0,ok\n0,1,bda\n", 422)
    assert problem["detail"].startswith("Line 3, column 'label': the label 'bda'")
    problem = send("given/evaluate", {"samples": [[1, 0]], "labels": ["bda"]}, 422)
    assert problem["errors"][0]["pointer"] == "/labels/0"


def test_rows_with_no_label_are_passed_over(send):
    answer = send("given/evaluate", "Label,x2,x1\nok,0,1\n,1,0\n")
    assert (answer["rows"], answer["correct"], len(answer["notes"])) == (1, 1, 1)


def test_loss_and_priors_by_class_name(send):
    rows = {"samples": [[0], [1], [2], [5], [4], [6], [7], [1.5]], "labels": list("aaaabbbb")}
    send("named/fit", rows | {"method": "lda"})
    ordered = send("named/evaluate", rows | {"loss": [[0, 1], [9, 0]], "priors": [0.8, 0.2]})
    named = send("named/evaluate", rows | {"loss": {"b": {"a": 9}}, "priors": {"b": 0.2, "a": 0.8}})
    assert named == ordered != send("named/evaluate", rows)
    refusal = send("named/fit", rows | {"loss": {"c": {"a": 9}}}, 422)
    assert (refusal["code"], refusal["errors"][0]["pointer"]) == ("invalid_option", "/loss/c")


def test_40_000_rows_of_1_000_classes(send):
    """Their probabilities would pass the limit of an answer, but a report holds none of them."""
    labels = np.arange(40_000) % 1000
    samples = labels[:, None] + np.random.default_rng(0).uniform(-0.3, 0.3, (40_000, 1))
    rows = {"samples": samples.tolist(), "labels": labels.tolist()}
    send("thousand/fit", rows | {"method": "lda", "folds": 0})
    assert send("thousand/evaluate", rows)["correct"] == 40_000
    larger = {key: 2 * value for key, value in rows.items()}  # 40,000 rows in each fold
    assert (
        send("thousand/fit", larger | {"method": "lda", "folds": 2})["report"]["correct"] == 80_000
    )
