"""An inference request, decoded and checked. It is read by hand: this is a hot path."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from decisor.api.v2.json_part import read_json_part
from decisor.api.v2.tensors import DATATYPES, Values, from_base64, from_binary, from_json
from decisor.errors import InvalidError, MalformedError, excerpt
from decisor.formats.json_reader import SMALL
from decisor.limits import Limits
from decisor.table.objects import check_size

LENGTH_HEADER = "inference-header-content-length"
_CONVERTED = re.compile(rb'"B|[\\\0]')


class Tensor(NamedTuple):
    name: str
    datatype: str
    shape: list[int]
    values: Values  # flat


class Request(NamedTuple):
    id: str | None
    inputs: list[Tensor]
    outputs: dict[str, bool]  # those asked for, and whether each is wanted in binary
    binary: bool  # how to answer if none is named
    parameters: dict[str, Any]


def read_request(body: bytes, json_length: str | None, limits: Limits) -> Request:
    """`json_length` is the header that says where the binary tensors begin."""
    end = len(body) if json_length is None else _json_end(json_length, len(body))
    request = read_json_part(body[:end], limits)
    if not isinstance(request, dict):
        raise MalformedError('The body must be a JSON object, as in {"inputs": [...]}.')
    identity = request.get("id")
    if not isinstance(identity, str | None):
        raise InvalidError(f"`id` must be a string, not {excerpt(identity)}.")
    parameters = _parameters(request)
    binary = _flag(parameters, "binary_data_output", False)
    outputs = {}
    for name, output in _named(request, "outputs", limits):
        asked = _parameters(output)
        for extension in ("classification", "shared_memory_region"):
            if asked.get(extension):
                raise InvalidError(f"The output parameter `{extension}` is not supported.")
        outputs[name] = _flag(asked, "binary_data", binary)
    inputs = _inputs(request, memoryview(body)[end:], limits)
    return Request(identity, inputs, outputs, binary, parameters)


def is_raw_numbers(body: bytes, json_length: str | None) -> bool:
    """Whether the tensors are binary and used where they lie, so their size costs no time."""
    end = len(body) if json_length is None else _json_end(json_length, len(body))
    # BOOL, BF16 and BYTES are converted. An escape or UTF-16 could hide their names.
    return end <= SMALL and not _CONVERTED.search(body, 0, end)


def _json_end(header: str, size: int) -> int:
    if not (header.isdecimal() and len(header) < 20 and 0 < int(header) <= size):
        raise MalformedError(
            f"Inference-Header-Content-Length is {excerpt(header)}. It must be the length of the "
            f"JSON at the start of the body, from 1 to {size} bytes."
        )
    return int(header)


def _inputs(request: dict[str, Any], blocks: memoryview, limits: Limits) -> list[Tensor]:
    inputs, cells = [], 0
    default_type = _parameters(request).get("content_type")
    for name, tensor in _named(request, "inputs", limits):
        datatype, shape = _datatype(name, tensor.get("datatype")), _shape(name, tensor.get("shape"))
        count = math.prod(shape)
        cells += count
        limits.check("cells", cells, "tensor elements", "Send fewer rows at a time")
        size = _parameters(tensor).get("binary_data_size")
        if size is None:
            values = from_json(name, shape, count, tensor.get("data"))
        elif tensor.get("data") is not None:
            raise MalformedError(
                f"Input {excerpt(name)} has both `data` and binary data. Send one."
            )
        elif type(size) is int and 0 <= size <= len(blocks):
            values, blocks = from_binary(name, datatype, count, blocks[:size]), blocks[size:]
        else:
            raise MalformedError(
                f"Input {excerpt(name)} has a binary_data_size of {excerpt(size)}, but "
                f"{len(blocks)} bytes are left for it. Check Inference-Header-Content-Length."
            )
        content_type = _parameters(tensor).get("content_type", default_type)
        if datatype == "BYTES" and content_type == "base64":
            values = from_base64(name, values)
        inputs.append(Tensor(name, datatype, shape, values))
    if not inputs:
        raise InvalidError("`inputs` must list a tensor: its name, shape, datatype and data.")
    if blocks:
        raise MalformedError(
            f"{len(blocks)} bytes follow the last tensor. Check each binary_data_size."
        )
    return inputs


def _named(request: dict[str, Any], key: str, limits: Limits) -> Iterator[tuple[str, Any]]:
    tensors = request.get(key)
    if tensors is None:
        return
    if not isinstance(tensors, list):
        raise InvalidError(f"`{key}` must be a list of tensors.")
    check_size(0, len(tensors), limits)
    seen = set()
    for index, tensor in enumerate(tensors):
        name = tensor.get("name") if isinstance(tensor, dict) else None
        if not isinstance(name, str):
            raise InvalidError(f"/{key}/{index} must be an object with a `name`.")
        if name in seen:
            raise InvalidError(f"`{key}` has {excerpt(name)} twice. Give each tensor once.")
        seen.add(name)
        yield name, tensor


def _datatype(name: str, datatype: object) -> str:
    if not isinstance(datatype, str) or datatype not in DATATYPES:
        raise InvalidError(
            f"Input {excerpt(name)} has the datatype {excerpt(datatype)}. "
            f"Use one of {', '.join(DATATYPES)}."
        )
    return datatype


def _shape(name: str, shape: object) -> list[int]:
    if not (
        isinstance(shape, list)
        and len(shape) in (1, 2)
        and all(type(length) is int and 0 <= length < 2**31 for length in shape)
    ):
        raise InvalidError(
            f"Input {excerpt(name)} needs a `shape` of whole numbers: "
            "[rows, features], or [rows] for one feature."
        )
    return shape


def _parameters(holder: dict[str, Any]) -> dict[str, Any]:
    parameters = holder.get("parameters")
    if not isinstance(parameters, dict | None):
        raise InvalidError("`parameters` must be an object.")
    return parameters or {}


def _flag(parameters: dict[str, Any], name: str, default: bool) -> bool:
    value = parameters.get(name)
    if not isinstance(value, bool | None):
        raise InvalidError(f"The parameter `{name}` must be true or false.")
    return default if value is None else value
