"""The routes of the record of decisions: recording, look-up, export, outcomes and the monitor."""

from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from decisor.api.call import Call
from decisor.api.query import invalid_option, refuse_unknown, validate
from decisor.api.report_schemas import Figures
from decisor.api.responses import JSON, Response, json_response
from decisor.api.routing import Route
from decisor.api.schemas import (
    Cursor,
    Drift,
    FeatureEffect,
    Limit,
    NextCursor,
    Reason,
    Request,
    Shape,
    Value,
    VersionOrAlias,
)
from decisor.engine.result import Label
from decisor.formats.answers import CSV, negotiate
from decisor.formats.reading import format_of
from decisor.operations import recording
from decisor.operations.recording import RecordingSettings
from decisor.operations.records.selection import Selection

PARQUET = "application/vnd.apache.parquet"

route = partial(Route, tag="Monitoring")


def _explain_time(value: object, parse: ValidatorFunctionWrapHandler) -> Any:
    try:
        return parse(value)
    except ValidationError:
        raise ValueError("Give a date or a time, such as 2027-01-31 or 2027-01-31T09:30Z") from None


Time = Annotated[datetime | None, WrapValidator(_explain_time)]
Since = Annotated[Time, Field(description="A date or a time, in UTC by default.")]
Until = Annotated[Time, Field(description="Like `since`. It is not included.")]
OneVersion = Annotated[VersionOrAlias | None, Field(description="Default: every version.")]


class Recording(Shape):
    model: str
    enabled: bool
    id: str | None
    days: float | None
    sample: float


class Decision(Shape):
    id: str
    time: datetime
    actor: str = Field(description="The name of the caller's key.")
    version: int
    sample: dict[str, Value | list[float | None]] = Field(description="The features, by name.")
    options: dict[str, Any] = Field(description="The request's own, such as `reject`.")
    label: Label | None
    reason: Reason | None
    classes: list[Label] = Field(description="The order of `probabilities`.")
    probabilities: list[float | None] | None = Field(description="null if the version has none.")
    outcome: Label | None = Field(description="The true label, once it has been posted.")
    reasons: list[FeatureEffect] | None = Field(
        None, description="With `include=reasons`. null if the recorded values give another label."
    )


class DecisionPage(Shape):
    model: str
    decisions: list[Decision] = Field(description="Newest first.")
    next: NextCursor


class OutcomeColumns(Request):
    id: str | None = Field(None, description="A table's column of ids. Default: the recording's.")
    label: str | None = Field(None, description="A table's column of true labels.")


class OutcomesRequest(Shape):
    ids: list[str | int | None]
    labels: list[Label | None] = Field(description="One for each id. null skips it.")


class Joined(Shape):
    model: str
    matched: int = Field(description="The ids that were found.")
    decisions: int = Field(description="The decisions that have those ids.")
    unknown: list[str | int] = Field(description="The ids that no recorded decision has.")
    skipped: int = Field(description="Rows with no id or no label.")


class Shares(Shape):
    rows: int
    labels: dict[str, float] = Field(description="Each label's share of the rows.")
    reasons: dict[str, float] = Field(description="The same for the rows that got no label.")


class Day(Shares):
    day: str = Field(description="The date in UTC.")
    outcomes: int = Field(description="How many of the day's decisions have an outcome.")
    accuracy: float | None = Field(description="Among those.")
    max_psi: float | None = Field(
        description="Of the feature that is furthest from the fit's rows."
    )
    drifted: list[str] = Field(description="The features that had drifted on that day.")


class Monitor(Shares):
    model: str
    version: int | None = Field(description="The one whose fit and loss the rows are held to.")
    versions: dict[str, int] = Field(description="The rows that each version answered.")
    days: list[Day] = Field(description="Oldest first. A day with no decisions is left out.")
    performance: Figures | None = Field(description="Of the decisions that have outcomes.")
    drift: list[Drift]
    notes: list[str]


@route("GET /models/{name}/recording", "Whether and how decisions are recorded", answer=Recording)
async def get_recording(call: Call, name: str) -> Response:
    return json_response(await call.query_database(recording.settings_of, name))


@route(
    "PUT /models/{name}/recording",
    "Record a model's decisions",
    body=RecordingSettings,
    example={"id": "application", "days": 400},
    answer=Recording,
    conditional=True,
)
async def set_recording(call: Call, name: str) -> Response:
    """From now on, each row is on disk before it is answered, or else the request gets 503."""
    body = await call.body()
    settings = validate(RecordingSettings, await call.json_object(body) if body else {})
    await call.records()  # so that the first recorded request does not wait for the imports
    options = call.write_options()
    return json_response(await call.transact(name, recording.configure, name, settings, options))


