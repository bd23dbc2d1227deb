"""Traces each column that a library's trees see back through a pipeline to one feature.

The other families fold a pipeline into weights, which changes the last digits. At a threshold
those digits decide, so here each step's arithmetic is kept as it is.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from decisor.models.conversion.steps import (
    branches,
    check_one_kind_of_missing,
    class_name,
    flatten,
    imputer_fills,
    is_missing,
    json_cell,
)
from decisor.models.conversion.symbolic import refusal
from decisor.models.trees.importing.foreign import Increasing
from decisor.table import Cell, Floats


@dataclass(frozen=True)
class Encoding:
    """What a column holds for each category, then for a missing value, then for any other."""

    categories: list[Cell]
    values: Floats
    takes_missing: bool
    takes_unknown: bool


@dataclass(frozen=True)
class Column:
    source: int  # the feature that it is made from
    steps: tuple[Increasing, ...] = ()  # what is done to a number
    missing: float = np.nan  # what a missing number becomes
    fill: Any = None  # set if the feature itself is filled, before anything else is done to it
    encoding: Encoding | None = None

    @property
    def is_raw(self) -> bool:
        return not self.steps and self.encoding is None

    def then(self, step: Increasing) -> "Column":
        if self.encoding:
            return replace(self, encoding=replace(self.encoding, values=step(self.encoding.values)))
        return replace(self, steps=(*self.steps, step), missing=step(np.full(1, self.missing))[0])


def trace(step: Any, columns: list[Column]) -> list[Column]:
    """The columns that a transformer, or a pipeline of them, gives for `columns`."""
    for part in flatten(step):
        if part == "drop" or not columns:
            return []
        if (name := class_name(part)) not in _STEPS:
            hint = f"These can: {', '.join(_STEPS)}, Pipeline."
            raise refusal(f"The step {name} before trees", hint)
        columns = _STEPS[name](part, columns)
    return columns


def gives_sparse(steps: Sequence[Any]) -> bool:
    """Whether a pipeline's steps end in a sparse matrix."""
    for step in reversed(steps):
        if class_name(step) == "ColumnTransformer":
            return bool(step.sparse_output_)
        if class_name(step) == "OneHotEncoder":
            return bool(step.sparse_output)
    return False


def _branches(step: Any, columns: list[Column]) -> list[Column]:
    outputs = []
    for part, positions, weight in branches(step):
        traced = trace(part, [columns[at] for at in positions])
        outputs += traced if weight == 1 else _each(traced, np.multiply, weight)
    return outputs


def _function(step: Any, columns: list[Column]) -> list[Column]:
    """Only one that changes nothing, such as that with which a histogram booster checks input."""
    wrapped = getattr(step.func, "func", None)
    if step.func is not None and getattr(wrapped, "__name__", None) != "check_array":
        raise refusal("FunctionTransformer with a function")
    return columns


def _selection(step: Any, columns: list[Column]) -> list[Column]:
    return [columns[at] for at in step.get_support(indices=True)]


def _each(columns: list[Column], operation: Any, operands: Any) -> list[Column]:
    def step(operand: float) -> Increasing:
        return lambda values: operation(values, operand)

    numbers = np.broadcast_to(np.asarray(operands, np.float64), len(columns))
    return [column.then(step(number)) for column, number in zip(columns, numbers, strict=True)]


def _standard(step: Any, columns: list[Column]) -> list[Column]:
    columns = _each(columns, np.subtract, step.mean_) if step.with_mean else columns
    return _each(columns, np.divide, step.scale_) if step.with_std else columns


def _robust(step: Any, columns: list[Column]) -> list[Column]:
    columns = _each(columns, np.subtract, step.center_) if step.with_centering else columns
    return _each(columns, np.divide, step.scale_) if step.with_scaling else columns


def _clipped(step: Any, columns: list[Column], low: float, high: float) -> list[Column]:
    return _each(_each(columns, np.maximum, low), np.minimum, high) if step.clip else columns


