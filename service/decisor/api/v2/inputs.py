"""A model's inputs: how they are described, and how tensors become a table of samples."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from decisor.api.v2.request import Tensor
from decisor.api.v2.tensors import Values
from decisor.errors import InvalidError, excerpt, pointer
from decisor.features import input_types
from decisor.limits import Limits
from decisor.table import ArrayTable, Table
from decisor.table.matching import listing
from decisor.table.objects import check_size, pack
from decisor.table.series import SeriesTable

_DATATYPES = {str: "BYTES", int: "INT64", bool: "BOOL", float: "FP64"}


def describe_inputs(summary: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One tensor for each feature, or one matrix if the features are the numbers x1, x2, ..."""
    inputs = list(zip(summary["features"], input_types(summary), strict=True))
    if all(each == (f"x{n}", (float, ())) for n, each in enumerate(inputs, 1)):
        return [{"name": "samples", "datatype": "FP64", "shape": [-1, len(inputs)]}]
    return [
        {"name": name, "datatype": _DATATYPES[kind], "shape": [-1, *shape]}
        for name, (kind, shape) in inputs
    ]


def to_table(
    inputs: Sequence[Tensor], features: Sequence[str], non_numeric: Collection[str], limits: Limits
) -> Table:
    """Either one [rows, features] tensor under any name, or one tensor per feature, by name.

    The tensor of a vector feature is [rows, length].
    """
    first, width = inputs[0], len(features)
    if len(inputs) == 1 and (first.shape[1:] or [1]) == [width]:
        rows, values = first.shape[0], first.values
        check_size(rows, width, limits)
        matrix = None
        if isinstance(values, np.ndarray):
            matrix = None if first.datatype == "BOOL" else values
        elif not non_numeric:  # a category may be an integer too large for a float
            matrix = pack([values], len(values))
        if matrix is not None:
            return ArrayTable(matrix.reshape(rows, width), at="/inputs/0/data")
        sources = [(0, first.datatype, values[column::width]) for column in range(width)]
    else:
        places = _places(inputs, features, non_numeric)
        rows = inputs[places[0]].shape[0]
        check_size(rows, width, limits)
        sources = [(place, inputs[place].datatype, _by_row(inputs[place])) for place in places]
    columns = [
        _column(datatype, values, numeric=name not in non_numeric)
        for name, (_, datatype, values) in zip(features, sources, strict=True)
    ]
    table = SeriesTable(columns, rows, features)
    table.is_file = False
    table.locate = lambda _, column: pointer("inputs", sources[column or 0][0])
    return table


def _by_row(tensor: Tensor) -> Values:
    """A tensor's values, with a list for each row if a row has several."""
    values, (length,) = tensor.values, tensor.shape[1:] or [1]
    if length == 1:
        return values
    if isinstance(values, np.ndarray):
        return values.reshape(-1, length)
    return [values[start : start + length] for start in range(0, len(values), length)]


def _places(
    inputs: Sequence[Tensor], features: Sequence[str], non_numeric: Collection[str]
) -> list[int]:
    """Each feature's place among the inputs. Other inputs are ignored, as other columns are.

    So callers keep working when a version with fewer features goes live.
    """
    first, known = inputs[0], set(features)
    places = {tensor.name: place for place, tensor in enumerate(inputs)}

    def is_column(tensor: Tensor) -> bool:
        is_vector = tensor.name in non_numeric and len(tensor.shape) == 2 and tensor.shape[1] > 1
        return is_vector or tensor.shape[1:] in ([], [1])

    if len(inputs) == 1 and (first.name not in known or not is_column(first)):
        problem = f"Input {excerpt(first.name)} has shape {first.shape}"
    elif absent := [name for name in features if name not in places]:
        problem = f"No input is named {listing(absent)}"
    else:
        used = [tensor for tensor in inputs if tensor.name in known]
        rows = used[0].shape[0]
        for tensor in used:
            if tensor.shape[0] != rows or not is_column(tensor):
                raise InvalidError(
                    f"Input {excerpt(tensor.name)} has shape {tensor.shape}. "
                    f"Every feature's tensor must be [{rows}] or [{rows}, 1], "
                    f"and a vector's [{rows}, length].",
                    code="invalid_samples",
                )
        return [places[name] for name in features]
    raise InvalidError(
        f"{problem}. Send one tensor of shape [rows, {len(features)}], "
        f"or one for each of {listing(features)}.",
        code="invalid_samples",
    )


def _column(datatype: str, values: Values, numeric: bool) -> Values:
    if isinstance(values, np.ndarray):
        return values
    if numeric and datatype == "BYTES":  # the only datatype that mixes numbers with categories
        values = list(map(_number, values))
    elif numeric and datatype == "BOOL":  # as in binary, where it is a byte
        values = [int(value) if isinstance(value, bool) else value for value in values]
    return values


def _number(value: object) -> object:
    if isinstance(value, str) and "_" not in value:
        with suppress(ValueError):
            return float(value or "nan")
    return value
