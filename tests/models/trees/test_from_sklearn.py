"""Each converted estimator against its own predictions, on rows at and beside its thresholds."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, early_stopping
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRFClassifier

import decisor
from decisor.errors import InvalidError
from tests.support.tree_data import NUMBERS, TEXTS, assert_same, at_thresholds, frame, numbers

pytestmark = pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names", "ignore:Found unknown categories"
)


def lightgbm(**settings):
    usual = {"n_estimators": 12, "min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1}
    return LGBMClassifier(**usual | settings, verbose=-1, n_jobs=1)


def xgboost(**settings):
    return XGBClassifier(**{"n_estimators": 12, "max_depth": 4} | settings, n_jobs=1)


def forest():
    return RandomForestClassifier(8, random_state=0)


def histogram(**settings):
    return HistGradientBoostingClassifier(max_iter=6, min_samples_leaf=5, **settings)


ON_NUMBERS = {
    "tree": lambda: DecisionTreeClassifier(random_state=0),
    "forest": forest,
    "weighted forest": lambda: RandomForestClassifier(
        8, max_depth=4, class_weight="balanced", random_state=0
    ),
    "extra trees": lambda: ExtraTreesClassifier(6, random_state=0),
    "histogram": histogram,
    "histogram with codes": lambda: histogram(categorical_features=[3]),
    "lightgbm": lightgbm,
    "lightgbm, zero as missing": lambda: lightgbm(zero_as_missing=True),
    "lightgbm, no missing values": lambda: lightgbm(use_missing=False),
    "lightgbm, dart": lambda: lightgbm(boosting_type="dart", skip_drop=0, sigmoid=0.7),
    "lightgbm, rf": lambda: lightgbm(boosting_type="rf", subsample=0.6, subsample_freq=1),
    "lightgbm, no split": lambda: lightgbm(min_child_samples=10_000),
    "xgboost": xgboost,
    "xgboost, base score": lambda: xgboost(base_score=0.2),
    "xgboost, 0 as missing": lambda: xgboost(missing=0),
    "xgboost, dart": lambda: xgboost(booster="dart", rate_drop=0.3),
    "xgboost, pruned": lambda: xgboost(tree_method="exact", gamma=3),
    "xgboost, vector leaves": lambda: xgboost(multi_strategy="multi_output_tree"),
    "xgboost, codes": lambda: xgboost(enable_categorical=True, feature_types=list("qqqc")),
    "xgboost, forest": lambda: XGBRFClassifier(n_estimators=5, n_jobs=1),
    "scaled forest": lambda: make_pipeline(StandardScaler(), MinMaxScaler(clip=True), forest()),
    "scaled lightgbm": lambda: make_pipeline(RobustScaler(), lightgbm(zero_as_missing=True)),
    "filled after scaling": lambda: make_pipeline(MaxAbsScaler(), SimpleImputer(), xgboost()),
    "marked and selected": lambda: make_pipeline(
        SimpleImputer(add_indicator=True), SelectKBest(k=5), forest()
    ),
    "gradient boosting": lambda: make_pipeline(
        SimpleImputer(), GradientBoostingClassifier(n_estimators=8)
    ),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ON_NUMBERS)
def test_numbers(name, classes):
    x, labels = numbers(classes)
    estimator = ON_NUMBERS[name]().fit(x, labels)
    model = decisor.from_sklearn(estimator)
    assert_same(model, estimator, at_thresholds(model, x))


def columns(encoder, numeric="passthrough", **settings):
    return make_column_transformer((encoder, TEXTS), (numeric, NUMBERS), **settings)


def filled(step):
    return make_pipeline(SimpleImputer(strategy="most_frequent"), step)


IGNORING = {"handle_unknown": "ignore"}
PIPELINES = {
    "one-hot": lambda: (columns(OneHotEncoder(**IGNORING), sparse_threshold=0), forest()),
    "one-hot, filled": lambda: (
        columns(filled(OneHotEncoder(drop="first", **IGNORING)), filled(StandardScaler())),
        GradientBoostingClassifier(n_estimators=8, loss="exponential"),
    ),
    "one-hot, infrequent": lambda: (
        columns(OneHotEncoder(max_categories=4, handle_unknown="infrequent_if_exist")),
        lightgbm(),
    ),
    "sparse into xgboost": lambda: (
        columns(OneHotEncoder(**IGNORING), filled(RobustScaler()), sparse_threshold=1),
        xgboost(),
    ),
    "sparse into lightgbm": lambda: (
        columns(OneHotEncoder(**IGNORING), sparse_threshold=1),
        lightgbm(),
    ),
    "ordinal": lambda: (
        columns(OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
        StandardScaler(),
        histogram(),
    ),
    "ordinal as categories": lambda: (
        columns(OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)),
        xgboost(enable_categorical=True, feature_types=list("ccqqq")),
    ),
    "target": lambda: (columns(TargetEncoder()), forest()),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipelines_with_missing_values_and_unknown_categories(name):
    table, labels = frame()
    estimator = make_pipeline(*PIPELINES[name]()).fit(table.assign(dropped="text"), labels)
    model = decisor.from_sklearn(estimator)
    rows = at_thresholds(model, table)
    rows.loc[::7, "town"] = "elsewhere"
    assert_same(model, estimator, rows.assign(dropped="other"))


@pytest.mark.parametrize("make", [histogram, lightgbm, lambda: xgboost(enable_categorical=True)])
def test_category_columns(make):
    table, labels = frame()
    kinds = dict.fromkeys(TEXTS, "category")
    estimator = make().fit(table.astype(kinds), labels)
    model = decisor.from_sklearn(estimator)
    rows = at_thresholds(model, table)
    unknown = rows.assign(town="elsewhere")
    if isinstance(estimator, XGBClassifier):  # which refuses them too
        undecided = decisor.Classifier(model).classify(unknown[:1]).undecided
        assert undecided[0]["reason"] == "unknown_category"
    else:
        rows = pd.concat([rows, unknown])
    assert_same(model, estimator, rows.astype(kinds))


def test_lightgbm_on_integer_codes():
    x, labels = numbers(3)
    estimator = lightgbm().fit(x, labels, categorical_feature=[3])
    model = decisor.from_sklearn(estimator)
    rows = at_thresholds(model, x)
    rows[::3, 3] = np.resize([-1, -0.5, 2.5, 40, 1e6], len(rows[::3]))
    assert model["integer_codes"][0]["feature"] == 3
    assert_same(model, estimator, rows)


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_trees_after_the_best_iteration_are_left_out():
    x, labels = numbers(3)
    held = {"eval_set": [(x[300:], labels[300:])]}
    stop = early_stopping(3, verbose=False)
    for estimator in (
        lightgbm(n_estimators=90, learning_rate=0.6).fit(
            x[:300], labels[:300], callbacks=[stop], **held
        ),
        xgboost(n_estimators=90, early_stopping_rounds=3).fit(
            x[:300], labels[:300], verbose=False, **held
        ),
    ):
        model = decisor.from_sklearn(estimator)
        assert len(model["trees"]) < 3 * 80
        assert_same(model, estimator, x)


@pytest.mark.parametrize("make", [forest, lightgbm, xgboost, LogisticRegression])
def test_a_column_of_booleans_is_read_from_records_too(make):
    x = np.random.default_rng(0).normal(size=(200, 2))
    table = pd.DataFrame({"age": 40 + 9 * x[:, 0], "insured": x[:, 1] > 0, "unused": False})
    estimator = make().fit(table, (x.sum(axis=1) > 0).astype(int))
    model, records = decisor.Classifier(decisor.from_sklearn(estimator)), table.to_dict("records")
    for rows in records, [row | {"insured": str(row["insured"])} for row in records]:
        assert model.classify(rows).labels == estimator.predict(table).tolist()
    with pytest.raises(InvalidError, match="'maybe' is not a number, true or false"):
        model.classify([records[0], records[1] | {"insured": "maybe"}])


def test_none_that_an_imputer_leaves_alone_is_not_filled():
    towns = np.array([["a"], ["a"], ["b"], [None], [np.nan]] * 9, object)
    steps = SimpleImputer(strategy="constant", fill_value="a"), OneHotEncoder(), forest()
    with pytest.raises(InvalidError, match="tells None from NaN"):
        decisor.from_sklearn(make_pipeline(*steps).fit(towns, [0, 0, 0, 1, 0] * 9))


def test_an_estimator_that_refuses_missing_values_leaves_them_undecided():
    estimator = GradientBoostingClassifier(n_estimators=2).fit([[0], [1]], ["a", "b"])
    result = decisor.Classifier(decisor.from_sklearn(estimator)).classify([[None], [1]])
    assert (result.labels, result.undecided[0]["reason"]) == ([None, "b"], "missing_value")


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: lightgbm(linear_tree=True), "linear_tree"),
        (lambda: XGBClassifier(booster="gblinear", n_estimators=2), "gblinear"),
        (lambda: xgboost(objective="binary:logitraw"), "logitraw"),
        (lambda: GradientBoostingClassifier(n_estimators=2, init=DummyClassifier()), "init"),
        (lambda: make_pipeline(PCA(2), forest()), "PCA"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(make, named):
    x, labels = numbers(2)
    with pytest.raises(InvalidError, match=named) as caught:
        decisor.from_sklearn(make().fit(np.nan_to_num(x), labels))
    assert caught.value.code == "unsupported_estimator"


@pytest.mark.parametrize("estimator", [LGBMClassifier(verbose=-1), XGBClassifier()])
def test_a_booster_is_sent_to_the_importer_of_files(estimator):
    estimator.set_params(n_estimators=1, n_jobs=1).fit(np.eye(4), [0, 1, 0, 1])
    booster = getattr(estimator, "booster_", None) or estimator.get_booster()
    with pytest.raises(decisor.DecisorError, match="from_model_file"):
        decisor.from_sklearn(booster)
