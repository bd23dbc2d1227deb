"""The method `kernel`, its basis, and scikit-learn's RBF SVC."""

from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, make_moons
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import decisor
from decisor import Classifier
from decisor.classify_options import parse_options
from decisor.engine.scorer import Block, Requested
from decisor.errors import InvalidError
from decisor.limits import RequestContext
from decisor.models.linear import kernel_ridge
from decisor.table import as_table
from tests.support.memory import traced

MATERN = Matern(length_scale=3**0.5, nu=1.5)  # scikit-learn's name for (1 + r) · exp(-r)


def model(centers, weights, **basis):
    basis = {"type": "matern", "centers": centers, **basis}
    return {"kind": "linear", "classes": list("abc"), "basis": basis, "weights": weights}


def exact_terms(basis, row):
    def exactly(numbers):
        return np.vectorize(Decimal, otypes=[object])(numbers)

    point, transform = exactly(np.clip(row, *basis["clip"])), exactly(basis["transform"])
    point = point * transform[0] if len(transform) == 1 else point @ transform
    distances = [((point - center) ** 2).sum().sqrt() for center in exactly(basis["centers"])]
    return np.array([(1 + r) * (-r).exp() for r in distances])


@pytest.mark.parametrize("seed", range(12))
def test_the_error_bounds_cover_exact_arithmetic(seed):
    random = np.random.default_rng(seed)
    offset, size = 10.0 ** random.integers(0, 7), 10.0 ** random.integers(-3, 2)
    transform = random.normal(size=(4 if seed % 2 else 1, 4))
    rows = offset + size * random.normal(size=(12, 4))
    centers = rows[:6] @ transform if seed % 2 else rows[:6] * transform
    clip = offset + size * np.array([[-1.5] * 4, [2.0] * 4])
    document = model(centers, random.normal(size=(3, 7)), transform=transform, clip=clip)
    classifier = Classifier(document)
    basis = classifier.document.basis.compile(classifier.encoder)
    terms, errors = basis.bounded(rows)
    estimate = basis.estimate(Block(rows, np.inf), Requested())
    with localcontext(prec=60):
        exact = np.array([exact_terms(document["basis"], row) for row in rows]).astype(float)
    assert (abs(terms - exact) <= errors).all()
    assert (np.linalg.norm(estimate.terms - exact, axis=1) <= estimate.error[:, 0]).all()
    assert errors.max() < 1e-13 * offset * 100


def test_a_row_halfway_between_two_centres_is_a_tie():
    weights = [[1, 0, 0], [0, 1, 0], [0, 0, -1]]
    result = Classifier(model([[0.1], [0.7]], weights)).classify([[0.39], [0.4], [0.41]])
    assert result.labels == ["a", None, "b"]


@pytest.mark.parametrize(
    ("basis", "place"),
    [
        ({"transform": [[1, 0], [0, 1], [1, 1]]}, "/basis/transform"),
        ({"clip": [[0, 0]]}, "/basis/clip"),
        ({"clip": [[0, 0], [1, -1]]}, "/basis/clip/1/1"),
    ],
)
def test_a_malformed_basis_is_refused(basis, place):
    with pytest.raises(InvalidError) as caught:
        Classifier(model([[0, 0]], [[1, 0]] * 3, **basis))
    assert caught.value.errors[0]["pointer"] == place


def test_the_solver_agrees_with_scikit_learn_and_with_leaving_rows_out():
    random = np.random.default_rng(0)
    points, targets = random.normal(size=(40, 3)), random.normal(size=(40, 2))
    ridge = KernelRidge(alpha=0.1, kernel="precomputed")
    solution = kernel_ridge.solve_with_left_out(kernel_ridge.kernel(points, points), targets, 0.1)
    np.testing.assert_allclose(solution.weights, ridge.fit(MATERN(points), targets).dual_coef_)
    left_out = ridge.fit(MATERN(points[1:]), targets[1:]).predict(MATERN(points[:1], points[1:]))
    np.testing.assert_allclose(solution.left_out[:1], left_out)


