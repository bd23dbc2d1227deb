"""The arrays in a model document: rectangular, and nothing but finite numbers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from decisor.errors import Fault, InvalidError, excerpt, pointer
from decisor.limits import NO_LIMITS, Limits
from decisor.table.cells import Floats
from decisor.table.columnar import not_a_number
from decisor.table.objects import pack

_MAX_DIMENSIONS = 8
_BLOCK = 65_536  # numbers converted in one call, which holds the interpreter's lock


def as_matrix(value: object, at: str = "", limits: Limits = NO_LIMITS) -> Floats:
    """Nested lists or an array, of any depth, as float64. A float64 array is not copied."""
    if not isinstance(value, np.ndarray | list | tuple) and hasattr(value, "__array__"):
        value = np.asarray(value)
    shape: list[int] = []
    first: Any = value
    while _is_list(first):
        if len(shape) == _MAX_DIMENSIONS:
            raise _refuse(at, "the lists are nested too deeply.")
        shape.append(len(first))
        first = first[0] if len(first) else None
    if not shape:
        raise _refuse(at, f"a list of numbers belongs here, not {excerpt(value)}.")
    limits.check("cells", math.prod(shape), "numbers in one matrix", "Use a smaller model")
    with np.errstate(all="ignore"):
        matrix = _convert(value, shape, at)
    finite = np.isfinite(matrix)
    if not finite.all():
        place = map(int, np.unravel_index(finite.argmin(), matrix.shape))
        raise _refuse(at + pointer(*place), "this number is not finite. Give a finite one.")
    return matrix


def _convert(value: Any, shape: Sequence[int], at: str) -> Floats:
    if not _is_list(value):
        raise _refuse(at, f"a list of {shape[0]:,} belongs here, not {excerpt(value)}.")
    if len(value) != shape[0]:
        detail = f"it has {len(value):,} entries, but the first has {shape[0]:,}. Make them equal."
        raise _refuse(at, detail)
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and list(value.shape) == shape:
        return np.asarray(value, dtype=np.float64)
    if len(shape) == 1:
        return _vector(value, at)
    _check_first_row(value, at)
    step = max(1, _BLOCK // max(1, shape[1]))
    blocks = []
    for start in range(0, len(value), step):
        rows = value[start : start + step]
        is_even = len(shape) == 2 and all(type(r) is list and len(r) == shape[1] for r in rows)
        if not is_even or (block := pack(rows, shape[1])) is None:
            parts = enumerate(rows, start)
            block = np.stack([_convert(part, shape[1:], f"{at}/{row}") for row, part in parts])
        blocks.append(block)
    return np.concatenate(blocks)


def _check_first_row(rows: Any, at: str) -> None:
    """The first row sets the length of the others, unless the next two agree on another."""
    if len(rows) > 2 and all(map(_is_list, rows[:3])):
        first, second, third = map(len, rows[:3])
        if first != second == third:
            detail = f"it has {first:,} entries, but the next has {second:,}. Make them equal."
            raise _refuse(f"{at}/0", detail)


def _vector(values: Any, at: str) -> Floats:
    packed = pack([values], len(values))
    if packed is not None:
        return packed.ravel()
    for index, value in enumerate(values):
        problem = "a number belongs here, not null." if value is None else not_a_number(value)
        if problem:
            hint = problem.replace(", or null for a missing value", "").replace(", or null", "")
            raise _refuse(at + pointer(index), hint)
    return np.array(values, dtype=np.float64)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _refuse(at: str, detail: str) -> InvalidError:
    fault = Fault(detail=detail, pointer=at)
    return InvalidError(f"{at}: {detail}" if at else detail, code="invalid_model", errors=[fault])