@route(
    "GET /models/{name}/decisions",
    "List or export recorded decisions",
    answer=DecisionPage,
    answer_media=(CSV, PARQUET),
)
async def list_decisions(
    call: Call,
    name: str,
    since: Since = None,
    until: Until = None,
    version: OneVersion = None,
    outcome: Annotated[bool | None, Field(description="Only those with, or without, one.")] = None,
    limit: Limit | None = None,
    cursor: Cursor = None,
    escape: Annotated[
        bool | None, Field(description="Unless false, keep a spreadsheet from running CSV cells.")
    ] = None,
) -> Response:
    """JSON comes in pages of `limit`, 100 by default. A file has the whole period, oldest first.

    With `outcome=true` a file is ready to fit from: `id`, the features, and the outcome as `label`.
    """
    records, selection = await call.records(), Selection(since, until, version, outcome)
    media = negotiate(call.header("accept"), (JSON, CSV, PARQUET))
    if media == JSON:
        return await _answer(call, records.list_decisions, name, selection, limit or 100, cursor)
    if limit or cursor:
        detail = "A file has no pages. Choose its rows with `since` and `until`."
        raise invalid_option("limit" if limit else "cursor", detail)
    async with call.service.scheduler.exporting:
        file = await call.read(records.export, name, selection, media == CSV, escape)
        call.reserve(len(file))
    return Response(file, f"{CSV}; charset=utf-8" if media == CSV else media)


@route(
    "POST /models/{name}/outcomes",
    "Join true labels to past decisions",
    query=(OutcomeColumns,),
    tables=True,
    body=OutcomesRequest,
    example={"ids": ["A-123"], "labels": ["W1"]},
    csv_example="id,label\nA-123,W1\n",
    answer=Joined,
)
async def add_outcomes(call: Call, name: str) -> Response:
    """Every decision with an id gets its label, in place of any earlier one."""
    body, table = await call.body(), None
    fields: dict[str, Any] = {}
    is_json = format_of(body, call.header("content-type")) == "json"
    if is_json and not body.lstrip().startswith(b"["):
        fields = await call.json_object(body)
    if fields and "samples" not in fields:
        refuse_unknown(OutcomesRequest, fields | call.query)
    else:
        table, fields = await call.payload(body)
        validate(OutcomeColumns, fields)
    records = await call.records()
    joined = await call.write(name, records.add_outcomes, name, table, fields)
    return await call.compute(json_response, joined)


@route("GET /models/{name}/monitor", "Labels, accuracy and drift over time", answer=Monitor)
async def get_monitor(
    call: Call, name: str, since: Since = None, until: Until = None, version: OneVersion = None
) -> Response:
    """The figures are for what was really answered, whichever version and options answered it."""
    records, selection = await call.records(), Selection(since, until, version)
    return await _answer(call, records.monitor, name, selection)


@route(
    "GET /models/{name}/decisions/{id:path}",
    "Look up the decisions with an id",
    answer=DecisionPage,
    parameter_examples={"id": "A-123"},
)
async def get_decisions(
    call: Call,
    name: str,
    id: str,
    limit: Limit = 100,
    cursor: Cursor = None,
    include: Literal["reasons"] | None = None,
) -> Response:
    """Reasons are worked out again, by the version and under the options of each decision."""
    page = (await call.records()).list_decisions
    context = call.context() if include else None
    return await _answer(call, page, name, Selection(), limit, cursor, id, context)


@route(
    "DELETE /models/{name}/decisions/{id:path}",
    "Erase the decisions with an id",
    statuses=(204,),
    parameter_examples={"id": "A-123"},
)
async def erase_decisions(call: Call, name: str, id: str) -> Response:
    """With SQLite they are gone from the database's files when this is answered."""
    await call.write(name, (await call.records()).erase, name, id, call.author)
    return Response(status=204)


@route("DELETE /models/{name}/recording", "Stop recording", statuses=(204,), conditional=True)
async def stop_recording(call: Call, name: str) -> Response:
    """What was recorded is kept, and still expires after `days`."""
    await call.transact(name, recording.configure, name, None, call.write_options())
    return Response(status=204)


async def _answer(call: Call, read: Any, *arguments: Any) -> Response:
    """Read and encode in one thread, since the answer may be large."""
    return await call.read(lambda: json_response(read(*arguments)))