def test_long_tables_are_solved_without_holding_the_kernel_matrix():
    points, labels = make_moons(6000, noise=0.25, random_state=0)
    targets = labels[:, None] - 0.5
    with traced() as memory:
        weights = kernel_ridge.solve(points, targets, 0.1)
    assert memory.peak < 25_000 * len(points)  # the matrix would take 48,000 bytes a row
    residuals = MATERN(points[:300], points) @ weights + 0.1 * weights[:300] - targets[:300]
    assert abs(residuals).mean() < 0.01


def test_the_metric_finds_the_columns_that_matter():
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 20))
    y = (x[:, 0] * x[:, 1] > 0).astype(int)

    def accuracy(**options):
        document = decisor.fit(x[:500], y[:500], "kernel", **options)
        return (Classifier(document).classify(x[500:]).indices == y[500:]).mean()

    assert accuracy() > accuracy(learn_metric=False) + 0.1


def test_a_sample_of_centres_keeps_a_rare_class(caplog):
    x, y = make_moons(2000, noise=0.1, random_state=0)
    x[:5], y[:5] = x[:5] / 10 + 2, 2
    document = decisor.fit(x, y, "kernel", centers=200)
    assert 200 <= len(document["basis"]["centers"]) < 210
    assert "of the 2,000 rows" in caplog.text
    assert Classifier(document).classify(x[:5]).labels == [2] * 5


def test_a_key_that_only_classifies_sees_no_centre():
    classifier = Classifier(decisor.fit(*make_moons(50, noise=0.1, random_state=0), "kernel"))
    options, context = (
        parse_options({"include": "explanation"}),
        RequestContext(sees_training_data=False),
    )
    (explanation,) = classifier.run(as_table([[0, 0]]), options, context).explanation
    assert explanation["terms"] == ["kernel", "1"]
    with pytest.raises(InvalidError, match="no equations"):
        classifier.boundaries()


@pytest.mark.parametrize("classes", [2, 10])
def test_an_rbf_svc_gives_its_own_labels_even_where_votes_are_tied(classes):
    x, y = load_digits(n_class=classes, return_X_y=True)
    svc = make_pipeline(StandardScaler(), SVC(C=10, gamma=0.003)).fit(x[:300], y[:300])
    rows = np.vstack([x, (x + np.roll(x, 1, axis=0) + np.roll(x, 2, axis=0)) / 3])
    result = Classifier(decisor.from_sklearn(svc)).classify(rows)
    assert result.labels == svc.predict(rows).tolist()
    assert classes == 2 or result.reason_codes.any()  # some rows win no more pairs than a rival


@pytest.mark.parametrize("drop", [None, "first"])
def test_an_rbf_svc_behind_one_hot_columns(drop):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": random.normal(size=200), "plan": random.choice(list("pqr"), 200)})
    labels = (table["size"] > 0) ^ (table["plan"] == "q")
    steps = (StandardScaler(), ["size"]), (OneHotEncoder(drop=drop), ["plan"])
    svc = make_pipeline(make_column_transformer(*steps), SVC()).fit(table, labels)
    result = Classifier(decisor.from_sklearn(svc)).classify(table, include="scores")
    np.testing.assert_allclose(result.scores[:, 1], svc.decision_function(table), atol=1e-9)


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_a_temperature_divides_the_log_likelihoods(method):
    x, y = make_moons(60, noise=0.3, random_state=0)
    document = decisor.fit(x, y, method, priors=[0.2, 0.8])

    def evidence(**fields):
        p = Classifier(document | fields).classify(x, include="probabilities").probabilities
        return np.log(p[:, 0] / p[:, 1] * 4)

    np.testing.assert_allclose(evidence(temperature=2.5), evidence() / 2.5, atol=1e-9)
