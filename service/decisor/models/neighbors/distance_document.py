"""`distance`: minimum distance to one or several prototypes per class."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from decisor.engine.result import Label
from decisor.errors import excerpt
from decisor.features.encoder import Encoder
from decisor.fields import Matrix, refuse
from decisor.limits import Limits
from decisor.models.neighbors.document import LabelledPoints
from decisor.models.neighbors.prototypes import PrototypeScorer


class Distance(LabelledPoints):
    """The class of the nearest prototype wins."""

    points_field = "prototypes"

    kind: Literal["distance"]
    prototypes: Matrix = Field(description="One per row, in encoded columns; one or more a class.")

    @property
    def points(self) -> Matrix:
        return self.prototypes

    @property
    def has_probabilities(self) -> bool:
        return False

    def settings(self) -> dict[str, Any]:
        return {"metric": self.metric}

    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        super().check_parameters(encoder, classes, limits)
        present = set(self.labels)
        for at, label in enumerate(classes):
            if label not in present:
                detail = f"{excerpt(label)} has no prototype: add one, or remove the class."
                refuse(detail, "classes", at)

    def compile(self, encoder: Encoder, classes: Sequence[Label]) -> PrototypeScorer:
        return PrototypeScorer(self.prototypes, self.labels, classes, self.metric, encoder)
