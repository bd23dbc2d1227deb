"""A sentinel or a typo must not weaken its column, and real extreme values must be kept."""

import numpy as np
import pytest

import decisor
from decisor import Classifier
from decisor.learning.methods import METHODS
from decisor.models.calibration import calibrate

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 3))
Y = 1 * (4 * X[:, 0] + X[:, 1] + RANDOM.logistic(size=300) > 0)
SCALING = [name for name, method in METHODS.items() if method.scales]


def with_first(*cells):
    samples = X.copy()
    samples[: len(cells), 0] = cells
    return samples


def scores(document, samples):
    return Classifier(document).classify(samples, include="scores").scores


def listed(column, labels=Y, **options):
    feature = decisor.fit(np.array(column, float)[:, None], labels, "lda", **options)["features"][0]
    return feature.get("missing_values") if isinstance(feature, dict) else None


@pytest.mark.parametrize("method", SCALING)
def test_typos_give_the_model_that_empty_cells_would(method, caplog):
    dirty, empty = with_first(999_999_999, -5e4, 1e200), with_first(*[np.nan] * 3)
    found, wanted = decisor.fit(dirty, Y, method), decisor.fit(empty, Y, method)
    np.testing.assert_allclose(scores(found, dirty), scores(wanted, empty), atol=1e-9)
    assert "Column 'x1' has -50000, 999999999, 1e+200 in 3 rows" in caplog.text


def test_logistic_without_a_penalty_is_not_stopped_by_one_huge_value():
    huge = 1e12 * (1 if Y[0] else -1)
    found, wanted = (decisor.fit(x, Y, "logistic", penalty=0) for x in (with_first(huge), X))
    np.testing.assert_allclose(scores(found, X), scores(wanted, X), rtol=0.05, atol=0.1)


def test_a_code_is_evidence_and_leaves_the_rest_of_its_column_useful():
    labels = np.where(np.arange(300) < 60, 1, Y)
    model = Classifier(decisor.fit(with_first(*[-999] * 60), labels, "logistic"))
    result = model.classify([[-999, -1, 0], [-1, 0, 0], [1, 0, 0]])
    assert result.labels == [1, 0, 1]
    assert [(each["row"], each["feature"]) for each in result.filled] == [(0, "x1")]


def test_a_row_is_treated_alike_alone_and_in_a_large_batch():
    model = Classifier(decisor.fit(with_first(999_999), Y, "logistic"))
    rows = np.tile([[999_999, -3, 0], [999_998, -3, 0]], (5000, 1))
    for _ in range(3):  # the fast paths start only once a model is in use
        assert model.classify(rows).labels == [0, 1] * 5000
        assert [model.classify(rows[at : at + 1] * 1.0).labels for at in (0, 1)] == [[0], [1]]


def test_other_far_values_are_still_outliers():
    model = Classifier(decisor.fit(with_first(*[999_999] * 4), Y, "logistic", outliers=0.03))
    assert model.classify([[50, 0, 0], [1, 0, 0]]).labels == [None, 1]


@pytest.mark.parametrize("never", ["9999-12-31", "1900-01-01", "9999-12-31 23:59:59.997"])
def test_a_date_for_never(never):
    dates = (np.datetime64("2020-01-01") + (300 * X[:, 0]).astype(int)).astype(str).tolist()
    found, wanted = (
        decisor.fit([[cell]] + [[date] for date in dates[1:]], Y, "lda", types={"x1": "date"})
        for cell in (never, None)
    )
    assert found["features"][0]["scale"] == wanted["features"][0]["scale"]
    assert Classifier(found).classify([[never]]).filled


def test_what_counts_as_a_sentinel():
    ages, flags = np.arange(300) % 60 + 20, np.arange(300) % 2
    assert listed([999, *ages[1:]]) == [999]
    assert listed([99, *flags[1:]]) == [99]
    assert listed([*[-9999] * 200, *X[200:, 0]]) == [-9999]
    assert listed(np.exp(2 * X[:, 0])) is None  # a long tail
    assert listed(np.where(X[:, 0] > 1, 1e6 * X[:, 0], 0)) is None  # mostly zeros
    assert listed([255, 3, *[0] * 298]) is None  # too little to tell what is ordinary
    assert listed([1, 2, 3, 2, 900], [0, 1, 0, 1, 0]) is None


def test_far_values_that_go_with_a_class_are_kept():
    rows = np.arange(300)
    assert listed([*range(5000, 5008), *X[8:, 0]], rows < 30) is None
    assert listed([5000, *X[1:, 0]], np.where(rows, Y, 2)) is None
    assert listed([*[1000] * 9, *[2000] * 9, *X[18:, 0]], np.minimum(rows // 9, 2)) is None


def test_the_user_can_keep_or_name_them(caplog):
    column = with_first(999_999)[:, 0]
    assert listed(column, scale=False) is None
    assert "The fit may learn little from it" in caplog.text
    assert listed(column, features=[{"name": "x1", "missing_values": []}]) == []
    given = [{"name": "x1", "missing_values": [-1]}, "x2", "x3"]
    for method in ("lda", "boosting"):
        found = decisor.fit(with_first(-1, -1), Y, method, features=given)
        wanted = decisor.fit(with_first(np.nan, np.nan), Y, method)
        np.testing.assert_allclose(scores(found, [[-1, 0, 0]]), scores(wanted, [[None, 0, 0]]))


def test_one_wild_score_does_not_flatten_a_calibration():
    logits = np.column_stack([np.zeros(300), 4 * X[:, 0] + X[:, 1]])
    clean = calibrate(logits, Y, np.array([0.5, 0.5])).factor
    logits[0, Y[0]] = -700
    assert calibrate(logits, Y, np.array([0.5, 0.5])).factor == pytest.approx(clean, rel=0.1)
