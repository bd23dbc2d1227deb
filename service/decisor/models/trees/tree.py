"""One tree of a `trees` document, and the checks that make it safe for the compiled loops."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, GetPydanticSchema, ValidationInfo
from pydantic_core import CoreSchema, core_schema

from decisor.engine.result import Label
from decisor.errors import InvalidError, pointer
from decisor.fields import FieldError, Path, Schema, check_each, limits_of, native, refuse
from decisor.table import Floats, as_matrix

Ints: TypeAlias = NDArray[np.int32]


def _frozen(value: object, info: ValidationInfo, dtype: type, depths: tuple[int, ...]) -> Any:
    try:
        numbers = as_matrix(value, "", limits_of(info))
    except InvalidError as error:
        fault = error.errors[0] if error.errors else {"detail": error.detail}
        raise FieldError(fault["detail"], fault.get("pointer", "")) from None
    if numbers.ndim not in depths:
        raise ValueError("Expected a list of numbers" + ", or of rows of them" * (2 in depths))
    array: NDArray[Any] = np.array(numbers, dtype, order="C")
    if dtype is np.int32 and (changed := array != numbers).any():
        raise FieldError("Expected a whole number below 2³¹", pointer(int(changed.argmax())))
    array.flags.writeable = False
    return array


def _array(dtype: type, *depths: int) -> GetPydanticSchema:
    """A read-only array with one of the given numbers of dimensions. It may be empty."""
    row = core_schema.list_schema(
        core_schema.int_schema() if dtype is np.int32 else core_schema.float_schema()
    )
    shape: CoreSchema = row
    if 2 in depths:
        shape = core_schema.union_schema([row, core_schema.list_schema(row)])
    schema = core_schema.with_info_plain_validator_function(
        lambda value, info: _frozen(value, info, dtype, depths),
        json_schema_input_schema=shape,
        serialization=core_schema.plain_serializer_function_ser_schema(
            np.ndarray.tolist, return_schema=shape
        ),
    )
    return GetPydanticSchema(lambda *_: schema.copy())


def _label(value: object) -> object:
    if not isinstance(label := native(value), str | int):
        raise ValueError("Expected one of the classes")
    return label


Positions = Annotated[Ints, _array(np.int32, 1)]
Position = Annotated[int, Field(strict=True, ge=0, lt=2**31)]


class Tree(Schema):
    """Splits are numbered from 0, the root. The first five fields hold an entry for each split."""

    feature: Positions = Field(description="The position in `features` of what each split tests.")
    threshold: Annotated[Floats, _array(np.float64, 1)] = Field(
        description="A value up to and including this goes left. Unused for categorical features."
    )
    left: Positions = Field(
        description="The number of a later split, or a leaf: -1 is the first, -2 the second."
    )
    right: Positions = Field(description="As `left`.")
    missing: Annotated[str, Field(strict=True, pattern="^[LR-]*$")] | None = Field(
        None,
        description="A letter for each split: `L` or `R` sends a missing value left or right, and "
        "`-` (the default) makes the feature required.",
    )
    categories: Annotated[list[list[Position]], Field(fail_fast=True)] | None = Field(
        None,
        description="For each split on a categorical feature, in order, the positions of the "
        "categories that go left.",
    )
    leaves: Annotated[Floats, _array(np.float64, 1, 2)] = Field(
        description="A number for each leaf if there is `adds_to`, or else a row with a number for "
        "each class. Branches may share a leaf."
    )
    adds_to: Annotated[Label, BeforeValidator(_label)] | None = Field(
        None, description="The one class whose score this tree adds to."
    )

    def check_structure(self, category_counts: Ints, *path: Path) -> None:
        """Refuse anything but a tree. `category_counts` has 0 for each numeric input."""
        splits = len(self.feature)
        for name in ("threshold", "left", "right", "missing"):
            if (entries := getattr(self, name)) is not None and len(entries) != splits:
                detail = f"Expected {splits} entries, as in `feature`, not {len(entries)}."
                refuse(detail, *path, name)
        if not len(self.leaves):
            refuse("A tree needs at least one leaf.", *path, "leaves")
        inputs, leaves = len(category_counts), len(self.leaves)
        in_range = (self.feature >= 0) & (self.feature < inputs)
        check_each(in_range, f"Give a feature's position, 0 to {inputs - 1}.", *path, "feature")

        own = np.arange(splits)
        beyond = f"There is no such split or leaf: use -{leaves} to {splits - 1}."
        cycle = "A branch must lead to a leaf or to a later split, so that there is no cycle."
        for name, children in (("left", self.left), ("right", self.right)):
            check_each((children >= -leaves) & (children < splits), beyond, *path, name)
            check_each((children < 0) | (children > own), cycle, *path, name)
        children = np.concatenate([self.left, self.right])
        parents = np.bincount(children[children >= 0], minlength=splits)
        detail = "Exactly one branch must lead to each split but the root."
        check_each(parents == (own > 0), detail, *path, "feature")

        counts = category_counts[self.feature]
        counts, sets = counts[counts > 0].tolist(), self.categories or []
        if len(sets) != len(counts):
            detail = f"Expected a list for each of the {len(counts)} splits on categorical features"
            refuse(f"{detail}, not {len(sets)}.", *path, "categories")
        for at, (members, count) in enumerate(zip(sets, counts, strict=True)):
            if max(members, default=0) >= count:
                refuse(f"Give positions of categories, 0 to {count - 1}.", *path, "categories", at)
