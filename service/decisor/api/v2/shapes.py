"""The protocol's messages, for the OpenAPI file."""

from typing import Any, Literal

from pydantic import Field

from decisor.api.schemas import Shape, Value
from decisor.api.v2.tensors import DATATYPES

Parameters = dict[str, str | float | bool]


class TensorMetadata(Shape):
    name: str
    datatype: str = Field(json_schema_extra={"enum": [*DATATYPES]})
    shape: list[int]


class Tensor(TensorMetadata):
    data: list[Value] | list[list[Value]] | None = Field(None, description="Row by row.")
    parameters: Parameters = Field({}, description="`binary_data_size` replaces `data`.")


class RequestedOutput(Shape):
    name: Literal["label", "reason", "probabilities", "scores"]
    parameters: Parameters = Field({}, description="`binary_data`")


class InferenceRequest(Shape):
    id: str | None = None
    inputs: list[Tensor] = Field(description="One [rows, features] tensor, or one per feature.")
    outputs: list[RequestedOutput] = Field([], description="Default: all that the model has.")
    parameters: Parameters = Field(
        {},
        description="`binary_data_output`, `resolve`; as JSON text, `loss`, `priors`, `reject`.",
    )


class InferenceResponse(Shape):
    id: str | None = None
    model_name: str
    model_version: str
    outputs: list[Tensor]
    parameters: Parameters = Field({}, description="`filled`, as JSON text, if any value was.")


class ServerMetadata(Shape):
    name: str
    version: str
    extensions: list[str]


class ServerHealth(Shape):
    live: bool
    ready: bool | None = None


class ModelNames(Shape):
    models: list[str]


class ModelMetadata(Shape):
    name: str
    versions: list[str] = Field(description="The newest 1,000, oldest first.")
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    properties: dict[str, str] = Field(description="`classes`, `features`, `categories`, as JSON.")


class ModelConfig(Shape):
    name: str
    platform: str
    max_batch_size: int
    input: list[dict[str, Any]]
    output: list[dict[str, Any]]


class ModelReady(Shape):
    name: str
    ready: bool


class IndexEntry(Shape):
    name: str
    version: str
    state: Literal["READY"]
    reason: str
