"""Chooses the splits that large batches sweep, and turns them into tests on bytes.

`loops` explains sweeps, and the arrays that are built here.
"""

from typing import NamedTuple

import numpy as np

from decisor.models.trees.ensemble import Ensemble
from decisor.models.trees.loops import PLANE, TEST, Array
from decisor.models.trees.shape import count_exits, number_exits

_MOST_EXITS = 256  # an exit's number is a byte
_TOP_SPLITS = 200  # of a larger tree. Few rows reach any one of the others, so walking is faster.
_MOST_SET_BYTES = 16  # each takes a test, so splits on more categories are walked
_PLANE_THRESHOLDS = 255


class Sweep(NamedTuple):
    thresholds: Array
    threshold_starts: Array
    planes: Array
    tests: Array
    exits: Array
    exit_values: Array


def plan_sweep(ensemble: Ensemble) -> Sweep:
    """Also fills in the fields of `ensemble.trees` that point into the plan."""
    trees, branches = ensemble.trees, ensemble.splits["branches"]
    chosen = _choose(ensemble)
    roots = np.ascontiguousarray(trees["root"])
    firsts = number_exits(branches, chosen, count_exits(branches, chosen), roots)
    swept = np.flatnonzero(firsts[:, 0] >= 0)
    tree_of = np.searchsorted(ensemble.first_splits, swept, "right") - 1

    exit_counts = np.bincount(tree_of, minlength=len(trees)) + 1
    first_exits = np.cumsum(exit_counts) - exit_counts
    exits = roots.repeat(exit_counts)
    for side in (0, 1):
        children = branches[swept, side]
        ends = (children < 0) | ~chosen[np.maximum(children, 0)]
        exits[(first_exits[tree_of] + firsts[swept, side])[ends]] = children[ends]
    trees["first_exit"] = first_exits
    trees["walks"] = np.logical_or.reduceat(exits >= 0, first_exits)
    exit_values = ensemble.entries["value"][np.maximum(~exits, 0)]

    thresholds, starts, ranks = _ranks(ensemble, swept)
    planes, tests, owners = _tests(ensemble, swept, ranks)
    tests["at"], tests["to"] = firsts[swept[owners]].T
    bounds = np.searchsorted(tree_of[owners], np.arange(len(trees) + 1))
    trees["first_test"], trees["last_test"] = bounds[:-1], bounds[1:]
    return Sweep(thresholds, starts, planes, tests, exits, exit_values)


def _choose(ensemble: Ensemble) -> Array:
    """Every split of a small tree. Of a large one, those with the most leaves under them."""
    splits = ensemble.splits
    chosen: Array = ensemble.set_bytes[splits["column"]] <= _MOST_SET_BYTES
    sizes = count_exits(splits["branches"], np.ones(len(splits), np.bool_))
    for tree in np.flatnonzero(ensemble.split_counts >= _MOST_EXITS):
        first = ensemble.first_splits[tree]
        own = slice(first, first + ensemble.split_counts[tree])
        chosen[own] &= sizes[own] > np.partition(sizes[own], -_TOP_SPLITS)[-_TOP_SPLITS]
    return chosen


def _ranks(ensemble: Ensemble, swept: Array) -> tuple[Array, Array, Array]:
    """Each column's distinct thresholds in order, where they start, and each split's rank."""
    columns, values = ensemble.splits["column"][swept], ensemble.splits["threshold"][swept]
    order = np.lexsort((values, columns))
    columns, values = columns[order], values[order]
    new = np.ones(len(order), np.bool_)
    new[1:] = (columns[1:] != columns[:-1]) | (values[1:] != values[:-1])
    starts = np.searchsorted(columns[new], np.arange(len(ensemble.columns) + 1))
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.cumsum(new) - 1 - starts[columns]
    return values[new], starts, ranks


def _tests(ensemble: Ensemble, swept: Array, ranks: Array) -> tuple[Array, Array, Array]:
    """The planes, the tests, and the position in `swept` of each test's split.

    A split on a number is one test. A split on categories is a test for each byte of its set.
    """
    columns = ensemble.splits["column"][swept]
    counts = ensemble.set_bytes[columns]  # 1 for a number
    owners = np.arange(len(swept)).repeat(counts)
    byte = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    splits, columns, ranks = swept[owners], columns[owners].astype(np.int64), ranks[owners]
    coded = columns >= ensemble.numeric

    tests = np.zeros(len(owners), TEST)
    tests["above"] = np.where(coded, 0, ranks % _PLANE_THRESHOLDS)
    tests["mask"] = 255
    set_starts = ensemble.splits["threshold"][splits[coded]].astype(np.intp)
    tests["mask"][coded] = ensemble.sets[set_starts + byte[coded]]

    starts = np.where(coded, 8 * byte, ranks - tests["above"])
    missing_right = ensemble.missing_right[splits] & ~coded
    keys = columns << 32 | starts << 1 | missing_right
    _, examples, tests["plane"] = np.unique(keys, return_index=True, return_inverse=True)
    planes = np.zeros(len(examples), PLANE)
    planes["column"], planes["start"] = columns[examples], starts[examples]
    planes["missing"] = 255 * missing_right[examples]
    return planes, tests, owners
