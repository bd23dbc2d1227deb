"""The minimum-distance rule: the class of the nearest prototype wins, strictly."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from decisor.engine.result import Label
from decisor.engine.rounding import SAFETY, gamma, norms
from decisor.engine.scorer import Block, Landmarks, Requested, Scores, no_planes, rows_that_fit
from decisor.engine.sieve import Sieve
from decisor.features.encoder import Encoder
from decisor.models.neighbors.classwise import Classwise
from decisor.models.neighbors.examples import ExampleScorer
from decisor.models.neighbors.metrics import SAFE_SQUARES, Mask, Metric, margins, reported
from decisor.models.neighbors.search import Found
from decisor.table.base import Floats

_FEW = 256  # prototypes for which every distance costs less than a search
_FAR = 1e5  # in radii of the prototypes
_SMALL = 20_000  # cells for which subtracting costs no more than a product


class PrototypeScorer(ExampleScorer):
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
            self.score_rows = self.block_rows
            self.block_rows = max(self.block_rows, rows_that_fit(self.width + len(points)))
        self._drift = 2 * float(encoder.drift.sum())

    @cached_property
    def _classwise(self) -> Classwise:
        return Classwise(self.searched(self.points), self.classes, self.order)

    def prepare(self) -> None:
        super().prepare()
        if self._few:
            _ = self._classwise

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
        distances, rough = self._classwise.quick(self.searched(x))
        nearest = distances.min(axis=1)
        errors = 1e-9 * nearest + margins(nearest, self.prepared.precision.slack(x), self.width)
        errors *= SAFETY * (nearest + errors if self.metric == "cosine" else 1)
        errors[rough.any(axis=1)] = np.inf
        scores = Scores(-reported(distances, self.metric), errors[:, None])
        scores.distance, scores.distance_errors = reported(nearest, self.metric), errors
        return scores

    def sieve(self) -> Sieve | None:
        if not self._few or self.metric != "euclidean" or len(self.points) > len(self.names):
            return None
        table, points = self._classwise, self.points[self.classes.argsort()]
        if table.center is not None:
            return None
        # Farther off, the rounding of distances could outgrow that of the planes.
        return Sieve(points, np.vecdot(points, points) / -2, _FAR * table.radius)

    def _rank(self, block: Block) -> Scores:
        """Linear functions that order the classes as their distances do."""
        table, x, size = self._classwise, block.x, block.max_norm
        if self.metric == "cosine" and table.center is not None:
            x, size = self.searched(x), 1.0
        placed = table.place(x)
        offset = 0.0 if table.center is None else float(norms(table.center))
        # One bound for the block saves a pass over it, unless some row is far from the prototypes.
        near = table.center is None and size < _FAR * table.radius
        reach = (size if near else norms(placed)[:, None]) + table.radius
        moved = 2 * self.encoder.relative * (reach + offset) + self._drift
        if self.metric == "cosine":
            moved = moved + gamma(self.width + 12) * (reach + offset)
            if table.center is not None and self._drift > SAFE_SQUARES:
                moved = moved + self._drift / norms(block.x)[:, None]
        errors = SAFETY * (2 * gamma(self.width + 8) * reach + 2 * moved) * (reach + moved)
        values = table.surplus(placed)
        return Scores(np.negative(values, out=values), errors + SAFE_SQUARES)

    def decide(self, x: Floats, found: Found, requested: Requested) -> Scores:
        ballot = self.ballot(found.rows, found.ids, len(x))
        level = ballot.sums(None) > 0
        eliminated, values = ballot.spread(~level, True), self.blank(len(x))
        if requested.numbers:
            nearest = ballot.spread(ballot.least(found.distances), np.inf)
            values = -reported(
                np.where(eliminated, self._distances(x, eliminated), nearest), self.metric
            )
        return Scores(values, 0.0, eliminated=eliminated, guess=ballot.named(level.argmax(axis=1)))

    def _distances(self, x: Floats, wanted: Mask) -> Floats:
        queries = self.searched(x)
        if len(x) * self.points.size <= _SMALL:
            return self._classwise.measured(queries)
        distances, rough = self._classwise.quick(queries)
        again = np.flatnonzero((rough & wanted).any(axis=1))
        if len(again):
            distances[again] = self._classwise.measured(queries[again])
        return distances

    def explain(self, neighbors: list[dict[str, Any]], tied: int) -> dict[str, Any]:
        return {"prototype": neighbors[0]}

    def landmarks(self) -> Landmarks:
        return Landmarks("prototypes", self.points, self.classes)

    def plane(self, first: int, second: int | None) -> Floats:
        if self.metric != "euclidean":
            raise no_planes(f"this model's metric is {self.metric}")
        if len(self.points) > len(self.names):
            raise no_planes("a class has several prototypes")
        mine, theirs = (self.points[self.classes == index][0] for index in (first, second))
        normal = mine - theirs
        return np.append(normal, -normal @ (mine / 2 + theirs / 2))
