"""from_sklearn on awkward pipelines, against their own predictions."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

from decisor import Classifier, from_sklearn
from decisor.errors import InvalidError

pytestmark = pytest.mark.filterwarnings("ignore")


def table(seed=0, offset=0.0, missing=np.nan):
    """Two numbers, a category with missing values, and a column of large numbers to drop."""
    random = np.random.default_rng(seed)
    labels = random.choice(3, 240, p=[0.5, 0.3, 0.2])
    numbers = random.normal(size=(240, 2)) + np.array([[0, 0], [2, 0], [0, 2]])[labels] + offset
    shades = np.array(["red", "tan", missing], object)[(labels + (random.random(240) < 0.3)) % 3]
    frame = pd.DataFrame(numbers, columns=["a", "b"]).assign(shade=pd.Series(shades, dtype=object))
    return frame.assign(id=1e9 * random.uniform(1, 2, 240)), labels


def converted(pipeline):
    return Classifier(json.loads(json.dumps(from_sklearn(pipeline), allow_nan=False)))


def agrees(pipeline, samples, labels):
    expected = pipeline.fit(samples[:120], labels[:120]).predict(samples[120:]).tolist()
    assert len(set(expected)) > 1
    rows = samples[120:]
    reordered = rows.iloc[:, ::-1] if isinstance(rows, pd.DataFrame) else rows
    return converted(pipeline).classify(reordered).labels == expected


def shade(*steps):
    encoded = make_column_transformer((make_pipeline(*steps), ["shade"]), sparse_threshold=0)
    return make_pipeline(encoded, LogisticRegression())


def test_a_nested_passthrough_keeps_the_column_names():
    frame, labels = table()
    steps = make_pipeline("passthrough", StandardScaler()), LogisticRegression()
    assert agrees(make_pipeline(*steps), frame[["a", "b"]], labels)


@pytest.mark.parametrize("categories", [[None, "red", "tan"], ["tan", None, "red"]])
def test_a_missing_category_in_any_place(categories):
    assert agrees(shade(OneHotEncoder(categories=[categories])), *table(missing=None))


@pytest.mark.parametrize(("red", "tan"), [("(missing)", "?"), (-1.0, 4.0)])
def test_the_stand_in_for_a_missing_category_is_no_real_one(red, tan):
    frame, labels = table()
    frame["shade"] = frame["shade"].map({"red": red, "tan": tan})
    assert agrees(shade(OneHotEncoder()), frame, labels)


def test_an_imputer_that_leaves_none_alone_is_refused():
    frame, labels = table(missing=None)
    with pytest.raises(InvalidError, match=r"'shade'.*SimpleImputer"):
        from_sklearn(shade(SimpleImputer(strategy="constant"), OneHotEncoder()).fit(frame, labels))
    imputer = SimpleImputer(strategy="constant", missing_values=None)
    assert agrees(shade(imputer, OneHotEncoder()), frame, labels)


@pytest.mark.parametrize(("red", "tan"), [(0.5, 1.5), (True, False)])
def test_categories_that_a_document_cannot_hold_are_refused(red, tan):
    frame, labels = table()
    frame["shade"] = frame["shade"].map({"red": red, "tan": tan})
    with pytest.raises(InvalidError, match="OneHotEncoder on column 'shade'"):
        from_sklearn(shade(OneHotEncoder()).fit(frame, labels))


@pytest.mark.parametrize(
    "estimator",
    [
        NearestCentroid(),
        NearestCentroid(metric="manhattan"),
        KNeighborsClassifier(),
        KNeighborsClassifier(weights="distance"),
        KNeighborsClassifier(metric="cosine"),
        KNeighborsClassifier(metric="chebyshev"),
    ],
    ids=str,
)
def test_a_dropped_column_without_a_name_is_not_measured(estimator):
    frame, labels = table()
    pipeline = make_pipeline(make_column_transformer(("passthrough", [2, 0])), estimator)
    assert agrees(pipeline, frame[["a", "id", "b"]].to_numpy(), labels)


@pytest.mark.parametrize(
    "steps",
    [
        [make_column_transformer(("passthrough", [0, 1])), GaussianNB()],
        [make_column_transformer(("passthrough", [0, 1])), QuadraticDiscriminantAnalysis()],
        [PolynomialFeatures(), StandardScaler(), GaussianNB()],
        [PolynomialFeatures(), StandardScaler(), PolynomialFeatures(), RidgeClassifier()],
        [
            make_column_transformer(
                ("passthrough", [0]),
                (make_pipeline(StandardScaler(), PolynomialFeatures()), [0, 1]),
            ),
            LinearDiscriminantAnalysis(),
        ],
    ],
)
def test_multiplied_out_steps_keep_their_digits(steps):
    frame, labels = table(offset=1e9)
    assert agrees(make_pipeline(*steps), frame[["a", "b", "id"]].to_numpy(), labels)


def test_centroids_with_priors_far_from_zero():
    """scikit-learn's own distances lose their digits there, so the reference is moved to zero."""
    frame, labels = table(offset=1e9)
    far = frame[["a", "b"]].to_numpy()
    model, moved = (NearestCentroid(priors="empirical").fit(x, labels) for x in (far, far - 1e9))
    assert converted(model).classify(far).labels == moved.predict(far - 1e9).tolist()


