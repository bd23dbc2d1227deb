"""The k-nearest-neighbour rule."""

from collections.abc import Sequence
from typing import Any

from decisor.engine.result import Label
from decisor.engine.scorer import Landmarks, Requested, Scores
from decisor.features.encoder import Encoder
from decisor.models.neighbors.distances import Metric
from decisor.models.neighbors.scorer import NeighborScorer
from decisor.models.neighbors.search import Neighbors
from decisor.models.neighbors.vote import Vote, VoteSettings
from decisor.table.base import Floats


class KnnScorer(NeighborScorer):
    name = "votes"
    link = "shares"
    measures_training_rows = True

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

    def explain(self, neighbors: list[dict[str, Any]], tied: int) -> dict[str, Any]:
        if tied and not self.first:
            return {"neighbors": neighbors, "tied": tied}
        return {"neighbors": neighbors}

    def landmarks(self) -> Landmarks | None:
        return Landmarks("examples", self.points, self.classes)
