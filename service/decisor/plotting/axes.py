"""One feature along one side of a plot: from the user's units to 0..1 and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from matplotlib.ticker import MaxNLocator

from decisor.table.base import Cell, Floats
from decisor.table.cells import spelling


def as_text(value: Cell) -> str:
    """A class, category or number as the API writes it."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else spelling(value)


@dataclass(frozen=True)
class NumberAxis:
    column: int
    name: str
    low: float
    high: float

    def values(self, places: Floats) -> Floats:
        return self.low + places * (self.high - self.low)

    def places(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (values - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round values, each written in full: an offset in a corner is easily overlooked."""
        span = self.high - self.low
        unit = 10.0 ** math.floor(math.log10(span))
        first, second, *_ = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(0, span / unit)
        step = (second - first) * unit
        counts = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        last_digit = math.floor(math.log10(step) + 1e-9)
        first_digit = math.floor(math.log10(max(abs(self.low), abs(self.high))))
        if first_digit < 13 and last_digit > -7:
            style = f".{max(0, -last_digit)}f"
        else:
            style = f".{max(1, first_digit - last_digit + 1)}g"
        return [((n * step - self.low) / span, format(n * step, style)) for n in counts]

    def plain(self) -> dict[str, Any]:
        return {"name": self.name, "range": [self.low, self.high]}


@dataclass(frozen=True)
class CategoryAxis:
    """Equal bands. Its values are indices into the categories."""

    column: int
    name: str
    categories: Sequence[Cell]

    def values(self, places: Floats) -> Floats:
        return np.floor(places * len(self.categories))

    def places(self, values: Floats) -> Floats:
        return (values + 0.5) / len(self.categories)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        count = len(self.categories)
        return [((i + 0.5) / count, as_text(cell)) for i, cell in enumerate(self.categories)]

    def plain(self) -> dict[str, Any]:
        return {"name": self.name, "categories": list(self.categories)}


Axis: TypeAlias = NumberAxis | CategoryAxis
