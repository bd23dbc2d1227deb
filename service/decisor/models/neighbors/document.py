"""The fields and checks that `distance` and `knn` documents share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from decisor.engine.result import Label
from decisor.errors import excerpt
from decisor.features.encoder import Encoder
from decisor.fields import Labels, Matrix, check_each, check_shape, refuse
from decisor.limits import Limits
from decisor.models.document import ModelDocument
from decisor.models.neighbors.distances import Metric


class LabelledPoints(ModelDocument):
    points_field: ClassVar[str]

    labels: Labels = Field(description="The class of each row.")
    metric: Metric = Field("euclidean", description="`cosine` is 1 − cos.")

    @property
    @abstractmethod
    def points(self) -> Matrix: ...

    @property
    def has_distance(self) -> bool:
        return True

    def columns(self) -> int:
        return int(self.points.shape[1])

    def class_list(self) -> list[Label]:
        return sorted(set(self.labels)) if self.classes is None else self.classes

    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        points, field = self.points, self.points_field
        check_shape(points, (len(points), encoder.width), "rows × encoded columns", field)
        if len(self.labels) != len(points):
            count = f"{len(points):,}, not {len(self.labels):,}"
            refuse(f"Give one label for each row of `{field}`: {count}.", "labels")
        unknown = set(self.labels).difference(classes)
        if type(self.labels[0]) is not type(classes[0]):  # a set does not tell True from 1
            unknown = {self.labels[0]}
        if unknown:
            at = next(i for i, label in enumerate(self.labels) if label in unknown)
            detail = f"{excerpt(self.labels[at])} is not in `classes`: add it, or leave them out."
            refuse(detail, "labels", at)
        if self.metric == "cosine":
            detail = (
                "A row of zeros has no direction: remove it, or use a metric other than cosine."
            )
            check_each(points.any(axis=1), detail, field)
