"""The Bayes rule of least risk."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import ConfigDict, Field

from decisor.engine.result import Label
from decisor.engine.scorer import Scorer
from decisor.features.encoder import Encoder
from decisor.fields import Labels, Number, refuse
from decisor.limits import Limits
from decisor.models.bayes.likelihood_document import AnyLikelihood, NaiveLikelihood
from decisor.models.bayes.scorer import BayesScorer
from decisor.models.by_class import StoredPriors, prior_vector
from decisor.models.document import CLASSES, ModelDocument

_EXAMPLE: dict[str, Any] = {
    "kind": "bayes",
    "classes": ["ok", "fraud"],
    "priors": [0.99, 0.01],
    "loss": [[0, 1], [50, 0]],
    "likelihood": {"type": "gaussian", "means": [[0, 0], [2, 2]], "covariance": [[1, 0], [0, 1]]},
}


class Bayes(ModelDocument):
    """Decides for the least expected loss, from each class's prior and likelihood."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})
    resolves: ClassVar[bool] = True
    has_priors: ClassVar[bool] = True

    kind: Literal["bayes"]
    classes: Labels = Field(description=CLASSES)
    priors: StoredPriors | None = Field(
        None, description="In class order or by class name, summing to 1. By default all equal."
    )
    likelihood: AnyLikelihood = Field(description="How each class's samples are distributed.")
    temperature: Annotated[Number, Field(ge=1e-6, le=1e6)] | None = Field(
        None,
        description="Divides every log likelihood. Above 1, the model is less confident.",
    )

    @property
    def has_probabilities(self) -> bool:
        return True

    @property
    def has_distance(self) -> bool:
        if isinstance(self.likelihood, NaiveLikelihood):
            return any(part.type == "gaussian" for part in self.likelihood.features)
        return self.likelihood.type in ("gaussian", "low_rank", "mixture")

    def settings(self) -> dict[str, Any]:
        return {"likelihood": self.likelihood.type}

    def columns(self) -> int:
        return self.likelihood.columns(len(self.classes))

    def in_class_order(self, classes: Sequence[Label]) -> dict[str, Any]:
        priors = {} if self.priors is None else {"priors": prior_vector(self.priors, classes)}
        return super().in_class_order(classes) | priors

    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        if encoder.is_sparse and self.likelihood.type != "multinomial":
            refuse("The n-grams of text need a `multinomial` likelihood.", "likelihood", "type")
        self.likelihood.check(encoder, len(classes), limits)

    def compile(self, encoder: Encoder, classes: Sequence[Label]) -> Scorer:
        priors = np.full(len(classes), 1 / len(classes)) if self.priors is None else self.priors
        return BayesScorer(self.likelihood.compile(encoder), priors, self.temperature or 1.0)
