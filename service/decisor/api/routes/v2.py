"""The /v2 routes."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, TypeAlias

from decisor import __version__
from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.query import decode_options, option_forms
from decisor.api.responses import Response, json_response
from decisor.api.routing import Route
from decisor.api.schemas import check_subject
from decisor.api.v2 import shapes
from decisor.api.v2.inputs import describe_inputs, to_table
from decisor.api.v2.outputs import (
    MATRICES,
    REASONS,
    TOP,
    choose_outputs,
    describe_outputs,
    with_output,
    write_response,
)
from decisor.api.v2.request import LENGTH_HEADER, Request, Tensor, is_raw_numbers, read_request
from decisor.classify_options import Options, parse_options
from decisor.engine.result import Result
from decisor.errors import NotFoundError, excerpt
from decisor.formats import write_json
from decisor.limits import Limits
from decisor.models.document import visible_summary
from decisor.operations import Served
from decisor.operations.classify import classify
from decisor.operations.names import Which, is_alias
from decisor.operations.scheduler import LOOP_BYTES, is_large_answer
from decisor.table import Table

route = partial(Route, tag="Open Inference Protocol", access=Access.CLASSIFY)
probe = partial(route, access=Access.PUBLIC, answer=shapes.ServerHealth)

Handler: TypeAlias = Callable[[Call, str, Which], Awaitable[Response]]
_POLICY = frozenset(Options.model_fields) - {"include"}
_PAGE = 1000


def _model_route(
    method: str, path: str, summary: str, **declared: Any
) -> Callable[[Handler], None]:
    """Serve a handler for the live version and for one named by its number or an alias."""

    def register(handler: Handler) -> None:
        async def live(call: Call, name: str) -> Response:
            return await handler(call, name, None)

        async def numbered(call: Call, name: str, version: str) -> Response:
            if is_alias(version):
                return await handler(call, name, version)
            if not (version.isascii() and version.isdecimal() and len(version) < 17):
                detail = f"There is no version {excerpt(version)}. Give a number or an alias."
                raise NotFoundError(detail, code="version_not_found")
            return await handler(call, name, int(version))

        variants = (live, "", ""), (numbered, "/versions/{version}", ", by version")
        for endpoint, part, words in variants:
            endpoint.__name__ = f"{handler.__name__}_{endpoint.__name__}"
            endpoint.__doc__ = handler.__doc__
            route(f"{method} /v2/models/{{name}}{part}{path}", summary + words, **declared)(
                endpoint
            )

    return register


@_model_route(
    "POST",
    "/infer",
    "Classify tensors",
    body=shapes.InferenceRequest,
    example={"inputs": [{"name": "x", "shape": [2, 2], "datatype": "FP64", "data": [6, 5, 3, 4]}]},
    answer=shapes.InferenceResponse,
    answer_media=("application/octet-stream",),
)
async def infer(call: Call, name: str, version: Which) -> Response:
    """Binary tensors follow the JSON, whose length is in Inference-Header-Content-Length."""
    body = await call.body()
    served = await call.model(name, version)
    json_length = call.header(LENGTH_HEADER)
    arguments = (body, json_length, served, call.service.limits)
    if len(body) <= LOOP_BYTES or is_raw_numbers(body, json_length):
        request, table, ids = _decode(*arguments)
    else:
        request, table, ids = await call.decode(_decode, *arguments)
    if served.state.trial and version is None:
        subject = check_subject(request.parameters.get("subject"))
        served = await call.enter_trial(served, table, _options(request.parameters, {}), subject)
    model = served.classifier
    may_see_scores = call.sees_training_data or not model.scores_reveal_rows
    wanted = choose_outputs(request, model.has_probabilities, may_see_scores)
    options, top = _options(request.parameters, wanted), request.parameters.get(TOP)
    if top is not None or TOP in wanted:
        options = model.options_for_top(top, options)
        wanted = with_output(wanted, TOP)

    async def write(result: Result) -> Response:
        encodings, limits = call.header("accept-encoding"), call.service.limits
        answer = result, served, request.id, wanted, encodings, limits
        if is_large_answer(result, table):
            return await call.compute(write_response, *answer, call.ids, top)
        return write_response(*answer, call.ids, top)

    return await classify(call, served, table, options, ids, write)


def _decode(
    body: bytes, json_length: str | None, served: Served, limits: Limits
) -> tuple[Request, Table, Any]:
    """The request, its samples, and its ids: the parameter `ids`, or the recording's id input."""
    request, model = read_request(body, json_length, limits), served.classifier
    inputs, ids = request.inputs, None
    if recording := served.state.recording:
        inputs, ids = _without_ids(inputs, recording["id"], model.features)
        if isinstance(given := request.parameters.get("ids", ids), str):
            given = decode_options([("ids", given)], {"ids": "names"})["ids"]
        ids = given
    return request, to_table(inputs, model.features, model.encoder.non_numeric, limits), ids


