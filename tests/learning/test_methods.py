"""Each method against an independent answer, and on data that breaks textbook formulas."""

import json

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from decisor import Classifier, fit
from decisor.errors import InvalidError
from decisor.learning.methods import METHODS

LINEAR = ["least_squares", "perceptron", "logistic", "svm"]
GAUSSIAN = ["lda", "qda", "naive_bayes", "mixture"]
SCALED = [method for method in METHODS if method != "multinomial"]
WINE, CULTIVARS = datasets.load_wine(return_X_y=True)


def labels_of(document, samples):
    return Classifier(document).classify(samples).labels


def probabilities_of(document, samples):
    return Classifier(document).classify(samples, include=["probabilities"]).probabilities


def blobs(rows=90, width=3, gap=8.0, seed=0):
    labels = np.arange(rows) % 3
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, width)) + gap * (
        np.arange(width) % 3 == labels[:, None]
    ), labels


@pytest.mark.parametrize(
    ("method", "options", "peer"),
    [
        ("least_squares", {"penalty": 3}, RidgeClassifier(alpha=3)),
        ("logistic", {"penalty": 2}, LogisticRegression(C=0.5, tol=1e-8, max_iter=999)),
        ("svm", {"penalty": 20}, LinearSVC(C=0.05, intercept_scaling=10, tol=1e-8)),
        ("centroid", {}, NearestCentroid()),
        ("centroid", {"metric": "manhattan"}, NearestCentroid(metric="manhattan")),
        ("knn", {"ties": "first"}, KNeighborsClassifier()),
        ("naive_bayes", {}, GaussianNB(var_smoothing=0)),
    ],
)
def test_agrees_with_scikit_learn(method, options, peer):
    train, labels, test = WINE[::2, :4], CULTIVARS[::2], WINE[1::2, :4]
    document = fit(train, labels, method, **options)
    pipeline = make_pipeline(StandardScaler(), peer).fit(train, labels)
    assert labels_of(document, test) == pipeline.predict(test).tolist()
    if method in ("logistic", "naive_bayes"):
        expected = pipeline.predict_proba(test)
        assert probabilities_of(document, test) == pytest.approx(expected, abs=1e-4)


def test_covariances_have_the_unbiased_divisors():
    groups = [WINE[index == CULTIVARS] for index in range(3)]
    each = np.array([np.cov(group.T) for group in groups])
    pooled = sum((len(g) - 1) * c for g, c in zip(groups, each, strict=True)) / (len(WINE) - 3)
    lda, qda = (fit(WINE, CULTIVARS, method, scale=False) for method in ("lda", "qda"))
    assert lda["priors"] == pytest.approx([59 / 178, 71 / 178, 48 / 178])
    assert np.allclose(lda["likelihood"]["covariance"], pooled, rtol=1e-10, atol=0)
    assert np.allclose(qda["likelihood"]["covariances"], each, rtol=1e-10, atol=0)
    shrunk = fit(WINE, CULTIVARS, "lda", scale=False, shrinkage=1)["likelihood"]["covariance"]
    assert np.allclose(shrunk, np.diag(np.diag(pooled)), rtol=1e-10, atol=0)


def test_multinomial_is_for_counts():
    samples, labels = datasets.load_digits(return_X_y=True)
    expected = MultinomialNB().fit(samples, labels).predict_proba(samples[:50])
    document = fit(samples, labels, "multinomial")
    assert probabilities_of(document, samples[:50]) == pytest.approx(expected, abs=1e-9)
    with pytest.raises(InvalidError, match="'x2' has negative"):
        fit([[1, -1], [2, 1]], ["a", "b"], "multinomial")


def test_naive_bayes_counts_categories_with_one_added():
    records = [{"sky": sky, "t": t} for t, sky in enumerate(["sun", "sun", "rain", "rain", "fog"])]
    sky, t = fit(records, list("aaabb"), "naive_bayes", scale=False)["likelihood"]["features"]
    assert np.allclose(sky["probabilities"], [[1 / 6, 2 / 6, 3 / 6], [2 / 5, 2 / 5, 1 / 5]])
    assert t == {"type": "gaussian", "means": [1, 3.5], "variances": pytest.approx([2 / 3, 0.25])}


