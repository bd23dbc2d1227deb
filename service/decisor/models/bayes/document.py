"""The Bayes rule of least risk."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import ConfigDict, Field

from decisor.engine.result import Label
from decisor.engine.scorer import Scorer
from decisor.features.encoder import Encoder
from decisor.fields import Labels, Vector, check_distribution, check_shape
from decisor.limits import Limits
from decisor.models.bayes.likelihood_document import AnyLikelihood, NaiveLikelihood
from decisor.models.bayes.scorer import BayesScorer
from decisor.models.document import CLASSES, Base
from decisor.table import Floats

_EXAMPLE: dict[str, Any] = {
    "kind": "bayes",
    "classes": ["ok", "fraud"],
    "priors": [0.99, 0.01],
    "loss": [[0, 1], [50, 0]],
    "likelihood": {"type": "gaussian", "means": [[0, 0], [2, 2]], "covariance": [[1, 0], [0, 1]]},
}


def check_priors(priors: Floats, classes: int) -> None:
    check_shape(priors, (classes,), "one for each class", "priors")
    check_distribution(priors, "priors")


class Bayes(Base):
    """Decides for the least expected loss, from each class's prior and likelihood."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})
    resolves: ClassVar[bool] = True
    has_priors: ClassVar[bool] = True

    kind: Literal["bayes"]
    classes: Labels = Field(description=CLASSES)
    priors: Vector | None = Field(
        None, description="One for each class, summing to 1. By default all equal."
    )
    likelihood: AnyLikelihood = Field(description="How each class's samples are distributed.")

    @property
    def has_probabilities(self) -> bool:
        return True

    @property
    def has_distance(self) -> bool:
        if isinstance(self.likelihood, NaiveLikelihood):
            return any(part.type == "gaussian" for part in self.likelihood.features)
        return self.likelihood.type in ("gaussian", "mixture")

    def settings(self) -> dict[str, Any]:
        return {"likelihood": self.likelihood.type}

    def columns(self) -> int:
        return self.likelihood.columns(len(self.classes))

    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        if self.priors is not None:
            check_priors(self.priors, len(classes))
        self.likelihood.check(encoder, len(classes), limits)

    def compile(self, encoder: Encoder, classes: Sequence[Label]) -> Scorer:
        priors = np.full(len(classes), 1 / len(classes)) if self.priors is None else self.priors
        return BayesScorer(self.likelihood.compile(encoder), priors)
