"""Explains a row by the trees that did most to put its best class ahead of the next."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from decisor.engine.notation import number
from decisor.engine.result import Label
from decisor.models.trees.ensemble import Ensemble
from decisor.models.trees.inputs import Input
from decisor.models.trees.tree import Tree
from decisor.table import Floats, Indices
from decisor.table.cells import spelling

_RULES = 5
_NAMED_CATEGORIES = 12
_BLOCK_ENTRIES = 2**15  # numbers in the leaves that are looked at together


class Explainer:
    def __init__(
        self,
        trees: Sequence[Tree],
        inputs: Sequence[Input],
        classes: Sequence[Label],
        ensemble: Ensemble,
    ):
        self._trees, self._inputs, self._classes, self._ensemble = trees, inputs, classes, ensemble
        self._is_coded = np.array([bool(each.categories) for each in inputs])
        self._roots = ensemble.trees["root"].copy()
        self._entry_counts = counts = ensemble.trees["entries"].astype(np.intp)
        self._entry_starts, self._entry_places = counts.cumsum() - counts, np.arange(counts.sum())
        conditions = min(len(ensemble.used), int(ensemble.depths.max()))
        self.row_bytes = 60 + min(_RULES, len(trees)) * (60 + 100 * conditions)
        # As `Scorer.work` counts it. A rule's way is found in Python, from its tree's arrays.
        rule = 400_000 + 400 * ensemble.split_counts.max() + 60_000 * ensemble.depths.max()
        entries = int(ensemble.trees["entries"].sum())
        self.row_work = min(_RULES, len(trees)) * int(rule) + 1000 * entries

    def explain(
        self, last_branches: Indices, scores: Floats, sees_training_data: bool
    ) -> list[dict[str, Any]]:
        """`last_branches` is (N × trees), as the compiled loop of that name gives it.

        Thresholds and categories are training data. Without them, a condition is only a name.
        """
        # Many rows reach the same leaves.
        conditions = cache(self._conditions if sees_training_data else self._tested_names)
        explanations, step = [], 1 + _BLOCK_ENTRIES // len(self._entry_places)
        for start in range(0, len(scores), step):
            last = last_branches[start : start + step]
            leaders = np.argsort(-scores[start : start + step], kind="stable")[:, :2]
            leads = self._leads(last, leaders[:, :1], leaders[:, 1:])
            trees = np.argsort(-leads, kind="stable")[:, :_RULES]
            last, leads = np.take_along_axis(last, trees, 1), np.take_along_axis(leads, trees, 1)
            for (best, second), *columns in zip(
                leaders.tolist(), trees.tolist(), last.tolist(), leads.tolist(), strict=True
            ):
                rules = [
                    {"tree": at, "conditions": [*conditions(at, branch)], "lead": lead}
                    for at, branch, lead in zip(*columns, strict=True)
                ]
                between = [self._classes[best], self._classes[second]]
                explanations.append({"between": between, "rules": rules})
        return explanations

    def _leads(self, last: Indices, best: Indices, second: Indices) -> Floats:
        """(N × trees): what each leaf adds to the best class, less what it adds to the second."""
        ensemble = self._ensemble
        branches = np.tile(self._roots, (len(last), 1))
        has_splits = last >= 0
        branches[has_splits] = ensemble.splits["branches"][np.divmod(last[has_splits], 3)]
        counts, starts = self._entry_counts, self._entry_starts
        places = (~branches - starts).repeat(counts, axis=1) + self._entry_places
        entries = ensemble.entries.take(places)
        signs = (entries["target"] == best).astype(float) - (entries["target"] == second)
        leads: Floats = np.add.reduceat(entries["value"] * signs, starts, axis=1) + 0.0
        return leads

    def _conditions(self, at: int, last: int) -> list[str]:
        """The way to a leaf, as one condition for each feature on it, from the root down."""
        steps_by_input = self._steps_by_input(at, last).items()
        return [self._condition(self._trees[at], self._inputs[i], s) for i, s in steps_by_input]

    def _tested_names(self, at: int, last: int) -> list[str]:
        return [self._inputs[tested].name for tested in self._steps_by_input(at, last)]

    def _steps_by_input(self, at: int, last: int) -> dict[int, list[tuple[int, int]]]:
        """The splits on the way to a leaf, each with the side that was taken."""
        if last < 0:
            return {}
        tree = self._trees[at]
        parents = np.zeros(len(tree.feature), np.intp)
        for side, children in enumerate((tree.left, tree.right)):
            parents[children[children >= 0]] = 2 * np.flatnonzero(children >= 0) + side
        split, side = divmod(int(last), 3)
        side = side if side < 2 else int(self._ensemble.missing_right[split])
        path = [(split - self._ensemble.first_splits.item(at), side)]
        while path[-1][0]:
            path.append(divmod(parents.item(path[-1][0]), 2))
        by_input: dict[int, list[tuple[int, int]]] = {}
        for split, side in reversed(path):
            by_input.setdefault(tree.feature.item(split), []).append((split, side))
        return by_input

    def _condition(self, tree: Tree, tested: Input, steps: list[tuple[int, int]]) -> str:
        if not tested.categories:
            text = _interval(tested.name, [(tree.threshold.item(s), side) for s, side in steps])
        else:
            sets, set_of = tree.categories or [], np.cumsum(self._is_coded[tree.feature]) - 1
            text = _membership(tested, [(set(sets[set_of[s]]), side) for s, side in steps])
        if not (tree.missing and all(tree.missing[s] == "LR"[side] for s, side in steps)):
            return text or f"{tested.name} is missing"
        return f"{text} or missing" if text else f"{tested.name} is missing"


def _interval(name: str, steps: list[tuple[float, int]]) -> str:
    """Empty if no number meets every step, as when a split parts missing values from the rest."""
    largest = float(np.finfo(np.float64).max)
    low = max((threshold for threshold, side in steps if side), default=-largest)
    high = min((threshold for threshold, side in steps if not side), default=largest)
    if low >= high:
        return ""
    if high == largest:
        return f"{name} is present" if low == -largest else f"{name} > {number(low)}"
    return f"{'' if low == -largest else f'{number(low)} < '}{name} <= {number(high)}"


def _membership(tested: Input, steps: list[tuple[set[int], int]]) -> str:
    excluded = set[int]().union(*(members for members, side in steps if side))
    required = [members for members, side in steps if not side]
    listed = sorted(set.intersection(*required) - excluded if required else excluded)
    if not listed:
        return "" if required else f"{tested.name} is present"
    names = [spelling(tested.categories[at]) for at in listed[:_NAMED_CATEGORIES]]
    if len(listed) > len(names):
        names.append(f"and {len(listed) - len(names)} more")
    return f"{tested.name} {'in' if required else 'not in'} {{{', '.join(names)}}}"
