"""Reads the text that LightGBM's `save_model` writes."""

import json
import re

import numpy as np

from decisor.errors import excerpt
from decisor.models.conversion.steps import json_cell
from decisor.models.conversion.symbolic import refusal
from decisor.models.trees.importing.foreign import ForeignModel, ForeignTree
from decisor.table import Cell, Floats

_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small as 0
_LINKS = {
    "binary": "logistic",
    "cross_entropy": "logistic",
    "multiclass": "logistic",
    "multiclassova": None,  # a sigmoid for each class, and these do not sum to 1
}
# The bits of `decision_type`, and the ways to treat missing values that its next two bits name.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NAN_IS_ZERO, _ZERO_IS_MISSING, _NAN_IS_MISSING = range(3)


def _snap_to_zero(values: Floats) -> Floats:
    return np.where(abs(values) <= _ZERO, 0.0, values)


def read_lightgbm(text: str) -> ForeignModel:
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    if not end:
        raise ValueError("it ends before the line 'end of trees'")
    header, *blocks = map(_settings, body.split("\nTree="))
    objective, *parameters = header.get("objective", "custom").split()
    if objective not in _LINKS:
        hint = f"These can: {', '.join(_LINKS)}."
        raise refusal(f"A LightGBM model with the objective {excerpt(objective)}", hint)
    if any(block.get("is_linear", "0") != "0" for block in blocks):
        raise refusal("A LightGBM model with linear_tree", "Fit it without.")

    outputs = int(header["num_tree_per_iteration"])
    if outputs < 1 or not blocks or len(blocks) % outputs:
        raise ValueError("its trees do not make whole iterations")
    scale = float(dict(each.split(":") for each in parameters).get("sigmoid", 1))
    if "average_output" in header:  # the mode `rf`
        scale /= len(blocks) // outputs
    trees, columns_by_way = [], [set[int]() for _ in range(3)]
    for at, block in enumerate(blocks):
        trees.append(_tree(block, at % outputs if outputs > 1 else 1, scale, columns_by_way))
    if columns_by_way[_ZERO_IS_MISSING] & columns_by_way[_NAN_IS_MISSING]:
        raise refusal("A LightGBM model that was trained both with and without zero_as_missing")

    names = header["feature_names"].split(" ")
    unnamed = names == [f"Column_{at}" for at in range(len(names))]
    return ForeignModel(
        trees,
        classes=max(2, outputs),
        width=len(names),
        fields={"link": _LINKS[objective]},
        cast=_snap_to_zero,
        names=None if unnamed else names,
        missing_ranges=dict.fromkeys(columns_by_way[_ZERO_IS_MISSING], (-_ZERO, _ZERO)),
        categories=_frame_categories(header, tail),
        unknown_is_missing=True,
    )


def _settings(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _tree(
    block: dict[str, str], target: int, scale: float, columns_by_way: list[set[int]]
) -> ForeignTree:
    """Also notes, in `columns_by_way`, how its splits treat each column's missing values."""
    column, kind, left, right = (
        np.array(block[name].split(), np.intp)
        for name in ("split_feature", "decision_type", "left_child", "right_child")
    )
    threshold, leaves = (np.array(block[n].split(), float) for n in ("threshold", "leaf_value"))
    if not len(column) == len(kind) == len(left) == len(right) == len(threshold):
        raise ValueError("a tree's lists differ in length")
    categorical, way = kind & _CATEGORICAL > 0, kind >> 2 & 3
    for each, columns in enumerate(columns_by_way):
        columns.update(column[(way == each) & ~categorical].tolist())
    missing_left = np.where(way == _NAN_IS_ZERO, threshold >= 0, kind & _DEFAULT_LEFT > 0)

    sets = {}
    if categorical.any():
        bounds = 32 * np.array(block["cat_boundaries"].split(), np.intp)
        words = np.array(block["cat_threshold"].split(), "<u4")
        bits = np.unpackbits(words.view(np.uint8), bitorder="little")
        splits = np.flatnonzero(categorical)
        if (np.diff(bounds) < 0).any() or len(set(threshold[splits])) < len(splits):
            raise ValueError("a tree's sets of categories overlap")
        for split in splits.tolist():
            at = int(threshold[split])
            sets[split] = np.flatnonzero(bits[bounds[at] : bounds[at + 1]]).tolist()
    missing_left &= ~categorical
    return ForeignTree(column, threshold, left, right, missing_left, sets, leaves * scale, target)


def _frame_categories(header: dict[str, str], tail: str) -> dict[int, list[Cell]]:
    """The file lists the categories of a data frame's columns, but not which columns those were."""
    listed = re.search(r"^pandas_categorical:(.*)", tail, re.MULTILINE)
    categories = (json.loads(listed[1]) if listed else None) or []
    if not categories:
        return {}
    declared = re.search(r"^\[categorical_feature: ([\d,]*)\]", tail, re.MULTILINE)
    if declared and declared[1]:
        columns = sorted(map(int, declared[1].split(",")))
    else:  # a number is described as [low:high], and a constant as "none"
        described = header["feature_infos"].split(" ")
        columns = [at for at, each in enumerate(described) if each[0] != "[" and each != "none"]
    if len(columns) != len(categories):
        raise refusal(
            "A LightGBM model whose categorical features are not exactly its `category` columns",
            "Its file does not say which categories belong to which feature. Make every "
            "categorical feature an unordered `category` column, or give codes for them all.",
        )
    return {at: list(map(json_cell, cells)) for at, cells in zip(columns, categories, strict=True)}
