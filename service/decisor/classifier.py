"""`decisor.Classifier`: a model document, ready to classify. The server uses the same class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from decisor.classify_options import NO_OPTIONS, Options, parse_options
from decisor.engine.ranking import top_classes
from decisor.engine.result import Result
from decisor.engine.scorer import Landmarks
from decisor.errors import Fault, InvalidError, excerpt
from decisor.features.samples import Samples
from decisor.fields import native
from decisor.limits import NO_LIMITS, UNRESTRICTED, Limits, RequestContext
from decisor.models import Document, parse_document
from decisor.models.boundaries import boundaries
from decisor.models.document import ModelDocument
from decisor.models.outliers import OutlierDistance
from decisor.pipeline.batches import Pipeline
from decisor.pipeline.policies import Policies
from decisor.reasons.finder import ReasonFinder
from decisor.reasons.margins import Margins
from decisor.table import Floats, Table, as_table

_OPTION_NAMES = frozenset(Options.model_fields)
_FEATURE_BYTES = 600  # a feature's share of the Python objects that describe it
_LABEL_BYTES = 250
_QUICK_WORK = 1e6  # the most that `quick` takes on


def _without_loss(options: Options) -> Options:
    return options.model_copy(update={"loss": None})


class Classifier:
    """Classifies samples by one model document. It is immutable, and safe to share among threads.

    `limits` apply to the document only. A request brings its own, in a `RequestContext`.

    >>> model = {"kind": "linear", "classes": ["a", "b"], "rule": "two_class", "weights": [[1, -5]]}
    >>> Classifier(model).classify([[9], [1], [5]]).labels
    ['a', 'b', None]
    """

    def __init__(self, document: Mapping[str, Any] | Document, limits: Limits = NO_LIMITS):
        self.document = (
            document if isinstance(document, ModelDocument) else parse_document(document, limits)
        )
        self.classes = self.document.class_list()
        self.encoder = self.document.encoder()
        self.features = self.encoder.names
        self.categories = self.encoder.categories
        self.has_probabilities = self.document.has_probabilities
        with np.errstate(all="ignore"):
            self._scorer = self.document.compile(self.encoder, self.classes)
        rule = self.document.outliers
        self._outliers = (
            OutlierDistance(rule, self.encoder) if rule and rule.max_distance is not None else None
        )
        self.reasons = ReasonFinder(self.document, self.encoder, self._scorer, len(self.classes))
        self._policies = Policies(self.document, self._scorer, self.classes)
        self._pipeline = Pipeline(
            self.encoder, self._scorer, self.classes, self._outliers, self.reasons
        )
        self._costs, self._shortcut = self._pipeline.costs, self._pipeline.shortcut
        # With no options, an array of this shape goes straight to the shortcut.
        is_simple = self._policies.get(NO_OPTIONS).is_simple
        self._shortcut_shape = (1, len(self.features)) if self._shortcut and is_simple else None

    def __repr__(self) -> str:
        shape = f"{len(self.features)} features, {len(self.classes)} classes"
        return f"<Classifier: {self.document.kind}, {shape}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Classifier, (self.document.plain(),)

    def classify(self, samples: Any, *, top: int | None = None, **options: Any) -> Result:
        """Classify rows, records, an array or a data frame. The keywords are those of `Options`.

        `include` takes any of "scores", "probabilities", "explanation" and "reasons". `loss`,
        `priors`, `reject` and `resolve` replace the model's own for this call. With
        `on_error="undecided"`, a bad row gets the reason `invalid_value` and raises no error.
        `top` lists so many of each row's most probable classes, in `Result.top`.
        """
        is_one_row = type(samples) is np.ndarray and samples.shape == self._shortcut_shape
        is_plain = is_one_row and not (options or top is not None) and samples.dtype.char in "fd"
        if is_plain and self._shortcut and (result := self._shortcut.decide(samples)):
            return result
        if options and (unknown := options.keys() - _OPTION_NAMES):
            raise TypeError(f"classify() got an unexpected keyword argument {min(unknown)!r}")
        parsed = parse_options(options)
        table = as_table(samples, keep_ragged=parsed.on_error == "undecided")
        if top is None:
            return self.run(table, parsed)
        result = self.run(table, self.options_for_top(native(top), parsed))
        result.top = top_classes(result, top).listed(self.classes)
        if "probabilities" not in parsed.include:
            result.probabilities = None
        return result

    def options_for_top(self, top: object, options: Options) -> Options:
        """Check the option `top`, and add the probabilities that it ranks the classes by."""
        if type(top) is not int or top < 1:
            detail = f"top must be a whole number from 1 up, not {excerpt(top)}."
        elif not self.has_probabilities:
            detail = "top needs probabilities, which this model does not give. Use include=scores."
        else:
            return options.model_copy(update={"include": (*options.include, "probabilities")})
        faults = [Fault(pointer="/top", detail=detail)]
        raise InvalidError(detail, code="invalid_option", errors=faults)

    def run(
        self,
        table: Table,
        options: Options = NO_OPTIONS,
        context: RequestContext = UNRESTRICTED,
        label: int | None = None,
    ) -> Result:
        """Classify a table. `label` is the position of a column that is not a feature."""
        if self._shortcut and (result := self.quick(table, options, context, label)):
            return result
        policy = self._policies.get(options, context)
        work = self._costs.check(table.rows, policy, context.limits)
        samples = self.read(table, options, label, False)
        return self._pipeline.run(samples, policy, work, context)

    def quick(
        self, table: Table, options: Options, context: RequestContext, label: int | None = None
    ) -> Result | None:
        """As `run`, for one row of numbers whose class is clear, in microseconds. Else None."""
        if not self._shortcut or table.rows != 1 or table.ragged or options.loss is not None:
            return None
        policy, limits = self._policies.get(options, context), context.limits
        if not policy.is_simple or policy.max_reasons:
            return None
        work, size = policy.row_costs or self._costs.of(1, policy)
        if work > _QUICK_WORK or work > limits.work or size > limits.answer_bytes:
            return None
        columns = table.match(self.features, self.classes, label)
        row = self.encoder.groups[0].encoder.read(table, columns, False)
        return self._shortcut.decide(row, policy.probabilities)

    def read(
        self, table: Table, options: Options, label: int | None = None, check: bool = True
    ) -> Samples:
        """The table's cells, for `run_samples`. Without `check`, that refuses the bad ones."""
        return self.encoder.read(table, self.classes, label, check, options.on_error == "undecided")

    def run_samples(
        self,
        samples: Samples,
        options: Options = NO_OPTIONS,
        context: RequestContext = UNRESTRICTED,
    ) -> Result:
        """As `run`, for what `read` gave: several callers' rows may be joined first."""
        policy = self._policies.get(options, context)
        work = self._costs.check(samples.rows, policy, context.limits)
        return self._pipeline.run(samples, policy, work, context)

    def best_scores(self, samples: Samples) -> Floats:
        """What `outliers.min_score` limits, for each row that can be scored."""
        return self._pipeline.decider.best_scores(samples)

    def margins(self) -> Margins:
        """What importance is measured with, under the model's own loss."""
        policy = self._policies.get(NO_OPTIONS)
        return Margins(self.encoder, self._scorer, policy, None, estimates=True)

    def answer_bytes(self, rows: int, options: Options = NO_OPTIONS) -> int:
        """Roughly, the size of the answer as JSON, and of the matrix for a loss given by name."""
        if isinstance(options.loss, dict):
            return self.answer_bytes(rows, _without_loss(options)) + self._policies.loss_bytes
        return self._costs.answer_bytes(rows, self._policies.get(options))

    def work(self, rows: int, options: Options = NO_OPTIONS) -> float:
        """The time that a batch takes, in multiply-adds: one core does about 2e10 a second."""
        if isinstance(options.loss, dict):  # estimating must not build a large matrix
            return self.work(rows, _without_loss(options)) + (rows + 200) * len(self.classes) ** 2
        return self._costs.work(rows, self._policies.get(options))

    def prepare(self) -> None:
        """Build the model's search index now, so that the first call does not have to."""
        self._scorer.prepare()

    @property
    def nbytes(self) -> int:
        """Roughly, the memory that the prepared model holds."""
        labels = len(self.classes) + sum(map(len, self.categories.values()))
        loss = 0 if self.document.loss is None else 2 * self._policies.loss_bytes
        free = len(str(self.document.metadata)) * 8 + len(self.document.description or "")
        described = _FEATURE_BYTES * len(self.features) + _LABEL_BYTES * labels
        parts = self._scorer, self._outliers, self._pipeline.winners
        return sum(part.nbytes for part in parts if part) + loss + free + described + 8192

    def boundaries(self, limits: Limits = NO_LIMITS) -> list[dict[str, Any]]:
        """`between`, `terms`, `weights` and `equation` of each boundary, in the user's units."""
        return boundaries(self._scorer, self.encoder, self.classes, self.document.loss, limits)

    def landmarks(self) -> Landmarks | None:
        """The prototypes, examples or class means, in the user's units."""
        marks = self._scorer.landmarks()
        return marks and marks._replace(points=self.encoder.decode(marks.points))

    @property
    def scores_reveal_rows(self) -> bool:
        """Whether only a caller who may see training data can ask for `scores`."""
        return self._policies.scores_reveal_rows
