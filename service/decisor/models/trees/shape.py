"""Compiled passes over the splits of all trees, made once when a model loads.

`branches` is (splits × sides), and a split always comes before its children.
"""

import numpy as np

from decisor.engine.jit import array, compiled
from decisor.models.trees.loops import Array


@compiled(array(np.int32, 2, strided=True), array(np.int32, strided=True))
def tree_depths(branches: Array, roots: Array) -> Array:
    """For each tree, the splits on its longest path."""
    heights = np.ones(len(branches), np.int32)
    for split in range(len(branches) - 1, -1, -1):
        for side in range(2):
            if branches[split, side] >= 0:
                heights[split] = max(heights[split], 1 + heights[branches[split, side]])
    depths = np.zeros(len(roots), np.intp)
    for tree in range(len(roots)):
        if roots[tree] >= 0:
            depths[tree] = heights[roots[tree]]
    return depths


@compiled(array(np.int32, 2, strided=True), array(np.bool_))
def count_exits(branches: Array, swept: Array) -> Array:
    """For each split, the exits under it if the `swept` splits are passed through."""
    counts = np.zeros(len(branches), np.int32)
    for split in range(len(branches) - 1, -1, -1):
        for side in range(2):
            child = branches[split, side]
            counts[split] += counts[child] if child >= 0 and swept[child] else 1
    return counts


@compiled(array(np.int32, 2, strided=True), array(np.bool_), array(np.int32), array(np.int32))
def number_exits(branches: Array, swept: Array, counts: Array, roots: Array) -> Array:
    """(splits × 2) the first exit of each branch within its tree; -1 where no sweep arrives."""
    firsts = np.full((len(branches), 2), -1, np.int32)
    for root in roots:
        if root >= 0 and swept[root]:
            firsts[root, 0] = 0
    for split in range(len(branches)):
        if firsts[split, 0] >= 0:
            left = branches[split, 0]
            firsts[split, 1] = firsts[split, 0] + (counts[left] if left >= 0 and swept[left] else 1)
            for side in range(2):
                child = branches[split, side]
                if child >= 0 and swept[child]:
                    firsts[child, 0] = firsts[split, side]
    return firsts
