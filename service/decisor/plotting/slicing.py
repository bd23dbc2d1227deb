"""A plane through a model's feature space, classified by the same path as any request."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from decisor.classifier import Classifier
from decisor.classify_options import Options
from decisor.engine.result import Result
from decisor.limits import Limits, RequestContext
from decisor.plotting.axes import Axis
from decisor.plotting.scene import answers
from decisor.table import ArrayTable, Cell, Floats, Indices

_BATCH_CELLS = 2_000_000
_WORK = 2e10  # multiply-adds for one plot: a second or so
_WORK_PER_CELL = 100  # to lay a sample out and encode it
_FEWEST_POINTS, _MOST_POINTS = 1_500, 150_000


class _Points(ArrayTable):
    """Positions on the features' axes. A vector has no axis, and is the same in every row."""

    def vectors(self, column: int, length: int, checked: bool = True) -> Floats:
        return np.broadcast_to(np.array(self._known_levels[column], float), (self.rows, length))


@dataclass(frozen=True)
class Slicer:
    classifier: Classifier
    options: Options
    held: Floats  # one value for each feature
    limits: Limits
    stop: threading.Event | None
    stand_ins: Mapping[int, Any]  # by column, the values of features that have no axis

    @cached_property
    def categories(self) -> dict[int, Sequence[Cell]]:
        """The categories of each categorical feature, by column. A stand-in is its only one."""
        known, names = self.classifier.categories, self.classifier.features
        categories = {i: known[name] for i, name in enumerate(names) if name in known}
        return {**categories, **{column: [value] for column, value in self.stand_ins.items()}}

    @cached_property
    def budget(self) -> int:
        """How many points a plot of this model may classify."""
        work = self.classifier.work(_FEWEST_POINTS, self.options)
        self.limits.check("work", work, "multiply-adds for a plot", "Plot a smaller model")
        each = work / _FEWEST_POINTS + _WORK_PER_CELL * self._row_cells()
        return int(np.clip(min(_WORK, self.limits.work) / each, _FEWEST_POINTS, _MOST_POINTS))

    def answers(self, axes: Sequence[Axis], *places: Floats) -> Indices:
        """The answer at each place, 0 to 1 along each of `axes`."""
        found = np.empty(len(places[0]), dtype=np.intp)
        size = max(1, _BATCH_CELLS // self._row_cells())
        for start in range(0, len(found), size):
            batch = slice(start, start + size)
            matrix = np.tile(self.held, (len(found[batch]), 1))
            for axis, along in zip(axes, places, strict=False):
                matrix[:, axis.column] = axis.values(along[batch])
            found[batch] = answers(self.classify(matrix, self.options))
        return found

    def classify(self, matrix: Floats, options: Options) -> Result:
        table = _Points(matrix, finite=True, levels=self.categories)
        return self.classifier.run(table, options, RequestContext(self.limits, self.stop))

    def _row_cells(self) -> int:
        inputs = max(len(self.held), len(self.classifier.encoder.numeric_at))
        return inputs + len(self.classifier.classes)
