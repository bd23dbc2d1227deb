"""The documents of `distance` (nearest prototype) and `knn` models."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from decisor.engine.result import Label
from decisor.engine.sparse import SparseRows
from decisor.errors import excerpt
from decisor.features.encoder import Encoder
from decisor.fields import Count, Labels, Vector, check_each, check_shape, refuse
from decisor.limits import Limits
from decisor.models.document import ModelDocument
from decisor.models.neighbors.distances import Metric
from decisor.models.neighbors.knn import KnnScorer
from decisor.models.neighbors.prototypes import PrototypeScorer
from decisor.models.neighbors.scorer import NeighborScorer
from decisor.models.neighbors.sparse import SparseKnnScorer, SparsePrototypeScorer
from decisor.models.neighbors.sparse_document import Points, SparseMatrix

MAX_ID_LENGTH = 256
Id = Annotated[str, Field(strict=True, min_length=1, max_length=MAX_ID_LENGTH)]


class LabelledPoints(ModelDocument):
    points_field: ClassVar[str]

    labels: Labels = Field(description="The class of each row.")
    metric: Metric = Field("euclidean", description="`cosine` is 1 − cos.")
    ids: Annotated[list[Id | None], Field(fail_fast=True)] | None = Field(
        None, description="Each row's id, for explanations and for deleting it."
    )

    @property
    def points(self) -> Points:
        points: Points = getattr(self, self.points_field)
        return points

    @property
    def has_distance(self) -> bool:
        return True

    def columns(self) -> int:
        if isinstance(self.points, SparseMatrix):
            refuse("This field is required with sparse rows.", "features")
        return int(self.points.shape[1])

    def sparse_rows(self, encoder: Encoder) -> SparseRows:
        points = self.points
        return (
            points.rows(encoder.width)
            if isinstance(points, SparseMatrix)
            else SparseRows.from_dense(points)
        )

    @cached_property
    def _distinct_labels(self) -> frozenset[Label]:
        return frozenset(self.labels)

    def class_list(self) -> list[Label]:
        return sorted(self._distinct_labels) if self.classes is None else self.classes

    @abstractmethod
    def scorer(self, encoder: Encoder, classes: Sequence[Label]) -> NeighborScorer: ...

    def compile(self, encoder: Encoder, classes: Sequence[Label]) -> NeighborScorer:
        scorer = self.scorer(encoder, classes)
        if self.ids is not None:
            scorer.name_rows(self.ids)
        return scorer

    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        points, field = self.points, self.points_field
        if not isinstance(points, SparseMatrix):
            check_shape(points, (len(points), encoder.width), "rows × encoded columns", field)
        elif encoder.is_sparse:
            points.check(encoder.width, field)
            cells = len(points) * len(encoder.numeric_columns)
            limits.check("cells", cells, "stored numbers", "Use fewer rows")
        else:
            refuse("Only a model with n-grams takes sparse rows. Give a list of rows.", field)
        if encoder.is_sparse and self.metric not in ("cosine", "euclidean"):
            refuse("With text, the metric is cosine or euclidean.", "metric")
        for noun, given in (("label", self.labels), ("id", self.ids)):
            if given is not None and len(given) != len(points):
                count = f"{len(points):,}, not {len(given):,}"
                refuse(f"Give one {noun} for each row of `{field}`: {count}.", f"{noun}s")
        unknown = self._distinct_labels.difference(classes)
        if type(self.labels[0]) is not type(classes[0]):  # a set does not tell True from 1
            unknown = frozenset(self.labels[:1])
        if unknown:
            at = next(i for i, label in enumerate(self.labels) if label in unknown)
            detail = f"{excerpt(self.labels[at])} is not in `classes`: add it, or leave them out."
            refuse(detail, "labels", at)
        if self.metric == "cosine":
            detail = (
                "A row of zeros has no direction: remove it, or use a metric other than cosine."
            )
            if isinstance(points, SparseMatrix):
                check_each(points.rows(encoder.width).squares() > 0, detail, field)
            else:
                check_each(points.any(axis=1), detail, field)


class Distance(LabelledPoints):
    """The class of the nearest prototype wins."""

    points_field = "prototypes"

    kind: Literal["distance"]
    prototypes: Points = Field(description="One per row, in encoded columns; one or more a class.")
    gains: Vector | None = Field(
        None,
        description="With n-grams and the cosine metric: a factor from 0.5 to 2 for each "
        "prototype's cosine. Examples set it, for a centroid of few texts.",
    )

    @property
    def has_probabilities(self) -> bool:
        return False

    def settings(self) -> dict[str, Any]:
        return {"metric": self.metric}

    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        super().check_parameters(encoder, classes, limits)
        if self.gains is not None:
            if self.metric != "cosine" or not encoder.is_sparse:
                refuse("This needs n-grams and the cosine metric: remove it.", "gains")
            check_shape(self.gains, (len(self.labels),), "one for each prototype", "gains")
            check_each((self.gains >= 0.5) & (self.gains <= 2), "A gain is from 0.5 to 2.", "gains")
        for at, label in enumerate(classes):
            if label not in self._distinct_labels:
                detail = f"{excerpt(label)} has no prototype: add one, or remove the class."
                refuse(detail, "classes", at)

    def scorer(self, encoder: Encoder, classes: Sequence[Label]) -> PrototypeScorer:
        rest = self.labels, classes, self.metric, encoder
        if isinstance(self.prototypes, SparseMatrix) or encoder.is_sparse:
            return SparsePrototypeScorer(self.sparse_rows(encoder), *rest, gains=self.gains)
        return PrototypeScorer(self.prototypes, *rest)


class Knn(LabelledPoints):
    """The class with the most votes among the k nearest examples wins."""

    resolves = True
    points_field = "samples"

    kind: Literal["knn"]
    samples: Points = Field(description="The examples, one per row, in encoded columns.")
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
    def has_probabilities(self) -> bool:
        return True

    def settings(self) -> dict[str, Any]:
        return {"k": self.k, "metric": self.metric, "weighting": self.weighting, "ties": self.ties}

    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        super().check_parameters(encoder, classes, limits)
        if self.k > len(self.samples):
            refuse(f"There are only {len(self.samples):,} examples: k cannot be more.", "k")

    def scorer(self, encoder: Encoder, classes: Sequence[Label]) -> KnnScorer:
        rest = self.labels, classes, self.metric, encoder
        vote: dict[str, Any] = {
            "k": self.k,
            "weighted": self.weighting == "distance",
            "first": self.ties == "first",
        }
        if isinstance(self.samples, SparseMatrix) or encoder.is_sparse:
            return SparseKnnScorer(self.sparse_rows(encoder), *rest, **vote)
        return KnnScorer(self.samples, *rest, **vote)
