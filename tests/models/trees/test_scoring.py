import pickle

import numpy as np
import pytest

from decisor import Classifier
from decisor.errors import InvalidError
from tests.support.trees import document, exact_scores, random_tree, stump, tree

PLAN = {"name": "plan", "categories": ["free", "paid", "staff"]}


def reasons(result):
    return [entry["reason"] for entry in result.undecided]


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [
        pytest.param([0, 1, 2, 7, 30, 0, 30], [0, 0, 3, 6, 7, 0, 9], id="small"),
        pytest.param(
            [254, 255, 256, 257, 900], [0, 0, 0, 20, 0, 0, 9], id="around a byte of leaves"
        ),
        pytest.param([200] * 8, [0, 0], id="many thresholds"),
        pytest.param([40] * 4, [0, 0, 126, 127, 500, 0, 9], id="many categories"),
        pytest.param([0], [0, 0], id="no split"),
    ],
)
def test_scores_are_those_of_exact_arithmetic_in_any_batch(sizes, counts):
    random = np.random.default_rng(len(sizes))
    coded = [at for at, count in enumerate(counts[:6]) if count]
    model = document(
        *(random_tree(random, size, counts, 3) for size in sizes),
        classes=[0, 1, 2],
        features=[
            {"name": f"f{at}", "categories": [f"c{i}" for i in range(n)]}
            if at in coded
            else f"f{at}"
            for at, n in enumerate(counts)
        ],
        base=[0.1, -0.2, 0.3],
        unknown_categories="right",
        treat_as_missing=[{"feature": 1, "low": -0.5, "high": 0.5}],
        integer_codes=[{"feature": 6, "count": 9}] if len(counts) > 6 else [],
    )

    def cell(at, count):
        if random.random() < 0.1:
            return None
        if at in coded:
            return f"c{random.integers(count + 1)}"
        return random.integers(-4, 24) / 2 if count else random.integers(-420, 420) / 100

    rows = [[cell(at, count) for at, count in enumerate(counts)] for _ in range(300)]
    classifier = Classifier(model)
    result = classifier.classify(rows, include=["scores"])
    exact = np.array([list(map(float, exact_scores(model, row))) for row in rows])
    np.testing.assert_allclose(result.scores, exact, rtol=0, atol=1e-13)
    assert result.labels == exact.argmax(axis=1).tolist()
    alone = [classifier.classify([row], include=["scores"]).scores[0] for row in rows]
    assert np.array_equal(alone, result.scores)
    explained = classifier.classify(rows[:40], include=["scores", "explanation"])
    if len(sizes) <= 5:  # then every tree is listed, and their leads add up
        for scores, explanation in zip(explained.scores, explained.explanation, strict=True):
            best, second = explanation["between"]
            lead = sum(rule["lead"] for rule in explanation["rules"])
            lead += model["base"][best] - model["base"][second]
            assert lead == pytest.approx(scores[best] - scores[second])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("copies", [1, 400])
def test_a_value_at_the_threshold_goes_left(order, copies):
    edges = [0.1, -0.0, 5e-324, 1e300]
    trees = [stump(at, edge, [0, 2**at], adds_to="b") for at, edge in enumerate(edges)]
    rows = np.tile([edges, np.nextafter(edges, np.inf), [-1e308, 0.0, 0.0, 1e308]], (copies, 1))
    result = Classifier(document(*trees)).classify(
        np.asarray(rows, order=order), include=["scores"]
    )
    assert result.scores[:, 1].tolist() == [0, 15, 8] * copies


def test_a_lead_within_rounding_is_a_tie_and_a_small_real_one_is_not():
    def model(last):
        return Classifier(document(*(tree([leaf], adds_to="b") for leaf in (0.1, 0.2, last))))

    assert model(-0.3).classify([[0]]).undecided == [
        {"row": 0, "reason": "tie", "candidates": ["a", "b"]}
    ]
    assert model(-0.3 - 1e-14).classify([[0]]).labels == ["a"]


def test_a_huge_leaf_that_a_row_does_not_reach_makes_no_tie():
    model = Classifier(document(stump(0, 0, [1e-9, 1e30], adds_to="b")))
    assert model.classify([[-1]] * 300).labels == ["b"] * 300


