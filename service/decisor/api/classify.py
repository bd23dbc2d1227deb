"""POST /classify and POST /models/{name}/classify."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import orjson
from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from decisor.api.call import LOOP_BYTES, ThisCall, is_large_answer
from decisor.api.contract import Access, Contract
from decisor.api.query import invalid_option, refuse_unknown, validate
from decisor.api.responses import Answer
from decisor.api.schemas import Classified, Samples, Version
from decisor.classifier import Options, parse_options
from decisor.errors import excerpt
from decisor.formats import write_answer
from decisor.formats.answers import ARROW, CSV, JSON, negotiate
from decisor.formats.json_writer import write_small

router = APIRouter(tags=["Classify"])


class Target(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    model: str | None = Field(None, description="The model's name, unless the path gives it.")
    version: Version | None = Field(None, description="Default: the live version.")
    keep: list[str] = Field(
        [], fail_fast=True, description="Input columns to copy into a CSV or Arrow answer."
    )


class ClassifyRequest(Options, Target, defer_build=True):
    samples: Annotated[Samples, Field(description="Rows, or records keyed by feature name.")]


_PLAIN_FIELDS = {"model", "version", "include", "resolve"}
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
    return await classify_with_model(call, "")


@router.post("/models/{name}/classify", summary="Classify a batch")
@_CONTRACT
async def classify_with_model(call: ThisCall, name: str) -> Response:
    """A row that the rule leaves open is listed in `undecided`, and never fails the batch."""
    table, fields = await call.payload()
    if fields and call.body_bytes > LOOP_BYTES:  # the options may be what is large
        name, version, keep, options = await call.run(_settings, name, fields)
    else:
        name, version, keep, options = _settings(name, fields)
    served = await call.model(name, version)
    result = await call.classify(served, table, options)
    accept = call.header("accept")
    answer = result, served.name, served.version, accept, table, keep, call.service.limits
    if keep or is_large_answer(result) or negotiate(accept) not in (JSON, CSV):
        body, media = await call.run(write_answer, *answer)
    else:
        body, media = write_answer(*answer)
    # A table has no other place to say its version.
    return Answer(body, media, (b"decisor-version", b"%d" % served.version))


class _Settings(NamedTuple):
    name: str
    version: int | None
    keep: list[str]
    options: Options


def _settings(in_path: str, fields: dict[str, Any]) -> _Settings:
    """Callers repeat the same few plain options, so those are validated once."""
    if fields.keys() <= _PLAIN_FIELDS and len(in_path) + len(text := write_small(fields)) < 500:
        return _remembered(in_path, text)
    return _validated(in_path, fields)


@lru_cache(maxsize=1024)
def _remembered(in_path: str, fields: bytes) -> _Settings:
    return _validated(in_path, orjson.loads(fields))


def _validated(in_path: str, fields: dict[str, Any]) -> _Settings:
    refuse_unknown(ClassifyRequest, fields)
    target = validate(Target, {key: fields.pop(key) for key in fields.keys() & Target.model_fields})
    name = in_path or target.model
    if not name:
        raise invalid_option("model", 'Name the model: add "model" to the body or the query.')
    if target.model not in (None, name):
        detail = f"The path names the model {excerpt(name)}, not {excerpt(target.model)}. Keep one."
        raise invalid_option("model", detail)
    return _Settings(name, target.version, target.keep, parse_options(fields))
