"""The option `outliers`, and the rule that it stores."""

import numpy as np
import pandas as pd
import pytest

import decisor
from decisor import Classifier
from decisor.errors import InvalidError
from decisor.learning.methods import METHODS


def applicants(count, seed=0):
    random = np.random.default_rng(seed)
    age = random.integers(18, 70, count).astype(float)
    table = pd.DataFrame(
        {
            "age": age,
            "years_worked": (age - 18) * 0.8 + random.uniform(0, 4, count),
            "income": np.where(
                random.random(count) < 0.1, np.nan, random.lognormal(10, 0.8, count)
            ),
            "home": random.choice(["own", "rent", "other"], count, p=[0.6, 0.35, 0.05]),
        }
    )
    return table, np.where(age + random.normal(0, 10, count) > 40, "good", "bad")


USUAL = {"age": 40, "years_worked": 20, "income": 20_000, "home": "own"}


def outliers(result):
    return [row["row"] for row in result.undecided if row["reason"] == "outlier"]


@pytest.mark.parametrize("method", [*METHODS, "auto"])
def test_about_that_share_of_new_rows_is_caught_and_so_is_age_999(method):
    model = Classifier(decisor.fit(*applicants(600), method, outliers=0.03))
    assert 0.015 < len(outliers(model.classify(applicants(3000, 1)[0]))) / 3000 < 0.05
    result = model.classify([USUAL, USUAL | {"home": "boat"}, USUAL | {"age": 999}])
    assert result.labels[0] is not None
    assert result.undecided[-1].items() >= {"row": 2, "reason": "outlier", "feature": "age"}.items()


@pytest.fixture(scope="module")
def document():
    return decisor.fit(*applicants(600), "logistic", outliers=0.03)


def test_usual_values_in_an_impossible_combination_are_caught(document):
    result = Classifier(document).classify([USUAL | {"age": 19, "years_worked": 42}])
    assert (result.labels, outliers(result)) == ([None], [0])


def test_a_wild_training_value_does_not_hide_later_ones():
    table, labels = applicants(600)
    table.loc[0, "age"] = 99_999
    model = Classifier(decisor.fit(table, labels, "boosting", rounds=3, outliers=0.03))
    assert outliers(model.classify([USUAL, USUAL | {"age": 999}])) == [1]


def test_the_distance_is_the_documented_one_in_any_batch():
    rule = {
        "max_distance": 5,
        "center": [1, 2],
        "whitening": [[1, 0], [1, 2]],
        "rarities": [[0, 9]],
    }
    features = ["x", {"name": "c", "categories": ["p", "q"]}, "y"]
    weights = [[0, 0, 0, 0, 1]]
    linear = {"kind": "linear", "rule": "two_class", "weights": weights}
    prototypes = {"kind": "distance", "prototypes": [[0] * 4, [99] * 4], "labels": ["a", "b"]}
    rows = [[2, "p", 4], [2, "p", 4.01], [5, "q", 2], [5.01, "q", 2]]  # 3² + 4², and 4² + 9
    for kind in (linear, prototypes):
        model = Classifier(kind | {"classes": ["a", "b"], "features": features, "outliers": rule})
        assert model.classify(rows * 20_000).labels == ["a", None] * 40_000
        assert [model.classify([row]).labels[0] for row in rows] == ["a", None] * 2


def test_only_an_empty_reject_turns_the_rule_off(document):
    model, row = Classifier(document), [USUAL | {"age": 999}]
    assert outliers(model.classify(row, reject={"min_probability": 0.6}, resolve=True)) == [0]
    assert model.classify(row, reject={}).labels == ["good"]


def test_later_dates_are_not_outliers():
    table, labels = applicants(300)
    table["applied"] = (pd.Timestamp("2020-01-01") + pd.to_timedelta(range(300), "D")).astype(str)
    model = Classifier(decisor.fit(table, labels, "lda", outliers=0.03))
    assert model.classify([USUAL | {"applied": "2031-06-01"}]).labels != [None]


@pytest.mark.parametrize("method", ["auto", "centroid", "knn", "multinomial"])
def test_texts_on_another_topic_are_outliers(method):
    random, topics = np.random.default_rng(0), {}
    for topic in ("card", "loan", "cash", "weather"):
        topics[topic] = ["".join(random.choice(list("abcdefghijklmnop"), 6)) for _ in range(25)]

    def texts(names):
        return [
            {"text": "can you help me with " + " ".join(random.choice(topics[n], 4))} for n in names
        ]

    labels = ["card", "loan", "cash"] * 100
    model = Classifier(decisor.fit(texts(labels), labels, method, outliers=0.05))
    assert 0 < len(outliers(model.classify(texts(labels * 3)))) < 0.1 * 900
    assert len(outliers(model.classify(texts(["weather"] * 100)))) > 90


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"max_distance": None}, "/outliers"),
        ({"center": None}, "/outliers"),
        ({"center": [0]}, "/outliers/center"),
        ({"whitening": [[1, 1]]}, "/outliers/whitening"),
        ({"rarities": []}, "/outliers/rarities"),
        ({"rarities": [[0, 0, 0, 0]]}, "/outliers/rarities/0"),
        ({"rarities": [[0, -1]]}, "/outliers/rarities/0/1"),
    ],
)
def test_a_malformed_rule_is_refused(document, change, place):
    with pytest.raises(InvalidError) as caught:
        Classifier(document | {"outliers": document["outliers"] | change})
    assert caught.value.errors[0]["pointer"].startswith(place)


def test_too_few_rows_are_noted_or_refused(caplog):
    decisor.fit(*applicants(20), "lda", outliers=0.01)
    assert "too few for outliers=0.01" in caplog.text
    with pytest.raises(InvalidError, match="rows that can be held out"):
        decisor.fit([[0], [1]], ["a", "b"], "centroid", outliers=0.1)


def test_a_refit_inherits_the_share_and_the_report_counts_the_outliers(send, http):
    table, labels = applicants(400)
    file = table.assign(label=labels).to_csv(index=False)
    assert (
        6
        <= send("loans/fit", file, method="lda", outliers=0.03)["report"]["reasons"]["outlier"]
        <= 14
    )
    assert "`outliers`" in send("loans/fit", file, method="knn")["notes"][0]
    assert http.get("/models/loans").json()["outliers"]["share"] == 0.03
    assert send("loans/evaluate", file)["reasons"]["outlier"] > 0
    send("loans/examples", {"samples": [USUAL | {"home": "boat"}], "labels": ["good"]})
    answer = send("loans/classify", {"samples": [USUAL | {"home": "boat"}, USUAL | {"age": 999}]})
    assert [row["row"] for row in answer["undecided"]] == [1]
    send("loans/fit", file, method="lda", outliers="null")
    assert "outliers" not in http.get("/models/loans").json()
    send("loans/fit", file, method="lda", outliers=0.1)
    http.patch("/models/loans", json={"outliers": None}).raise_for_status()
    assert "outliers" not in http.get("/models/loans").json()