def test_a_forest_gives_its_average_and_obeys_loss_and_reject():
    votes = [stump(0, edge, [[1, 0], [0, 1]]) for edge in range(5)]
    forest = Classifier(document(*votes, combine="average"))
    result = forest.classify([[1.5], [3.5]], include=["probabilities", "scores"])
    assert result.probabilities.tolist() == [[0.6, 0.4], [0.2, 0.8]]
    assert (result.score, result.scores.tolist()) == ("votes", [[3, 2], [1, 4]])
    assert forest.classify([[1.5]], reject={"min_probability": 0.6}).labels == ["a"]
    assert reasons(forest.classify([[1.5]], reject={"min_probability": 0.7})) == ["low_confidence"]
    assert forest.classify([[1.5]], loss=[[0, 1], [2, 0]]).labels == ["b"]
    assert reasons(forest.classify([[1.5]], loss=[[0, 2], [3, 0]])) == ["tie"]


def test_only_features_that_a_split_needs_leave_a_row_undecided():
    model = document(
        stump(0, 1, [[1, 0], [0, 1]]),
        stump(1, 0, [[0, 0], [0, 5]], missing="L", categories=[[0]]),
        features=["age", PLAN, "unused", PLAN | {"name": "unused plan"}],
    )
    rows = [[0, None, None, "gold"], [None, "free", 0, None], [0, "gold", 0, None]]
    result = Classifier(model).classify(rows)
    assert (result.labels, reasons(result)) == (
        ["a", None, None],
        ["missing_value", "unknown_category"],
    )
    assert Classifier(model | {"unknown_categories": "right"}).classify(rows).labels[2] == "b"


def test_a_fill_comes_before_the_side_for_missing_values():
    model = document(
        stump(0, 1, [[1, 0], [0, 1]], missing="L"), features=[{"name": "x", "fill": 2}]
    )
    assert Classifier(model).classify([[None]]).labels == ["b"]


def test_an_explanation_gives_each_rule_in_the_users_terms():
    path = tree(
        [-1, -1, 3, -1],
        feature=[0, 1, 0],
        threshold=[18, 0, 65.5],
        left=[-1, -2, -3],
        right=[1, 2, -4],
        missing="RLL",
        categories=[[0, 2]],
        adds_to="b",
    )
    model = Classifier(document(stump(0, 40, [-0.5, 0], adds_to="b"), path, features=["age", PLAN]))
    assert model.classify([[30, "paid"]], include=["explanation"]).explanation == [
        {
            "between": ["b", "a"],
            "rules": [
                {
                    "tree": 1,
                    "conditions": ["18 < age <= 65.5 or missing", "plan not in {free, staff}"],
                    "lead": 3,
                },
                {"tree": 0, "conditions": ["age <= 40"], "lead": -0.5},
            ],
        }
    ]


def test_a_row_is_explained_alike_in_any_block(monkeypatch):
    monkeypatch.setattr("decisor.models.trees.explanation._BLOCK_ENTRIES", 20)
    model = Classifier(document(*(stump(0, at, [-1 - at, at], adds_to="b") for at in range(8))))
    rows = [[at - 0.5] for at in range(10)]
    alone = [model.classify([row], include=["explanation"]).explanation[0] for row in rows]
    assert model.classify(rows, include=["explanation"]).explanation == alone
    assert [rule["lead"] for rule in alone[0]["rules"]] == [8, 7, 6, 5, 4]


def test_a_model_survives_pickling_and_its_authors_arrays():
    leaves = np.array([-1.0, 1.0])
    model = Classifier(document(stump(0, 0, leaves, adds_to="b")))
    leaves *= -1
    assert pickle.loads(pickle.dumps(model)).classify([[-1], [1]]).labels == ["a", "b"]


def test_one_row_of_an_array_gets_the_answer_that_a_list_gets():
    votes = [stump(0, edge, [[1, 0], [0, 1]], missing="R") for edge in range(4)]
    forest = document(*votes, combine="average", features=["x", {"name": "y", "fill": 1}])
    for settings in ({}, {"loss": [[0, 1], [9, 0]]}, {"reject": {"min_probability": 0.9}}):
        model = Classifier(forest | settings)
        for row in ([-1, 0], [0.5, 0], [1.5, 0], [9, 0], [np.nan, 0], [0, np.nan]):
            listed = model.classify([row])
            for kind in (np.float64, np.float32, ">f8"):
                result = model.classify(np.array([row], kind))
                assert (result.labels, result.undecided) == (listed.labels, listed.undecided)
                assert (result.filled, result.score) == (listed.filled, listed.score)
        with pytest.raises(InvalidError):
            model.classify(np.array([[0, np.inf]]))


def test_one_row_of_an_array_is_still_encoded_where_a_number_has_an_indicator():
    features = [{"name": "x", "fill": 0, "indicator": True}]
    model = Classifier(document(stump(1, 0, [[1, 0], [0, 1]], categories=[[0]]), features=features))
    assert [model.classify(np.array([[x]])).labels for x in (5.0, np.nan)] == [["a"], ["b"]]
    assert model._pipeline.shortcut is None
