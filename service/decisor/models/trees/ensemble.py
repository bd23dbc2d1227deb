"""A document's trees joined into the few flat arrays that the compiled loops read."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from decisor.engine.result import Label
from decisor.models.trees.inputs import Input
from decisor.models.trees.loops import COLUMN, ENTRY, SPLIT, TREE, Array
from decisor.models.trees.shape import tree_depths
from decisor.models.trees.tree import Tree
from decisor.table import Indices

EXTRA_CODES = 2  # an unknown category and a missing value come before the categories


class Ensemble:
    """See `loops` for the meaning of `columns`, `splits`, `sets`, `trees` and `entries`."""

    def __init__(
        self,
        trees: Sequence[Tree],
        inputs: Sequence[Input],
        classes: Sequence[Label],
        missing_ranges: Mapping[int, tuple[float, float]],
    ):
        self.split_counts = np.array([len(tree.feature) for tree in trees])
        self.first_splits: Indices = np.cumsum(self.split_counts) - self.split_counts
        tested = np.concatenate([tree.feature for tree in trees])
        letters = "".join(tree.missing or "-" * len(tree.feature) for tree in trees)
        missing = np.frombuffer(letters.encode(), np.uint8)
        self.missing_right = missing == ord("R")
        self.required = set(_present(tested[missing == ord("-")]))  # inputs that need a value
        self.used = sorted(_present(tested), key=lambda at: bool(inputs[at].categories))

        self.columns = np.zeros(len(self.used), COLUMN)
        for column, at in enumerate(self.used):
            low, high = missing_ranges.get(at, (np.inf, -np.inf))
            _, _, place, coded, categories = inputs[at]
            self.columns[column] = place, coded, 0 if coded else len(categories), low, high
        self.numeric = sum(not inputs[at].categories for at in self.used)
        column_of = np.zeros(len(inputs), np.uint32)
        column_of[self.used] = np.arange(len(self.used))

        self.splits = np.empty(len(tested), SPLIT)
        self.splits["column"] = column_of[tested]
        self.splits["threshold"] = np.concatenate([tree.threshold for tree in trees])
        self.trees = np.zeros(len(trees), TREE)
        self._link(trees, {label: at for at, label in enumerate(classes)})
        self.depths = tree_depths(self.splits["branches"], self.trees["root"])
        set_bytes = [-(-(len(each.categories) + EXTRA_CODES) // 8) for each in inputs]
        self.set_bytes = np.array(set_bytes, np.intp)[self.used]  # by column
        self.sets = self._sets(trees)

    def _link(self, trees: Sequence[Tree], class_of: Mapping[Label, int]) -> None:
        """Lay the leaves out as entries, and point each branch at its split or first entry."""
        branches, parts, first_entry = self.splits["branches"], [], 0
        for at, (tree, first) in enumerate(zip(trees, self.first_splits.tolist(), strict=True)):
            target = -1 if tree.adds_to is None else class_of[tree.adds_to]
            entries = _entries(tree.leaves, target)
            width = entries.shape[1]
            for side, children in enumerate((tree.left, tree.right)):
                leaves = ~(first_entry + ~children * width)
                branches[first : first + len(children), side] = np.where(
                    children < 0, leaves, children + first
                )
            root = first if len(tree.feature) else ~first_entry
            self.trees[at] = root, width, 0, 0, 0, False, target
            parts.append(entries.view(np.uint8).ravel())
            first_entry += entries.size
        branches[:, 2] = np.where(self.missing_right, branches[:, 1], branches[:, 0])
        self.entries = np.concatenate(parts).view(ENTRY)

    def _sets(self, trees: Sequence[Tree]) -> Array:
        """For each split on categories, a bit for each code: 1 if it goes right."""
        coded = self.splits["column"] >= self.numeric
        sizes = self.set_bytes[self.splits["column"][coded]]
        starts = np.cumsum(sizes) - sizes
        self.splits["threshold"][coded] = starts
        members = [each for tree in trees for each in tree.categories or ()]
        codes = np.fromiter(chain.from_iterable(members), np.intp) + EXTRA_CODES
        owners = starts.repeat([len(each) for each in members])
        left = np.concatenate([8 * owners + codes, 8 * starts[~self.missing_right[coded]] + 1])
        sets = np.full(sizes.sum(), 255, np.uint8)
        np.bitwise_and.at(sets, left >> 3, ~(1 << (left & 7)).astype(np.uint8))
        return sets


def _present(positions: Array) -> list[int]:
    present: list[int] = np.flatnonzero(np.bincount(positions)).tolist()
    return present


def _entries(leaves: Array, target: int) -> Array:
    """(leaves × entries). Most leaves of a forest are pure, so zeros are left out."""
    if target >= 0:
        entries: Array = np.empty((len(leaves), 1), ENTRY)
        entries["value"], entries["target"] = leaves[:, None], target
        return entries
    width = max(1, np.count_nonzero(leaves, axis=1).max())
    targets = np.argsort(leaves == 0, axis=1, kind="stable")[:, :width]
    entries = np.empty(targets.shape, ENTRY)
    entries["value"], entries["target"] = np.take_along_axis(leaves, targets, 1), targets
    return entries
