"""The minimum-distance rule: the class of the nearest prototype wins, and equal distances tie."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from decisor.engine.result import Label
from decisor.engine.rounding import SAFETY, gamma, norms
from decisor.engine.scorer import (
    Block,
    Errors,
    Landmarks,
    LinearForm,
    Mask,
    Requested,
    Scores,
    no_planes,
    rows_that_fit,
)
from decisor.features.encoder import Encoder
from decisor.models.neighbors.class_distances import ClassDistances
from decisor.models.neighbors.distances import SAFE_SQUARES, Metric, metric_distances, tie_margins
from decisor.models.neighbors.scorer import NeighborScorer
from decisor.models.neighbors.search import Neighbors, is_large
from decisor.table.base import Floats

_FEW = 256  # up to this many prototypes, computing every distance is faster than a search
_FAR = 1e5  # a query is far if its norm is this many times the prototypes' largest
_SMALL = 20_000  # up to this many cells, differences are as fast as a matrix product


class PrototypeScorer(NeighborScorer):
    name = "distance"

    def __init__(
        self,
        points: Floats,
        labels: Sequence[Label],
        classes: Sequence[Label],
        metric: Metric,
        encoder: Encoder,
    ) -> None:
        super().__init__(points, labels, classes, metric, encoder)
        # A class's only prototype is taken to be its mean. Several may be training rows.
        self.measures_training_rows = len(points) > len(classes)
        self._few = len(points) <= (_FEW if self.order == 2 else _FEW // 8)
        if self._few and self.order == 2:
            self.estimates_rows, self.has_clear_winner = True, is_large(*points.shape)
            self.score_rows = self.block_rows
            self.block_rows = max(self.block_rows, rows_that_fit(self.width + len(points)))
        self._drift = 2 * float(encoder.drift.sum())

    @cached_property
    def _class_distances(self) -> ClassDistances:
        return ClassDistances(self.searched(self.points), self.classes, self.order)

    def prepare(self) -> None:
        super().prepare()
        if self._few:
            _ = self._class_distances

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.points.nbytes

    def work(self, rows: int, requested: Requested) -> float:
        every = rows * self.points.size * (1 if self.order == 2 else 12)
        return every if self._few else super().work(rows, requested) + requested.numbers * every

    def estimate(self, block: Block, requested: Requested) -> Scores | None:
        if not self._few:
            return None
        if self.order == 2 and not (requested.numbers or requested.distance):
            return self._rank(block)
        if len(block.x) * self.points.size <= _SMALL:
            return None
        x = np.ascontiguousarray(block.x)
        distances, imprecise = self._class_distances.approximate(self.searched(x))
        nearest = distances.min(axis=1)
        errors = 1e-9 * nearest + tie_margins(nearest, self.prepared.rounding.slack(x), self.width)
        errors *= SAFETY * (nearest + errors if self.metric == "cosine" else 1)
        errors[imprecise.any(axis=1)] = np.inf
        scores = Scores(-metric_distances(distances, self.metric), errors[:, None])
        scores.distance, scores.distance_errors = metric_distances(nearest, self.metric), errors
        return scores

    def _rank(self, block: Block) -> Scores:
        """Linear functions that order the classes as their distances do."""
        table, x, size = self._class_distances, block.x, block.max_norm
        if self.metric == "cosine" and table.center is not None:
            x, size = self.searched(x), 1.0
        shifted = table.centered(x)
        offset = 0.0 if table.center is None else float(norms(table.center))
        # Unless a row is far from the prototypes, one bound serves the block and saves a pass.
        near = table.center is None and size < _FAR * table.radius
        reach = (size if near else norms(shifted)[:, None]) + table.radius
        moved: Errors = 0.0
        if self.metric == "cosine":
            moved = gamma(self.width + 12) * (reach + offset)
            if table.center is not None and self._drift > SAFE_SQUARES:
                moved = moved + self._drift / norms(block.x)[:, None]
        values = table.reduced(shifted)
        return Scores(np.negative(values, out=values), self._rank_error(reach, offset, moved))

    def _rank_error(self, reach: Errors, offset: float, moved: Errors = 0.0) -> Errors:
        """The error of half a squared distance up to `reach`, about an origin of norm `offset`."""
        moved = moved + 2 * self.encoder.relative * (reach + offset) + self._drift
        errors = SAFETY * (2 * gamma(self.width + 8) * reach + 2 * moved) * (reach + moved)
        return errors + SAFE_SQUARES

    def linear_form(self) -> LinearForm | None:
        if not self._few or self.metric != "euclidean":
            return None
        origin = self.points.mean(axis=0)
        weights = self.points - origin
        radius, offset = float(norms(weights).max()), float(norms(origin))
        # The error is convex in the distance, so it is under the chord from zero to `reach`.
        reach = _FAR * radius
        near, far = (float(self._rank_error(each + radius, offset)) for each in (0, reach))
        biases = np.vecdot(weights, weights) / -2
        return LinearForm(weights, biases, self.classes, far / reach, near, origin, reach)

    def decide(self, x: Floats, found: Neighbors, requested: Requested) -> Scores:
        tally = self.tally(found.rows, found.ids, len(x))
        tied = tally.sums(None) > 0
        eliminated, values = tally.expand(~tied, True), self.blank(len(x))
        if requested.numbers:
            nearest = tally.expand(tally.minima(found.distances), np.inf)
            distances = np.where(eliminated, self._distances(x, eliminated), nearest)
            values = -metric_distances(distances, self.metric)
        guess = tally.classes_of(tied.argmax(axis=1))
        return Scores(values, 0.0, eliminated=eliminated, guess=guess)

    def _distances(self, x: Floats, wanted: Mask) -> Floats:
        queries = self.searched(x)
        if len(x) * self.points.size <= _SMALL:
            return self._class_distances.exact(queries)
        distances, imprecise = self._class_distances.approximate(queries)
        again = np.flatnonzero((imprecise & wanted).any(axis=1))
        if len(again):
            distances[again] = self._class_distances.exact(queries[again])
        return distances

    def explain(self, neighbors: list[dict[str, Any]], tied: int) -> dict[str, Any]:
        return {"prototype": neighbors[0]}

    def landmarks(self) -> Landmarks | None:
        return Landmarks("prototypes", self.points, self.classes)

    def plane(self, first: int, second: int | None) -> Floats:
        if self.metric != "euclidean":
            raise no_planes(f"this model's metric is {self.metric}")
        if len(self.points) > len(self.class_names):
            raise no_planes("a class has several prototypes")
        mine, theirs = (self.points[self.classes == index][0] for index in (first, second))
        normal = mine - theirs
        return np.append(normal, -normal @ (mine / 2 + theirs / 2))
