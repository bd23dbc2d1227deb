"""Fitted tree estimators, alone or at the end of a pipeline, as the fields of a document."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from decisor.limits import NO_LIMITS
from decisor.models.conversion.steps import class_name, json_cell
from decisor.models.conversion.symbolic import refusal
from decisor.models.trees.importing.assembly import assemble
from decisor.models.trees.importing.foreign import (
    ForeignModel,
    ForeignTree,
    as_float32,
    from_nodes,
    unchanged,
)
from decisor.models.trees.importing.lightgbm_text import read_lightgbm
from decisor.models.trees.importing.preprocessing import Column, gives_sparse, trace
from decisor.models.trees.importing.thresholds import preimage
from decisor.models.trees.importing.xgboost_json import read_xgboost
from decisor.table import Floats


def convert(
    steps: Sequence[Any], estimator: Any, names: list[str] | None, width: int
) -> dict[str, Any]:
    """`names` and `width` describe the pipeline's input."""
    model = READERS[class_name(estimator)](estimator, gives_sparse(steps))
    if not steps and model.width == width and class_name(estimator).startswith("lightgbm"):
        names = model.names  # LGBMClassifier makes names up for an array's columns
    columns = [Column(source) for source in range(width)]
    # A histogram booster encodes its categorical features with a transformer of its own.
    for step in (*steps, getattr(estimator, "_preprocessor", None)):
        columns = trace(step, columns)
    return assemble(model, list(map(json_cell, estimator.classes_)), columns, names, width)


def _tree(estimator: Any, values: Floats, target: int | None = None) -> ForeignTree:
    tree = estimator.tree_
    children = tree.children_left, tree.children_right
    return from_nodes(
        children, tree.feature, tree.threshold, tree.missing_go_to_left, values, target
    )


def _model(estimator: Any, trees: list[ForeignTree], **fields: Any) -> ForeignModel:
    return ForeignModel(
        trees,
        classes=len(estimator.classes_),
        width=estimator.n_features_in_,
        fields=fields,
        cast=as_float32,
        takes_missing=estimator.__sklearn_tags__().input_tags.allow_nan,
    )


def _forest(estimator: Any, _: bool) -> ForeignModel:
    members = getattr(estimator, "estimators_", [estimator])
    trees = [_tree(member, member.tree_.value[:, 0]) for member in members]
    return _model(estimator, trees, combine="average")


def _boosted(estimator: Any, trees: list[ForeignTree], start: Floats) -> ForeignModel:
    """With two classes there is one score, which is the second class's."""
    base = start.ravel().tolist()
    return _model(estimator, trees, link="logistic", base=base if len(base) > 1 else [0.0, *base])


def _gradient_boosting(estimator: Any, _: bool) -> ForeignModel:
    if estimator.init not in (None, "zero"):
        raise refusal("GradientBoostingClassifier with an estimator as its init")
    scale = 2.0 if estimator.loss == "exponential" else 1.0  # its score is half the log odds
    rate = scale * estimator.learning_rate
    trees = [
        _tree(member, rate * member.tree_.value[:, 0, 0], at if len(stage) > 1 else 1)
        for stage in estimator.estimators_
        for at, member in enumerate(stage)
    ]
    start = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))
    return _boosted(estimator, trees, scale * start)


def _histogram_tree(predictor: Any, target: int) -> ForeignTree:
    nodes = predictor.nodes
    words = predictor.raw_left_cat_bitsets.astype("<u4")
    bits = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
    return from_nodes(
        (np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp)), nodes["right"]),
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"],
        target,
        {
            node: np.flatnonzero(bits[nodes["bitset_idx"][node]]).tolist()
            for node in np.flatnonzero(nodes["is_categorical"]).tolist()
        },
    )


def _histogram_boosting(estimator: Any, _: bool) -> ForeignModel:
    trees = [
        _histogram_tree(predictor, at if len(stage) > 1 else 1)
        for stage in estimator._predictors
        for at, predictor in enumerate(stage)
    ]
    model = _boosted(estimator, trees, estimator._baseline_prediction)
    model.cast = unchanged  # it compares in float64
    return model


def _lightgbm(estimator: Any, sparse: bool) -> ForeignModel:
    model = read_lightgbm(estimator.booster_.model_to_string())
    if sparse:
        model.cast = unchanged  # it reads tiny numbers as 0 only in dense rows
    return model


def _xgboost(estimator: Any, sparse: bool) -> ForeignModel:
    if callable(estimator.objective):
        raise refusal("XGBClassifier with a custom objective")
    model = read_xgboost(estimator.get_booster().save_raw("json").decode(), NO_LIMITS)
    span = (0.0, 0.0) if sparse else None  # XGBoost takes what a sparse matrix omits as missing
    if estimator.missing is not None and not np.isnan(mark := np.float32(estimator.missing)):
        if sparse and mark:
            raise refusal("XGBClassifier with `missing` set, behind a step with sparse output,")
        span = preimage([as_float32], float(mark), float(mark))
    if span:
        model.missing_ranges = dict.fromkeys(range(model.width), span)
    return model


# Each is given the estimator, and whether its input is a sparse matrix.
READERS: dict[str, Callable[[Any, bool], ForeignModel]] = {
    "DecisionTreeClassifier": _forest,
    "ExtraTreeClassifier": _forest,
    "RandomForestClassifier": _forest,
    "ExtraTreesClassifier": _forest,
    "GradientBoostingClassifier": _gradient_boosting,
    "HistGradientBoostingClassifier": _histogram_boosting,
    "lightgbm.sklearn.LGBMClassifier": _lightgbm,
    "xgboost.sklearn.XGBClassifier": _xgboost,
    "xgboost.sklearn.XGBRFClassifier": _xgboost,
}
