"""The kind `trees`: boosted trees, forests and single decision trees."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from decisor.engine.result import Label
from decisor.engine.scorer import Scorer
from decisor.errors import excerpt
from decisor.features.encoder import Encoder
from decisor.fields import (
    Labels,
    Number,
    Schema,
    Vector,
    bounded_list,
    check_distribution,
    check_each,
    check_shape,
    refuse,
)
from decisor.limits import Limits
from decisor.models.document import CLASSES, ModelDocument
from decisor.models.trees.inputs import Input, inputs_of
from decisor.models.trees.tree import Position, Tree
from decisor.table import Floats

_LARGEST_SCORE = 1e100  # no sum of such numbers overflows
_MOST_NODES = 2**31 - 1  # the compiled loops index with 32 bits
_EXAMPLE: dict[str, Any] = {
    "kind": "trees",
    "classes": ["stay", "leave"],
    "features": ["months", {"name": "plan", "categories": ["free", "paid"]}],
    "link": "logistic",
    "trees": [
        {
            "feature": [0, 1],
            "threshold": [6, 0],
            "left": [1, -1],
            "right": [-3, -2],
            "missing": "LL",
            "categories": [[0]],
            "leaves": [1.5, -0.25, -2],
            "adds_to": "leave",
        }
    ],
}


class MissingRange(Schema):
    """Numbers that stand for a missing value, such as -999."""

    feature: Position = Field(description="The position of a numeric feature.")
    low: Number
    high: Number


class IntegerCodes(Schema):
    """A numeric feature whose whole part is the position of a category."""

    feature: Position = Field(description="The position of a numeric feature.")
    count: Annotated[Position, Field(ge=1)] = Field(
        description="Splits list codes below this. Any other number goes right."
    )


class Trees(ModelDocument):
    """Each tree leads a sample to a leaf. The class with the highest total over the leaves wins."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    kind: Literal["trees"]
    classes: Labels = Field(description=CLASSES)
    combine: Literal["sum", "average"] = Field(
        "sum",
        description="`sum`: leaves hold scores, as in boosting. `average`: each leaf holds a "
        "probability for each class, as in a forest.",
    )
    link: Literal["logistic"] | None = Field(
        None, description="Gives probabilities under `sum`: the softmax of the scores."
    )
    base: Vector | None = Field(None, description="Each class's score before any tree is added.")
    unknown_categories: Literal["undecided", "right"] = Field(
        "undecided", description="With `right`, a category that is not listed goes right."
    )
    treat_as_missing: Annotated[list[MissingRange], bounded_list("features")] | None = Field(
        None, description="For some features, values from `low` to `high` count as missing."
    )
    integer_codes: Annotated[list[IntegerCodes], bounded_list("features")] | None = Field(
        None, description="The numeric features that are split by sets of codes."
    )
    trees: Annotated[
        list[Tree], Field(min_length=1, fail_fast=True), bounded_list("terms", "trees")
    ]

    @property
    def has_probabilities(self) -> bool:
        return self.link is not None or self.combine == "average"

    @property
    def has_distance(self) -> bool:
        return False

    @property
    def has_curves(self) -> bool:
        """Whether the model is additive: a sum of trees that test one or two features each."""
        is_small = (len(set(tree.feature.tolist())) <= 2 for tree in self.trees)
        return self.combine == "sum" and all(is_small)

    def settings(self) -> dict[str, Any]:
        return {
            "combine": self.combine,
            "link": self.link,
            "tree_count": len(self.trees),
            "has_curves": self.has_curves,
        }

    def columns(self) -> int:
        return 1 + max(int(tree.feature.max(initial=0)) for tree in self.trees)

    def inputs(self, encoder: Encoder) -> list[Input]:
        return inputs_of(encoder, {each.feature: each.count for each in self.integer_codes or ()})

    def split_ranges(self, encoder: Encoder) -> Floats:
        """(3 × features) the range and the median of each number's thresholds; else NaN."""
        ranges = np.full((3, len(encoder.features)), np.nan)
        tested = np.concatenate([tree.feature for tree in self.trees])
        thresholds = np.concatenate([tree.threshold for tree in self.trees])
        inputs, order = self.inputs(encoder), np.argsort(tested, kind="stable")
        ends = np.cumsum(np.bincount(tested, minlength=len(inputs)))
        for each, own in zip(inputs, np.split(thresholds[order], ends[:-1]), strict=True):
            if each.coded or not each.is_whole_feature(encoder):
                continue
            if each.categories:
                ranges[:, each.feature] = 0, len(each.categories) - 1, 0
            elif len(own := own[abs(own) < _LARGEST_SCORE]):
                low, high, middle = own.min(), own.max(), float(f"{np.median(own):.7g}")
                margin = max(abs(low) / 2, 1) if low == high else 0
                ranges[:, each.feature] = low - margin, high + margin, middle
        return ranges

    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        if len(encoder.sparse_columns):
            refuse("Trees cannot split on sparse features, such as hashed text.", "features")
        if encoder.standardises:
            detail = "Trees compare values in your own units: remove every `center` and `scale`."
            refuse(detail, "features")
        for name in ("link", "base"):
            if self.combine == "average" and getattr(self, name) is not None:
                refuse("This applies only if `combine` is `sum`: remove it.", name)
        if self.base is not None:
            check_shape(self.base, (len(classes),), "one for each class", "base")
            check_each(abs(self.base) <= _LARGEST_SCORE, "This is too large to add up.", "base")
        inputs = self.inputs(encoder)
        _check_numeric(self.integer_codes or (), inputs, "integer_codes")
        _check_numeric(self.treat_as_missing or (), inputs, "treat_as_missing")
        for at, span in enumerate(self.treat_as_missing or ()):
            if span.low > span.high:
                refuse("`low` must not be above `high`.", "treat_as_missing", at, "low")

        counts = np.array([len(each.categories) for each in inputs], np.int32)
        known, size = {(type(label), label) for label in classes}, 0
        for at, tree in enumerate(self.trees):
            tree.check_structure(counts, "trees", at)
            if tree.adds_to is not None and (type(tree.adds_to), tree.adds_to) not in known:
                refuse(f"{excerpt(tree.adds_to)} is not a class.", "trees", at, "adds_to")
            self._check_leaves(tree, len(classes), at)
            # A split on categories is compiled to a bit for each of them.
            size += 4 * len(tree.feature) + tree.leaves.size + int(counts[tree.feature].sum()) // 8
            limits.check("cells", size, "numbers in the trees", "Use fewer or smaller trees")
        if size > _MOST_NODES:
            refuse(f"The trees may hold {_MOST_NODES:,} numbers at most.", "trees")

    def _check_leaves(self, tree: Tree, classes: int, at: int) -> None:
        leaves, path = tree.leaves, ("trees", at, "leaves")
        if tree.adds_to is None:
            meaning = "a row for each leaf and a column for each class, unless you set `adds_to`"
            check_shape(leaves, (len(leaves), classes), meaning, *path)
        elif self.combine == "average":
            detail = "Under `average` a leaf holds every class's probability: remove this."
            refuse(detail, "trees", at, "adds_to")
        else:
            check_shape(leaves, (len(leaves),), "with `adds_to`, one for each leaf", *path)
        if self.combine == "average":
            check_distribution(leaves, *path)
        else:
            check_each(abs(leaves) <= _LARGEST_SCORE, "This is too large to add up.", *path)

    def compile(self, encoder: Encoder, classes: Sequence[Label]) -> Scorer:
        from decisor.models.trees.scorer import TreeScorer  # imports numba

        return TreeScorer(
            self.trees,
            self.inputs(encoder),
            classes,
            base=np.zeros(len(classes)) if self.base is None else self.base,
            link="shares" if self.combine == "average" else "softmax" if self.link else None,
            missing_ranges={s.feature: (s.low, s.high) for s in self.treat_as_missing or ()},
            takes_unknown=self.unknown_categories == "right",
        )


def _check_numeric(
    entries: Sequence[MissingRange | IntegerCodes], inputs: list[Input], field: str
) -> None:
    numeric = {at for at, each in enumerate(inputs) if not each.coded}
    for at, entry in enumerate(entries):
        if entry.feature not in numeric:
            refuse("Give the position of a numeric feature, and each once.", field, at, "feature")
        numeric.remove(entry.feature)
