"""The field types that documents and options share, and how their faults are reported."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NoReturn, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from decisor.engine.result import Label
from decisor.errors import MAX_FAULTS, Fault, InvalidError, excerpt, pointer
from decisor.limits import NO_LIMITS, Limits
from decisor.table import Floats, as_matrix

Path: TypeAlias = str | int
_SUM_TOLERANCE = 2e-3  # lets 0.333 stand for a third
_MOST_FIELDS = 32
_SHAPES = ("a number", "a list of numbers", "a list of rows of numbers", "a list of matrices")
_MESSAGES = {
    "extra_forbidden": "Unknown field: check its spelling, or remove it",
    "missing": "This field is required",
    "model_type": "Input should be an object",
}


class Schema(BaseModel):
    """An immutable object in a document or a request, which refuses unknown fields."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, data: object) -> object:
        # Pydantic would build an error for every unknown field, even for millions of them.
        if isinstance(data, dict) and len(data) > _MOST_FIELDS:
            raise ValueError(f"Unknown fields: the known ones are {', '.join(cls.model_fields)}")
        return data

    def plain(self) -> dict[str, Any]:
        """The fields as given, in JSON's shape but with numeric matrices as arrays."""
        given = self.model_fields_set
        return {name: _plain(value) for name, value in self if name in given and value is not None}


def _plain(value: object) -> object:
    if isinstance(value, Schema):
        return value.plain()
    if isinstance(value, list) and any(issubclass(t, Schema | list) for t in set(map(type, value))):
        return [_plain(item) for item in value]
    return value


class FieldError(ValueError):
    """A fault inside the value being validated. `below` is its JSON pointer from that value."""

    def __init__(self, detail: str, below: str = ""):
        super().__init__(detail)
        self.below = below


def fault_list(error: ValidationError) -> list[Fault]:
    """Pydantic's errors as faults, which never hold the input."""
    faults = []
    for item in error.errors(include_url=False, include_input=False)[:MAX_FAULTS]:
        cause = item.get("ctx", {}).get("error")
        detail = str(cause) if cause else _MESSAGES.get(item["type"], item["msg"])
        place = pointer(*item["loc"]) + (cause.below if isinstance(cause, FieldError) else "")
        faults.append(Fault(detail=detail[:300].rstrip(".") + ".", pointer=place))
    return faults


def invalid(faults: list[Fault], code: str = "invalid_model") -> InvalidError:
    place, detail = faults[0].get("pointer"), faults[0]["detail"]
    more = f" ({len(faults) - 1} more in `errors`.)" if len(faults) > 1 else ""
    return InvalidError(f"{place}: {detail}{more}" if place else detail, code=code, errors=faults)


def refuse(detail: str, *path: Path) -> NoReturn:
    """Refuse a model, pointing at the field to change."""
    raise invalid([Fault(detail=detail, pointer=pointer(*path))])


def refuse_option(name: str, detail: str) -> NoReturn:
    """Refuse a request's option. A dot in `name` leads to a field inside it."""
    raise invalid([Fault(detail=detail, pointer=pointer(*name.split(".")))], "invalid_option")


def check_distinct(values: Sequence[Label], what: str, *path: Path) -> None:
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            refuse(f"The {what} {excerpt(value)} is repeated: give each once.", *path, index)
        seen.add(value)


def check_shape(array: Floats, shape: tuple[int, ...], meaning: str, *path: Path) -> None:
    if array.shape != shape:
        want, have = (" × ".join(map(str, sizes)) for sizes in (shape, array.shape))
        refuse(f"Expected {want} numbers ({meaning}), not {have}.", *path)


def check_each(good: Any, detail: str, *path: Path) -> None:
    """Refuse the first element of an array at which `good` is false."""
    if not good.all():
        refuse(detail, *path, *map(int, np.unravel_index(np.argmin(good), good.shape)))


def check_distribution(array: Floats, *path: Path) -> None:
    """Each row must be probabilities that sum to 1."""
    check_each((array >= 0) & (array <= 1), "A probability must be between 0 and 1.", *path)
    check_sum(array, *path)


def check_sum(array: Floats, *path: Path) -> None:
    good = abs(array.sum(axis=-1) - 1) <= _SUM_TOLERANCE
    check_each(good, "These probabilities must sum to 1: divide each by their sum.", *path)


def limits_of(info: ValidationInfo) -> Limits:
    return info.context if isinstance(info.context, Limits) else NO_LIMITS


def _numbers(value: object, info: ValidationInfo) -> Floats:
    try:
        return as_matrix(value, "", limits_of(info))
    except InvalidError as error:
        fault = error.errors[0] if error.errors else Fault(detail=error.detail)
        raise FieldError(fault["detail"], fault.get("pointer", "")) from None


def parse_array(value: object, depth: int, info: ValidationInfo) -> Floats:
    """Lists nested `depth` deep, as a read-only array."""
    array = _numbers(value, info)
    if array.ndim != depth or not array.size:
        raise ValueError(f"Expected {_SHAPES[depth]}, and not an empty one")
    # Copy the array, so that the caller's later changes to it do not change the model.
    if isinstance(value, np.ndarray) and array.flags.writeable:
        array = np.array(array, order="C")
    array = np.ascontiguousarray(array)
    array.flags.writeable = False
    return array


