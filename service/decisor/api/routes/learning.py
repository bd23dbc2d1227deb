"""POST /models/{name}/fit, /evaluate and /examples."""

from functools import partial
from typing import Any, Literal

from pydantic import ConfigDict, Field

from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.query import refuse_unknown, validate
from decisor.api.responses import Response, json_response, written_response
from decisor.api.routing import Route
from decisor.api.schemas import Live, Samples, Shape, Stored, VersionOption
from decisor.classifier import Options, parse_options
from decisor.engine.result import Label
from decisor.fields import Schema
from decisor.learning.options import FitOptions, Labelling, MethodName
from decisor.operations import learn
from decisor.operations.fitting import stored_report

route = partial(Route, tag="Learn", tables=True)


class Labels(Schema):
    labels: list[Label | None] | None = Field(
        None, description="One for each sample, unless a column holds them. null skips a row."
    )


class Scope(Labelling):
    model_config = ConfigDict(strict=True)

    version: VersionOption = None


class Staging(Schema):
    model_config = ConfigDict(strict=True)

    live: Live = True


class Rows(Labels, Labelling):
    samples: Samples = Field(description="Rows, or records keyed by feature name.")


class ExamplesOptions(Scope, Staging):
    pass


class ExamplesRequest(ExamplesOptions, Rows):
    pass


class FitRequest(FitOptions, Rows):
    live: Live = True


class EvaluateRequest(Options, Scope, Rows):
    pass


class ClassFigures(Shape):
    name: Label = Field(alias="class")
    rows: int
    correct: int
    undecided: int
    precision: float | None = Field(description="null if the class was never decided.")
    recall: float | None = Field(description="Of all its rows, the undecided too.")
    f1: float | None


class CoveragePoint(Shape):
    threshold: float
    coverage: float = Field(description="The share of rows that get a label.")
    accuracy: float | None = Field(description="Among those rows.")


class Figures(Shape):
    rows: int
    correct: int
    accuracy: float = Field(description="correct / rows.")
    undecided: int = Field(description="Rows that got no label.")
    reasons: dict[str, int] = Field(description="Those rows, by reason.")
    average_loss: float | None = Field(
        description="An undecided row costs its class's worst mistake, or `reject.cost`."
    )
    classes: list[Label]
    confusion: list[list[int]] = Field(description="`[true][decided]`, without undecided rows.")
    per_class: list[ClassFigures]
    coverage_by: Literal["min_probability", "max_distance"] | None = Field(
        description="The `reject` setting that the thresholds of `coverage` are values of."
    )
    coverage: list[CoveragePoint]


class Evaluated(Figures):
    model: str
    version: int
    notes: list[str]


class Report(Figures):
    folds: int


class Candidate(Shape):
    method: MethodName
    options: dict[str, Any]
    average_loss: float | None
    accuracy: float
    undecided: int


class Added(Stored):
    rows: int = Field(description="How many labelled rows were used.")
    notes: list[str] = Field(
        description="Every column left out, missing value filled and guess made."
    )


class Fitted(Added):
    method: MethodName = Field(description="The one used; under `auto`, the one chosen.")
    report: Report | None = Field(description="Cross-validated; null with `folds=0`.")
    leaderboard: list[Candidate] | None = Field(description="Under `auto`; the best is first.")


_EXAMPLE = {"samples": [[0, 0], [1, 0], [0, 1], [5, 5], [6, 5], [5, 6]], "labels": list("aaabbb")}


@route(
    "POST /models/{name}/fit",
    "Fit a model to labelled rows, and store it",
    query=(FitOptions, Labels, Staging),
    body=FitRequest,
    example={"method": "lda", **_EXAMPLE},
    csv_example="width,height,label\n0,0,a\n1,0,a\n0,1,a\n5,5,b\n6,5,b\n5,6,b\n",
    answer=Fitted,
    statuses=(200, 201),
    conditional=True,
    parameter_examples={"name": "fitted"},
)
async def fit_model(call: Call, name: str) -> Response:
    """A fit that fails, passes a limit or loses its client stores nothing.

    A refit inherits the live version's `loss`, `reject`, `priors`, `resolve` and `description`.
    It answers 409 if it cannot (`cannot_inherit`), or if they change meanwhile (`model_changed`).
    """
    await call.read(call.service.catalog.check, name, call.write_options())  # before the upload
    rows, fields = await _labelled(call)
    live = validate(Staging, {"live": fields.pop("live", True)}).live
    written, fitted = await learn.fit(call, name, rows, fields, call.write_options(live))
    return written_response(written, **stored_report(fitted))


@route(
    "POST /models/{name}/evaluate",
    "Score a model on labelled rows",
    access=Access.CLASSIFY,
    query=(Scope, Options, Labels),
    body=EvaluateRequest,
    example={"samples": [[6, 5], [3, 4]], "labels": ["W2", "W1"]},
    csv_example="x1,x2,label\n6,5,W2\n3,4,W1\n",
    answer=Evaluated,
)
async def evaluate_model(call: Call, name: str) -> Response:
    """`loss`, `priors`, `reject` and `resolve` apply to this request alone."""
    rows, fields = await _labelled(call)
    scope = validate(Scope, {key: fields.pop(key) for key in Scope.model_fields if key in fields})
    options = parse_options(fields)
    served = await call.model(name, scope.version)
    figures = await learn.evaluate(call, served, rows, scope.label, options)
    return json_response({"model": served.name, "version": served.version, **figures})


@route(
    "POST /models/{name}/examples",
    "Add labelled rows to a knn or distance model",
    query=(ExamplesOptions, Labels),
    body=ExamplesRequest,
    example={"samples": [[9, 0]], "labels": ["c"]},
    csv_example="x1,x2,label\n9,0,c\n",
    answer=Added,
    conditional=True,
    parameter_examples={"name": "neighbors"},
)
async def add_examples(call: Call, name: str) -> Response:
    """In your own units. New classes and categories are welcome, and no concurrent row is lost."""
    rows, fields = await _labelled(call)
    asked = validate(ExamplesOptions, fields)
    options = call.write_options(asked.live)
    written, added = await learn.add_examples(call, name, rows, asked.label, asked.version, options)
    return written_response(written, rows=added.rows, notes=added.notes)


async def _labelled(call: Call) -> tuple[learn.LabelledRows, dict[str, Any]]:
    """The labelled rows, and the request's options."""
    table, fields = await call.payload()
    refuse_unknown(call.route.body, fields)
    return learn.LabelledRows(table, fields.pop("labels", None)), fields
