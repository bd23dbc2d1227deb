"""One tree of a `trees` document, and the checks that make it safe for the compiled loops."""

from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from decisor.engine.result import Label
from decisor.fields import Path, Positions, Schema, check_each, native, refuse, typed_array
from decisor.table import Floats


def _label(value: object) -> object:
    if not isinstance(label := native(value), str | int):
        raise ValueError("Expected one of the classes")
    return label


Position = Annotated[int, Field(strict=True, ge=0, lt=2**31)]


class Tree(Schema):
    """Splits are numbered from 0, the root. The first five fields hold an entry for each split."""

    feature: Positions = Field(description="The position in `features` of what each split tests.")
    threshold: Annotated[Floats, typed_array(np.float64, 1)] = Field(
        description="A value up to and including this goes left. Unused for categorical features."
    )
    left: Positions = Field(
        description="The number of a later split, or a leaf: -1 is the first, -2 the second."
    )
    right: Positions = Field(description="As `left`.")
    missing: Annotated[str, Field(strict=True, pattern="^[LR-]*$")] | None = Field(
        None,
        description="A letter for each split: `L` or `R` sends a missing value left or right, and "
        "`-` (the default) makes the feature required.",
    )
    categories: Annotated[list[list[Position]], Field(fail_fast=True)] | None = Field(
        None,
        description="For each split on a categorical feature, in order, the positions of the "
        "categories that go left.",
    )
    leaves: Annotated[Floats, typed_array(np.float64, 1, 2)] = Field(
        description="A number for each leaf if there is `adds_to`, or else a row with a number for "
        "each class. Branches may share a leaf."
    )
    adds_to: Annotated[Label, BeforeValidator(_label)] | None = Field(
        None, description="The one class whose score this tree adds to."
    )

    def check_structure(self, category_counts: Positions, *path: Path) -> None:
        """Refuse anything but a tree. `category_counts` has 0 for each numeric input."""
        splits = len(self.feature)
        for name in ("threshold", "left", "right", "missing"):
            if (entries := getattr(self, name)) is not None and len(entries) != splits:
                detail = f"Expected {splits} entries, as in `feature`, not {len(entries)}."
                refuse(detail, *path, name)
        if not len(self.leaves):
            refuse("A tree needs at least one leaf.", *path, "leaves")
        inputs, leaves = len(category_counts), len(self.leaves)
        in_range = (self.feature >= 0) & (self.feature < inputs)
        check_each(in_range, f"Give a feature's position, 0 to {inputs - 1}.", *path, "feature")

        own = np.arange(splits)
        beyond = f"There is no such split or leaf: use -{leaves} to {splits - 1}."
        cycle = "A branch must lead to a leaf or to a later split, so that there is no cycle."
        for name, children in (("left", self.left), ("right", self.right)):
            check_each((children >= -leaves) & (children < splits), beyond, *path, name)
            check_each((children < 0) | (children > own), cycle, *path, name)
        children = np.concatenate([self.left, self.right])
        parents = np.bincount(children[children >= 0], minlength=splits)
        detail = "Exactly one branch must lead to each split but the root."
        check_each(parents == (own > 0), detail, *path, "feature")

        counts = category_counts[self.feature]
        counts, sets = counts[counts > 0].tolist(), self.categories or []
        if len(sets) != len(counts):
            detail = f"Expected a list for each of the {len(counts)} splits on categorical features"
            refuse(f"{detail}, not {len(sets)}.", *path, "categories")
        for at, (members, count) in enumerate(zip(sets, counts, strict=True)):
            if max(members, default=0) >= count:
                refuse(f"Give positions of categories, 0 to {count - 1}.", *path, "categories", at)
