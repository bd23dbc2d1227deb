"""What each supported transformer does to symbolic columns."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from decisor.errors import excerpt
from decisor.models.conversion.symbolic import (
    Column,
    Inputs,
    Plain,
    Polynomial,
    product,
    refusal,
    rescaled,
)
from decisor.table.base import Cell

Step: TypeAlias = Callable[[Any, list[Column], Inputs], list[Column]]


def class_name(thing: Any) -> str:
    """The name of a scikit-learn class. Other classes, subclasses too, get their full path."""
    kind = type(thing)
    known = kind.__module__.startswith("sklearn.")
    return kind.__name__ if known else f"{kind.__module__}.{kind.__name__}"


def json_cell(value: Any) -> Cell:
    """A class or category as a JSON value. Data frames turn integers beside NaN into floats."""
    cell: Cell = value.item() if isinstance(value, np.generic) else value
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def flatten(step: Any) -> list[Any]:
    """The steps of nested pipelines in order, without those that do nothing."""
    if class_name(step) == "Pipeline":
        return [inner for _, part in step.steps for inner in flatten(part)]
    return [] if step is None or step == "passthrough" else [step]


def transform(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    """The columns that a transformer, or a pipeline of them, gives for `columns`."""
    for part in flatten(step):
        if part == "drop" or not columns:
            return []
        if class_name(part) not in _STEPS:
            raise refusal(
                f"The step {class_name(part)}", f"These can: {', '.join(_STEPS)}, Pipeline."
            )
        columns = _STEPS[class_name(part)](part, columns, inputs)
    return columns


def branches(step: Any) -> Iterator[tuple[Any, list[int], float]]:
    """Each transformer of a ColumnTransformer, with its input columns and its weight."""
    for name, part, _ in step.transformers_:
        if class_name(part) == "FunctionTransformer" and part.func is None:
            part = "passthrough"  # how a fitted ColumnTransformer holds it
        if (weight := (step.transformer_weights or {}).get(name, 1.0)) <= 0:
            raise refusal("ColumnTransformer with a weight that is not positive")
        yield part, step._transformer_to_input_indices[name], weight


def _branches(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    outputs: list[Column] = []
    for part, positions, weight in branches(step):
        transformed = transform(part, [columns[at] for at in positions], inputs)
        outputs += _scaled(transformed, None, 1 / weight, inputs)
    return outputs


def _scaled(columns: list[Column], center: Any, scale: Any, inputs: Inputs) -> list[Column]:
    parts = 0.0 if center is None else center, 1.0 if scale is None else scale
    centers, scales = (np.broadcast_to(part, len(columns)).tolist() for part in parts)
    if center is not None:
        inputs.locate(columns, centers, scales)
    return list(map(rescaled, columns, centers, scales))


def _scaler(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    if getattr(step, "clip", False):
        raise refusal(f"{class_name(step)} with clip=True")
    center, scale = getattr(step, "center_", None), step.scale_
    if class_name(step) == "StandardScaler" and step.with_mean:
        center = step.mean_
    elif class_name(step) == "MinMaxScaler":
        center, scale = step.data_min_ - step.feature_range[0] / scale, 1 / scale
    return _scaled(columns, center, scale, inputs)


def is_missing(value: Any) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>"))


def imputer_fills(step: Any) -> list[tuple[int, Any]]:
    """Each column that a SimpleImputer keeps, and its fill. None leaves it as it is."""
    if not is_missing(step.missing_values):
        raise refusal("SimpleImputer with missing_values other than NaN or None")
    # scikit-learn drops a column that was empty, but can take None as the commonest value.
    return [
        (at, None if is_missing(value) else value)
        for at, value in enumerate(step.statistics_)
        if value is None or step.keep_empty_features or not is_missing(value)
    ]


def check_one_kind_of_missing(encoder: str, missing_categories: int, fill: Any) -> None:
    if missing_categories + (fill is not None) > 1:
        raise refusal(
            f"{encoder}, which tells None from NaN,",
            "A document has one kind of missing value, and SimpleImputer fills only the kind that "
            "its missing_values names. Use NaN for every missing value, and fit again.",
        )


def _imputer(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    if step.add_indicator:
        raise refusal("SimpleImputer with add_indicator")
    return [_filled(columns[at], value, inputs) for at, value in imputer_fills(step)]


def _filled(column: Column, value: Any, inputs: Inputs) -> Column:
    if value is None:
        return column
    if not isinstance(column, Plain):
        features = [inputs.used[source] for monomial in column for source, _ in monomial]
        if any(f["fill"] is None and "categories" not in f for f in features):
            raise refusal("SimpleImputer after PolynomialFeatures", "Put it first.")
        return column
    if column.fill is not None:
        return column
    if (column.center, column.scale) != (0, 1):
        value = value * column.scale + column.center
    return column._replace(fill=json_cell(value))


def _one_hot(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    rare = getattr(step, "infrequent_categories_", [None] * len(columns))
    dropped = [None] * len(columns) if step.drop_idx_ is None else step.drop_idx_
    outputs: list[Column] = []
    for column, values, merged, drop in zip(columns, step.categories_, rare, dropped, strict=True):
        if not isinstance(column, Plain) or (column.center, column.scale) != (0, 1):
            raise refusal("OneHotEncoder after a step that changes its column", "Put it first.")
        indicators = _indicators(column, values, inputs)
        together = set() if merged is None else set(map(repr, merged))
        groups: list[Polynomial] = []
        infrequent: Polynomial = {}
        for value, indicator in zip(values, indicators, strict=True):
            if repr(value) in together:
                infrequent |= indicator
            else:
                groups.append(indicator)
        groups += [infrequent] if infrequent else []
        outputs += [g for g in groups if drop is None or not g.keys() >= indicators[drop].keys()]
    return outputs


def _indicators(column: Plain, values: Sequence[Any], inputs: Inputs) -> list[Polynomial]:
    """A 0/1 column for each value. A missing value gets a stand-in category, as the `fill`."""
    what = f"OneHotEncoder on column {excerpt(inputs.name(column.source))}"
    known: list[Any] = [json_cell(value) for value in values if not is_missing(value)]
    missing = [at for at, value in enumerate(values) if is_missing(value)]
    check_one_kind_of_missing(what, len(missing), column.fill)
    types = set(map(type, known)) or {str}
    if types not in ({str}, {int}, {bool}) or (missing and types == {bool}):
        hint = "Categories must be all text, all integers, or booleans with none missing."
        raise refusal(what, hint)
    if missing:
        stand_in: Any = "(missing)" if types == {str} else -(2**31)
        while stand_in in known:
            stand_in *= 2
        known.insert(missing[0], stand_in)
        column = column._replace(fill=stand_in)
    return inputs.as_categories(column, known)


def _polynomial(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    bases = inputs.as_numbers(columns)
    degree = step.powers_.sum(axis=1).max()
    inputs.check_cancellation("PolynomialFeatures", inputs.cancellation**degree)
    one: Polynomial = {(): 1.0}
    return [
        reduce(product, (bases[i] for i in np.repeat(np.arange(len(bases)), powers)), one)
        for powers in step.powers_
    ]


_STEPS: dict[str, Step] = {
    **dict.fromkeys(["StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"], _scaler),
    "SimpleImputer": _imputer,
    "OneHotEncoder": _one_hot,
    "PolynomialFeatures": _polynomial,
    "ColumnTransformer": _branches,
}
