"""A model's outputs: how they are described, and how a result becomes the answer."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from decisor.api.responses import JSON, Response
from decisor.api.v2.request import LENGTH_HEADER, Request
from decisor.api.v2.tensors import texts_to_wire
from decisor.engine.ranking import top_classes
from decisor.engine.result import REASON_NAMES, Result
from decisor.errors import InvalidError, excerpt
from decisor.formats.json_writer import BLOCK, write_json, write_small
from decisor.limits import MIB, Limits
from decisor.operations import Served
from decisor.table.cells import spelling

MATRICES = ("probabilities", "scores")
REASONS = "reasons"  # JSON text for each row. It is costly, so a request must name it.
TOP = "top"  # the same, and an output whenever the request has the parameter of this name
IDS = "ids"  # an output whenever the rows are recorded, and otherwise never
_WINDOW_BITS = {"gzip": 31, "deflate": 15}
_COMPRESSED_SIZES = range(1024, 32 * MIB)  # tritonclient refuses to expand more


def output_names(has_probabilities: bool) -> tuple[str, ...]:
    return ("label", "reason", *(MATRICES if has_probabilities else ["scores"]))


def describe_outputs(classes: int, has_probabilities: bool) -> list[dict[str, Any]]:
    return [_described(name, -1, classes) for name in output_names(has_probabilities)]


def _described(name: str, rows: int, classes: int) -> dict[str, Any]:
    if name in MATRICES:
        return {"name": name, "datatype": "FP64", "shape": [rows, classes]}
    return {"name": name, "datatype": "BYTES", "shape": [rows]}


def choose_outputs(
    request: Request, has_probabilities: bool, may_see_scores: bool
) -> Mapping[str, bool]:
    """The outputs to give, and whether each goes in binary."""
    names = output_names(has_probabilities)
    for name in request.outputs:
        if name not in names and name not in (IDS, REASONS, TOP):
            raise InvalidError(
                f"The model has no output {excerpt(name)}. Its outputs are {', '.join(names)}."
            )
    by_default = (name for name in names if name != "scores" or may_see_scores)
    return request.outputs or dict.fromkeys(by_default, request.binary)


def with_output(wanted: Mapping[str, bool], name: str) -> Mapping[str, bool]:
    """Unless the request names it, the added output is binary if all the others are."""
    return {**wanted, name: wanted.get(name, all(wanted.values()))}


def write_response(
    result: Result,
    served: Served,
    identity: str | None,
    wanted: Mapping[str, bool],
    accept_encoding: str | None,
    limits: Limits,
    ids: Sequence[str | int | None] | None = None,
    top: int | None = None,
) -> Response:
    outputs, blocks = [], []
    if ids is not None:
        wanted = with_output(wanted, IDS)
    elif IDS in wanted:
        wanted = {name: binary for name, binary in wanted.items() if name != IDS}
    for name, binary in wanted.items():
        output = _described(name, len(result.indices), len(result.classes))
        if name == TOP and top:
            data = _json_texts(top_classes(result, top, limits).listed(result.classes), binary)
        else:
            data = _ids(ids or (), binary) if name == IDS else _data(result, name, binary)
        if binary:
            output["parameters"] = {"binary_data_size": len(data)}
            blocks.append(data)
        else:
            output["data"] = data
        outputs.append(output)
    answer: dict[str, Any] = {
        "model_name": served.name,
        "model_version": str(served.version),
        "outputs": outputs,
    }
    if result.filled_bytes:  # parameters are flat, so the list goes as JSON text
        limits.check("answer_bytes", result.filled_bytes, "bytes of filled values")
        answer["parameters"] = {"filled": write_json(result.filled).decode()}
    write = write_small if len(result.indices) * len(result.classes) <= BLOCK else write_json
    body = write(answer if identity is None else {"id": identity, **answer})
    media, headers = JSON, {}
    if blocks:
        media = "application/octet-stream"
        headers[LENGTH_HEADER] = str(len(body))
        body = b"".join([body, *blocks])
    # HTTP libraries list several codings unasked, and on a fast network compressing is the
    # slower way. A caller who wants it names one.
    if accept_encoding in _WINDOW_BITS and len(body) in _COMPRESSED_SIZES:
        body = zlib.compress(body, 1, _WINDOW_BITS[accept_encoding])
        headers["content-encoding"] = accept_encoding
    return Response(body, media, headers)


def _ids(ids: Sequence[str | int | None], binary: bool) -> Any:
    texts = ["" if each is None else str(each) for each in ids]
    return texts_to_wire(texts, np.arange(len(texts)), binary)


def _json_texts(rows: Sequence[Any], binary: bool) -> Any:
    texts = [write_small(row).decode() for row in rows]
    return texts_to_wire(texts, np.arange(len(texts)), binary)


def _data(result: Result, name: str, binary: bool) -> Any:
    if name == "label":  # index -1, for no label, takes the last text
        return texts_to_wire([*map(spelling, result.classes), ""], result.indices, binary)
    if name == "reason":
        return texts_to_wire(REASON_NAMES, result.reason_codes, binary)
    if name == REASONS:
        return _json_texts(result.reasons or (), binary)
    flat = np.ascontiguousarray(getattr(result, name), "<f8").reshape(-1)
    return flat.view(np.uint8).data if binary else flat
