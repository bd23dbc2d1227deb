"""Linear decision functions, and generalised ones over a basis."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import ConfigDict, Field

from decisor.engine.result import Label
from decisor.engine.scorer import Scorer
from decisor.features.encoder import Encoder
from decisor.fields import Labels, Matrix, check_shape, refuse
from decisor.limits import Limits
from decisor.models.document import CLASSES, ModelDocument
from decisor.models.linear.basis_document import AnyBasis
from decisor.models.linear.scorer import LinearScorer, Rule, function_count

_ROWS = {"two_class": "one function", "pairwise": "a row for each pair of classes"}
_EXAMPLE: dict[str, Any] = {
    "kind": "linear",
    "classes": ["W1", "W2", "W3"],
    "rule": "one_vs_rest",
    "weights": [[-1, 1, 0], [1, 1, -5], [0, -1, 1]],
}


class Linear(ModelDocument):
    """Decides by the signs or the sizes of functions d(x) = w1·x1 + … + wn·xn + w0."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    kind: Literal["linear"]
    classes: Labels = Field(description=CLASSES)
    rule: Rule = Field(
        "argmax",
        description="`two_class`: one function, positive for the first class. `one_vs_rest`: the "
        "only positive function wins. `pairwise`: the class that wins all its pairs. `argmax`: the "
        "highest function wins.",
    )
    weights: Matrix = Field(
        description="One row for each function, free term last. Pairs are in the order "
        "12, 13, …, 1M, 23, …"
    )
    link: Literal["logistic"] | None = Field(
        None,
        description="Gives probabilities: the sigmoid under `two_class`, softmax under `argmax`.",
    )
    basis: AnyBasis | None = Field(
        None, description="The weights apply to these functions of the columns, not the columns."
    )

    @property
    def has_probabilities(self) -> bool:
        return self.link is not None

    @property
    def has_distance(self) -> bool:
        return False

    def settings(self) -> dict[str, Any]:
        return {"rule": self.rule, "link": self.link, "basis": self.basis and self.basis.type}

    def columns(self) -> int:
        terms = max(1, int(self.weights.shape[1]) - 1)
        return self.basis.columns(terms) if self.basis else terms

    def check_parameters(self, encoder: Encoder, classes: Sequence[Label], limits: Limits) -> None:
        if self.rule == "two_class" and len(classes) != 2:
            refuse(f"`two_class` is for 2 classes, not {len(classes)}: use another rule.", "rule")
        if self.link and self.rule in ("one_vs_rest", "pairwise"):
            refuse(
                "This needs the rule `two_class` or `argmax`: remove it, or change that.", "link"
            )
        terms = encoder.width
        if self.basis and encoder.is_sparse:
            refuse("A basis cannot be used with the n-grams of text: remove it.", "basis")
        if self.basis:
            terms = self.basis.count(encoder, limits)
            limits.check("terms", terms, "terms in the basis", "Use fewer")
        rows = _ROWS.get(self.rule, "a row for each class")
        each = "term of the basis" if self.basis else "encoded column"
        meaning = f"under `{self.rule}`, {rows}; a weight for each {each}, then the free term"
        shape = function_count(self.rule, len(classes)), terms + 1
        check_shape(self.weights, shape, meaning, "weights")

    def compile(self, encoder: Encoder, classes: Sequence[Label]) -> Scorer:
        basis = self.basis.compile(encoder) if self.basis else None
        logistic = self.link is not None
        return LinearScorer(encoder, list(classes), self.weights, self.rule, logistic, basis)
