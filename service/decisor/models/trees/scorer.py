"""Scores of an ensemble of trees, with bounds on the rounding in their sums.

A comparison with a threshold is exact, so adding up the leaves is the only source of error.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from decisor.engine.jit import unchecked
from decisor.engine.result import Label
from decisor.engine.rounding import SAFETY, gamma
from decisor.engine.scorer import Block, Link, Requested, Scorer, Scores, rows_that_fit
from decisor.models.trees.ensemble import Ensemble
from decisor.models.trees.explanation import Explainer
from decisor.models.trees.inputs import Input
from decisor.models.trees.loops import (
    LANES,
    TILE,
    Array,
    clear_winner,
    last_branches,
    sweep_rows,
    walk_rows,
)
from decisor.models.trees.sweep import plan_sweep
from decisor.models.trees.tree import Tree
from decisor.table import Floats

_clear_winner = unchecked(clear_winner)
_NO_CODES = np.empty((0, 0), np.intp)
# Times, in the multiply-adds that `Scorer.work` counts.
_STEP_WORK = 25  # one step of a walk
_TEST_WORK = 80  # one test of a sweep, on `LANES` rows
_ENTRY_WORK = 10
_COLUMN_WORK = 60
_TREE_BYTES = 2000  # the Python objects of one tree


class TreeScorer(Scorer):
    input = "coded"
    estimates_rows = has_clear_winner = True

    def __init__(
        self,
        trees: Sequence[Tree],
        inputs: Sequence[Input],
        classes: Sequence[Label],
        *,
        base: Floats,
        link: Link | None = None,
        missing_ranges: Mapping[int, tuple[float, float]] | None = None,
        takes_unknown: bool = False,
    ):
        self.link, self.name = link, "votes" if link == "shares" else "decision"
        ensemble = self._ensemble = Ensemble(trees, inputs, classes, missing_ranges or {})
        self._sweep = plan_sweep(ensemble)
        self._model = (
            ensemble.columns,
            ensemble.numeric,
            ensemble.splits,
            ensemble.sets,
            ensemble.trees,
        )
        self._leaves = ensemble.entries, base
        self._explainer = Explainer(trees, inputs, classes, ensemble)
        self.explanation_bytes = self._explainer.row_bytes

        features = {each.feature for each in inputs}
        self.takes_missing = features - {inputs[at].feature for at in ensemble.required}
        strict = () if takes_unknown else ensemble.used
        self.takes_unknown = features - {inputs[at].feature for at in strict}

        magnitudes = ensemble.entries.copy()
        magnitudes["value"] = abs(magnitudes["value"])
        self._magnitudes = magnitudes, abs(base)
        largest = abs(base).max() + sum(abs(tree.leaves).max() for tree in trees)
        numbers = np.concatenate([base, ensemble.entries["value"]])
        exact = largest < 2**53 and (numbers == numbers.round()).all()  # as a forest's votes are
        self._rounding = 0.0 if exact else gamma(len(trees) + 1)
        self._largest_error = float(SAFETY * self._rounding * largest)

        self.block_rows = min(4 * TILE, rows_that_fit(len(inputs) + len(classes), 2 * LANES))
        self._row_arguments = _NO_CODES, *self._model, *self._leaves, 2 * self._largest_error
        self._count_work()

    def _count_work(self) -> None:
        """A walk is charged for its tree's full depth, so that limits hold for any row."""
        ensemble = self._ensemble
        common = _ENTRY_WORK * int(ensemble.trees["entries"].sum())
        common += _COLUMN_WORK * len(ensemble.columns)
        steps = _STEP_WORK * ensemble.depths
        self._walk_work = common + int(steps.sum())
        self._sweep_work = common + int(steps[ensemble.trees["walks"]].sum())
        self._lanes_work = _TEST_WORK * len(self._sweep.tests) + LANES * len(self._sweep.planes)
        self._few_rows = 2 + 2 * self._lanes_work // max(1, int(steps.sum()))  # where sweeps win

    def clear_winner(self, row: Floats) -> int:
        return _clear_winner(row, *self._row_arguments)

    def estimate(self, block: Block, requested: Requested) -> Scores:
        """The final values, with one bound for all rows."""
        return Scores(self._add_up(block, self._leaves), self._largest_error)

    def score(self, block: Block, requested: Requested) -> Scores:
        values = self._add_up(block, self._leaves)
        scores = Scores(values, 0.0, guess=values.argmax(axis=1))
        if self._rounding:
            scores.errors = self._rounding * self._add_up(block, self._magnitudes, sweep=False)
        if requested.explanation:
            codes = _NO_CODES if block.codes is None else block.codes
            last = last_branches(block.x, codes, *self._model)
            scores.explanation = self._explainer.explain(last, values, requested.sees_training_data)
        return scores

    def support(self, block: Block, requested: Requested) -> Floats:
        return self._add_up(block, self._leaves)

    def support_work(self, rows: int) -> float:
        return self.work(rows, Requested())

    def _add_up(self, block: Block, leaves: tuple[Array, Array], sweep: bool = True) -> Floats:
        x, codes = block.x, _NO_CODES if block.codes is None else block.codes
        if sweep and len(x) >= self._few_rows:
            return sweep_rows(x, codes, *self._model, *leaves, *self._sweep).T
        return walk_rows(x, codes, *self._model, *leaves)

    def work(self, rows: int, requested: Requested) -> float:
        if requested.explanation:
            return rows * (3 * self._walk_work + self._explainer.row_work)
        if rows < self._few_rows:
            return rows * self._walk_work
        return rows * self._sweep_work + -(-rows // LANES) * self._lanes_work

    @property
    def nbytes(self) -> int:
        ensemble = self._ensemble
        # The document's arrays take about as much as the splits and entries made from them.
        arrays = 2 * ensemble.splits.nbytes + 3 * ensemble.entries.nbytes + ensemble.sets.nbytes
        plan = sum(part.nbytes for part in self._sweep)
        return arrays + plan + _TREE_BYTES * len(ensemble.trees)
