"""POST /models/{name}/fit, /evaluate and /examples."""

from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from decisor.api.call import ThisCall
from decisor.api.contract import Access, Contract
from decisor.api.query import unknown_option, validate
from decisor.api.responses import json_response, written_response
from decisor.api.schemas import Samples, Shape, Summary, Version
from decisor.classifier import Options, parse_options
from decisor.engine.result import Label
from decisor.fields import Schema
from decisor.learning.evaluation import evaluate
from decisor.learning.options import FitOptions, Labelling, Method, parse_fit_options
from decisor.limits import RequestContext
from decisor.operations.fitting import fit_apart, store_examples
from decisor.table import Table

router = APIRouter(prefix="/models", tags=["Learn"])


class Labels(Schema):
    labels: list[Label | None] | None = Field(
        None, description="One for each sample, unless a column holds them. null skips a row."
    )


class Scope(Labelling):
    version: Version | None = Field(None, strict=True, description="Default: the live version.")


class ExamplesRequest(Labels, Labelling):
    samples: Samples = Field(description="Rows, or records keyed by feature name.")


class FitRequest(FitOptions, ExamplesRequest):
    pass


class EvaluateRequest(Options, Scope, ExamplesRequest):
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
    method: Method
    options: dict[str, Any]
    average_loss: float | None
    accuracy: float
    undecided: int


class Added(Summary):
    rows: int = Field(description="How many labelled rows were used.")
    notes: list[str] = Field(description="Every column left out, gap filled and guess made.")


class Fitted(Added):
    method: Method = Field(description="The one used; under `auto`, the one chosen.")
    report: Report | None = Field(description="Cross-validated; null with `folds=0`.")
    leaderboard: list[Candidate] | None = Field(description="Under `auto`; the best is first.")


_EXAMPLE = {"samples": [[0, 0], [1, 0], [0, 1], [5, 5], [6, 5], [5, 6]], "labels": list("aaabbb")}


@router.post("/{name}/fit", summary="Fit a model to labelled rows, and store it")
@Contract(
    query=[FitOptions, Labels],
    body=FitRequest,
    example={"method": "lda", **_EXAMPLE},
    tables=True,
    table_example="width,height,label\n0,0,a\n1,0,a\n0,1,a\n5,5,b\n6,5,b\n5,6,b\n",
    answer=Fitted,
    creates=True,
    guarded=True,
    path_examples={"name": "fitted"},
)
async def fit_model(call: ThisCall, name: str) -> Response:
    """A fit that fails, passes a limit or loses its client stores nothing."""
    service = call.service
    await call.store(service.catalog.check, name, call.preconditions)
    table, labels, fields = await _labelled(call, FitRequest)
    options = parse_fit_options(fields)
    with service.fit_slot():
        fitted = await call.run(fit_apart, table, labels, options, service.limits, call.stop)
    written = await call.store(service.catalog.put, name, fitted.document, call.preconditions)
    call.rows = fitted.rows
    return written_response(
        written,
        method=fitted.document["metadata"]["fit"]["method"],
        rows=fitted.rows,
        notes=fitted.notes,
        report=fitted.report,
        leaderboard=fitted.leaderboard,
    )


@router.post("/{name}/evaluate", summary="Score a model on labelled rows")
@Contract(
    access=Access.CLASSIFY,
    query=[Scope, Options, Labels],
    body=EvaluateRequest,
    example={"samples": [[6, 5], [3, 4]], "labels": ["W2", "W1"]},
    tables=True,
    table_example="x1,x2,label\n6,5,W2\n3,4,W1\n",
    answer=Evaluated,
)
async def evaluate_model(call: ThisCall, name: str) -> Response:
    """`loss`, `priors`, `reject` and `resolve` apply to this request alone."""
    table, labels, fields = await _labelled(call, EvaluateRequest)
    scope = validate(Scope, {key: fields.pop(key) for key in Scope.model_fields if key in fields})
    options = parse_options(fields)
    served = await call.model(name, scope.version)
    classifier = served.classifier
    call.hold(8 * table.rows * (table.width + len(classifier.classes)))
    context = RequestContext(call.service.limits, call.stop)
    figures = await call.run(evaluate, classifier, table, labels, scope.label, options, context)
    call.rows = table.rows
    return json_response({"model": served.name, "version": served.version, **figures})


@router.post("/{name}/examples", summary="Add labelled rows to a knn or distance model")
@Contract(
    query=[Labelling, Labels],
    body=ExamplesRequest,
    example={"samples": [[9, 0]], "labels": ["c"]},
    tables=True,
    table_example="x1,x2,label\n9,0,c\n",
    answer=Added,
    guarded=True,
    path_examples={"name": "neighbors"},
)
async def add_examples(call: ThisCall, name: str) -> Response:
    """In your own units. New classes and categories are welcome, and no concurrent row is lost."""
    service = call.service
    table, labels, fields = await _labelled(call, ExamplesRequest)
    label = validate(Labelling, fields).label
    written, added = await call.store(
        store_examples,
        service.catalog,
        name,
        table,
        labels,
        label,
        service.limits,
        call.preconditions,
    )
    call.rows = added.rows
    return written_response(written, rows=added.rows, notes=added.notes)


async def _labelled(call: ThisCall, request: type[BaseModel]) -> tuple[Table, Any, dict[str, Any]]:
    """The samples, the labels if they were sent apart, and the options."""
    table, fields = await call.payload()
    for option in fields.keys() - request.model_fields.keys():
        raise unknown_option(option, request.model_fields)
    return table, fields.pop("labels", None), fields
