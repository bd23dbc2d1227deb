"""Reasons against effects that are computed by hand, or by classifying again."""

import math
import threading

import numpy as np
import pytest

from decisor import Classifier, fit
from decisor.classify_options import Options
from decisor.errors import AbandonedError, LimitError
from decisor.limits import Limits, RequestContext
from decisor.table import as_table
from tests.support.memory import traced
from tests.support.needs import public_data

REASONS = Options(include=["reasons"])
LOANS = {
    "kind": "linear",
    "classes": ["bad", "good"],
    "rule": "two_class",
    "link": "logistic",
    "features": ["debt", "age", {"name": "foreign", "categories": ["no", "yes"]}],
    "weights": [[2, -0.5, -3, 3, 1]],
    "metadata": {
        "fit": {
            "features": {
                "debt": {"typical": 1},
                "age": {"typical": 10},
                "foreign": {"typical": "yes"},
            }
        }
    },
}


def reasons(model, rows, **options):
    model = model if isinstance(model, Classifier) else Classifier(model)
    found = model.classify(rows, include=["reasons"], **options).reasons
    return [[(each["feature"], each["value"], each["effect"]) for each in row] for row in found]


def people(rows=400):
    rng = np.random.default_rng(0)
    table = {
        "income": rng.normal(50, 10, rows).round(1).tolist(),
        "noise": rng.normal(0, 1, rows).round(2).tolist(),
        "plan": rng.choice(["free", "paid", "team"], rows, p=[0.6, 0.2, 0.2]).tolist(),
    }
    records = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    odds = [(r["income"] - 50) / 4 + 2 * (r["plan"] == "paid") for r in records]
    return records, np.where(odds + rng.logistic(size=rows) > 0, "yes", "no").tolist()


def test_a_linear_effect_is_the_weight_times_the_distance_from_the_typical_value():
    assert reasons(LOANS, [[4, 8, "yes"], [0, 20, "no"], [4, 12, "yes"], [1, 10, "yes"]]) == [
        [("debt", 4, 6), ("age", 8, 1)],  # the common value of `foreign` is never blamed
        [("foreign", "no", 6), ("age", 20, 5), ("debt", 0, 2)],
        [("debt", 4, 6)],  # its age speaks against the label
        [],
    ]
    assert reasons(LOANS, [[0, 20, "no"]], max_reasons=1) == [[("foreign", "no", 6)]]


def test_effects_survive_saturated_probabilities_and_follow_the_loss():
    assert reasons(LOANS, [[1001, 8, "yes"]], loss=[[0, 5], [1, 0]]) == [
        [("debt", 1001, 2000), ("age", 8, 1)]
    ]
    row = [[1.25, 16, "yes"]]
    assert reasons(LOANS, row) == [[("age", 16, 3)]]
    assert reasons(LOANS, row, loss={"bad": {"good": 10}}) == [[("debt", 1.25, 0.5)]]


def test_a_loss_among_three_classes_compares_what_is_saved_with_what_it_costs():
    model = {"kind": "linear", "classes": ["a", "b", "c"], "rule": "argmax", "link": "logistic"}
    model |= {"weights": [[1, 0], [0, 0], [-1, 0]], "loss": [[0, 1, 9], [2, 0, 9], [3, 1, 0]]}

    def margin(x):  # a against b saves 1 if a is true, and costs 2 if b or c is
        return math.log(math.exp(x) / (2 + 2 * math.exp(-x)))

    assert reasons(model, [[2]]) == [[("x1", 2, pytest.approx(margin(2) - margin(0), 1e-5))]]


@pytest.mark.parametrize("method", ["lda", "logistic", "additive", "boosting", "kernel", "qda"])
def test_effects_equal_the_change_in_log_odds_when_the_value_is_replaced(method):
    records, labels = people()
    for record in records[5::10]:
        record["income"] = None
    model = Classifier(fit(records, labels, method=method, folds=0))
    typical = model.document.metadata["fit"]["features"]
    rows = records[:20]
    result = model.classify(rows, include=["reasons", "probabilities"], max_reasons=9)

    def log_odds(row, own):
        p = model.classify([row], include=["probabilities"]).probabilities[0]
        return math.log(p[own] / p[1 - own])

    checked = 0
    for row, own, found in zip(rows, result.indices, result.reasons, strict=True):
        effects = {
            name: log_odds(row, own) - log_odds(row | {name: typical[name]["typical"]}, own)
            for name in row
        }
        if expected := {name: effect for name, effect in effects.items() if effect > 1e-7}:
            assert {r["feature"]: r["effect"] for r in found} == pytest.approx(expected, 1e-4)
            assert all(r["value"] == row[r["feature"]] for r in found)
            checked += 1
    assert checked > 12


def test_where_either_of_two_values_is_enough_each_is_tried_alone():
    from sklearn.tree import DecisionTreeClassifier

    from decisor import from_sklearn

    x = np.array([[a, b, c] for a in (0, 9) for b in (0, 9) for c in (0, 9)])
    document = from_sklearn(DecisionTreeClassifier().fit(x, x[:, 0] + x[:, 1] > 0))
    document["metadata"] = {"fit": {"features": {f"x{i}": {"typical": 0} for i in (1, 2, 3)}}}
    assert reasons(document, [[9, 9, 9]]) == [[("x1", 9, 2), ("x2", 9, 2)]]