@pytest.mark.parametrize("rule", ["two_class", "one_vs_rest", "pairwise", "argmax"])
@pytest.mark.parametrize("method", LINEAR)
def test_every_rule_separates_what_is_separable(method, rule):
    samples, labels = blobs(gap=15)
    for chosen in [labels < 2] if rule == "two_class" else [labels < 2, labels < 3]:
        document = fit(samples[chosen], labels[chosen], method, rule=rule)
        assert document["rule"] == rule
        assert labels_of(document, samples[chosen]) == labels[chosen].tolist()


@pytest.mark.parametrize("method", LINEAR)
@pytest.mark.parametrize(
    "options",
    [
        {"degree": 2},
        {"basis": {"type": "terms", "terms": ["(x1 - 50)^2 + (x2 - 50)^2"]}},
        {"basis": {"type": "rbf"}},
        {"basis": {"type": "rbf", "centers": [[50, 50]], "gamma": 2}},
    ],
)
def test_a_basis_separates_rings(method, options):
    samples, labels = datasets.make_circles(80, noise=0.03, factor=0.3, random_state=0)
    assert labels_of(fit(samples + 50, labels, method, **options), samples + 50) == labels.tolist()


def test_the_perceptron_finds_argmax_planes_for_classes_in_a_row(caplog):
    samples, labels = [[0], [1], [2], [4], [5], [6], [8], [9], [10]], list("aaabbbccc")
    assert labels_of(fit(samples, labels, "perceptron"), samples) == labels
    assert "converge" not in caplog.text
    fit(samples, labels, "perceptron", rule="one_vs_rest")
    assert "did not converge" in caplog.text


@pytest.mark.parametrize("method", ["logistic", "svm"])
def test_a_solver_that_runs_out_of_steps_says_so(method, caplog, monkeypatch):
    monkeypatch.setattr(f"decisor.models.linear.{method}._MOST_STEPS", 1)
    fit(WINE, CULTIVARS, method)
    assert "did not converge" in caplog.text


@pytest.mark.parametrize("method", ["prototypes", "mixture"])
def test_classes_of_several_clusters(method):
    corners = np.tile([[0, 0], [9, 9], [0, 9], [9, 0]], (25, 1))
    samples, labels = corners + np.random.default_rng(0).normal(size=(100, 2)), [0, 0, 1, 1] * 25
    assert labels_of(fit(samples, labels, method), corners) == labels


def test_a_mixture_of_one_is_qda():
    mixture, qda = fit(WINE, CULTIVARS, "mixture", components=1), fit(WINE, CULTIVARS, "qda")
    assert probabilities_of(mixture, WINE) == pytest.approx(probabilities_of(qda, WINE))


@pytest.mark.parametrize(
    ("method", "scale"), [(m, True) for m in SCALED] + [(m, False) for m in LINEAR + GAUSSIAN]
)
def test_units_and_offsets_change_no_label(method, scale):
    (train, labels), (test, _) = blobs(width=4, gap=2), blobs(width=4, gap=2, seed=1)
    units = [1e-12, 1e9, 1, 1e-200 if scale else 1e-100]
    offsets = [0, 0, 1e9, 0]
    plain = labels_of(fit(train, labels, method, scale=scale), test)
    document = fit(train * units + offsets, labels, method, scale=scale)
    assert labels_of(document, test * units + offsets) == plain


AWKWARD = {
    "collinear": lambda x: np.column_stack([x, x[:, 0], 3 * x[:, 1] - x[:, 2]]),
    "collinear far away": lambda x: np.column_stack([x + 1e9, 3 * x[:, 1] + 7e9]),
    "constant": lambda x: np.column_stack([x, np.full(len(x), 0.1), np.zeros(len(x))]),
    "one-hot by hand": lambda x: np.column_stack([x, x[:, 0] > 4, x[:, 0] <= 4]),
    "rounded": lambda x: np.round(x / 8),
}


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("change", AWKWARD.values(), ids=AWKWARD)
@pytest.mark.parametrize("method", SCALED)
def test_awkward_columns(method, change, scale):
    (train, labels), (test, truth) = blobs(), blobs(seed=1)
    document = fit(change(train), labels, method, scale=scale)
    assert labels_of(document, change(test)) == truth.tolist()


