"""The outlines of the regions of the unit square, found by classifying chosen points.

A coarse grid is refined where its answers change, then each crossing is narrowed by bisection,
so the outlines are smooth although few points are classified.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from contourpy import LineType, contour_generator
from numpy.typing import NDArray

from decisor.table.base import Floats, Indices

Classify: TypeAlias = Callable[[Floats, Floats], Indices]
Mask: TypeAlias = NDArray[np.bool_]

_COARSEST, _FINEST = 100, 400  # cells across
_BISECTIONS = 4
# The grid overhangs the square, which hides the outlines' outer sides. The amounts are irregular
# so that no grid point falls on a boundary such as x = y, where it would show as a speck of "tie".
_START = np.array([-0.0113137, -0.0127279])
_LENGTH = np.array([1.0236068, 1.0264575])
_INSET = np.array([1.1e-6, 1.7e-6])


@dataclass(frozen=True)
class Region:
    """Where one answer is given: closed loops, with holes wound the other way."""

    answer: int
    share: float  # of the square
    vertices: Floats  # (V × 2)
    steps: NDArray[np.uint8]  # matplotlib's path codes


@dataclass(frozen=True)
class Tracing:
    regions: list[Region]
    grid: Indices  # the answers, bottom row first


class _Probe:
    """Classifies places on a grid, and counts them against the budget of points."""

    def __init__(self, classify: Classify, budget: int):
        self._classify = classify
        self.budget = budget

    def __call__(self, shape: tuple[int, ...], rows: Floats, columns: Floats) -> Indices:
        self.budget -= len(rows)
        points = _to_square(np.column_stack([columns, rows]), shape)
        return self._classify(*np.clip(points, _INSET, 1 - _INSET).T)


def trace(classify: Classify, budget: int, *, flat: bool = False) -> Tracing:
    """Outline the regions of `classify(x, y)` in `budget` points. If `flat`, y has no effect."""
    probe = _Probe(classify, budget)
    if flat:
        shape = (2, min(_FINEST, budget // 4))
    else:
        across = min(_COARSEST, math.isqrt(budget // 3))
        shape = (across * 3 // 4 + 1, across + 1)
    grid = probe(shape, *np.indices(shape, dtype=float).reshape(2, -1)).reshape(shape)
    while grid.shape[1] < _FINEST * 3 // 4 and (finer := _refined(grid, probe)) is not None:
        grid = finer
    return Tracing(_regions(grid, _crossings(grid, probe)), grid)


def _to_square(places: Floats, shape: tuple[int, ...]) -> Floats:
    points: Floats = _START + places * (_LENGTH / (np.array(shape[::-1]) - 1))
    return points


def _dilated(mask: Mask) -> Mask:
    padded = np.pad(mask, 1)
    tall = padded[:-2] | padded[1:-1] | padded[2:]
    return tall[:, :-2] | tall[:, 1:-1] | tall[:, 2:]


def _refined(grid: Indices, probe: _Probe) -> Indices | None:
    """The grid at half the spacing, or None if that costs too much."""
    corner = grid[:-1, :-1]
    mixed = (corner != grid[1:, :-1]) | (corner != grid[:-1, 1:]) | (corner != grid[1:, 1:])
    finer = grid.repeat(2, 0).repeat(2, 1)[:-1, :-1]
    centres = np.zeros(finer.shape, dtype=bool)
    centres[1::2, 1::2] = _dilated(mixed)
    unknown = _dilated(centres)
    unknown[::2, ::2] = False
    rows, columns = np.nonzero(unknown)
    if len(rows) > probe.budget * 3 // 4:  # the rest is for bisection
        return None
    finer[rows, columns] = probe(finer.shape, rows.astype(float), columns.astype(float))
    return finer


def _crossings(grid: Indices, probe: _Probe) -> Floats:
    """Where the answer changes on each grid edge, from its middle: [0] rightwards, [1] upwards."""
    changes = np.zeros((2, *grid.shape), dtype=bool)
    changes[0, :, :-1] = grid[:, :-1] != grid[:, 1:]
    changes[1, :-1] = grid[:-1] != grid[1:]
    up, rows, columns = np.nonzero(changes)
    reach = np.full(len(up), 0.5)
    for step in range(min(_BISECTIONS, probe.budget // len(up)) if len(up) else 0):
        answers = probe(grid.shape, rows + reach * up, columns + reach * (1 - up))
        reach += np.where(answers == grid[rows, columns], 0.25, -0.25) / 2**step
    crossings = np.zeros(changes.shape)
    crossings[changes] = reach - 0.5
    return crossings


def _regions(grid: Indices, crossings: Floats) -> list[Region]:
    order = np.argsort(grid, axis=None, kind="stable")
    starts = np.flatnonzero(np.diff(grid.ravel()[order])) + 1
    shifts = np.pad(crossings, [(0, 0), (1, 1), (1, 1)])
    regions = []
    for members in np.split(order, starts):
        rows, columns = np.divmod(members, grid.shape[1])
        origin = np.array([columns.min(), rows.min()]) - 1
        mask = np.zeros((np.ptp(rows) + 3, np.ptp(columns) + 3))
        mask[rows - origin[1], columns - origin[0]] = 1
        contours = contour_generator(z=mask, line_type=LineType.ChunkCombinedCode)
        vertices, codes = (chunks[0] for chunks in contours.lines(0.5))
        # Marching squares puts each vertex midway along a grid edge: move it to the crossing.
        places = np.asarray(vertices) + origin
        column, row = np.floor(places + 0.25).astype(np.intp).T
        up = (places[:, 1] - row > 0.25).astype(np.intp)
        places[np.arange(len(places)), up] += shifts[up, row + 1, column + 1]
        answer, share = int(grid.flat[members[0]]), len(members) / grid.size
        steps = np.asarray(codes, dtype=np.uint8)
        regions.append(Region(answer, share, _to_square(places, grid.shape), steps))
    return regions
