"""Grows boosted trees with LightGBM. Cross-validation chooses the settings and the rounds."""

import math
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numpy.typing import NDArray

from decisor.models.problem import own_threads, parallel_map
from decisor.models.trees.importing.foreign import ForeignTree
from decisor.models.trees.importing.lightgbm_text import read_lightgbm
from decisor.table import Floats, Indices

Settings = Mapping[str, Any]  # LightGBM's parameters

_FOLDS = 5
_ENOUGH_HELD_OUT = 3000  # rows; fewer folds are used once they hold this many out
_TREES_AT_ONCE = 8  # and fewer with many classes, so that a round grows about this many trees
_COLUMNS_AT_ONCE = 3000  # and fewer with many columns, so that a round scans about this many
_STEP = 10  # rounds between two looks at the held-out rows
_PATIENCE = 4  # steps
_LEAST_GAIN = 0.7  # in the summed log loss of the held-out rows, for more rounds to count as better
_UNTESTED_ROUNDS = 50  # if there are too few rows to hold any out
_TREE_BINS, _ROUND_BINS = 30_000, 500_000  # over all columns: for a tree, and for a round's trees
_THREADED_CELLS = 2_000_000


class Choice(NamedTuple):
    variant: Settings
    rounds: int


class Grower:
    """Grows runs of trees on one table. The same input always gives the same trees."""

    def __init__(
        self,
        x: NDArray[np.float32],
        categorical: Sequence[int],
        labels: Indices,
        clusters: Indices | None,
        seed: int,
        deadline: float,
    ):
        """Rows of one cluster are held out together.

        After `deadline`, a time by `time.monotonic`, growing raises TimeoutError.
        """
        self._x, self._labels, self._deadline = x, labels, deadline
        classes = int(labels.max()) + 1
        # Each leaf holds and scans every bin, so many columns or classes get fewer in a column.
        bins = min(_TREE_BINS, _ROUND_BINS // classes)
        self._common = {
            "objective": "binary" if classes == 2 else "multiclass",
            "num_class": 1 if classes == 2 else classes,
            "seed": seed % 2**31,
            "deterministic": True,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "min_data_in_bin": 1,
            "max_bin": int(np.clip(bins // x.shape[1], 15, 255)),
            "num_threads": own_threads() if x.size > _THREADED_CELLS else 1,
            "verbosity": -1,
        }
        self._data = lightgbm.Dataset(
            x, labels, categorical_feature=list(categorical), params=self._common
        ).construct()
        self._folds = _held_out(labels, clusters, seed)[: math.ceil(_COLUMNS_AT_ONCE / x.shape[1])]
        self._grown: lightgbm.Booster | None = None
        self._scores: Floats | None = None  # of the runs so far, which the next one continues

    def choose(self, settings: Settings, variants: Sequence[Settings], most_rounds: int) -> Choice:
        """The variant and rounds with the least held-out log loss; 0 rounds if none helps."""
        self._continue()
        if not self._folds:
            first_run = self._scores is None
            return Choice(variants[0], min(most_rounds, _UNTESTED_ROUNDS) * first_run)
        trials = [self._cross_validate({**settings, **each}, most_rounds) for each in variants]
        best = min(range(len(trials)), key=lambda at: trials[at][0])
        return Choice(variants[best], trials[best][1])

    def grow(self, settings: Settings, rounds: int) -> list[ForeignTree]:
        """Grow one more run on all the rows."""
        if not rounds:
            return []
        self._continue()
        self._grown = lightgbm.Booster({**self._common, **settings}, self._data)
        self._add_rounds(self._grown, rounds)
        return read_lightgbm(self._grown.model_to_string()).trees

    def _add_rounds(self, booster: lightgbm.Booster, rounds: int) -> None:
        for _ in range(rounds):
            if monotonic() > self._deadline:
                raise TimeoutError
            booster.update()

    def _continue(self) -> None:
        if self._grown is not None:
            workers = self._common["num_threads"]
            added = np.asarray(self._grown.predict(self._x, raw_score=True, num_threads=workers))
            self._scores = added if self._scores is None else self._scores + added
            self._data.set_init_score(self._scores)
            self._grown = None

    def _cross_validate(self, settings: Settings, most_rounds: int) -> tuple[float, int]:
        """Advance all folds together until their mean log loss stops falling."""
        boosters = []
        for held in self._folds:
            rest = np.setdiff1d(np.arange(len(self._labels)), held, assume_unique=True)
            boosters.append(lightgbm.Booster({**self._common, **settings}, self._rows(rest)))
            boosters[-1].add_valid(self._rows(held), "held out")

        def loss_after(rounds: int) -> float:
            def advance(booster: lightgbm.Booster) -> float:
                booster.reset_parameter({"verbosity": -1})  # LightGBM keeps it for each thread
                self._add_rounds(booster, rounds)
                return float(booster.eval_valid()[0][2])

            return float(np.mean(parallel_map(advance, boosters, self._x.size)))

        gain = _LEAST_GAIN / min(sum(map(len, self._folds)), _ENOUGH_HELD_OUT)
        least, best, steps = math.inf if self._scores is None else loss_after(0), 0, 0
        while steps * _STEP < most_rounds and steps - best < _PATIENCE:
            steps += 1
            if (loss := loss_after(_STEP)) < least - gain:
                least, best = loss, steps
        return least, min(most_rounds, best * _STEP)

    def _rows(self, rows: Indices) -> lightgbm.Dataset:
        subset = self._data.subset(rows.tolist()).construct()
        return subset if self._scores is None else subset.set_init_score(self._scores[rows])


def _held_out(labels: Indices, clusters: Indices | None, seed: int) -> list[Indices]:
    """Stratified folds of whole clusters, if there are enough. A lone row of a class is in none."""
    if clusters is None or len(np.unique(clusters)) < 2 * _FOLDS:
        clusters = np.arange(len(labels))
    _, firsts, clusters = np.unique(clusters, return_index=True, return_inverse=True)
    strata = labels[firsts]
    order = np.random.default_rng(seed).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    order = order[np.bincount(strata)[strata[order]] > 1]
    if len(order) < 2 * _FOLDS:
        return []
    used = min(_FOLDS, math.ceil(_ENOUGH_HELD_OUT * _FOLDS / len(order)))
    if (classes := int(labels.max()) + 1) > 2:  # each class has its own trees
        used = min(used, math.ceil(_TREES_AT_ONCE / classes))
    return [np.flatnonzero(np.isin(clusters, order[fold::_FOLDS])) for fold in range(used)]
