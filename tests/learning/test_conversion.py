import json
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
    RidgeClassifier,
    RidgeClassifierCV,
    SGDClassifier,
)
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC, NuSVC

from decisor import Classifier, from_sklearn
from decisor.errors import InvalidError

ESTIMATORS = {
    "logistic": lambda: LogisticRegression(),
    "logistic, no intercept": lambda: LogisticRegression(fit_intercept=False),
    "linear svc": lambda: LinearSVC(),
    "svc": lambda: SVC(kernel="linear", max_iter=2000),
    "nu svc": lambda: NuSVC(kernel="linear", nu=0.3),
    "sgd": lambda: SGDClassifier(random_state=0),
    "ridge": lambda: RidgeClassifier(),
    "ridge cv": lambda: RidgeClassifierCV(),
    "perceptron": lambda: Perceptron(),
    "lda": lambda: LinearDiscriminantAnalysis(),
    "lda, shrunk": lambda: LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3),
    "qda": lambda: QuadraticDiscriminantAnalysis(reg_param=0.1),
    "gaussian nb": lambda: GaussianNB(),
    "bernoulli nb": lambda: BernoulliNB(),
    "bernoulli nb, threshold": lambda: BernoulliNB(binarize=0.437),
    "centroid": lambda: NearestCentroid(),
    "centroid, priors": lambda: NearestCentroid(priors="empirical", shrink_threshold=0.1),
}
NEIGHBOURS = {
    "knn": lambda: KNeighborsClassifier(4),
    "knn, manhattan": lambda: KNeighborsClassifier(3, p=1),
    "knn, weighted": lambda: KNeighborsClassifier(weights="distance"),
    "knn, cosine": lambda: KNeighborsClassifier(metric="cosine"),
    "centroid, manhattan": lambda: NearestCentroid(metric="manhattan"),
}
SCALERS = {
    "alone": list,
    "standard": lambda: [StandardScaler()],
    "two scalers": lambda: [RobustScaler(), "passthrough", MinMaxScaler((-1, 2))],
    "max abs": lambda: [StandardScaler(with_std=False), MaxAbsScaler()],
}


@cache
def split(load=datasets.load_wine):
    samples, labels = load(return_X_y=True)
    return samples[::2], labels[::2], samples[1::2]


@pytest.fixture(scope="module")
def mixed():
    """Wine as a data frame with text columns and gaps, in training and test halves."""
    wine = datasets.load_wine(as_frame=True)
    frame = wine.data.iloc[:, [0, 1, 6]].copy()
    frame["shade"] = pd.qcut(wine.data.hue, 3, labels=["pale", "red", "deep"]).astype(object)
    frame["sweet"] = np.where(wine.data.ash > 2.35, "yes", "no")
    frame["unused"] = "x"
    frame.iloc[::7, 0] = frame.iloc[::9, 3] = np.nan
    return frame[::2], wine.target_names[wine.target][::2], frame[1::2]


def check(estimator, train, labels, test):
    with warnings.catch_warnings(action="ignore"):
        expected = estimator.fit(train, labels).predict(test).tolist()
    model = Classifier(json.loads(json.dumps(from_sklearn(estimator), allow_nan=False)))
    assert model.classify(test).labels == expected
    if model.has_probabilities and hasattr(estimator, "predict_proba"):
        found = model.classify(test, include=["probabilities"]).probabilities
        assert found == pytest.approx(estimator.predict_proba(test), abs=1e-5)
    return model


@pytest.mark.parametrize("steps", SCALERS.values(), ids=SCALERS)
@pytest.mark.parametrize("name", ESTIMATORS | NEIGHBOURS)
def test_behind_scalers(name, steps):
    make = (ESTIMATORS | NEIGHBOURS)[name]
    check(make_pipeline(*steps(), make()) if steps() else make(), *split())


@pytest.mark.parametrize("name", ESTIMATORS | NEIGHBOURS)
def test_two_classes(name):
    make = (ESTIMATORS | NEIGHBOURS)[name]
    train, labels, test = split(datasets.load_breast_cancer)
    assert check(make_pipeline(StandardScaler(), make()), train, labels == 1, test).classes == [
        False,
        True,
    ]


@pytest.mark.parametrize("before", [True, False])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_behind_polynomial_features(name, before):
    train, labels, test = split()
    steps = [StandardScaler(), PolynomialFeatures(2)]
    if not before:
        steps = [PolynomialFeatures(3, interaction_only=True, include_bias=False), StandardScaler()]
    check(make_pipeline(*steps, ESTIMATORS[name]()), train[:, :3], labels, test[:, :3])


def columns(encoder, *numeric):
    return make_column_transformer(
        (encoder, ["sweet", "shade"]),
        (make_pipeline(SimpleImputer(), *numeric), make_column_selector(dtype_include="number")),
        sparse_threshold=0,
    )


