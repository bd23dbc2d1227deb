"""POST /models/{name}/fit, /evaluate and /examples."""

from functools import partial
from typing import Any

from pydantic import ConfigDict, Field

from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.progress import NDJSON
from decisor.api.query import refuse_unknown, take_fields, validate
from decisor.api.report_schemas import Evaluated, FitResults
from decisor.api.responses import Response, json_response, written_response
from decisor.api.routing import Route
from decisor.api.schemas import ColumnEntry, Live, Samples, Stored, VersionOption
from decisor.classify_options import RowOptions, parse_options
from decisor.engine.result import Label
from decisor.fields import Schema
from decisor.learning.options import FitOptions, Labelling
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


class EvaluationScope(Scope):
    group: str | None = Field(
        None, description="A column whose rows are related. Default: a repeated id. Empty: none."
    )
    out_of_scope: Label | None = Field(
        None, description="The label of rows that belong to no class. They should get no label."
    )


class Staging(Schema):
    model_config = ConfigDict(strict=True)

    live: Live = True


class Rows(Labels, Labelling):
    samples: Samples = Field(description="Rows, or records keyed by feature name.")


class ExamplesOptions(Scope, Staging):
    id: str | None = Field(
        None, description="The column that names each row. Default: the fit's, if it is there."
    )


class ExamplesRequest(ExamplesOptions, Rows):
    pass


class FitRequest(FitOptions, Rows):
    live: Live = True


class EvaluateRequest(RowOptions, EvaluationScope, Rows):
    pass


class Added(Stored):
    rows: int = Field(description="How many labelled rows were used.")
    notes: list[str] = Field(
        description="Every column left out, missing value filled and guess made."
    )


class Fitted(FitResults, Stored):
    columns: list[ColumnEntry]


_EXAMPLE = {"samples": [[0, 0], [1, 0], [0, 1], [5, 5], [6, 5], [5, 6]], "labels": list("aaabbb")}


@route(
    "POST /models/{name}/fit",
    "Fit a model to labelled rows, and store it",
    query=(FitOptions, Labels, Staging),
    body=FitRequest,
    example={"method": "lda", **_EXAMPLE},
    csv_example="width,height,label\n0,0,a\n1,0,a\n0,1,a\n5,5,b\n6,5,b\n5,6,b\n",
    answer=Fitted,
    answer_media=(NDJSON,),
    statuses=(200, 201),
    conditional=True,
    parameter_examples={"name": "fitted"},
)
async def fit_model(call: Call, name: str) -> Response:
    """A fit that fails, passes a limit or loses its client stores nothing.

    A refit inherits `loss`, `reject`, `priors`, `resolve`, `outliers` and `description`.
    It answers 409 if it cannot (`cannot_inherit`), or if they change meanwhile (`model_changed`).

    With `Accept: application/x-ndjson`, a fit that starts answers 200 with a line
    `{"progress": "…"}` for each step, then its answer or error as `{"status", "headers", "body"}`.
    """
    await call.read(call.service.catalog.check, name, call.write_options())  # before the upload
    rows, fields = await read_labelled(call)
    live = validate(Staging, {"live": fields.pop("live", True)}).live
    with call.streaming_progress():
        written, fitted = await learn.fit(call, name, rows, fields, call.write_options(live))
    return written_response(written, **stored_report(fitted), columns=fitted.columns)


@route(
    "POST /models/{name}/evaluate",
    "Score a model on labelled rows",
    access=Access.CLASSIFY,
    query=(EvaluationScope, RowOptions, Labels),
    body=EvaluateRequest,
    example={"samples": [[6, 5], [3, 4]], "labels": ["W2", "W1"]},
    csv_example="x1,x2,label\n6,5,W2\n3,4,W1\n",
    answer=Evaluated,
)
async def evaluate_model(call: Call, name: str) -> Response:
    """`loss`, `priors`, `reject` and `resolve` apply to this request alone."""
    rows, fields = await read_labelled(call, name)
    scope = validate(EvaluationScope, take_fields(EvaluationScope, fields))
    options = parse_options(fields)
    served = await call.model(name, scope.version)
    figures = await learn.evaluate(
        call, served, rows, scope.label, scope.group, options, scope.out_of_scope
    )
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
    rows, fields = await read_labelled(call, name)
    asked = validate(ExamplesOptions, fields)
    options = call.write_options(asked.live)
    written, added = await learn.add_examples(
        call, name, rows, asked.label, asked.version, options, asked.id
    )
    return written_response(written, rows=added.rows, notes=added.notes)


async def read_labelled(call: Call, model: str = "") -> tuple[learn.LabelledRows, dict[str, Any]]:
    """The labelled rows, and the request's options."""
    table, fields = await call.payload(model=model)
    refuse_unknown(call.route.body, fields)
    return learn.LabelledRows(table, fields.pop("labels", None)), fields