def test_what_cannot_keep_its_digits_is_refused():
    frame, labels = table(offset=1e9)
    pipeline = make_pipeline(PolynomialFeatures((2, 2)), StandardScaler(), GaussianNB())
    with pytest.raises(InvalidError, match=r"Gaussian.*far from zero"):
        from_sklearn(pipeline.fit(frame[["a", "b"]], labels))


def random_pipeline(random, names, missing):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    def scaler():
        return pick(StandardScaler(), RobustScaler(), MinMaxScaler(), "passthrough")

    numeric = [SimpleImputer(), scaler(), pick(PolynomialFeatures(), "passthrough"), scaler()]
    imputer = SimpleImputer(
        strategy=pick("constant", "most_frequent"), missing_values=pick(missing, missing, np.nan)
    )
    encoder = OneHotEncoder(drop=pick(None, None, "first"))
    branches = [
        (make_pipeline(*numeric), pick(names[:2], names[1::-1])),
        (make_pipeline(pick(imputer, "passthrough"), encoder), [names[2]]),
        pick(("drop", [names[3]]), (make_pipeline(SimpleImputer(), scaler()), [names[0]])),
    ]
    columns = make_column_transformer(
        *(branches[at] for at in random.permutation(3)), sparse_threshold=0
    )
    estimator = pick(
        LogisticRegression(),
        RidgeClassifier(),
        LinearDiscriminantAnalysis(),
        GaussianNB(),
        BernoulliNB(binarize=0.37),
        NearestCentroid(metric="manhattan"),
        KNeighborsClassifier(algorithm="kd_tree", weights=pick("uniform", "distance")),
    )
    return make_pipeline(pick(columns, make_pipeline("passthrough", columns)), estimator)


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 600), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_a_random_pipeline_gives_its_own_labels_or_is_refused(seeds):
    compared = 0
    for seed in seeds:
        random = np.random.default_rng(seed)
        missing, named = (None, np.nan)[random.integers(2)], random.random() < 0.6
        frame, labels = table(seed, 1e9 * random.integers(2), missing)
        frame.loc[::11, "a"] = np.nan
        pipeline = random_pipeline(random, list(frame) if named else [0, 1, 2, 3], missing)
        as_input = pd.DataFrame.copy if named else pd.DataFrame.to_numpy
        with warnings.catch_warnings(action="ignore"):
            pipeline.fit(as_input(frame[:120]), labels[:120])
        try:
            model = converted(pipeline)
        except InvalidError as error:
            assert error.code == "unsupported_estimator", (seed, error)  # noqa: PT017
            continue
        rows = frame[120:]
        result = model.classify(rows.iloc[:, ::-1] if named else as_input(rows))
        found = np.array(result.labels)
        # Near 1e9 the pipeline rounds too, so only the labels that survive a nudge are compared.
        expected, *nudged = (
            pipeline.predict(as_input(rows.assign(a=rows.a + by, b=rows.b + by / 2)))
            for by in (0, 1e-4, -1e-4)
        )
        stable = (expected == nudged).all(axis=0)
        if (
            frame.a.max() > 1e8
            and model.document.kind == "linear"
            and not model.encoder.center.any()
        ):
            stable &= result.reason_codes == 0  # with no scaler, nothing shows where to centre
        assert found[stable].tolist() == expected[stable].tolist(), (seed, pipeline)
        compared += stable.mean()
    assert compared > 0.6 * len(seeds)
