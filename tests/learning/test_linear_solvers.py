"""The linear solvers against scikit-learn and textbook loops, on tables of every shape."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from decisor import fit
from decisor.engine.parallel import set_threads
from decisor.models.linear import logistic
from decisor.models.linear.perceptron_loop import epoch

SHAPES = {
    "two classes": (300, 5, 2),
    "long": (9000, 12, 3),
    "square": (60, 60, 3),
    "wide": (60, 1800, 3),
    "many classes": (500, 8, 70),
}


def table(rows, width, classes):
    """Standardised columns that are correlated, and classes that overlap."""
    random, labels = np.random.default_rng(rows), np.arange(rows) % classes
    means = random.normal(size=(classes, width)) * 2 / width**0.5
    samples = means[labels] + random.normal(size=(rows, width)) + random.normal(size=(rows, 1))
    return standardised(samples), labels


def assert_same_scores(document, peer, samples, tolerance):
    weights, expected = np.array(document["weights"]), peer.decision_function(samples)
    scores = samples @ weights[:, :-1].T + weights[:, -1]
    assert np.allclose(-scores[:, 0] if expected.ndim == 1 else scores, expected, 0, tolerance)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize(
    ("method", "options", "peer"),
    [
        ("least_squares", {}, RidgeClassifier(alpha=2)),
        ("logistic", {}, LogisticRegression(C=0.5, solver="newton-cg", tol=1e-10)),
        (
            "logistic",
            {"rule": "one_vs_rest"},
            OneVsRestClassifier(LogisticRegression(C=0.5, solver="newton-cg", tol=1e-10)),
        ),
        ("svm", {}, LinearSVC(C=0.5, intercept_scaling=10, dual=False, tol=1e-10)),
    ],
    ids=["least squares", "softmax", "sigmoids", "svm"],
)
def test_the_scores_are_those_of_scikit_learn(method, options, peer, shape):
    samples, labels = table(*shape)
    options = options if shape[2] > 2 else {}
    document = fit(samples, labels, method, penalty=2, scale=False, **options)
    assert_same_scores(document, peer.fit(samples, labels), samples, 2e-3)


def test_an_svm_of_very_many_classes_penalises_its_intercepts_in_full():
    samples, labels = table(400, 6, 101)
    peer = LinearSVC(dual=False, tol=1e-10).fit(samples, labels)
    assert_same_scores(fit(samples, labels, "svm", scale=False), peer, samples, 2e-3)


def test_logistic_needs_no_axes_on_a_table_that_is_both_long_and_wide(monkeypatch):
    monkeypatch.setattr(logistic, "_MOST_AXES", 10)
    samples, labels = table(200, 30, 4)
    peer = LogisticRegression(solver="newton-cg", tol=1e-10).fit(samples, labels)
    assert_same_scores(fit(samples, labels, "logistic", scale=False), peer, samples, 2e-3)


@pytest.mark.parametrize("shape", [(80, 50, 2), (40, 200, 2)])
def test_a_hard_margin_touches_the_nearest_rows(shape):
    samples, labels = table(*shape)
    (weights,) = np.array(fit(samples, labels, "svm", penalty=0, scale=False)["weights"])
    margins = (samples @ weights[:-1] + weights[-1]) * (1 - 2 * labels)
    assert [margins[labels == each].min() for each in (0, 1)] == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize("decay", [1, 0.99, 0.5])
@pytest.mark.parametrize("is_joint", [False, True])
def test_a_pass_of_the_perceptron_is_the_textbook_loop(is_joint, decay):
    samples, labels = table(90, 6, 4)
    order, classes = np.random.default_rng(0).permutation(90), np.arange(4)
    expected, expected_totals, mistakes = np.zeros((7, 4)), np.zeros((7, 4)), 0
    for row in order:
        point, is_own = np.append(samples[row], 1), classes == labels[row]
        scores, targets = point @ expected, 2.0 * is_own - 1
        steps = targets * (targets * scores <= 0)
        if is_joint:
            rivals = (scores >= scores[is_own]) & ~is_own
            steps = is_own * rivals.any() - rivals / max(rivals.sum(), 1)
        expected[:-1] *= decay
        expected += np.outer(point, steps)
        expected_totals += expected
        mistakes += steps.any()
    weights, totals = np.zeros((2, 7, 4))
    assert epoch(samples, labels, order, classes, is_joint, decay, weights, totals) == mistakes
    assert np.allclose(weights, expected)
    assert np.allclose(totals, expected_totals)


@pytest.mark.parametrize("method", ["least_squares", "perceptron", "logistic", "svm"])
def test_the_weights_do_not_depend_on_the_threads(method):
    samples, labels = table(12_000, 40, 5)
    documents = []
    try:
        for count in (1, 3):
            set_threads(count)
            documents.append(fit(samples, labels, method))
    finally:
        set_threads(None)
    assert documents[0] == documents[1]


def standardised(samples):
    return (samples - samples.mean(axis=0)) / samples.std(axis=0)


def log_loss(weights, samples, labels, penalty):
    weights = np.array(weights)
    scores = samples @ weights[:, :-1].T + weights[:, -1]
    if len(weights) == 1:
        scores = np.column_stack([scores, np.zeros(len(scores))])
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(labels)), labels]
    return losses.sum() + penalty / 2 * np.square(weights[:, :-1]).sum()


@pytest.mark.parametrize(
    ("rows", "classes", "outlier", "penalty"),
    [(400, 2, 1e9, 0), (400, 3, 1e9, 0), (200_000, 2, 999_999, 1)],
)
def test_an_outlier_does_not_stop_logistic_regression_short(rows, classes, outlier, penalty):
    """A row far on its own side adds no loss, so the other rows alone give the best weights."""
    labels = np.arange(rows) % classes
    samples = np.random.default_rng(0).normal(size=(rows, 4))
    samples[:, 0] += labels == 0
    samples[0, 0] = outlier
    samples = standardised(samples)
    center, unit = samples[1:].mean(axis=0), samples[1:].std(axis=0) if penalty < 1 else 1
    peer = LogisticRegression(C=1 / max(penalty, 1e-9), solver="newton-cholesky", tol=1e-12)
    peer.fit((samples[1:] - center) / unit, labels[1:])
    best = np.column_stack([peer.coef_ / unit, peer.intercept_ - peer.coef_ / unit @ center])
    found = fit(samples, labels, "logistic", penalty=penalty, scale=False)["weights"]
    least = log_loss(-best if classes == 2 else best, samples, labels, penalty)
    assert log_loss(found, samples, labels, penalty) < least * (1 + 1e-4)


@pytest.mark.parametrize("rule", ["argmax", "one_vs_rest"])
def test_logistic_regression_converges_on_heavy_tails_and_repeated_columns(rule, send):
    random, labels = np.random.default_rng(4), np.arange(400) % 4
    samples = np.exp(3 * (random.normal(size=(4, 6))[labels] + random.normal(size=(400, 6))))
    samples = standardised(np.column_stack([samples, samples[:, 0], samples[:, :2].sum(axis=1)]))
    options = {"method": "logistic", "penalty": 0, "scale": False, "rule": rule}
    body = {"samples": samples.tolist(), "labels": labels.tolist(), "folds": 0} | options
    assert "converge" not in " ".join(send(f"tails-{rule}/fit", body)["notes"])
    weights = np.array(fit(samples, labels, **options)["weights"])
    scores = samples @ weights[:, :-1].T + weights[:, -1]
    shares = softmax(scores, axis=1) if rule == "argmax" else expit(scores)
    assert abs((shares - np.eye(4)[labels]).T @ samples).max() < 1e-3  # the gradient
    assert weights[:, 0] == pytest.approx(weights[:, 6])


def test_pairs_that_cannot_be_fitted_in_time_are_refused_at_once(send):
    samples, labels = table(2000, 2, 1000)
    body = {"samples": samples.tolist(), "labels": labels.tolist(), "method": "logistic"}
    detail = send("pairs/fit", body | {"rule": "pairwise"}, 413)["detail"]
    assert "499,500 pairs" in detail
    assert "argmax" in detail
