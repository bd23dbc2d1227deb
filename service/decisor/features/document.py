"""The `features` of a document: each entry is a name, or an object of one of the feature types."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import Field, GetPydanticSchema, ValidationInfo
from pydantic_core import core_schema

from decisor.errors import excerpt, pointer
from decisor.features import FEATURE_TYPES
from decisor.features.encoder import Encoder
from decisor.features.number import NumberFeature
from decisor.features.protocol import Feature, Name
from decisor.fields import FieldError, bounded_list, check_distinct


def feature_class(fields: Mapping[str, Any]) -> type[Feature]:
    """The class that these fields belong to. Without `type`, a category or else a number."""
    name = fields.get("type", "category" if "categories" in fields else "number")
    if not isinstance(name, str) or name not in FEATURE_TYPES:
        detail = f"Set `type` to one of {', '.join(FEATURE_TYPES)}, not {excerpt(name)}"
        raise FieldError(detail, pointer("type"))
    chosen = FEATURE_TYPES[name].feature
    foreign = fields.keys() - chosen.model_fields.keys()
    if foreign and (key := min(foreign & _known_fields(), default=None)):
        raise FieldError(f"This does not apply to a {name} feature: remove it", pointer(key))
    return chosen


def _known_fields() -> set[str]:
    return {key for each in FEATURE_TYPES.values() for key in each.feature.model_fields}


def _entry(value: object, _: object, info: ValidationInfo) -> str | Feature:
    if isinstance(value, Feature):
        return value
    if isinstance(value, str):
        try:
            return NumberFeature(name=value).name
        except ValueError:
            raise ValueError("A feature's name is text of 1 to 1,000 characters") from None
    if not isinstance(value, Mapping):
        raise ValueError("Expected a name, or an object with a `name`")
    # For a field of any type, null means the same as leaving it out.
    fields = {k: v for k, v in value.items() if v is not None or k not in _known_fields()}
    return feature_class(fields).model_validate(fields, context=info.context)


_ANY_ENTRY: Any = reduce(or_, [each.feature for each in FEATURE_TYPES.values()], Name)
_ENTRY = GetPydanticSchema(
    lambda _, handler: core_schema.with_info_wrap_validator_function(
        _entry, handler.generate_schema(_ANY_ENTRY)
    )
)
FeatureList = Annotated[
    list[Annotated[str | Feature, _ENTRY]], Field(min_length=1), bounded_list("features")
]


def build_encoder(entries: Sequence[str | Feature]) -> Encoder:
    """The encoder that `features` describe. Refuses a fault in them."""
    features = [NumberFeature(name=each) if isinstance(each, str) else each for each in entries]
    for index, feature in enumerate(features):
        feature.check("features", index)
    check_distinct([feature.name for feature in features], "feature name", "features")
    return Encoder(features)
