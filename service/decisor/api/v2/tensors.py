"""Tensors on the wire: as JSON lists, or as little-endian bytes after the JSON."""

import base64
import struct
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.result import pick
from decisor.errors import MalformedError, excerpt

Values: TypeAlias = NDArray[Any] | list[Any]

# BF16 is the upper half of a float32, and numpy has no such type.
DATATYPES: dict[str, np.dtype[Any] | None] = {
    "BOOL": np.dtype("u1"),
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    "BF16": np.dtype("<u2"),
    "BYTES": None,
}
_LENGTH = struct.Struct("<I")


def from_binary(name: str, datatype: str, count: int, block: memoryview) -> Values:
    """The `count` elements that `block` must hold exactly. Numbers are not copied."""
    dtype = DATATYPES[datatype]
    if dtype is None:
        return _texts(name, count, bytes(block))
    if len(block) != count * dtype.itemsize:
        raise MalformedError(
            f"Input {excerpt(name)} has a binary_data_size of {len(block)}, "
            f"but its shape and {datatype} need {count * dtype.itemsize} bytes."
        )
    values = np.frombuffer(block, dtype)
    if datatype == "BF16":
        return (values.astype(np.uint32) << 16).view(np.float32)
    if datatype == "BOOL":
        if values.max(initial=0) > 1:
            raise MalformedError(f"Input {excerpt(name)} is BOOL, so each byte must be 0 or 1.")
        return values.view(np.bool_)
    return values


def _texts(name: str, count: int, block: bytes) -> list[str]:
    texts: list[str] = []
    end = 0
    try:
        for _ in range(count):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(block, end)[0]
            texts.append(block[start:end].decode())
    except UnicodeDecodeError:
        raise MalformedError(
            f"Element {len(texts)} of input {excerpt(name)} is not UTF-8 text."
        ) from None
    except struct.error:
        end = -1
    if end != len(block):
        raise MalformedError(
            f"Input {excerpt(name)} does not hold the {count} BYTES elements of its shape "
            "in its binary_data_size. Each is a 4-byte little-endian length, then that many bytes."
        )
    return texts


def from_json(name: str, shape: Sequence[int], count: int, data: object) -> Values:
    """`data`, flat or nested like `shape`, as a flat sequence."""
    if isinstance(data, np.ndarray):
        if data.shape in ((count,), tuple(shape)):
            return data.reshape(-1)
    elif not isinstance(data, list):
        raise MalformedError(
            f"Input {excerpt(name)} needs a list in `data`, or `parameters.binary_data_size`."
        )
    elif len(shape) == 2 and data and isinstance(data[0], list):
        rows, width = shape
        if len(data) == rows and all(isinstance(row, list) and len(row) == width for row in data):
            return [cell for row in data for cell in row]
    elif len(data) == count:
        return data
    raise MalformedError(
        f"Input {excerpt(name)} has shape {list(shape)}, so its data must be "
        f"{count} elements, flat or nested like the shape."
    )


def from_base64(name: str, values: Values) -> list[str | None]:
    """The texts of a BYTES tensor whose `content_type` is `base64`, as MLServer's codec sends."""
    try:
        return [
            None
            if each is None
            else base64.b64decode("".join(each.split()), validate=True).decode()
            for each in values
        ]
    except (AttributeError, ValueError):
        raise MalformedError(
            f"Input {excerpt(name)} has the content_type base64, "
            "so each element must be UTF-8 text in base64."
        ) from None


def texts_to_wire(texts: Sequence[str], indices: NDArray[Any], binary: bool) -> bytes | list[str]:
    """The BYTES tensor `texts[indices]`."""
    if not binary:
        return pick(texts, indices)
    return b"".join(pick([_LENGTH.pack(len(raw)) + raw for raw in map(str.encode, texts)], indices))
