"""Values to JSON. A number that JSON cannot hold is null."""

import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import orjson

BLOCK = 2**17  # numbers written in one call, which holds the interpreter's lock


def write_json(value: Any) -> bytes:
    """The value may hold arrays of any size and memory order."""
    return orjson.dumps(value, _in_blocks)


def write_small(value: Any) -> bytes:
    """As `write_json`, but in one call, which is quicker for many short arrays."""
    return orjson.dumps(value, _plain, orjson.OPT_SERIALIZE_NUMPY)


def write_members(members: Mapping[str, Any]) -> bytes:
    """An object in which a value may be an iterator of lists, as `joined` takes them.

    They go straight into the answer, because copying a large one costs more than writing it.
    """
    out = io.BytesIO()
    for name, value in members.items():
        out.write(b'%b"%b":' % (b"," if out.tell() else b"{", name.encode()))
        out.writelines(_pieces(value) if isinstance(value, Iterator) else [write_small(value)])
    out.write(b"}")
    return out.getvalue()


def joined(lists: Iterable[Any]) -> orjson.Fragment:
    """Short lists or arrays, written one at a time, as one long list."""
    return orjson.Fragment(b"".join(_pieces(lists)))


def _pieces(lists: Iterable[Any]) -> Iterator[bytes | memoryview]:
    yield b"["
    for at, items in enumerate(filter(len, lists)):
        yield b"," if at else b""
        yield memoryview(write_small(items))[1:-1]
    yield b"]"


def _in_blocks(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.size <= BLOCK:
        return orjson.Fragment(write_small(value))
    step = max(1, BLOCK * len(value) // value.size)
    return joined(value[start : start + step] for start in range(0, len(value), step))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim and not value.flags.c_contiguous:
        return np.ascontiguousarray(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
