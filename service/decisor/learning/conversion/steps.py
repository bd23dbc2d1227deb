"""What each supported transformer does to symbolic columns."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from decisor.learning.conversion.columns import (
    Column,
    Inputs,
    Plain,
    Polynomial,
    product,
    refusal,
    rescaled,
)
from decisor.learning.encoding import MISSING
from decisor.table.base import Cell

Step: TypeAlias = Callable[[Any, list[Column], Inputs], list[Column]]


def kind_of(thing: Any) -> str:
    """The name of a scikit-learn class. Anyone else's is qualified, so that it matches none."""
    kind = type(thing)
    known = kind.__module__.startswith("sklearn.")
    return kind.__name__ if known else f"{kind.__module__}.{kind.__name__}"


def plain(value: Any) -> Cell:
    """A class or a category as JSON holds it. Data frames turn integers with gaps into floats."""
    cell: Cell = value.item() if isinstance(value, np.generic) else value
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def transform(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    if step is None or step == "passthrough":
        return columns
    if step == "drop" or not columns:
        return []
    if kind_of(step) not in _STEPS:
        raise refusal(f"The step {kind_of(step)}", f"These can: {', '.join(_STEPS)}.")
    return _STEPS[kind_of(step)](step, columns, inputs)


def _pipeline(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    for _, part in step.steps:
        columns = transform(part, columns, inputs)
    return columns


def _branches(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    outputs: list[Column] = []
    for name, part, _ in step.transformers_:
        chosen = [columns[index] for index in step._transformer_to_input_indices[name]]
        if kind_of(part) == "FunctionTransformer" and part.func is None:
            part = "passthrough"  # how a fitted ColumnTransformer holds it
        weight = (step.transformer_weights or {}).get(name, 1.0)
        if weight <= 0:
            raise refusal("ColumnTransformer with a weight that is not positive")
        outputs += _scaled(transform(part, chosen, inputs), 0.0, 1 / weight)
    return outputs


def _scaled(columns: list[Column], center: Any, scale: Any) -> list[Column]:
    centers, scales = (np.broadcast_to(part, len(columns)).tolist() for part in (center, scale))
    return list(map(rescaled, columns, centers, scales))


def _standard(step: Any, columns: list[Column], _: Inputs) -> list[Column]:
    center = step.mean_ if step.with_mean else 0.0
    return _scaled(columns, center, step.scale_ if step.with_std else 1.0)


def _robust(step: Any, columns: list[Column], _: Inputs) -> list[Column]:
    center = step.center_ if step.with_centering else 0.0
    return _scaled(columns, center, step.scale_ if step.with_scaling else 1.0)


def _bounded(step: Any, columns: list[Column], _: Inputs) -> list[Column]:
    if step.clip:
        raise refusal(f"{kind_of(step)} with clip=True")
    if kind_of(step) == "MaxAbsScaler":
        return _scaled(columns, 0.0, step.scale_)
    return _scaled(columns, step.data_min_ - step.feature_range[0] / step.scale_, 1 / step.scale_)


def _is_gap(value: Any) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>"))


def _imputer(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    if step.add_indicator or not _is_gap(step.missing_values):
        raise refusal("SimpleImputer with add_indicator, or missing_values other than NaN or None,")
    outputs: list[Column] = []
    for column, value in zip(columns, step.statistics_, strict=True):
        if _is_gap(value):
            continue  # scikit-learn drops a column that was empty
        if not isinstance(column, Plain):
            features = [inputs.used[source] for monomial in column for source, _ in monomial]
            if any(f["fill"] is None and "categories" not in f for f in features):
                raise refusal("SimpleImputer after PolynomialFeatures", "Put it first.")
        elif column.fill is None:
            if (column.center, column.scale) != (0, 1):
                value = value * column.scale + column.center
            column = column._replace(fill=plain(value))
        outputs.append(column)
    return outputs


def _one_hot(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    rare = getattr(step, "infrequent_categories_", [None] * len(columns))
    dropped = [None] * len(columns) if step.drop_idx_ is None else step.drop_idx_
    outputs: list[Column] = []
    for column, values, merged, drop in zip(columns, step.categories_, rare, dropped, strict=True):
        if not isinstance(column, Plain) or (column.center, column.scale) != (0, 1):
            raise refusal("OneHotEncoder after a step that changes its column", "Put it first.")
        categories = _categories(values)
        if column.fill is None and any(map(_is_gap, values)):
            column = column._replace(fill=categories[-1])  # gaps are sorted last
        indicators = inputs.as_categories(column, categories)
        together = set() if merged is None else set(map(str, merged))
        groups: list[Polynomial] = []
        infrequent: Polynomial = {}
        for value, indicator in zip(values, indicators, strict=True):
            if str(value) in together:
                infrequent |= indicator
            else:
                groups.append(indicator)
        groups += [infrequent] if infrequent else []
        outputs += [g for g in groups if drop is None or not g.keys() >= indicators[drop].keys()]
    return outputs


def _categories(values: Iterable[Any]) -> list[Cell]:
    """A gap that was encoded as a category gets a stand-in of the other categories' type."""
    values = list(values)
    known = [plain(value) for value in values if not _is_gap(value)]
    if len(values) - len(known) > 1:
        raise refusal("OneHotEncoder fitted on both None and NaN", "Use one of them for gaps.")
    if len(known) == len(values):
        return known
    numbers = [value for value in known if not isinstance(value, str | bool)]
    return [*known, plain(min(-1, min(numbers) - 1)) if numbers else MISSING]


def _polynomial(step: Any, columns: list[Column], inputs: Inputs) -> list[Column]:
    bases = [inputs.as_number(column) for column in columns]
    one: Polynomial = {(): 1.0}
    return [
        reduce(product, (bases[i] for i in np.repeat(np.arange(len(bases)), powers)), one)
        for powers in step.powers_
    ]


_STEPS: dict[str, Step] = {
    "StandardScaler": _standard,
    "MinMaxScaler": _bounded,
    "MaxAbsScaler": _bounded,
    "RobustScaler": _robust,
    "SimpleImputer": _imputer,
    "OneHotEncoder": _one_hot,
    "PolynomialFeatures": _polynomial,
    "ColumnTransformer": _branches,
    "Pipeline": _pipeline,
}