def _array_type(
    parse: Callable[[Any, ValidationInfo], Any], shape: CoreSchema
) -> GetPydanticSchema:
    """A field that `parse` makes into an array. `shape` describes it as JSON."""
    schema = core_schema.with_info_plain_validator_function(
        parse,
        json_schema_input_schema=shape,
        serialization=core_schema.plain_serializer_function_ser_schema(
            np.ndarray.tolist, return_schema=shape
        ),
    )
    return GetPydanticSchema(lambda *_: schema.copy())


def _array(depth: int) -> GetPydanticSchema:
    shape: CoreSchema = core_schema.float_schema()
    for _ in range(depth):
        shape = core_schema.list_schema(shape, min_length=1)
    return _array_type(lambda value, info: parse_array(value, depth, info), shape)


def typed_array(dtype: type, *depths: int) -> GetPydanticSchema:
    """A read-only array with one of the given numbers of dimensions. It may be empty."""

    def parse(value: object, info: ValidationInfo) -> NDArray[Any]:
        numbers = _numbers(value, info)
        if numbers.ndim not in depths:
            raise ValueError("Expected a list of numbers" + ", or of rows of them" * (2 in depths))
        array: NDArray[Any] = np.array(numbers, dtype, order="C")
        if dtype is np.int32 and (changed := array != numbers).any():
            raise FieldError("Expected a whole number below 2³¹", pointer(int(changed.argmax())))
        array.flags.writeable = False
        return array

    number = core_schema.int_schema() if dtype is np.int32 else core_schema.float_schema()
    row = core_schema.list_schema(number)
    rows = core_schema.union_schema([row, core_schema.list_schema(row)])
    return _array_type(parse, rows if 2 in depths else row)


def native(value: object) -> Any:
    """Convert numpy scalars and arrays to Python values and lists."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _label_list(value: object) -> list[Label]:
    labels = native(value)
    if not isinstance(labels, list | tuple) or not labels:
        raise ValueError("Expected a list of strings, of integers or of booleans")
    types = set(map(type, labels))
    if not types <= {str, int, bool}:
        labels = [native(label) for label in labels]
        types = set(map(type, labels))
    if len(types) > 1 or not types <= {str, int, bool}:
        first = type(labels[0]) if type(labels[0]) in (str, int, bool) else None
        at = next(i for i, label in enumerate(labels) if type(label) is not first)
        raise FieldError(
            f"{excerpt(labels[at])} does not fit: use all strings, all integers or all booleans",
            pointer(at),
        )
    distinct = set(labels)
    if int in types and not -(2**63) <= min(distinct) <= max(distinct) < 2**63:
        raise ValueError("Integers must fit in 64 bits: write larger ones as strings")
    if str in types:
        try:
            "".join(distinct).encode()
        except UnicodeEncodeError:
            raise ValueError("Text must be valid Unicode") from None
    return list(labels)


def bounded_list(limit: str, what: str = "", nested: bool = False) -> BeforeValidator:
    """Refuse a list that is longer than a limit, before any of its items is looked at."""

    def validate(value: object, info: ValidationInfo) -> object:
        items = native(value)
        if isinstance(items, list | tuple):
            limits_of(info).check(limit, len(items), what or limit, "Use fewer")
            if nested:
                inner = sum(len(item) for item in items if isinstance(item, list))
                limits_of(info).check(limit, inner, what or limit, "Use fewer")
        return items

    return BeforeValidator(validate)


def tagged_members(union: Any, field: str) -> dict[str, type[Schema]]:
    """A union's members, by the literal value of their `field`."""
    return {get_args(each.model_fields[field].annotation)[0]: each for each in get_args(union)}


@dataclass(frozen=True)
class Tagged:
    """A union discriminated by `field`. Unlike pydantic's, it keeps the tag out of error paths."""

    field: str

    def __get_pydantic_core_schema__(self, union: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        members, by_tag = get_args(union), tagged_members(union, self.field)

        def validate(value: object, _: object, info: ValidationInfo) -> object:
            if isinstance(value, members):
                return value
            if not isinstance(value, Mapping):
                raise ValueError(f"Expected an object with a `{self.field}`")
            tag = value.get(self.field)
            if not isinstance(tag, str) or tag not in by_tag:
                found = "" if tag is None else f", not {excerpt(tag)}"
                detail = f"Set `{self.field}` to one of {', '.join(by_tag)}{found}"
                raise FieldError(detail, pointer(self.field))
            return by_tag[tag].model_validate(value, context=info.context)

        choices = {tag: handler.generate_schema(member) for tag, member in by_tag.items()}
        described = core_schema.tagged_union_schema(choices, self.field)
        return core_schema.with_info_wrap_validator_function(validate, described)


Vector = Annotated[Floats, _array(1)]
Matrix = Annotated[Floats, _array(2)]
Matrices = Annotated[Floats, _array(3)]
Positions = Annotated[NDArray[np.int32], typed_array(np.int32, 1)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Count = Annotated[int, Field(strict=True, ge=1), BeforeValidator(native)]
Flag = Annotated[bool, Field(strict=True), BeforeValidator(native)]
Labels = Annotated[
    list[Label],
    PlainValidator(_label_list),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "array", "items": {"type": name}, "minItems": 1}
                for name in ("string", "integer", "boolean")
            ]
        }
    ),
]
