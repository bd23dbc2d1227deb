"""A model document with its matrices as raw numbers, for models that are too large as JSON.

The first line is a JSON list with the `path` and `shape` of each matrix. The second is the
document as JSON, with null at those paths. The matrices follow, as little-endian float64 in row
order.
"""

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from decisor.errors import DecisorError, MalformedError
from decisor.formats.json_reader import read_json
from decisor.formats.json_writer import write_json
from decisor.limits import Limits

MEDIA_TYPE = "application/vnd.decisor.model"
_SMALLEST_MATRIX = 64  # cells; smaller ones stay in the JSON


def widened(limits: Limits) -> Limits:
    """The limits for such a body. It has room for the largest matrix that can be stored."""
    return replace(limits, body_bytes=limits.body_bytes + 8 * limits.cells)


def encode(text: bytes) -> list[bytes | memoryview]:
    """The parts of the body for a JSON document."""
    index: list[dict[str, Any]] = []
    matrices: list[memoryview] = []

    def extract(value: Any, path: list[str | int]) -> Any:
        if (matrix := _as_matrix(value)) is not None:
            index.append({"path": path, "shape": matrix.shape})
            matrices.append(matrix.data.cast("B"))
            return None
        if isinstance(value, dict) and "metadata" not in path:
            return {key: extract(item, [*path, key]) for key, item in value.items()}
        if isinstance(value, list) and value and isinstance(value[0], list | dict):
            return [extract(item, [*path, at]) for at, item in enumerate(value)]
        return value

    document = write_json(extract(read_json(text), []))
    lines = b"%b\n%b" % (write_json(index), document)
    padding = b" " * (7 - len(lines) % 8)  # aligns the numbers, so they are used without a copy
    return [lines, padding + b"\n", *matrices]


def decode(body: bytes, limits: Limits) -> dict[str, Any]:
    """The document, with its matrices as read-only views of `body`."""
    try:
        middle = body.index(b"\n")
        offset = body.index(b"\n", middle + 1) + 1
        document = dict(**read_json(body[middle + 1 : offset], limits))
        for entry in read_json(body[:middle], limits):
            rows, columns = map(operator.index, entry["shape"])
            if min(rows, columns) < 1:
                raise ValueError("not a shape")
            *parents, last = entry["path"]
            holder: Any = document
            for key in parents:
                holder = holder[key]
            holder[last] = np.frombuffer(body, "<f8", rows * columns, offset).reshape(rows, columns)
            offset += holder[last].nbytes
        if offset == len(body):
            return document
    except DecisorError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError):
        pass
    raise MalformedError(
        f"The body is not {MEDIA_TYPE}: a line that lists the matrices, a line with the document, "
        "then exactly those matrices as float64. Send the document as JSON instead."
    )


def _as_matrix(value: Any) -> Any:
    """`value` as an array if it is a large matrix of floats, or else None."""
    if isinstance(value, list) and value and isinstance(value[0], list):
        width = len(value[0])
        is_floats = (
            isinstance(row, list) and len(row) == width and set(map(type, row)) == {float}
            for row in value
        )
        value = np.array(value) if all(is_floats) else None
    if isinstance(value, np.ndarray) and value.ndim == 2 and value.size >= _SMALLEST_MATRIX:
        return np.ascontiguousarray(value, "<f8")
    return None
