"""A model as its library holds it, in one form for all libraries."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.table import Cell, Floats, Indices

Increasing: TypeAlias = Callable[[Floats], Floats]  # never decreases, and keeps NaN as it is


def as_float32(values: Floats) -> Floats:
    return values.astype(np.float32).astype(np.float64)


def unchanged(values: Floats) -> Floats:
    return values


@dataclass
class ForeignTree:
    """Numbered as in a document. A value goes left if it is at most the threshold."""

    column: Indices
    threshold: Floats
    left: Indices
    right: Indices
    missing_left: NDArray[np.bool_]
    sets: dict[int, list[int]]  # for each split on categories, the codes that go left
    leaves: Floats
    target: int | None  # the class that it adds to, unless each leaf has a row of numbers


@dataclass
class ForeignModel:
    trees: list[ForeignTree]
    classes: int
    width: int  # columns
    fields: dict[str, Any]  # `combine`, `link` and `base`, as in a document
    cast: Increasing = unchanged  # what the library does to a value before it compares it
    takes_missing: bool = True
    names: list[str] | None = None
    # By column: the lowest and highest value, before `cast`, that count as missing.
    missing_ranges: dict[int, tuple[float, float]] = field(default_factory=dict)
    # By column: the categories of a data frame's column, which the library turns into codes.
    categories: dict[int, list[Cell]] = field(default_factory=dict)
    unknown_is_missing: bool = False  # otherwise the library refuses other categories


def from_nodes(
    children: tuple[Indices, Indices],
    column: Indices,
    threshold: Floats,
    missing_left: NDArray[Any],
    values: Floats,
    target: int | None,
    sets: Mapping[int, Sequence[int]] | None = None,
) -> ForeignTree:
    """From arrays with an entry for each node, where a leaf's left child is negative.

    The root is node 0. Nodes that it does not lead to are dropped, and equal rows are shared.
    """
    left, right = (np.asarray(side, np.intp) for side in children)
    levels, reached = [np.zeros(1, np.intp)], 1
    while len(parents := levels[-1][left[levels[-1]] >= 0]):
        levels.append(np.concatenate([left[parents], right[parents]]))
        reached += 2 * len(parents)
        if reached > len(left) or levels[-1].min() < 0:
            raise ValueError("its nodes do not form a tree")
    nodes = np.concatenate(levels)
    splits, ends = nodes[left[nodes] >= 0], nodes[left[nodes] < 0]
    leaves, leaf_of = values[ends], np.arange(len(ends))
    if leaves.ndim == 2:
        rows = np.ascontiguousarray(leaves).view(f"V{leaves[0].nbytes}").ravel()
        _, firsts, leaf_of = np.unique(rows, return_index=True, return_inverse=True)
        leaves = leaves[firsts]
    number = np.full(len(left), -1)
    number[splits], number[ends] = np.arange(len(splits)), ~leaf_of
    return ForeignTree(
        np.asarray(column, np.intp)[splits],
        np.asarray(threshold, np.float64)[splits],
        number[left[splits]],
        number[right[splits]],
        np.asarray(missing_left, np.bool_)[splits],
        {number.item(n): list(codes) for n, codes in (sets or {}).items() if number[n] >= 0},
        leaves,
        target,
    )