def _without_ids(
    inputs: list[Tensor], name: str | None, features: Sequence[str]
) -> tuple[list[Tensor], list[Any] | None]:
    """The inputs other than the one of ids, and its values. An id that is a feature stays in."""
    for tensor in inputs:
        if tensor.name == name and len(inputs) > 1 and name not in features:
            values = tensor.values if isinstance(tensor.values, list) else tensor.values.tolist()
            return [each for each in inputs if each is not tensor], values
    return inputs, None


def _options(parameters: Mapping[str, Any], wanted: Mapping[str, bool]) -> Options:
    include = tuple(name for name in (*MATRICES, REASONS) if name in wanted)
    if _POLICY.isdisjoint(parameters):
        return _including(include)
    # Parameters are flat, so a structured one comes as JSON text, as it does in a query.
    given = {name: parameters[name] for name in _POLICY.intersection(parameters)}
    texts = [(name, value) for name, value in given.items() if isinstance(value, str)]
    given |= decode_options(texts, option_forms((Options,)))
    return parse_options({**given, "include": include})


@lru_cache
def _including(include: tuple[str, ...]) -> Options:
    return parse_options({"include": include} if include else {})


@_model_route("GET", "", "A model's inputs and outputs", answer=shapes.ModelMetadata)
async def model_metadata(call: Call, name: str, version: Which) -> Response:
    summary = await call.read(call.service.catalog.summary, name, version)
    history, _ = await call.read(call.service.catalog.versions, name, _PAGE)
    visible = visible_summary(summary, call.sees_training_data)
    properties = {
        key: write_json(visible.get(key, {})).decode()
        for key in ("classes", "features", "categories")
    }
    versions = [str(each["version"]) for each in reversed(history)]
    return json_response(_signature(summary) | {"versions": versions, "properties": properties})


@_model_route("GET", "/config", "The same in Triton's form", answer=shapes.ModelConfig)
async def model_config(call: Call, name: str, version: Which) -> Response:
    config = _signature(await call.read(call.service.catalog.summary, name, version))
    for side in ("input", "output"):
        config[side] = [
            {
                "name": tensor["name"],
                "data_type": "TYPE_" + tensor["datatype"].replace("BYTES", "STRING"),
                "dims": tensor["shape"],
            }
            for tensor in config.pop(side + "s")
        ]
    return json_response(config | {"max_batch_size": 0})  # 0: `dims` has the batch's axis too


def _signature(summary: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "name": summary["name"],
        "platform": f"decisor_{summary['kind']}",
        "inputs": describe_inputs(summary),
        "outputs": describe_outputs(len(summary["classes"]), summary["has_probabilities"]),
    }


@_model_route("GET", "/ready", "Whether a model can classify", answer=shapes.ModelReady)
async def model_ready(call: Call, name: str, version: Which) -> Response:
    """Loads the model if it is not in memory."""
    return json_response({"name": (await call.model(name, version)).name, "ready": True})


@route("GET /v2", "The server's name, version and extensions", answer=shapes.ServerMetadata)
@route("GET /v2/")
async def server_metadata(call: Call) -> Response:
    extensions = ["binary_tensor_data", "model_configuration"]
    return json_response({"name": "decisor", "version": __version__, "extensions": extensions})


@probe("GET /v2/health/live", "Whether the process is alive")
async def server_live(call: Call) -> Response:
    return json_response({"live": True})


@probe("GET /v2/health/ready", "Whether this replica should be sent requests")
async def server_ready(call: Call) -> Response:
    await call.service.readiness()
    return json_response({"live": True, "ready": True})


@route("GET /v2/models", "The models' names", answer=shapes.ModelNames)
async def model_names(call: Call) -> Response:
    return json_response({"models": list(await _live_versions(call))})


@route(
    "POST /v2/repository/index", "Every model with its live version", answer=list[shapes.IndexEntry]
)
async def repository_index(call: Call) -> Response:
    """Every stored model is ready, so a body of `{"ready": true}` changes nothing."""
    await call.body()
    return json_response(
        [
            {"name": name, "version": str(version), "state": "READY", "reason": ""}
            for name, version in (await _live_versions(call)).items()
        ]
    )


async def _live_versions(call: Call) -> dict[str, int]:
    versions: dict[str, int] = {}
    cursor = None
    while True:
        page, cursor = await call.read(
            call.service.catalog.models, _PAGE, cursor, None, call.caller.name_pattern
        )
        versions |= {each["name"]: each["version"] for each in page if each["live"]}
        if cursor is None:
            return versions
