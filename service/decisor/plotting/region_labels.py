"""Write each class's name inside its region, so that a plot can be read without its colours."""

import math

import numpy as np

from decisor.plotting.axes import as_text
from decisor.plotting.canvas import Box, Canvas
from decisor.plotting.scene import Scene, split_answer
from decisor.table.base import Indices

_SIZE = 14
_MOST_NAMES = 60
_CELL = 6  # pixels


def label_regions(page: Canvas, scene: Scene, frame: Box) -> None:
    """A name goes in the most open part of its region, and is left out where it has no room."""
    grid = _free_space(scene, frame)
    depth = _depth(grid)
    for region in sorted(scene.tracing.regions, key=lambda region: -region.share)[:_MOST_NAMES]:
        index, reason = split_answer(region.answer)
        if reason:
            continue
        name = as_text(scene.classes[index])
        across, up = math.ceil(page.length(name, _SIZE) / _CELL) + 2, 4
        sums = np.pad((grid == region.answer).cumsum(0).cumsum(1), [(1, 0), (1, 0)])
        inside = (
            sums[up:, across:] - sums[:-up, across:] - sums[up:, :-across] + sums[:-up, :-across]
        )
        rows, columns = np.nonzero(inside == up * across)
        if not len(rows):
            continue
        openness = depth[rows + up // 2, columns + across // 2]
        centres = np.column_stack([columns + across / 2, rows + up / 2])[openness == openness.max()]
        centre = centres[np.abs(centres - centres.mean(0)).sum(1).argmin()]
        x, y = frame.at(centre / grid.shape[::-1])
        page.text(x, y + 5, name, _SIZE, ha="center")


def _free_space(scene: Scene, frame: Box) -> Indices:
    """The answers in square cells, with -1 around each mark."""
    shape = np.array([frame.height, frame.width], dtype=np.intp) // _CELL
    rows, columns = (
        np.linspace(0, have - 1, want).round().astype(np.intp)
        for have, want in zip(scene.tracing.grid.shape, shape, strict=True)
    )
    grid: Indices = scene.tracing.grid[np.ix_(rows, columns)]
    if scene.marks:
        cells = (scene.marks.places[:, ::-1] * shape).astype(np.intp)
        for offset in np.ndindex(3, 3):
            grid[tuple(np.clip(cells + offset - 1, 0, shape - 1).T)] = -1
    return grid


def _depth(grid: Indices) -> Indices:
    """How many cells lie between each cell and anything different."""
    depth = np.zeros_like(grid)
    padded = np.pad(grid, 1, constant_values=-1)
    while (grid >= 0).any():
        sides = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
        grid = padded[1:-1, 1:-1] = np.where(np.all(grid == np.stack(sides), axis=0), grid, -1)
        depth += grid >= 0
    return depth