NEIGHBORS = {
    "kind": "knn",
    "k": 2,
    "samples": [[0, 0], [1, 0], [2, 1], [8, 0], [9, 1], [10, 0]],
    "labels": ["a", "a", "a", "b", "b", "b"],
}


def test_neighbours_measure_the_mean_distance_to_each_class():
    points = np.array(NEIGHBORS["samples"])

    def margin(row):
        distances = np.linalg.norm(points - row, axis=1)
        return np.sort(distances[:3])[:2].mean() - np.sort(distances[3:])[:2].mean()

    result = Classifier(NEIGHBORS).classify([[9, 0]], include=["reasons"])
    effect = pytest.approx(margin([9, 0]) - margin([5, 0]), 1e-5)  # 5 is the examples' median
    assert result.reasons == [[{"feature": "x1", "value": 9, "effect": effect}]]
    assert [each["label"] for each in result.similar[0]] == ["b", "b"]


def test_a_classify_key_gets_no_distances_and_no_examples():
    context = RequestContext(sees_training_data=False)
    result = Classifier(NEIGHBORS).run(as_table([[9, 0], [7.7, 0]]), REASONS, context)
    assert [row[0]["effect"] for row in result.reasons] == [1, 1]
    assert result.similar is None


def test_undecided_rows():
    rows = [[1.25, 11, "yes"], [None, 1, "yes"], [1, 1, "maybe"]]
    result = Classifier(LOANS).classify(rows, include=["reasons"], reject={"min_probability": 0.9})
    assert result.undecided[0]["candidates"] == ["bad"]
    assert result.reasons == [[{"feature": "debt", "value": 1.25, "effect": 0.5}], [], []]
    assert reasons(NEIGHBORS, [[99, 0]], reject={"max_distance": 5}) == [[]]


def test_a_date_an_amount_and_a_vector_are_each_one_reason_with_the_value_as_sent():
    model = {"kind": "linear", "classes": ["a", "b"], "rule": "two_class", "link": "logistic"}
    model["features"] = [
        {"name": "on", "type": "date", "parts": ["elapsed", "weekday"], "order": "day_first"},
        {"name": "price", "unit": "$", "thousands": True, "decimal": "point"},
        {"name": "v", "type": "vector", "length": 2},
    ]
    model["weights"] = [[1, 0, 0, 0, 0, 0, 10, 0, 0.001, 1, 1, 0]]  # 10 for a Saturday
    assert reasons(model, [{"on": "03/01/1970", "price": "$1,300", "v": [2, 0.5]}]) == [
        [("on", "03/01/1970", 12), ("v", [2, 0.5], 2.5), ("price", "$1,300", 1.3)]
    ]


def test_reasons_count_towards_the_limits_and_can_be_stopped():
    model, table = Classifier(LOANS), as_table([[4, 8, "yes"]] * 100)
    for limits in Limits(work=10**6), Limits(answer_bytes=5000):
        model.run(table, context=RequestContext(limits))
        with pytest.raises(LimitError):
            model.run(table, REASONS, RequestContext(limits))
    (stop := threading.Event()).set()
    with pytest.raises(AbandonedError):
        model.run(table, REASONS, RequestContext(stop=stop))


def test_a_large_batch_gives_each_row_its_own_reasons():
    rng = np.random.default_rng(0)
    rows = [
        [*rng.integers(20, size=2).tolist(), str(rng.choice(["no", "yes"]))] for _ in range(2500)
    ]
    rows[1500][0] = None
    model = Classifier(LOANS)
    assert reasons(model, rows)[::100] == [reasons(model, [row])[0] for row in rows[::100]]


@pytest.mark.parametrize("method", ["logistic", "lda"])
def test_german_credit_does_not_blame_a_value_that_nearly_everyone_has(method):
    import pandas as pd

    train, test = (
        pd.read_csv(public_data(f"accuracy/credit_{p}.csv.gz")) for p in ("train", "test")
    )
    model = Classifier(fit(train, method=method, folds=0))
    common = train["foreign_worker"].mode()[0]
    found = [each for row in reasons(model, test) for each in row]
    assert len(found) > 3 * len(test)
    assert not [each for each in found if each[:2] == ("foreign_worker", common)]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_index_for_the_reasons_of_a_knn_model_is_counted_in_its_size(metric):
    samples = np.random.default_rng(0).normal(size=(20_000, 24))
    document = {"kind": "knn", "k": 3, "metric": metric, "labels": np.arange(20_000) % 2}
    rows = np.vstack([samples[:20], 1e6 * samples[:2]])  # the far ones need a second index
    Classifier(document | {"samples": samples}).classify(rows, include="reasons")  # the imports
    with traced() as memory:
        model = Classifier(document | {"samples": samples.copy()})
        size = model.nbytes
        model.classify(rows, include="reasons")
    assert memory.held < size < 4 * memory.held
