"""The shortcut for one row gives what the same row gets in a batch."""

import numpy as np
import pandas as pd
import pytest

import decisor
from decisor import Classifier
from decisor.engine import linear_winners
from decisor.errors import InvalidError, LimitError
from decisor.limits import Limits, RequestContext
from decisor.table import as_table

RANDOM = np.random.default_rng(0)
LABELS = np.arange(90) % 3
SAMPLES = RANDOM.uniform(1, 4, (90, 3)) + 2 * np.eye(3)[LABELS]


@pytest.fixture(params=[False, True])
def with_and_without_numba(request, monkeypatch):
    if request.param:
        linear_winners.loader.load()
    else:
        monkeypatch.setattr(linear_winners.loader, "request", lambda work: None)


def near_a_boundary(model):
    """Rows that close in on a boundary from both sides, down to the last bit."""
    low, high = SAMPLES[LABELS == 0].mean(0), SAMPLES[LABELS == 1].mean(0)
    for _ in range(60):
        middle = (low + high) / 2
        yield middle
        low, high = (middle, high) if model.classify([middle] * 2).labels[0] == 0 else (low, middle)


METHODS = ["logistic", "svm", "lda", "qda", "naive_bayes", "mixture", "centroid", "prototypes"]


@pytest.mark.parametrize("method", [*METHODS, "kernel", "boosting"])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.usefixtures("with_and_without_numba")
def test_a_row_alone_is_decided_as_in_a_batch(method, scale):
    model = Classifier(decisor.fit(SAMPLES, LABELS, method, scale=scale))
    extremes = [[np.nan, 1, 1], [1e308, -1e308, 1], [1e160, 0, 0], [5e-324, 0, 0], [-1, -1, -1]]
    for row in [*SAMPLES[:9], *near_a_boundary(model), *extremes]:
        batch = model.classify(np.array([row, row])).split([1, 1])[0]
        for alone in (model.classify(np.array([row])), model.classify([list(map(float, row))])):
            assert (alone.labels, alone.undecided) == (batch.labels, batch.undecided)
            assert (alone.filled, alone.score) == (batch.filled, batch.score)
    with pytest.raises(InvalidError):
        model.classify(np.array([[1, 1, np.inf]]))


@pytest.mark.parametrize("method", ["logistic", "lda", "qda", "naive_bayes", "boosting"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("has_category", [False, True])
@pytest.mark.usefixtures("with_and_without_numba")
def test_a_row_alone_has_the_probabilities_that_it_has_in_a_batch(method, classes, has_category):
    rows = [[*row, "ab"[row[0] > 3]][: 3 + has_category] for row in SAMPLES.tolist()]
    model = Classifier(decisor.fit(rows, LABELS % classes, method))
    batch = model.classify(rows[:20], include="probabilities")
    for row, label, expected in zip(rows, batch.labels, batch.probabilities, strict=False):
        alone = model.classify([row], include="probabilities")
        assert alone.labels == [label]
        np.testing.assert_allclose(alone.probabilities, [expected], rtol=1e-9)


def test_a_few_rows_of_a_data_frame_are_read_as_many_are():
    frame = pd.DataFrame(
        {
            "single": np.float32([0.1, np.nan, 3]),
            "long": [2**62 + 1, 2, 3],
            "flag": [True, False, True],
            "text": ["a", None, ""],
            "category": pd.Categorical(["u", "v", "u"]),
            "nullable": pd.array([1, None, 3], "Int64"),
            "when": pd.to_datetime(["2025-03-31", None, "2025-01-01"]),
        }
    )
    for row in range(3):
        few, many = as_table(frame.iloc[[row]]), as_table(frame.iloc[[row] * 100])
        for column in range(frame.shape[1]):
            assert few.cells(column).levels == many.cells(column).levels
            assert few.is_numeric(column) == many.is_numeric(column)


@pytest.mark.parametrize("scaling", [{}, {"center": 1, "scale": 0.5}])
@pytest.mark.usefixtures("with_and_without_numba")
def test_the_shortcut_leaves_ties_and_keeps_limits(scaling):
    features = [{"name": name} | scaling for name in "xy"]
    weights = [[0.1, 0.2, 0], [0.3, 0, 0]]
    model = Classifier(
        {"kind": "linear", "classes": ["a", "b"], "features": features, "weights": weights}
    )
    assert model._pipeline.shortcut.decide(np.array([[2, 3]])).labels == ["a"]
    assert model.classify([{"y": 2, "x": 3}]).labels == ["b"]
    assert model.classify(np.array([[2.0, 2.0]])).undecided[0]["reason"] == "tie"
    with pytest.raises(LimitError):
        model.run(as_table([[2, 3]]), context=RequestContext(Limits(work=1)))


@pytest.mark.usefixtures("with_and_without_numba")
def test_the_shortcut_gives_probabilities_only_from_values_that_are_precise():
    model = {"kind": "linear", "classes": [0, 1], "link": "logistic", "rule": "argmax"}
    shortcut = Classifier(model | {"weights": [[1, 1], [1, 0]]})._pipeline.shortcut
    near, far = np.array([[3.0]]), np.array([[1e11]])
    expected = [[np.e / (1 + np.e), 1 / (1 + np.e)]]
    np.testing.assert_allclose(shortcut.decide(near, True).probabilities, expected, rtol=1e-14)
    assert shortcut.decide(far).labels == [0]
    assert shortcut.decide(far, True) is None


@pytest.mark.usefixtures("with_and_without_numba")
@pytest.mark.parametrize("weight", [1e200, -1e200, 1e150])
def test_a_sum_that_overflows_gives_no_label(weight):
    model = Classifier({"kind": "linear", "classes": [0, 1], "weights": [[weight, 0], [1, 0]]})
    assert (
        model.classify(np.array([[1e20 * (1e300 / abs(weight))]])).undecided[0]["reason"]
        == "out_of_range"
    )


def test_the_largest_double_is_out_of_range_alone_as_in_a_batch():
    model = Classifier({"kind": "linear", "classes": [0, 1], "weights": [[1, 0], [0.5, 0]]})
    for rows in 1, 2:
        result = model.classify(np.full((rows, 1), np.finfo(float).max))
        assert [row["reason"] for row in result.undecided] == ["out_of_range"] * rows


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("method", ["centroid", "knn", "lda", "boosting"])
@pytest.mark.usefixtures("with_and_without_numba")
def test_the_shortcut_takes_clear_rows_of_any_type_and_layout(method, scale):
    random, labels = np.random.default_rng(1), np.arange(3000) % 3
    samples = random.normal(size=(3000, 8)) + 9 * np.eye(8)[labels]
    model = Classifier(decisor.fit(samples, labels, method, scale=scale))
    for label, row in enumerate(9 * np.eye(3, 8)[:, None]):
        unaligned = np.frombuffer(b"x" + row.tobytes(), offset=1)[None]
        backwards = row[:, ::-1].copy()[:, ::-1]
        for given in unaligned, backwards, *map(row.astype, [">f8", ">f4", "f2", "i1"]):
            assert model._pipeline.shortcut.decide(given).labels == [label]
    assert model._pipeline.shortcut.decide(np.full((1, 8), np.nan)) is None


def test_two_positive_functions_against_the_rest_are_ambiguous():
    model = {"kind": "linear", "classes": [0, 1, 2], "rule": "one_vs_rest"}
    model = Classifier(model | {"weights": [[1, 0], [2, 0], [-1, 0]]})
    assert model.classify(np.ones((1, 1))).undecided[0]["reason"] == "ambiguous"
