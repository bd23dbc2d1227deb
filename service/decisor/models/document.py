"""What every kind of document has. A kind adds its parameters, their checks and its scorer."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import orjson
from pydantic import BeforeValidator, Field

from decisor.engine.result import Label
from decisor.engine.scorer import Scorer
from decisor.features import types_of
from decisor.features.document import FeatureList, build_encoder
from decisor.features.encoder import Encoder
from decisor.features.protocol import Layout
from decisor.fields import Flag, Labels, Number, Schema, check_distinct, refuse
from decisor.limits import Limits
from decisor.models.by_class import StoredLoss, loss_matrix
from decisor.models.outliers import OutlierRule

CLASSES = "All strings, all integers or all booleans, in the order of every per-class array."
LOSS = (
    '`loss[true][decided]`, as a matrix or by class name: with `{"bad": {"good": 5}}` other '
    "mistakes cost 1. The class with the least risk then wins. Needs probabilities."
)
RESOLVE = "Put a best guess in `labels` for a `tie`, `ambiguous` or `unclaimed` row."


class Reject(Schema):
    """When to abstain."""

    min_probability: Annotated[Number, Field(ge=0, le=1)] | None = Field(
        None, description="Abstain if the most probable class is below this.", examples=[0.8]
    )
    max_distance: Annotated[Number, Field(ge=0)] | None = Field(
        None,
        description="Abstain if the nearest prototype or example is farther than this, in encoded "
        "units. For Gaussians, the Mahalanobis distance to the nearest mean.",
    )
    cost: Number | None = Field(
        None, description="The loss of abstaining: abstain if the least risk is above it."
    )


def _json(value: object) -> object:
    try:
        return orjson.loads(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))
    except orjson.JSONEncodeError:
        raise ValueError("Expected plain JSON, with integers that fit in 64 bits") from None


def fit_facts(metadata: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """What a fit recorded in `metadata`. Users can write there too, so check any value's type."""
    facts = (metadata or {}).get("fit")
    return facts if isinstance(facts, dict) else {}


class ModelDocument(Schema):
    resolves: ClassVar[bool] = False  # the default of `resolve`
    has_priors: ClassVar[bool] = False

    kind: str
    description: Annotated[str, Field(strict=True, max_length=10_000)] | None = Field(
        None, description="Free text."
    )
    classes: Labels | None = Field(
        None,
        description=f"{CLASSES} By default the distinct `labels`, sorted.",
    )
    features: FeatureList | None = Field(
        None, description="Each a name, or how to encode the feature. By default x1, x2, …"
    )
    loss: StoredLoss | None = Field(None, description=LOSS)
    reject: Reject | None = None
    outliers: OutlierRule | None = Field(
        None, description="Gives no label to a row that is unlike the training rows."
    )
    resolve: Flag | None = Field(
        None, description=f"{RESOLVE} By default true for knn and bayes, false for the others."
    )
    metadata: Annotated[dict[str, Any], BeforeValidator(_json)] | None = Field(
        None, description="Any JSON object. It has no effect on decisions."
    )

    @abstractmethod
    def columns(self) -> int:
        """How many encoded columns the parameters imply. Called only if `features` is left out."""

    @abstractmethod
    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        """`refuse` whatever could make the model fail later."""

    @abstractmethod
    def compile(self, encoder: Encoder, classes: Sequence[Label]) -> Scorer:
        """The scorer of a checked document."""

    @property
    @abstractmethod
    def has_probabilities(self) -> bool: ...

    @property
    @abstractmethod
    def has_distance(self) -> bool:
        """Whether `reject.max_distance` applies."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The kind's own small settings, for the summary. They hold no training data."""

    def class_list(self) -> list[Label]:
        """The classes in order. A kind with `labels` derives them when they are left out."""
        if self.classes is None:
            refuse("This field is required.", "classes")
        return self.classes

    def encoder(self) -> Encoder:
        return build_encoder(self.features or [f"x{i + 1}" for i in range(self.columns())])

    def in_class_order(self, classes: Sequence[Label]) -> dict[str, Any]:
        """The fields that may be given by class name, as checked arrays."""
        return {} if self.loss is None else {"loss": loss_matrix(self.loss, classes)}

    def checked(self, limits: Limits) -> Self:
        """The document as it is stored, after the checks that involve several fields."""
        classes = self.class_list()
        if len(classes) < 2:
            given = self.classes is not None
            refuse("A model needs at least two classes.", "classes" if given else "labels")
        limits.check("classes", len(classes), "classes", "Use fewer")
        check_distinct(classes, "class", "classes")
        if self.features is None:
            limits.check("features", self.columns(), "features", "Use fewer")
        layouts = [Layout(1) if isinstance(f, str) else f.layout for f in self.features or ()]
        width = sum(layout.dense + sum(layout.coded) for layout in layouts)
        limits.check("features", width, "encoded columns", "Use fewer")
        encoder = self.encoder()
        self.check_parameters(encoder, classes, limits)
        if self.outliers:
            self.outliers.check(encoder)
        self.check_policy(self.loss is not None, self.reject)
        if self.loss is not None:
            limits.check("cells", len(classes) ** 2, "cells of loss", "Use fewer classes")
        return self.model_copy(update=self.in_class_order(classes))

    def check_policy(self, has_loss: bool, reject: Reject | None) -> None:
        """Refuse a loss or a reject rule, the model's or a request's, that does not apply."""
        if has_loss:
            self.need_probabilities("loss")
        if reject is None:
            return
        if reject.min_probability is not None:
            self.need_probabilities("reject", "min_probability")
        if reject.cost is not None:
            self.need_probabilities("reject", "cost")
        if reject.max_distance is not None and not self.has_distance:
            refuse(
                f"This {self.kind} model measures no distance. Leave this out.",
                "reject",
                "max_distance",
            )

    def need_probabilities(self, *path: str) -> None:
        if not self.has_probabilities:
            refuse(
                f"This needs probabilities, and this {self.kind} model has none. Leave it out, or "
                'use a model that has them, such as a linear one with `link: "logistic"`.',
                *path,
            )

    def summary(self) -> dict[str, Any]:
        """The model without its parameters. `visible_summary` gives a caller's part of it."""
        return {
            "kind": self.kind,
            "classes": self.class_list(),
            **self.encoder().summary(),
            "description": self.description,
            "has_probabilities": self.has_probabilities,
            "has_distance": self.has_distance,
            **self.settings(),
        }


def visible_summary(summary: Mapping[str, Any], sees_training_data: bool) -> dict[str, Any]:
    """What a caller may know of a stored summary. Categories are values from training rows."""
    hidden: dict[str, Any] = {} if sees_training_data else {"categories": {}, "author": None}
    return {**summary, "types": types_of(summary), **hidden}
