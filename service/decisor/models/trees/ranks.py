"""The table that LightGBM is given, and the way back from its splits to the user's values.

Numbers are replaced by their ranks. Trees depend only on order, and this way no unit is too large
or too small, zero is nothing special, and every threshold lies between two training values.
Columns, categories and classes are put in an order that depends on the cells alone, so that
LightGBM's random choices and ties do not depend on what the user calls them or where they stand.
"""

from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from decisor.models.problem import Problem
from decisor.models.trees.importing.foreign import ForeignTree
from decisor.models.trees.inputs import inputs_of
from decisor.table import Floats, Indices

_MOST_RANKS = 2**24 - 1  # float32 holds every whole number up to here
_LARGEST = float(np.finfo(np.float64).max)


class _Column(NamedTuple):
    input: int
    name: str
    ranks: NDArray[np.float32]  # NaN where the value is missing
    values: NDArray[Any]  # by rank: a number's distinct values, or a category's codes
    is_coded: bool
    takes_missing: bool
    median: float | None = None  # set if it takes missing values, but these rows have none


class RankedTable:
    def __init__(self, problem: Problem):
        encoder = problem.encoder
        block = encoder.encode_coded(problem.data.samples(encoder))
        incomplete, columns = _incomplete(problem), []
        values: NDArray[Any]
        for at, each in enumerate(inputs_of(encoder, {})):
            if block.codes is not None and each.coded:
                values, ranks = _by_first_row(block.codes[each.place])
            else:
                values, ranks = _by_size(block.x[:, each.place])
            takes_missing = each.feature in incomplete
            is_unseen = takes_missing and not each.coded and not np.isnan(ranks).any()
            median = float(np.median(ranks)) if is_unseen else None
            columns.append(_Column(at, each.name, ranks, values, each.coded, takes_missing, median))
        self._columns = sorted(columns, key=lambda column: (crc32(column.ranks.data), column.name))
        self.x = np.array([column.ranks for column in self._columns]).T
        self.categorical = [at for at, column in enumerate(self._columns) if column.is_coded]
        order, labels = _by_first_row(problem.labels)
        self.labels = labels.astype(np.intp)
        self._classes = [problem.classes[at] for at in order]

    def document_tree(self, tree: ForeignTree) -> dict[str, Any]:
        """A tree that was grown on `x`, as an entry of a document's `trees`."""
        columns = [self._columns[at] for at in tree.column.tolist()]
        ranks = tree.threshold.tolist()
        sides = "".join(map(_side, columns, ranks, tree.missing_left.tolist()))
        sets = [sorted(columns[split].values[own].tolist()) for split, own in tree.sets.items()]
        return {
            "feature": [column.input for column in columns],
            "threshold": list(map(_threshold, columns, ranks)),
            "left": tree.left,
            "right": tree.right,
            **({"missing": sides} if sides.strip("-") else {}),
            **({"categories": sets} if sets else {}),
            "leaves": tree.leaves + 0.0,
            "adds_to": self._classes[tree.target or 0],
        }


def _by_size(cells: Floats) -> tuple[Floats, NDArray[np.float32]]:
    """The distinct numbers in order, and each cell's rank among them, from 1."""
    missing = np.isnan(cells)
    values = np.unique(cells[~missing])
    values = values[:: 1 + len(values) // _MOST_RANKS]
    return values, np.where(missing, np.nan, 1 + np.searchsorted(values, cells)).astype(np.float32)


def _by_first_row(codes: Indices) -> tuple[Indices, NDArray[np.float32]]:
    """The distinct codes in order of appearance, and each cell's rank among them, from 0."""
    values, firsts = np.unique(codes[codes >= 0], return_index=True)
    values = values[firsts.argsort()]
    rank_of = np.full(max(0, codes.max()) + 2, np.nan, np.float32)
    rank_of[values] = np.arange(len(values))
    return values, rank_of[np.maximum(codes, -1)]


def _side(column: _Column, rank: float, missing_left: bool) -> str:
    """A feature that was complete in training is required, as with the other methods.

    If it is complete only in this fold, a missing number follows the median.
    """
    if not column.takes_missing:
        return "-"
    return "L" if (missing_left if column.median is None else column.median <= rank) else "R"


def _threshold(column: _Column, rank: float) -> float:
    """Half-way between the values on either side, with no more digits than that needs."""
    if column.is_coded:
        return 0.0
    if not 1 <= rank < len(column.values):  # the split parts missing values from all others
        return -_LARGEST if rank < 1 else _LARGEST
    low, high = map(float, column.values[int(rank) - 1 : int(rank) + 1])
    middle = low / 2 + high / 2
    short = float(f"{middle:.12g}")
    if abs(short - middle) <= (high - low) / 1000:
        middle = short
    return middle if low <= middle < high else low


def _incomplete(problem: Problem) -> set[int]:
    """The features that lack a value somewhere in the table, within this fold or outside it."""
    return {
        position
        for name, _, positions in problem.encoder.groups
        if name != "text"  # an empty text is encoded as zeros, so no split learns its side
        for position, lacks in zip(positions, problem.data.groups[name].incomplete, strict=True)
        if lacks or getattr(problem.encoder.features[position], "missing_values", None)
    }