def _min_max(step: Any, columns: list[Column]) -> list[Column]:
    columns = _each(_each(columns, np.multiply, step.scale_), np.add, step.min_)
    return _clipped(step, columns, *step.feature_range)


def _max_abs(step: Any, columns: list[Column]) -> list[Column]:
    return _clipped(step, _each(columns, np.divide, step.scale_), -1, 1)


def _imputer(step: Any, columns: list[Column]) -> list[Column]:
    filled = [
        columns[at] if value is None else _filled(columns[at], value)
        for at, value in imputer_fills(step)
    ]
    marked = step.indicator_.features_ if step.add_indicator else ()
    return filled + [_indicator(columns[at]) for at in marked]


def _filled(column: Column, value: Any) -> Column:
    if column.encoding:
        return column.then(lambda values: np.where(np.isnan(values), value, values))
    if column.fill is not None or not np.isnan(column.missing):
        return column
    missing = np.nan if isinstance(value, str) else float(value)
    return replace(column, missing=missing, fill=value if column.is_raw else None)


def _indicator(column: Column) -> Column:
    if column.encoding:
        return column.then(lambda values: np.isnan(values).astype(float))
    return Column(column.source, (np.zeros_like,), float(np.isnan(column.missing)))


def _encoder(step: Any, columns: list[Column]) -> list[Column]:
    """An encoder's tables are read by encoding each category, whatever its settings are."""
    if not all(column.is_raw for column in columns):
        raise refusal(f"{class_name(step)} after a step that changes its column", "Put it first.")
    widths = getattr(step, "_n_features_outs", None)
    if class_name(step) != "OneHotEncoder":
        many = getattr(step, "target_type_", None) == "multiclass"
        widths = [len(step.classes_) if many else 1] * len(columns)
    starts, outputs = np.cumsum([0, *widths]), []  # type: ignore[misc]
    for at, (column, cells) in enumerate(zip(columns, step.categories_, strict=True)):
        known = [cell for cell in cells if not is_missing(cell)]
        absent = [cell for cell in cells if is_missing(cell)]
        if not known:
            raise refusal(f"{class_name(step)} fitted on an empty column")
        check_one_kind_of_missing(class_name(step), len(absent), column.fill)
        missing = column.fill if column.fill is not None else absent[0] if absent else np.nan
        other = max(known) + ("?" if isinstance(known[0], str) else 1)
        own = slice(starts[at], starts[at + 1])
        parts = [_encode(step, at, each, own) for each in (known, [missing], [other])]
        refused = np.full((1, own.stop - own.start), np.nan)
        table = np.vstack([refused if part is None else part for part in parts])
        categories, takes = list(map(json_cell, known)), [part is not None for part in parts[1:]]
        outputs += [replace(column, encoding=Encoding(categories, v, *takes)) for v in table.T]
    return outputs


def _encode(step: Any, at: int, cells: list[Any], outputs: slice) -> Floats | None:
    """The encoder's outputs for some cells of one column, or None if it refuses them."""
    rows = np.empty((len(cells), len(step.categories_)), object)
    rows[:] = [each[0] for each in step.categories_]
    rows[:, at] = cells
    with warnings.catch_warnings(action="ignore"):
        try:
            encoded = step.transform(rows)
        except ValueError:
            return None
    if hasattr(encoded, "toarray"):
        return np.asarray(encoded[:, outputs].toarray(), np.float64)
    return np.asarray(encoded, np.float64)[:, outputs]


_STEPS: dict[str, Callable[[Any, list[Column]], list[Column]]] = {
    "StandardScaler": _standard,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
    "RobustScaler": _robust,
    "SimpleImputer": _imputer,
    "OneHotEncoder": _encoder,
    "OrdinalEncoder": _encoder,
    "TargetEncoder": _encoder,
    "SelectKBest": _selection,
    "SelectPercentile": _selection,
    "SelectFromModel": _selection,
    "VarianceThreshold": _selection,
    "FunctionTransformer": _function,
    "ColumnTransformer": _branches,
}
