"""Restates a library's splits as tests on the user's features, and assembles the document."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from decisor.errors import InvalidError, excerpt
from decisor.models.conversion.steps import json_cell
from decisor.models.conversion.symbolic import refusal
from decisor.models.trees.importing.foreign import ForeignModel, ForeignTree, Increasing
from decisor.models.trees.importing.preprocessing import Column, Encoding
from decisor.models.trees.importing.thresholds import last_at_most, preimage
from decisor.table import Cell, Floats

_LEFT, _RIGHT, _REQUIRED = b"LR-"


def assemble(
    model: ForeignModel,
    classes: Sequence[Cell],
    columns: Sequence[Column],
    names: Sequence[str] | None,
    width: int,
) -> dict[str, Any]:
    """`columns` are the model's, made from `width` features."""
    columns = list(columns)
    for at, categories in model.categories.items():
        columns[at] = _coded(columns[at], categories, model.unknown_is_missing)
    assembler = _Assembler(model, columns, names, width)
    encodings = [column.encoding for column in columns if column.encoding]
    takes_unknown = bool(encodings) and all(each.takes_unknown for each in encodings)
    trees = assembler.trees(classes)
    fields = {
        "kind": "trees",
        "classes": list(classes),
        "features": _with_booleans(assembler.features, trees) if names else assembler.features,
        **model.fields,
        "unknown_categories": "right" if takes_unknown else None,
        "treat_as_missing": assembler.missing_ranges,
        "integer_codes": assembler.integer_codes,
        "trees": trees,
    }
    return {name: value for name, value in fields.items() if value}


def _with_booleans(features: list[Any], trees: list[dict[str, Any]]) -> list[Any]:
    """A library does not record which columns of a data frame held true and false.

    So any number whose thresholds all lie from 0 to 1 takes them.
    """
    tested, thresholds = (
        np.concatenate([t[key] for t in trees]) for key in ("feature", "threshold")
    )
    is_finite = abs(thresholds) < 1e299  # larger ones only part missing values from the rest
    others = set(tested[is_finite & ((thresholds < 0) | (thresholds > 1))].tolist())
    marked = []
    for at, feature in enumerate(features):
        fields = {"name": feature} if isinstance(feature, str) else feature
        is_other = at in others or "categories" in fields
        marked.append(feature if is_other else fields | {"booleans": True})
    return marked


def _coded(column: Column, categories: list[Cell], unknown_is_missing: bool) -> Column:
    if not column.is_raw or column.fill is not None:
        raise refusal("A `category` column that a step changes before the trees see it")
    values = np.append(np.arange(float(len(categories))), [np.nan, np.nan])
    return replace(column, encoding=Encoding(categories, values, True, unknown_is_missing))


