"""POST /classify and POST /models/{name}/classify."""

from functools import lru_cache, partial
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, Field

from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.query import invalid_option, refuse_unknown, take_fields, validate
from decisor.api.responses import Response
from decisor.api.routing import Route
from decisor.api.schemas import Classified, Request, Samples, VersionOption, check_subject
from decisor.classify_options import Options, parse_options
from decisor.engine.result import Result
from decisor.errors import excerpt
from decisor.formats import write_answer
from decisor.formats.answers import ARROW, CSV, JSON, XLSX, negotiate
from decisor.operations.classify import classify
from decisor.operations.loader import Served
from decisor.operations.recording import unrecorded
from decisor.operations.scheduler import LOOP_BYTES, is_large_answer
from decisor.operations.trials import continue_trial
from decisor.table import Table
from decisor.table.stacked import with_keys


class Target(Request):
    model: str | None = Field(None, description="The model's name, unless the path gives it.")
    version: VersionOption = None
    keep: list[str] = Field(
        [], fail_fast=True, description="Input columns to copy into the answer."
    )
    top: int | None = Field(
        None, ge=1, le=10**6, description="List so many of each row's most probable classes."
    )
    escape: bool = Field(
        True, description="In CSV, put ' before text that a spreadsheet would run as a formula."
    )
    record: bool = Field(
        True, description="false keeps made-up samples out of the record. It needs an admin key."
    )
    in_trial: bool = Field(
        False,
        description="For a later part of a batch: count it in the trial, although it has a "
        "`version`. Send it if the first answer had the header Decisor-Trial.",
    )
    batch_keys: list[str] = Field(
        [],
        fail_fast=True,
        description="For a part of a batch of records: the keys that the whole batch has.",
    )


class Subject(BaseModel, defer_build=True):
    subject: str | None = Field(
        None, description="Whom the request is about. A canary sends each subject one way."
    )


_IDS = "An id for each row, under which its decision is recorded. Unused while recording is off."


class IdsAsText(BaseModel, defer_build=True):
    ids: list[str] | None = Field(None, description=_IDS)


class ClassifyRequest(Options, Target, Subject, defer_build=True):
    ids: list[str | int | None] | None = Field(None, description=_IDS)
    samples: Annotated[Samples, Field(description="Rows, or records keyed by feature name.")]


_EXAMPLE = {"samples": [[6, 5], [3, 4]], "include": ["scores"]}
_MAX_CACHED_BYTES = 500
route = partial(
    Route,
    tag="Classify",
    access=Access.CLASSIFY,
    query=(Target, Subject, IdsAsText, Options),
    tables=True,
    body=ClassifyRequest,
    csv_example="x1,x2\n6,5\n3,4\n",
    answer=Classified,
    answer_media=(CSV, ARROW, XLSX),
)


@route(
    "POST /classify",
    "Classify a batch with the model that the request names",
    operation_id="classify",
    example={"model": "regions", **_EXAMPLE},
    parameter_examples={"model": "regions"},
)
async def classify_by_option(call: Call) -> Response:
    """A row that the rule leaves open is listed in `undecided`, and never fails the batch."""
    return await classify_with_model(call, "")


@route("POST /models/{name}/classify", "Classify a batch", example=_EXAMPLE)
async def classify_with_model(call: Call, name: str) -> Response:
    """A row that the rule leaves open is listed in `undecided`, and never fails the batch."""
    table, fields = await call.payload(model=name or call.query.get("model", ""))
    subject = check_subject(fields.pop("subject")) if "subject" in fields else None
    ids = fields.pop("ids", None)
    if fields and call.body_bytes > LOOP_BYTES:  # the options may be the large part
        name, target, options = await call.compute(_parse, name, fields)
    else:
        name, target, options = _parse_with_cache(name, fields)
    served = await call.model(name, target.version)
    if target.batch_keys:
        used = [*served.classifier.features, *target.keep]
        table = await call.compute(with_keys, table, set(target.batch_keys).intersection(used))
    if served.state.trial and target.version is None:
        served = await call.enter_trial(served, table, options, subject)
    elif target.in_trial:
        served = continue_trial(served)
    if not target.record:
        served = unrecorded(served, call.caller)
    only_top = target.top is not None and "probabilities" not in options.include
    if only_top:
        options = served.classifier.options_for_top(target.top, options)
    write = partial(_respond, call, served, table, target, only_top)
    return await classify(call, served, table, options, ids, write)


async def _respond(
    call: Call, served: Served, table: Table, target: Target, only_top: bool, result: Result
) -> Response:
    accept, keep = call.header("accept"), target.keep
    answer = result, served.name, served.version, accept, table, keep, call.service.limits
    extras = call.ids, target.top, only_top, target.escape
    if keep or is_large_answer(result, table) or negotiate(accept) not in (JSON, CSV):
        body, media = await call.compute(write_answer, *answer, *extras)
    else:
        body, media = write_answer(*answer, *extras)
    headers = {"decisor-version": str(served.version)}  # a CSV answer has no other place for these
    if served.trial:
        headers["decisor-trial"] = "true"
    if len(table.skipped):
        headers["decisor-skipped"] = str(len(table.skipped))
    if marks := table.decimal_marks_used():
        headers["decisor-decimal"] = marks
    return Response(body, media, headers)


def _parse_with_cache(in_path: str, fields: dict[str, Any]) -> tuple[str, Target, Options]:
    """Callers repeat the same few short options, so those are validated once."""
    try:
        text = orjson.dumps(fields) if fields else b"{}"
    except orjson.JSONEncodeError:  # an array, or a value that validation will refuse
        return _parse(in_path, fields)
    is_short = len(in_path) + len(text) < _MAX_CACHED_BYTES
    return _parse_json(in_path, text) if is_short else _parse(in_path, fields)


@lru_cache(maxsize=1024)
def _parse_json(in_path: str, fields: bytes) -> tuple[str, Target, Options]:
    return _parse(in_path, orjson.loads(fields))


def _parse(in_path: str, fields: dict[str, Any]) -> tuple[str, Target, Options]:
    refuse_unknown(ClassifyRequest, fields)
    target = validate(Target, take_fields(Target, fields))
    name = in_path or target.model
    if not name:
        raise invalid_option("model", 'Name the model: add "model" to the body or the query.')
    if target.model not in (None, name):
        detail = f"The path names the model {excerpt(name)}, not {excerpt(target.model)}. Keep one."
        raise invalid_option("model", detail)
    return name, target, parse_options(fields)
