"""POST /classify and POST /models/{name}/classify."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from decisor.api.call import ThisCall, is_large_answer
from decisor.api.contract import Access, Contract
from decisor.api.query import invalid_option, unknown_option, validate
from decisor.api.schemas import Classified, Samples, Version
from decisor.classifier import Options, parse_options
from decisor.errors import excerpt
from decisor.formats import write_answer
from decisor.formats.answers import ARROW, CSV, JSON, negotiate

router = APIRouter(tags=["Classify"])


class Target(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    model: str | None = Field(None, description="The model's name, unless the path gives it.")
    version: Version | None = Field(None, description="Default: the live version.")
    keep: list[str] = Field([], description="Input columns to copy into a CSV or Arrow answer.")


class ClassifyRequest(Options, Target, defer_build=True):
    samples: Annotated[Samples, Field(description="Rows, or records keyed by feature name.")]


_TARGET_FIELDS = frozenset(Target.model_fields)
_OPTION_FIELDS = frozenset(Options.model_fields)
_EXAMPLE = {"samples": [[6, 5], [3, 4]], "include": ["scores"]}
_CONTRACT = Contract(
    access=Access.CLASSIFY,
    direct=True,
    query=[Target, Options],
    body=ClassifyRequest,
    example=_EXAMPLE,
    tables=True,
    table_example="x1,x2\n6,5\n3,4\n",
    answer=Classified,
    answer_media=[CSV, ARROW],
)


@router.post("/classify", summary="Classify a batch with the model that the request names")
@replace(_CONTRACT, example={"model": "regions", **_EXAMPLE}, query_examples={"model": "regions"})
async def classify(call: ThisCall) -> Response:
    """A row that the rule leaves open is listed in `undecided`, and never fails the batch."""
    return await _classify(call, None)


@router.post("/models/{name}/classify", summary="Classify a batch")
@_CONTRACT
async def classify_with_model(call: ThisCall, name: str) -> Response:
    """A row that the rule leaves open is listed in `undecided`, and never fails the batch."""
    return await _classify(call, name)


async def _classify(call: ThisCall, name: str | None) -> Response:
    table, fields = await call.payload()
    name, version, keep = _take_target(fields, name)
    for option in fields.keys() - _OPTION_FIELDS:
        raise unknown_option(option, ClassifyRequest.model_fields)
    options = parse_options(fields)
    served = await call.model(name, version)
    result = await call.classify(served, table, options)
    accept = call.header("accept")
    answer = result, served.name, served.version, accept, table, keep, call.service.limits
    if keep or is_large_answer(result) or negotiate(accept) not in (JSON, CSV):
        body, media = await call.run(write_answer, *answer)
    else:
        body, media = write_answer(*answer)
    # A CSV answer has no other place to say which version gave it.
    return Response(body, headers={"decisor-version": str(served.version)}, media_type=media)


def _take_target(fields: dict[str, Any], in_path: str | None) -> tuple[str, int | None, list[str]]:
    given = {key: fields.pop(key) for key in _TARGET_FIELDS.intersection(fields)}
    if in_path is not None and not given:
        return in_path, None, []
    target = validate(Target, given)
    name = in_path or target.model
    if not name:
        raise invalid_option("model", 'Name the model: add "model" to the body or the query.')
    if target.model not in (None, name):
        detail = f"The path names the model {excerpt(name)}, not {excerpt(target.model)}. Keep one."
        raise invalid_option("model", detail)
    return name, target.version, target.keep