ENCODERS = {
    "gaps as a category": lambda: OneHotEncoder(),
    "filled": lambda: make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()),
    "constant fill": lambda: make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder()),
}


@pytest.mark.parametrize("encoder", ENCODERS.values(), ids=ENCODERS)
@pytest.mark.parametrize("name", ESTIMATORS | NEIGHBOURS)
def test_data_frames(name, encoder, mixed):
    estimator = (ESTIMATORS | NEIGHBOURS)[name]()
    model = check(make_pipeline(columns(encoder(), StandardScaler()), estimator), *mixed)
    assert model.features == ["alcohol", "malic_acid", "flavanoids", "shade", "sweet"]


@pytest.mark.parametrize("options", [{"drop": "first"}, {"max_categories": 3, "drop": "if_binary"}])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_reshaped_one_hot_columns(name, options, mixed):
    steps = columns(OneHotEncoder(**options), PolynomialFeatures(2)), StandardScaler()
    check(make_pipeline(*steps, ESTIMATORS[name]()), *mixed)


def test_knn_behind_a_dropped_category(mixed):
    steps = columns(OneHotEncoder(drop="first"), StandardScaler())
    check(make_pipeline(steps, KNeighborsClassifier()), *mixed)


@pytest.mark.parametrize("make", [MultinomialNB, ComplementNB, BernoulliNB])
@pytest.mark.parametrize("steps", [[], [MinMaxScaler], [MaxAbsScaler]])
def test_counts(make, steps):
    check(make_pipeline(*(step() for step in steps), make()), *split(datasets.load_digits))


def test_categorical_naive_bayes(mixed):
    check(CategoricalNB(min_categories=17), *split(datasets.load_digits))
    encoded = make_column_transformer((OneHotEncoder(sparse_output=False), ["shade", "sweet"]))
    check(make_pipeline(encoded, CategoricalNB()), *mixed)


def test_an_imputer_after_a_scaler_and_an_empty_column():
    train, labels, test = (part.copy() for part in split())
    train[::5, 2] = test[::3, 2] = train[:, 4] = np.nan
    pipeline = make_pipeline(StandardScaler(), SimpleImputer(strategy="median"), GaussianNB())
    with warnings.catch_warnings(action="ignore"):
        assert len(check(pipeline, train, labels, test).features) == 13


def test_less_common_forms():
    train, labels, test = split()
    inner = Pipeline([("model", LogisticRegressionCV(Cs=2, cv=2))])
    check(Pipeline([("scale", StandardScaler()), ("rest", inner)]), train, labels * 1.0, test)
    check(make_pipeline(StandardScaler(), SGDClassifier("log_loss")), train, labels > 0, test)
    untied = train + np.random.default_rng(0).normal(scale=1e-3, size=train.shape)
    check(KNeighborsClassifier(metric="chebyshev"), untied, labels, test)
    sparse = SGDClassifier(random_state=0).fit(train, labels).sparsify()
    assert Classifier(from_sklearn(sparse)).classify(test).labels == sparse.predict(test).tolist()


class Custom(LogisticRegression):
    pass


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (make_pipeline(PolynomialFeatures(), SVC()), "PolynomialFeatures"),
        (Custom(), "Custom"),
        (SVC(kernel="poly"), "kernel"),
        (make_pipeline(PCA(2), GaussianNB()), "PCA"),
        (make_pipeline(Normalizer(), GaussianNB()), "Normalizer"),
        (make_pipeline(MinMaxScaler(clip=True), GaussianNB()), "clip"),
        (make_pipeline(SimpleImputer(add_indicator=True), GaussianNB()), "add_indicator"),
        (make_pipeline(SimpleImputer(missing_values=0), GaussianNB()), "missing_values"),
        (make_pipeline(PolynomialFeatures(), KNeighborsClassifier()), "PolynomialFeatures"),
        (KNeighborsClassifier(p=3), "metric"),
        (KNeighborsClassifier(weights=np.exp), "weights"),
    ],
)
def test_anything_else_is_refused_by_name(estimator, named):
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(*split()[:2])
    with pytest.raises(InvalidError, match=named):
        from_sklearn(estimator)


def test_unfitted_and_multi_output_estimators_are_refused():
    train, labels, _ = split()
    several = np.column_stack([labels == 0, labels == 1])
    with pytest.raises(InvalidError, match="not fitted"):
        from_sklearn(make_pipeline(StandardScaler(), GaussianNB()))
    with pytest.raises(InvalidError, match="multi-output"):
        from_sklearn(KNeighborsClassifier().fit(train, several))
    with pytest.raises(InvalidError, match="multi-label"):
        from_sklearn(RidgeClassifier().fit(train, several))
