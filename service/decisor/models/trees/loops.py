"""The compiled loops that lead rows to their leaves. They check no index; the document has.

There are two ways through a tree.

A *walk* follows branches from split to split. Many walks advance in turn, so that the processor
overlaps them.

A *sweep* applies each split near the root to a whole tile of rows, with vector instructions on
bytes. The branches at which the swept part of a tree ends are its *exits*, numbered from left to
right, and every row starts at the first. A split is tested after its parent, and moves the rows
that are at its leftmost exit, and go right, to the first exit of its right branch. This is a form
of QuickScorer (Lucchese and others, 2015). Rows whose exit is not a leaf walk on from there.

Both add the leaves in the order of the trees, so a row's scores are the same in any batch.
Indices are unsigned where speed matters, since numba tests signed ones for being negative.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy import uint8, uint32, uint64
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled, inlined

Array: TypeAlias = NDArray[Any]

TILE = 2048  # the most rows that are swept together
LANES = 256  # a tile is padded to a multiple of this, so that only whole vectors are used

# An input that some split tests. A category is held as its position plus 2, with 1 for a missing
# value and 0 for an unknown one.
COLUMN = np.dtype(
    [
        ("place", "u4"),  # in `x`, or in `codes`
        ("coded", "?"),  # whether it comes from `codes`
        ("integers", "u4"),  # if not 0, a number below this is the position of a category
        ("missing_low", "f8"),
        ("missing_high", "f8"),
    ],
    align=True,
)
# A branch is the index of a split or, if negative, the complement of a leaf's first entry.
SPLIT = np.dtype(
    [
        ("threshold", "f8"),  # for categories, the first byte of its set in `sets`
        ("column", "u4"),  # numeric columns come first
        ("branches", "i4", (3,)),  # left, right, and that of a missing number
    ]
)
# What a leaf adds to one class.
ENTRY = np.dtype([("value", "f8"), ("target", "u8")])
TREE = np.dtype(
    [
        ("root", "i4"),  # a branch
        ("entries", "u4"),  # of each leaf
        ("first_test", "u4"),
        ("last_test", "u4"),
        ("first_exit", "u4"),
        ("walks", "?"),  # whether some exit is not a leaf
        ("target", "i4"),  # the class that all its leaves add to, or -1
    ],
    align=True,
)
# A byte for each row of a tile. For a number it is how many of up to 255 thresholds, from the
# `start`-th on, lie below the value. For a category it has a bit for each of 8, from `start` on.
PLANE = np.dtype([("column", "u4"), ("start", "i4"), ("missing", "u1")], align=True)
# Rows at exit `at` move to exit `to` if `byte & mask > above`.
TEST = np.dtype([("plane", "u4"), ("mask", "u1"), ("above", "u1"), ("at", "u1"), ("to", "u1")])

_ROWS = array(np.float64, 2, strided=True), array(np.intp, 2, strided=True)
_MODEL = array(COLUMN), np.int64, array(SPLIT), array(uint8), array(TREE)


@inlined
def _read(x: Array, codes: Array, column: Any, row: Any) -> float:
    if column.coded:
        return float(codes[column.place, uint64(row)] + 2)
    value: float = x[uint64(row), column.place]
    value = np.nan if (value >= column.missing_low) & (value <= column.missing_high) else value
    if column.integers:
        listed = (value > -1) & (value < column.integers)
        return np.trunc(value) + 2 if listed else 1.0 * (value != value)
    return value


@inlined
def _side(split: Any, value: Any, numeric: int, sets: Array) -> Any:
    """0 for left, 1 for right, and 2 for a missing number."""
    if split.column < numeric:
        return uint64(value > split.threshold) + (uint64(value != value) << uint64(1))
    code = uint64(np.int64(value))
    byte = sets[uint64(np.int64(split.threshold)) + (code >> uint64(3))]
    return uint64(byte >> (code & uint64(7))) & uint64(1)


@inlined
def _walk(
    at: Array,
    walkers: Array,
    count: Any,
    values: Array,
    steps: tuple[Any, Any],
    is_plain: bool,
    numeric: int,
    splits: Array,
    sets: Array,
) -> None:
    """Move the first `count` of `walkers` from their branches in `at` down to leaves.

    `steps` are the distances in `values` from one column, and from one walker, to the next.
    `is_plain` promises numbers only, and none missing. The compiler makes a faster loop for that.
    """
    while count:
        still = uint64(0)
        for turn in range(count):
            walker = walkers[turn]
            split = splits[uint32(at[walker])]
            value = values[split.column * steps[0] + walker * steps[1]]
            if is_plain:
                branch = split.branches[uint64(value > split.threshold)]
            else:
                branch = split.branches[_side(split, value, numeric, sets)]
            at[walker], walkers[still] = branch, walker
            still += uint64(branch >= 0)
        count = still


@compiled(*_ROWS, *_MODEL, array(ENTRY), array(np.float64))
def walk_rows(
    x: Array,
    codes: Array,
    columns: Array,
    numeric: int,
    splits: Array,
    sets: Array,
    trees: Array,
    entries: Array,
    base: Array,
) -> Array:
    """Scores (N × classes) for a few rows. Each row walks all the trees in turn."""
    scores = np.empty((len(x), len(base)))
    values = np.empty(len(columns))
    at, walkers = np.empty(len(trees), np.int32), np.empty(len(trees), uint32)
    for row in range(len(x)):
        is_plain = numeric == len(columns)
        for column in range(len(columns)):
            values[column] = _read(x, codes, columns[column], row)
            is_plain &= values[column] == values[column]
        count = uint64(0)
        for tree in range(len(trees)):
            at[tree], walkers[count] = trees[tree].root, tree
            count += uint64(at[tree] >= 0)
        _walk(at, walkers, count, values, (uint64(1), uint64(0)), is_plain, numeric, splits, sets)
        for target in range(len(base)):
            scores[row, target] = base[target]
        totals = scores[row]
        for tree in range(len(trees)):
            first = uint64(~at[tree])
            totals[entries[first].target] += entries[first].value  # most leaves have no more
            if trees[tree].entries > 1:
                for index in range(first + uint64(1), first + trees[tree].entries):
                    totals[entries[index].target] += entries[index].value
    return scores


@compiled(*_ROWS, *_MODEL, array(ENTRY), array(np.float64), np.float64)
def clear_winner(
    x: Array,
    codes: Array,
    columns: Array,
    numeric: int,
    splits: Array,
    sets: Array,
    trees: Array,
    entries: Array,
    base: Array,
    margin: float,
) -> int:
    """The class of the one row in `x`, if it is finite and that leads by over `margin`; else -1."""
    for value in x[0]:
        if not np.isfinite(value):
            return -1
    scores = walk_rows(x, codes, columns, numeric, splits, sets, trees, entries, base)[0]
    best = 0  # with `argmax`, numba would import SciPy's BLAS to load this loop
    for other in range(len(scores)):
        best = other if scores[other] > scores[best] else best
    for other in range(len(scores)):
        if other != best and not scores[other] < scores[best] - margin:
            return -1
    return best


@inlined
def _aligned_bytes(count: int) -> Array:
    """Zeros that start on a cache line, so that no vector of them straddles two."""
    room = np.zeros(count + 64, uint8)
    start = 64 - np.int64(room.ctypes.data & 63)
    return room[start : start + count]


@inlined
def _rank(values: Array, count: Any, thresholds: Array, ranks: Array) -> None:
    """How many of the sorted thresholds lie below each value: a binary search of all at once."""
    ranks[:] = 0
    span = len(thresholds) + 1
    while span > 1:
        half = uint32(span >> 1)
        probes = thresholds[half - 1 :]
        for row in range(count):
            ranks[row] += half * uint32(probes[ranks[row]] < values[row])
        span -= span >> 1


@compiled(
    *_ROWS,
    *_MODEL,
    array(ENTRY),
    array(np.float64),
    array(np.float64),
    array(np.intp),
    array(PLANE),
    array(TEST),
    array(np.int32),
    array(np.float64),
)
def sweep_rows(
    x: Array,
    codes: Array,
    columns: Array,
    numeric: int,
    splits: Array,
    sets: Array,
    trees: Array,
    entries: Array,
    base: Array,
    thresholds: Array,
    threshold_starts: Array,
    planes: Array,
    tests: Array,
    exits: Array,
    exit_values: Array,
) -> Array:
    """Scores (classes × N) for many rows, a tile at a time."""
    scores = np.empty((len(base), len(x)))
    # With a stride that is a power of two, all columns would compete for the same cache lines.
    stride = min(TILE, len(x) + -len(x) % LANES) + 64
    values, totals = np.empty(len(columns) * stride), np.empty((len(base), stride))
    tile = _aligned_bytes(len(planes) * stride).reshape(len(planes), stride)
    ranks, position = np.empty(stride, uint32), _aligned_bytes(stride)
    at, walkers = np.empty(stride, np.int32), np.empty(stride, uint32)
    for start in range(0, len(x), TILE):
        count = uint64(min(TILE, len(x) - start))
        lanes = (count + uint64(LANES - 1)) & ~uint64(LANES - 1)
        is_plain = numeric == len(columns)
        for index in range(len(columns)):
            column, cells = columns[index], values[index * stride :]
            for row in range(count):
                cells[row] = _read(x, codes, column, start + np.int64(row))
                is_plain &= cells[row] == cells[row]

        for index in range(len(planes)):
            own, first, missing = planes[index].column, planes[index].start, planes[index].missing
            cells, plane = values[own * stride :], tile[index]
            if own >= numeric:
                for row in range(count):
                    bit = uint32(np.int32(cells[row]) - first)
                    plane[row] = uint8(bit < 8) << (bit & 7)
                continue
            if index == 0 or planes[index - 1].column != own:
                edges = thresholds[threshold_starts[own] : threshold_starts[own + 1]]
                _rank(cells, count, edges, ranks)
            for row in range(count):
                rank = uint8(min(max(np.int32(ranks[row]) - first, 0), 255))
                plane[row] = missing if cells[row] != cells[row] else rank

        for target in range(len(base)):
            totals[target] = base[target]
        for tree in trees:
            for row in range(lanes):
                position[row] = 0
            for index in range(uint64(tree.first_test), uint64(tree.last_test)):
                test = tests[index]
                tested, mask, above, here, to = test.plane, test.mask, test.above, test.at, test.to
                for row in range(lanes):
                    moves = (position[row] == here) & (uint8(tile[tested, row] & mask) > above)
                    position[row] = to if moves else position[row]

            first_exit = uint64(tree.first_exit)
            if tree.target >= 0 and not tree.walks:
                total, leaves = totals[tree.target], exit_values[first_exit:]
                for row in range(count):
                    total[row] += leaves[position[row]]
                continue
            walking = uint64(0)
            for row in range(count):
                at[row], walkers[walking] = exits[first_exit + position[row]], row
                walking += uint64(at[row] >= 0)
            steps = uint64(stride), uint64(1)
            _walk(at, walkers, walking, values, steps, is_plain, numeric, splits, sets)
            for index in range(uint64(tree.entries)):
                for row in range(count):
                    entry = entries[uint64(~at[row]) + index]
                    totals[entry.target, row] += entry.value

        for target in range(len(base)):
            scored = scores[target, start:]
            for row in range(count):
                scored[row] = totals[target, row]
    return scores


@compiled(*_ROWS, *_MODEL)
def last_branches(
    x: Array, codes: Array, columns: Array, numeric: int, splits: Array, sets: Array, trees: Array
) -> Array:
    """(N × trees) the branch that led to each leaf, as `3 * split + side`; -1 if there is none."""
    last = np.full((len(x), len(trees)), -1, np.intp)
    for row in range(len(x)):
        for tree in range(len(trees)):
            branch = trees[tree].root
            while branch >= 0:
                split = splits[branch]
                value = _read(x, codes, columns[split.column], row)
                side = np.int64(_side(split, value, numeric, sets))
                last[row, tree] = 3 * branch + side
                branch = split.branches[side]
    return last