class _Assembler:
    def __init__(
        self, model: ForeignModel, columns: list[Column], names: Sequence[str] | None, width: int
    ):
        self._model, self._columns = model, columns
        self._names = names or [f"x{at + 1}" for at in range(width)]
        self._code_counts: dict[int, int] = defaultdict(int)  # by column
        self._compared: set[int] = set()  # the columns that meet a threshold
        for tree in model.trees:
            for split, codes in tree.sets.items():
                column = tree.column.item(split)
                self._code_counts[column] = max(self._code_counts[column], max([0, *codes]) + 1)
            self._compared.update(np.delete(tree.column, list(tree.sets)).tolist())
        if not all(0 <= at < len(columns) for at in self._compared | set(self._code_counts)):
            raise ValueError("a split tests a feature that it does not have")

        by_source = defaultdict(list)
        for at, each in enumerate(columns):
            by_source[each.source].append(at)
        self.features: list[str | dict[str, Any]] = []
        self.missing_ranges: list[dict[str, Any]] = []
        self.integer_codes: list[dict[str, Any]] = []
        self._feature_of = np.zeros(len(columns), np.int32)
        self._imputed = np.full(len(columns), np.nan)  # for columns whose feature has no `fill`
        # Columns that a pipeline drops are left out, unless only their position identifies them.
        for source in sorted(by_source) if names else range(width):
            self._add_feature(self._names[source], by_source[source])

    def _add_feature(self, name: str, own: list[int]) -> None:
        """`own` are the positions of the columns that are made from it."""
        position, columns = len(self.features), [self._columns[at] for at in own]
        self._feature_of[own] = position
        encodings = [column.encoding and column.encoding.categories for column in columns]
        if any(each != encodings[0] for each in encodings):
            raise _conflict(name)
        fills = {None if column.fill is None else json_cell(column.fill) for column in columns}
        fill = fills.pop() if len(fills) == 1 else None
        if encodings and (categories := encodings[0]):
            filled = {"fill": fill} if fill in categories else {}
            self.features.append({"name": name, "categories": categories, **filled})
            return
        if isinstance(fill, bool):
            fill = int(fill)
        self.features.append(name if fill is None else {"name": name, "fill": fill})
        if fill is None:
            self._imputed[own] = [column.missing for column in columns]

        imputed = not np.isnan(self._imputed[own]).all()
        tested = [at for at in own if at in self._compared or at in self._code_counts]
        ranges = {self._missing_range(at) for at in tested} or {None}
        if len(ranges) > 1 or (imputed and ranges != {None}):
            raise _conflict(name)
        if span := ranges.pop():
            self.missing_ranges.append({"feature": position, "low": span[0], "high": span[1]})
        if counts := [self._code_counts[at] for at in own if at in self._code_counts]:
            if imputed or self._compared.intersection(own) or any(c.steps for c in columns):
                raise _conflict(name)
            self.integer_codes.append({"feature": position, "count": max(counts)})

    def _missing_range(self, at: int) -> tuple[float, float] | None:
        span = self._model.missing_ranges.get(at)
        return span and preimage(self._columns[at].steps, *span)

    def trees(self, classes: Sequence[Cell]) -> list[dict[str, Any]]:
        trees = self._model.trees
        ends = np.cumsum([len(tree.column) for tree in trees])
        encoded = np.array([column.encoding is not None for column in self._columns])
        with np.errstate(over="ignore"):
            imputed = self._model.cast(self._imputed)
        documents = []
        for tree, thresholds in zip(trees, np.split(self._thresholds(), ends[:-1]), strict=True):
            sides = np.where(tree.missing_left, _LEFT, _RIGHT).astype(np.uint8)
            if not self._model.takes_missing:
                sides[:] = _REQUIRED
            filled = ~np.isnan(values := imputed[tree.column])
            sides[filled] = np.where(values <= tree.threshold, _LEFT, _RIGHT)[filled]
            left, right, sets = tree.left.astype(np.int32), tree.right.astype(np.int32), {}
            for split in np.flatnonzero(encoded[tree.column]).tolist():
                sets[split], sides[split], swap = self._category_split(tree, split)
                if swap:
                    left[split], right[split] = right[split], left[split]
            sets = tree.sets | sets
            thresholds[list(sets)] = 0
            document = {
                "feature": self._feature_of[tree.column],
                "threshold": thresholds,
                "left": left,
                "right": right,
                "missing": sides.tobytes().decode() if (sides != _REQUIRED).any() else None,
                "categories": [sets[split] for split in sorted(sets)] or None,
                "leaves": tree.leaves + 0.0,
                "adds_to": None if tree.target is None else classes[tree.target],
            }
            documents.append({key: value for key, value in document.items() if value is not None})
        return documents

    def _thresholds(self) -> Floats:
        """Those of all trees, in the user's units. Columns that share their steps go together."""
        trees = self._model.trees
        thresholds = np.concatenate([tree.threshold for tree in trees])
        groups: dict[tuple[Increasing, ...], int] = {}
        group_of = np.array([groups.setdefault(c.steps, len(groups)) for c in self._columns])
        group_of = group_of[np.concatenate([tree.column for tree in trees])]
        for steps, group in groups.items():
            if (own := group_of == group).any():
                thresholds[own] = last_at_most((*steps, self._model.cast), thresholds[own])
        return thresholds

    def _category_split(self, tree: ForeignTree, split: int) -> tuple[list[int], int, bool]:
        """The categories that go left, the side of a missing value, and whether the branches
        must change places so that an unknown category goes right."""
        model, column = self._model, tree.column.item(split)
        encoding = self._columns[column].encoding
        assert encoding is not None
        values = model.cast(encoding.values)
        if split in tree.sets:
            left = np.isin(np.trunc(values), tree.sets[split], kind="sort")
        else:
            left = values <= tree.threshold[split]
        low, high = model.missing_ranges.get(column, (np.inf, -np.inf))
        marked = (encoding.values >= low) & (encoding.values <= high)
        left[np.isnan(values) | marked] = tree.missing_left[split]
        swap = bool(left[-1]) and encoding.takes_unknown
        left ^= swap
        takes_missing = encoding.takes_missing and (model.takes_missing or not np.isnan(values[-2]))
        side = _REQUIRED if not takes_missing else _LEFT if left[-2] else _RIGHT
        return np.flatnonzero(left[:-2]).tolist(), side, swap


def _conflict(name: str) -> InvalidError:
    return refusal(f"A pipeline that fills or encodes column {excerpt(name)} in two ways")
