"""The `features` of a document."""

import math
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, PlainValidator, WrapValidator

from decisor.engine.result import Label
from decisor.errors import excerpt
from decisor.features.encoder import Categorical, Encoder, Numeric
from decisor.fields import Labels, Number, Path, Schema, bounded_list, native, refuse


def _cell(value: object) -> Label | float:
    cell = native(value)
    if isinstance(cell, str) or (isinstance(cell, int | float) and abs(cell) <= 1.79e308):
        return cell
    raise ValueError("Expected a finite number, or one of the categories")


Name = Annotated[str, Field(strict=True, min_length=1, max_length=1000)]
Fill = Annotated[Label | float, PlainValidator(_cell, json_schema_input_type=Label | float)]


class Feature(Schema):
    """How a feature is encoded before the rule sees it."""

    name: Name = Field(examples=["age"])
    categories: Labels | None = Field(
        None, description="Makes the feature categorical: one 0/1 column for each of these."
    )
    fill: Fill | None = Field(None, description="Replaces a missing value, in the user's units.")
    center: Number | None = Field(None, description="A number becomes (x − center) / scale.")
    scale: Annotated[Number, Field(gt=0)] | None = Field(None, description="See `center`.")


def _entry(value: object, _: object) -> str | Feature:
    if not isinstance(value, str):
        return Feature.model_validate(value)
    try:
        return Feature(name=value).name
    except ValueError:
        raise ValueError("A feature's name is text of 1 to 1,000 characters") from None


FeatureList = Annotated[
    list[Annotated[Name | Feature, WrapValidator(_entry)]],
    Field(min_length=1),
    bounded_list("features"),
]


def check_distinct(values: Sequence[Label], what: str, *path: Path) -> None:
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            refuse(f"The {what} {excerpt(value)} is repeated: give each once.", *path, index)
        seen.add(value)


def build_encoder(features: Sequence[str | Feature]) -> Encoder:
    """The encoder that `features` describe, or the fault in them."""
    columns = [
        Numeric(feature) if isinstance(feature, str) else _column(feature, "features", index)
        for index, feature in enumerate(features)
    ]
    check_distinct([column.name for column in columns], "feature name", "features")
    return Encoder(columns)


def _column(feature: Feature, *path: Path) -> Numeric | Categorical:
    fill, categories = feature.fill, feature.categories
    if categories is None:
        if isinstance(fill, str | bool):
            refuse("Fill a numeric feature with a number, or list `categories`.", *path, "fill")
        center, scale = feature.center or 0.0, feature.scale or 1.0
        if scale < 1e-300 or not math.isfinite(center / scale):
            refuse("This scale is too small to divide by.", *path, "scale")
        return Numeric(feature.name, center, scale, math.nan if fill is None else float(fill))
    for setting in ("center", "scale"):
        if getattr(feature, setting) is not None:
            refuse("This does not apply to a feature with categories: remove it.", *path, setting)
    check_distinct(categories, "category", *path, "categories")
    if fill is None:
        return Categorical(feature.name, categories)
    if isinstance(fill, float) or type(fill) is not type(categories[0]) or fill not in categories:
        refuse(f"{excerpt(fill)} is not one of the feature's categories.", *path, "fill")
    return Categorical(feature.name, categories, categories.index(fill))