@pytest.mark.parametrize("method", ["lda", "qda"])
@pytest.mark.parametrize("name", ["collinear", "constant"])
def test_columns_that_add_nothing_change_no_probability(method, name):
    (train, labels), (test, _) = blobs(gap=1), blobs(gap=1, seed=1)
    expected = probabilities_of(fit(train, labels, method), test)
    document = fit(AWKWARD[name](train), labels, method)
    assert probabilities_of(document, AWKWARD[name](test)) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("method", SCALED)
def test_more_features_than_rows(method):
    (train, labels), (test, truth) = blobs(15, 120, gap=6), blobs(60, 120, gap=6, seed=1)
    assert labels_of(fit(train, labels, method), test) == truth.tolist()


@pytest.mark.parametrize("method", [*SCALED, "auto"])
def test_classes_of_one_row(method):
    corners = [[0, 0], [10, 0], [0, 10]]
    assert labels_of(fit(corners, list("abc"), method), corners) == list("abc")
    samples, labels = [[0, 0], [1, 0.5], [0.5, 1], [20, 20]], list("aaab")
    document = fit(samples, labels, method, **({"k": 1} if method == "knn" else {}))
    assert labels_of(document, samples) == labels


@pytest.mark.parametrize("method", GAUSSIAN)
def test_a_column_without_spread_in_any_class_decides(method):
    samples = [[0, 0], [0, 1], [0, 2], [1, 8], [1, 9], [1, 10], [1e6, 4], [1e6, 5]]
    document = fit(samples, list("aaabbbcc"), method)
    assert labels_of(document, [[0, 9], [1, 1], [1e6, 1]]) == list("abc")


@pytest.mark.parametrize("span", [1e3, 1e5, 1e6, 1e7, 3e7])
@pytest.mark.parametrize("method", ["lda", "qda"])
def test_the_small_difference_of_two_timestamps_decides(method, span):
    random, labels = np.random.default_rng(0), np.arange(90) % 3
    start = 1.7e9 + random.uniform(0, span, 90)
    samples = np.column_stack([start, start + 20 * labels + random.normal(size=90)])
    assert labels_of(fit(samples, labels, method), samples) == labels.tolist()


@pytest.mark.parametrize("offset", [2020, 1.7e9])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("method", LINEAR)
def test_a_parabola_far_from_zero(method, scale, offset):
    samples, labels = offset + np.arange(6.0)[:, None], list("aabbaa")
    document = fit(samples, labels, method, degree=2, penalty=0, scale=scale)
    assert labels_of(document, samples) == labels


def test_a_row_with_no_direction_is_left_out_under_cosine(caplog):
    document = fit([[0, 0], [1, 0], [0, 1]], list("aab"), "knn", metric="cosine", scale=False)
    assert (document["samples"], document["labels"]) == ([[1, 0], [0, 1]], ["a", "b"])
    assert "1 row" in caplog.text


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_numbers_that_cannot_be_squared_need_scaling(size):
    samples, labels = np.array([[1], [2], [8], [9]]) * size, list("aabb")
    assert labels_of(fit(samples, labels, "qda"), samples) == labels
    with pytest.raises(InvalidError, match="'x1' are too large or too small"):
        fit(samples, labels, "qda", scale=False)


@pytest.mark.parametrize("method", [*METHODS, "auto"])
def test_the_same_input_gives_the_same_plain_document(method):
    first, second = (fit(WINE[::3], CULTIVARS[::3], method, folds=2) for _ in range(2))
    assert json.loads(json.dumps(first, allow_nan=False)) == second


@pytest.mark.parametrize("seed", range(12))
def test_any_small_degenerate_table_gives_a_usable_model(seed):
    random = np.random.default_rng(seed)
    rows, width = random.integers(3, 14), random.integers(1, 6)
    samples = random.integers(0, random.integers(1, 4, width), (rows, width)).astype(float)
    samples = samples * 10.0 ** random.integers(-9, 9, width) + random.choice([0, 1e6], width)
    labels = [0, 1, *random.integers(3, size=rows - 2)]
    for method in METHODS:
        document = fit(samples, labels, method, scale=bool(seed % 2), resolve=True)
        assert None not in labels_of(document, samples), method
