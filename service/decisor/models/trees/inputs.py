"""The values that splits can test: each encoded number, and each code of a category."""

from collections.abc import Mapping, Sequence
from itertools import count, islice
from typing import NamedTuple

from decisor.engine.result import Label
from decisor.features.encoder import Encoder


class Input(NamedTuple):
    name: str
    feature: int  # its position in `encoder.names`
    place: int  # its row in `Block.codes` if it is `coded`, or else its column in `Block.x`
    coded: bool = False
    categories: Sequence[Label] = ()  # a range, for a number that is a category's code

    def is_whole_feature(self, encoder: Encoder) -> bool:
        """False for a part of a date or a vector, and for any other number derived from a cell."""
        return self.name == encoder.names[self.feature]


def inputs_of(encoder: Encoder, integer_codes: Mapping[int, int]) -> list[Input]:
    """In the order of the features. A split's `feature` is a position in this list.

    `integer_codes` gives, by that position, the count of codes of numbers that are categories.
    """
    inputs: list[Input] = []
    numbers, codes = count(), count()
    for at, feature in enumerate(encoder.features):
        names = iter(feature.column_names())
        for name in islice(names, feature.layout.dense):
            integers = range(integer_codes.get(len(inputs), 0))
            inputs.append(Input(name, at, next(numbers), False, integers))
        for size in feature.layout.coded:
            name, categories = feature.name, encoder.categories.get(feature.name)
            if categories is None:
                # A part of a feature, whose columns read `[sold.month=3]` or `[x known]`
                parts = [each[1:-1].rpartition("=") for each in islice(names, size)]
                name, categories = parts[0][0] or f"{name}.state", [part[2] for part in parts]
            inputs.append(Input(name, at, next(codes), True, categories))
    return inputs
