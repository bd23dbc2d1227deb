"""The k-nearest-neighbour rule."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from decisor.engine.parallel import check_stop
from decisor.engine.result import Label
from decisor.engine.scorer import Block, Landmarks, Requested, Scores
from decisor.features.encoder import Encoder
from decisor.models.neighbors.distances import Metric, metric_distances
from decisor.models.neighbors.scorer import NeighborScorer
from decisor.models.neighbors.search import Neighbors, Search
from decisor.models.neighbors.vote import Vote, VoteSettings
from decisor.table.base import Floats


class KnnScorer(NeighborScorer):
    name = "votes"
    link = "shares"
    measures_training_rows = supports_by_distance = True

    def __init__(
        self,
        points: Floats,
        labels: Sequence[Label],
        classes: Sequence[Label],
        metric: Metric,
        encoder: Encoder,
        *,
        k: int,
        weighted: bool,
        first: bool,
    ) -> None:
        self.k, self.weighted, self.first = k, weighted, first
        super().__init__(points, labels, classes, metric, encoder)

    def decide(self, x: Floats, found: Neighbors, requested: Requested) -> Scores:
        duplicates, rounding, _ = self.prepared
        rule = VoteSettings(self.k, self.weighted, self.first, self.metric, duplicates, rounding)
        tally = self.tally(found.rows, found.ids, len(x))
        vote = Vote(rule, x, found, tally)
        eliminated, guess = vote.outcome()
        eliminated, guess = tally.expand(eliminated, True), tally.classes_of(guess)
        decided = Scores(self.blank(len(x)), 0.0, eliminated=eliminated, guess=guess)
        if requested.numbers:
            votes, errors = vote.scores(requested.sees_training_data)
            decided.values = tally.expand(votes, 0)
            decided.errors = 0.0 if errors is None else tally.expand(errors, 0)
        return decided

    def support(self, block: Block, requested: Requested) -> Floats:
        """Minus the mean distance to each class's k nearest examples.

        Votes would not do, because they seldom change when one feature does.
        """
        queries = self.searched(np.ascontiguousarray(block.x))
        rows = np.flatnonzero(np.isfinite(queries).all(axis=1))
        queries, slack = queries[rows], np.zeros(len(rows))
        support = np.full((len(block.x), len(self.class_names)), -np.inf)
        for label, k, search in self._class_searches if len(rows) else ():
            for some, found in search.find(queries, slack, search.shortlist(queries, slack)):
                check_stop(block.stop)
                kth = metric_distances(found.kth, self.metric)
                nearer = kth[found.rows] - metric_distances(found.distances, self.metric)
                support[rows[some], label] = np.bincount(found.rows, nearer.clip(0)) / k - kth
        return support

    def support_work(self, rows: int) -> float:
        per_class = 2e6 + rows * (5000 + self.k * (1500 + 30 * self.width))
        return self.work(rows, Requested()) + len(self.class_names) * per_class

    @property
    def nbytes(self) -> int:
        """With `_class_searches`, since the cache measures a model before any reasons are asked."""
        return 2 * super().nbytes - self.points.nbytes  # all but the examples is held twice

    @cached_property
    def _class_searches(self) -> list[tuple[int, int, Search]]:
        """For each class that has examples: its index, its k, and a search of those alone."""
        points, searches = self.searched(self.points), []
        for label in np.unique(self.classes).tolist():
            ids = np.flatnonzero(self.classes == label)
            k = min(self.k, len(ids))
            searches.append((label, k, Search(points, ids, self.order, k)))
        return searches

    def explain(self, neighbors: list[dict[str, Any]], tied: int) -> dict[str, Any]:
        if tied and not self.first:
            return {"neighbors": neighbors, "tied": tied}
        return {"neighbors": neighbors}

    def landmarks(self) -> Landmarks | None:
        return Landmarks("examples", self.points, self.classes)
