"""`decisor.Classifier`: a model document, ready to classify. The server uses the same class."""

import threading
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, ValidationError

from decisor.engine.decision import Policy
from decisor.engine.result import Result
from decisor.engine.scorer import Landmarks
from decisor.errors import MAX_FAULTS, InvalidError
from decisor.features.encoder import Samples
from decisor.fields import Flag, Matrix, Part, Vector, invalid, refuse
from decisor.limits import NO_LIMITS, Limits
from decisor.models import Document, fault_list, parse_document
from decisor.models.bayes.document import check_priors
from decisor.models.boundaries import boundaries
from decisor.models.document import LOSS, RESOLVE, Base, Reject
from decisor.pipeline import Pipeline
from decisor.table import Table, as_table

Include = Literal["scores", "probabilities", "explanation"]
_FEATURE_BYTES = 600  # a feature's share of the Python objects that describe it
_LABEL_BYTES = 250


def _listed(value: object) -> object:
    if isinstance(value, list) and len(value) > MAX_FAULTS:
        raise ValueError("List each of scores, probabilities and explanation at most once")
    return () if value is None else [value] if isinstance(value, str) else value


class Options(Part):
    """Settings for one request. Each replaces the model's own."""

    include: Annotated[tuple[Include, ...], BeforeValidator(_listed)] = Field(
        (), description="What to answer besides the labels.", examples=[["scores"]]
    )
    loss: Matrix | None = Field(None, description=LOSS)
    priors: Vector | None = Field(None, description="One for each class. Bayes models only.")
    reject: Reject | None = Field(
        None, description="Replaces the model's whole `reject`, so `{}` turns it off."
    )
    resolve: Flag | None = Field(None, description=RESOLVE)


NO_OPTIONS = Options()


def parse_options(data: Mapping[str, Any]) -> Options:
    if not data:
        return NO_OPTIONS
    try:
        return Options.model_validate(data)
    except ValidationError as error:
        raise invalid(fault_list(error), "invalid_option") from None


class Classifier:
    """Classifies samples by one model document. It is immutable, and safe to share among threads.

    >>> model = {"kind": "linear", "classes": ["a", "b"], "rule": "two_class", "weights": [[1, -5]]}
    >>> Classifier(model).classify([[9], [1], [5]]).labels
    ['a', 'b', None]
    """

    def __init__(self, document: Mapping[str, Any] | Document, limits: Limits = NO_LIMITS):
        self.document = document if isinstance(document, Base) else parse_document(document, limits)
        self.limits = limits
        self.classes = self.document.class_list()
        self.encoder = self.document.encoder()
        self.features = self.encoder.names
        self.categories = self.encoder.categories
        self.has_probabilities = self.document.has_probabilities
        with np.errstate(all="ignore"):
            self._scorer = self.document.compile(self.encoder, self.classes)
        self._pipeline = Pipeline(self.encoder, self._scorer, self.classes, limits)
        self._policies: dict[frozenset[str], Policy] = {}
        self._default = self._new_policy(NO_OPTIONS)

    def __repr__(self) -> str:
        shape = f"{len(self.features)} features, {len(self.classes)} classes"
        return f"<Classifier: {self.document.kind}, {shape}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Classifier, (self.document.plain(), self.limits)

    def classify(
        self,
        samples: Any,
        *,
        include: Iterable[str] = (),
        loss: Any = None,
        priors: Any = None,
        reject: Mapping[str, float] | None = None,
        resolve: bool | None = None,
    ) -> Result:
        """Classify rows, records, an array or a data frame.

        `include` takes any of "scores", "probabilities" and "explanation". The other options
        replace the model's own for this call.
        """
        options = NO_OPTIONS
        if include or not (loss is None and priors is None and reject is None and resolve is None):
            given = {"loss": loss, "priors": priors, "reject": reject, "resolve": resolve}
            options = parse_options({"include": include, **given})
        return self.run(as_table(samples, self.limits), options)

    def run(
        self,
        table: Table,
        options: Options = NO_OPTIONS,
        stop: threading.Event | None = None,
        label: int | None = None,
    ) -> Result:
        """Classify a table, giving up once `stop` is set. `label` is a column to pass over."""
        policy = self._policy(options)
        work = self._pipeline.check(table.rows, policy)
        samples = self.encoder.read(table, self.classes, label, False)
        return self._pipeline.run(samples, policy, work, stop)

    def run_samples(
        self, samples: Samples, options: Options = NO_OPTIONS, stop: threading.Event | None = None
    ) -> Result:
        """As `run`, for what `encoder.read` gave: several callers' rows may be joined first."""
        policy = self._policy(options)
        work = self._pipeline.check(len(samples.numbers), policy)
        return self._pipeline.run(samples, policy, work, stop)

    def answer_bytes(self, rows: int, options: Options = NO_OPTIONS) -> int:
        """Roughly, the size of the answer as JSON."""
        return self._pipeline.answer_bytes(rows, self._policy(options))

    def work(self, rows: int, options: Options = NO_OPTIONS) -> float:
        """The time that a batch takes, in multiply-adds: a core does some 2e10 a second."""
        policy = self._policy(options)
        return self._pipeline.work(rows, policy)

    def prepare(self) -> None:
        """Build now any index that the first call would build."""
        self._scorer.prepare()

    @property
    def nbytes(self) -> int:
        """Roughly, the memory that the prepared model holds."""
        labels = len(self.classes) + sum(map(len, self.categories.values()))
        loss = 0 if self.document.loss is None else 2 * self.document.loss.nbytes
        free = len(str(self.document.metadata)) * 8 + len(self.document.description or "")
        described = _FEATURE_BYTES * len(self.features) + _LABEL_BYTES * labels
        return self._scorer.nbytes + loss + free + described + 8192

    def boundaries(self) -> list[dict[str, Any]]:
        """`between`, `terms`, `weights` and `equation` of each boundary, in the user's units."""
        return boundaries(self._scorer, self.encoder, self.classes, self.document.loss, self.limits)

    def landmarks(self) -> Landmarks | None:
        """The prototypes, examples or class means, in the user's units."""
        marks = self._scorer.landmarks()
        return marks and marks._replace(points=self.encoder.decode(marks.points))

    def _policy(self, options: Options) -> Policy:
        return self._default if options is NO_OPTIONS else self._new_policy(options)

    def _new_policy(self, options: Options) -> Policy:
        include = frozenset(options.include)
        usual = options.loss is None and options.priors is None
        usual = usual and options.reject is None and options.resolve is None
        if usual and include in self._policies:
            return self._policies[include]
        self._check(options)
        model = self.document
        reject = options.reject or model.reject or Reject()
        resolve = (options.resolve, model.resolve, model.resolves)
        policy = Policy(
            include,
            next(choice for choice in resolve if choice is not None),
            model.loss if options.loss is None else options.loss,
            options.priors,
            reject.min_probability,
            reject.max_distance,
            reject.cost,
        )
        if usual:
            self._policies[include] = policy
        return policy

    def _check(self, options: Options) -> None:
        model = self.document
        try:
            if "probabilities" in options.include:
                model.need_probabilities("include")
            model.check_policy(len(self.classes), options.loss, options.reject)
            if options.priors is not None:
                if not model.has_priors:
                    refuse(f"Only bayes models have priors, not {model.kind} models.", "priors")
                check_priors(options.priors, len(self.classes))
        except InvalidError as error:
            raise invalid(error.errors, "invalid_option") from None
