"""The k-nearest-neighbour rule."""

from collections.abc import Sequence
from typing import Any

from decisor.engine.encoding import Encoder
from decisor.engine.neighbors.examples import Decided, ExampleScorer
from decisor.engine.neighbors.metrics import Metric
from decisor.engine.neighbors.search import Found
from decisor.engine.neighbors.vote import Rule, Vote
from decisor.engine.result import Label
from decisor.engine.scorer import Ask, Landmarks
from decisor.table.base import Floats


class KnnScorer(ExampleScorer):
    name = "votes"
    link = "shares"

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

    def decide(self, x: Floats, found: Found, ask: Ask) -> Decided:
        _, copies, precision, _ = self.prepared
        settings = self.k, self.weighted, self.first, self.metric
        vote = Vote(Rule(*settings, self.classes, len(self.names), copies, precision), x, found)
        behind, guess = vote.outcome()
        return Decided(*(vote.scores() if ask.numbers else (vote.votes, 0.0)), behind, guess)

    def explain(self, neighbors: list[dict[str, Any]], tied: int) -> dict[str, Any]:
        if tied and not self.first:
            return {"neighbors": neighbors, "tied": tied}
        return {"neighbors": neighbors}

    def landmarks(self) -> Landmarks:
        return Landmarks("examples", self.points, self.classes)
