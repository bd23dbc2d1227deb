"""Reads the JSON that XGBoost's `save_model("model.json")` writes."""

import json
import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from decisor.errors import excerpt
from decisor.limits import Limits
from decisor.models.conversion.symbolic import refusal
from decisor.models.trees.importing.foreign import ForeignModel, ForeignTree, as_float32, from_nodes
from decisor.table import Cell

_LINKS = {
    "binary:logistic": "logistic",
    "reg:logistic": "logistic",
    "binary:hinge": None,
    "multi:softprob": "logistic",
    "multi:softmax": "logistic",
}


def read_xgboost(text: str, limits: Limits) -> ForeignModel:
    """After early stopping, only the trees up to the best iteration count, as in XGBClassifier."""
    learner = json.loads(text)["learner"]  # the file may hold NaN, which strict parsers refuse
    objective, settings = learner["objective"]["name"], learner["learner_model_param"]
    if objective not in _LINKS:
        hint = f"These can: {', '.join(_LINKS)}."
        raise refusal(f"An XGBoost model with the objective {excerpt(objective)}", hint)
    booster = learner["gradient_booster"]
    if booster["name"] not in ("gbtree", "dart"):
        raise refusal(f"An XGBoost model with the booster {excerpt(booster['name'])}")
    if int(settings.get("num_target", 1)) > 1:
        raise refusal("A multi-label XGBoost model")
    outputs = max(1, int(settings["num_class"]))
    limits.check("classes", outputs, "classes", "Use fewer")

    model = booster.get("gbtree", booster)["model"]
    count = len(model["trees"])
    if (best := learner.get("attributes", {}).get("best_iteration")) is not None:
        parallel = int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        ends = model.get("iteration_indptr") or range(0, count + 1, outputs * parallel)
        count = ends[int(best) + 1]
    weights = booster.get("weight_drop") or [1.0] * len(model["trees"])
    parts = list(zip(model["trees"], model["tree_info"], weights, strict=True))[:count]
    trees = [_tree(tree, target if outputs > 1 else 1, weight) for tree, target, weight in parts]

    base = as_float32(np.array(settings["base_score"].strip("[]").split(","), float))
    if outputs > 1:
        scores = np.broadcast_to(base, outputs).tolist()
    else:
        (start,) = base.tolist()
        scores = [0.0, math.log(start / (1 - start)) if _LINKS[objective] else start]
    encodings = model.get("cats", {}).get("enc", [])
    return ForeignModel(
        trees,
        classes=max(2, outputs),
        width=int(settings["num_feature"]),
        fields={"link": _LINKS[objective], "base": scores},
        cast=as_float32,
        names=learner.get("feature_names") or None,
        categories={at: _categories(each) for at, each in enumerate(encodings) if each["values"]},
    )


def _tree(tree: Mapping[str, Any], target: int, weight: float) -> ForeignTree:
    left, right = (np.array(tree[f"{side}_children"], np.intp) for side in ("left", "right"))
    conditions = np.array(tree["split_conditions"], np.float32)
    missing_left = np.array(tree["default_left"], np.bool_)
    values, width = conditions, int(tree["tree_param"].get("size_leaf_vector", 1))
    if width > 1:
        if "leaf_weights" not in tree:
            raise refusal("A multi_output_tree model of XGBoost before 3.2")
        rows = np.array(tree["leaf_weights"], np.float32).reshape(-1, width)
        if len(rows) * 2 < len(left):
            raise ValueError("a tree has fewer rows of weights than leaves")
        values = rows[np.where(left < 0, right, 0)]

    sets, end = {}, 0
    names = ("categories_nodes", "categories_segments", "categories_sizes")
    for node, start, size in zip(*(tree.get(name, ()) for name in names), strict=True):
        if start < end or size < 0:
            raise ValueError("a tree's sets of categories overlap")
        end = start + size
        if left[node] >= 0:  # XGBoost sends the listed categories right
            sets[node] = tree["categories"][start:end]
            left[node], right[node] = right[node], left[node]
            missing_left[node] = not missing_left[node]
    below = np.nextafter(conditions, np.float32(-np.inf))  # XGBoost tests `<`
    return from_nodes(
        (left, right),
        tree["split_indices"],
        below,
        missing_left,
        values.astype(np.float64) * float(weight),
        None if width > 1 else target,
        sets,
    )


def _categories(encoding: Mapping[str, Any]) -> list[Cell]:
    values = encoding["values"]
    if "offsets" not in encoding:
        return list(values)
    if not all(0 <= byte < 128 for byte in values):
        raise refusal(
            "An XGBoost model with categories that are not ASCII",
            "XGBoost cuts their names wrongly when it saves them. Fit it on codes, or behind an "
            "OrdinalEncoder.",
        )
    text, offsets = bytes(values).decode(), encoding["offsets"]
    if offsets != sorted(offsets):
        raise ValueError("the names of its categories overlap")
    return [text[start:end] for start, end in pairwise(offsets)]
