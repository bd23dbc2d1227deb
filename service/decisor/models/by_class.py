"""`loss` and `priors`, given either in the order of the classes or by class name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import PlainValidator, ValidationInfo

from decisor.errors import excerpt, pointer
from decisor.fields import (
    FieldError,
    Matrix,
    Path,
    Vector,
    check_distribution,
    check_shape,
    limits_of,
    native,
    parse_array,
    refuse,
)
from decisor.table import Floats, Lookup
from decisor.table.cells import LARGEST_NUMBER, spelling
from decisor.table.matching import listing

NumbersByName: TypeAlias = dict[str, float]


def _by_name(value: object, depth: int, info: ValidationInfo, *path: str) -> Any:
    """Objects nested `depth` deep with numbers inside. Keys become text, as they are in JSON."""
    if not depth:
        number = native(value)
        if type(number) not in (int, float) or not abs(number) <= LARGEST_NUMBER:
            raise FieldError(f"Expected a finite number, not {excerpt(number)}", pointer(*path))
        return float(number)
    if not isinstance(value, Mapping):
        raise FieldError('Expected costs by decided class, such as {"good": 5}', pointer(*path))
    limits_of(info).check("classes", len(value), "class names", "Use fewer")
    names = [spelling(native(key)) for key in value]
    if len(set(names)) < len(names):
        raise FieldError("A class is named twice: give each once", pointer(*path))
    items = zip(names, value.values(), strict=True)
    return {name: _by_name(item, depth - 1, info, *path, name) for name, item in items}


def _array_or_by_name(depth: int, json_type: object) -> PlainValidator:
    def validate(value: object, info: ValidationInfo) -> object:
        return (_by_name if isinstance(value, Mapping) else parse_array)(value, depth, info)

    return PlainValidator(validate, json_schema_input_type=json_type)


_LOSS = _array_or_by_name(2, Matrix | dict[str, NumbersByName])
_PRIORS = _array_or_by_name(1, Vector | NumbersByName)

# For options, which keep the form that was given.
Loss = Annotated[Matrix | dict[str, NumbersByName], _LOSS]
Priors = Annotated[Vector | NumbersByName, _PRIORS]
# For documents, in which `parse_document` replaces the form by name with an array.
StoredLoss = Annotated[Matrix, _LOSS]
StoredPriors = Annotated[Vector, _PRIORS]


def loss_matrix(loss: Loss, classes: Sequence[Any]) -> Floats:
    """`loss[true][decided]`. Given by name, other mistakes cost 1 and right answers 0."""
    if not isinstance(loss, dict):
        check_shape(loss, (len(classes),) * 2, "true class × decided class", "loss")
        return loss
    lookup, matrix = Lookup(classes), 1 - np.eye(len(classes))
    for true, name in _positions(loss, classes, lookup, "loss"):
        for decided, other in _positions(loss[name], classes, lookup, "loss", name):
            matrix[true, decided] = loss[name][other]
    matrix.flags.writeable = False
    return matrix


def prior_vector(priors: Priors, classes: Sequence[Any]) -> Floats:
    """One probability for each class, in order. Given by name, every class must be named."""
    if isinstance(priors, dict):
        names = dict(_positions(priors, classes, Lookup(classes), "priors"))
        if absent := [label for index, label in enumerate(classes) if index not in names]:
            refuse(f"Give every class a prior. There is none for {listing(absent)}.", "priors")
        for name, prior in priors.items():
            if not 0 <= prior <= 1:
                refuse("A probability must be between 0 and 1.", "priors", name)
        priors = np.array([priors[names[index]] for index in range(len(classes))])
        priors.flags.writeable = False
    check_shape(priors, (len(classes),), "one for each class", "priors")
    check_distribution(priors, "priors")
    return priors


def _positions(
    names: Mapping[str, object], classes: Sequence[Any], lookup: Lookup, *path: Path
) -> Iterator[tuple[int, str]]:
    """Each name, with the index of the class that is spelled like it."""
    seen = set()
    for name in names:
        index = lookup.find(name, False)
        if index < 0:
            refuse(f"{excerpt(name)} is not a class. Use {listing(list(classes))}.", *path, name)
        if index in seen:
            refuse(
                f"The class {excerpt(classes[index])} is named twice: give it once.", *path, name
            )
        seen.add(index)
        yield index, name
