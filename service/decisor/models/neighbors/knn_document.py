"""`knn`: the vote of the k nearest labelled examples."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from decisor.engine.result import Label
from decisor.features.encoder import Encoder
from decisor.fields import Count, Matrix, refuse
from decisor.limits import Limits
from decisor.models.neighbors.document import LabelledPoints
from decisor.models.neighbors.knn import KnnScorer


class Knn(LabelledPoints):
    """The class with the most votes among the k nearest examples wins."""

    resolves = True
    points_field = "samples"

    kind: Literal["knn"]
    samples: Matrix = Field(description="The examples, one per row, in encoded columns.")
    k: Count = Field(1, description="How many examples vote.")
    weighting: Literal["uniform", "distance"] = Field(
        "uniform", description="`distance` weighs a vote by 1/d; exact matches take the whole vote."
    )
    ties: Literal["nearest", "first"] = Field(
        "nearest",
        description="`nearest`: examples tied at the k-th distance share the remaining votes, and "
        "a tied vote goes to the class with the nearest example. `first`: the earlier example is "
        "the nearer, and a tied vote is a `tie`.",
    )

    @property
    def points(self) -> Matrix:
        return self.samples

    @property
    def has_probabilities(self) -> bool:
        return True

    def settings(self) -> dict[str, Any]:
        return {"k": self.k, "metric": self.metric, "weighting": self.weighting, "ties": self.ties}

    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        super().check_parameters(encoder, classes, limits)
        if self.k > len(self.samples):
            refuse(f"There are only {len(self.samples):,} examples: k cannot be more.", "k")

    def compile(self, encoder: Encoder, classes: Sequence[Label]) -> KnnScorer:
        return KnnScorer(
            self.samples,
            self.labels,
            classes,
            self.metric,
            encoder,
            k=self.k,
            weighted=self.weighting == "distance",
            first=self.ties == "first",
        )
