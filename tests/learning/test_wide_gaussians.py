"""Gaussians on more columns than rows, against the same model with whole covariances."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from decisor import Classifier, fit
from decisor.errors import InvalidError, LimitError
from decisor.learning.fold_columns import read_training_data
from decisor.learning.options import parse_fit_options
from decisor.learning.training import train
from decisor.limits import Limits
from decisor.models.bayes import moments
from decisor.table import as_table

WIDTH = 220


def table(rows, seed=0):
    """Classes of unequal sizes, in columns that are correlated and have different units."""
    random, labels = np.random.default_rng(seed), np.arange(rows) % 4 % 3
    samples = random.normal(size=(rows, WIDTH)) + 3 * random.normal(size=(rows, 1))
    samples += 0.3 * (np.arange(WIDTH) % 3 == labels[:, None])
    return samples * np.linspace(1, 5, WIDTH) + 100, labels


def probabilities_of(document, samples):
    return Classifier(document).classify(samples, include=["probabilities"]).probabilities


@pytest.mark.parametrize("shrinkage", [None, 0.01, 0.5])
@pytest.mark.parametrize("method", ["lda", "qda", "mixture"])
def test_the_probabilities_are_those_of_whole_covariances(method, shrinkage):
    (samples, labels), (test, _) = table(40), table(30, seed=1)
    groups = [samples[labels == each] for each in range(3)]
    pooled = sum((len(rows) - 1) * np.cov(rows.T) for rows in groups) / 37
    amount, logs = shrinkage or WIDTH / (WIDTH + 37), []
    for rows in groups:
        borrowed = 1 if method == "lda" else 0 if shrinkage else WIDTH / (WIDTH + len(rows) - 1)
        covariance = amount * np.diag(np.diag(pooled)) + borrowed * (1 - amount) * pooled
        covariance += (1 - borrowed) * (1 - amount) * np.cov(rows.T)
        density = multivariate_normal(rows.mean(axis=0), covariance)
        logs.append(density.logpdf(test) + np.log(len(rows)))
    document = fit(samples, labels, method, shrinkage=shrinkage)
    assert document["likelihood"]["type"] == "low_rank"
    assert len(document["likelihood"]["factors"]) == 37
    assert probabilities_of(document, test) == pytest.approx(softmax(logs, axis=0).T, abs=1e-7)


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_a_constant_column_changes_nothing_and_one_without_spread_decides(method):
    (samples, labels), (test, _) = table(40), table(30, seed=1)
    expected = probabilities_of(fit(samples, labels, method), test)
    document = fit(np.column_stack([samples, np.full(40, 0.1)]), labels, method)
    found = probabilities_of(document, np.column_stack([test, np.full(30, 7)]))
    assert found == pytest.approx(expected, abs=1e-8)
    document, wanted = fit(np.column_stack([samples, labels]), labels, method), [2, 1, 0] * 10
    assert Classifier(document).classify(np.column_stack([test, wanted])).labels == wanted


@pytest.mark.parametrize("method", ["lda", "qda", "mixture"])
def test_one_row_of_each_class(method):
    samples, labels = table(3)
    assert Classifier(fit(samples, labels, method)).classify(samples).labels == [0, 1, 2]


def test_a_shared_covariance_has_the_planes_of_the_whole_one():
    document = fit(*table(40), "lda")
    parts = document["likelihood"]
    factors = np.array(parts["factors"])
    covariance = np.diag(parts["variances"]) + factors.T @ factors
    whole = {"type": "gaussian", "means": parts["means"], "covariance": covariance}
    scorers = (
        (model := Classifier(each)).document.compile(model.encoder, model.classes)
        for each in (document, document | {"likelihood": whole})
    )
    assert np.allclose(*(scorer.plane(0, 2) for scorer in scorers))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"variances": [1, 0]}, "above 0"),
        ({"variances": [1, 1e-20]}, "lost in rounding"),
        ({"factors": [[1e200, 1]]}, "lost in rounding"),
        ({"factors": [[1, 2, 3]]}, "factors × encoded columns"),
        ({"scales": [[1]]}, "classes × factors"),
        ({"scales": [[1], [-1]]}, "negative"),
    ],
)
def test_a_faulty_likelihood_is_refused(change, message):
    good = {"means": [[0, 0], [1, 1]], "variances": [1, 1], "factors": [[1, 2]]}
    likelihood = {"type": "low_rank"} | good | change
    with pytest.raises(InvalidError, match=message):
        Classifier({"kind": "bayes", "classes": ["a", "b"], "likelihood": likelihood})


@pytest.mark.parametrize("method", ["lda", "qda", "mixture"])
@pytest.mark.parametrize("rows", [40, 400])
def test_too_much_factoring_is_refused_before_any_is_done(method, rows, monkeypatch):
    monkeypatch.delattr(moments, "_is_regular")
    monkeypatch.delattr(np.linalg, "eigh")
    samples, labels = table(rows)
    limits, options = Limits(work=10**6), parse_fit_options({"method": method})
    with pytest.raises(LimitError, match="naive_bayes"):
        train(*read_training_data(as_table(samples), labels, options, limits), limits)


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_it_is_stored_and_served_whole(method, http, send):
    (samples, labels), (test, _) = table(40), table(5, seed=1)
    body = {"samples": samples.tolist(), "labels": labels.tolist(), "method": method, "folds": 2}
    assert send(f"wide-{method}/fit", body)["report"]["rows"] == 40
    request = {"samples": test.tolist(), "include": ["probabilities", "reasons", "explanation"]}
    answer = send(f"wide-{method}/classify", request)
    expected = probabilities_of(fit(samples, labels, method), test)
    assert np.array(answer["probabilities"]) == pytest.approx(expected, abs=1e-6)
    assert all(answer["reasons"])
    assert http.get(f"/models/wide-{method}/boundaries").is_success == (method == "lda")


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_an_explanation_has_the_log_densities(method):
    document, (test, _) = fit(*table(40), method, scale=False), table(3, seed=1)
    parts = document["likelihood"]
    factors, scales = np.array(parts["factors"]), parts.get("scales", np.ones((3, 37)))
    covariances = [np.diag(parts["variances"]) + factors.T * row @ factors for row in scales]
    expected = [
        multivariate_normal(*each).logpdf(test)
        for each in zip(parts["means"], covariances, strict=True)
    ]
    rows = Classifier(document).classify(test, include=["explanation"]).explanation
    assert np.allclose([row["log_likelihoods"] for row in rows], np.transpose(expected), 1e-10)
