"""What a method is given: encoded rows, their classes and the options."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.engine.encoding import Encoder
from decisor.errors import InvalidError
from decisor.learning.options import FitOptions
from decisor.limits import Limits
from decisor.table import Cell, Floats, Indices
from decisor.table.matching import listing


def unfit(detail: str) -> InvalidError:
    """The error for data that cannot give the model that was asked for."""
    return InvalidError(detail, code="cannot_fit")


def take_rows(matrix: Floats, rows: Indices) -> Floats:
    """A copy of some rows, gathered along the matrix's own memory order."""
    if matrix.strides[0] < matrix.strides[1]:
        return matrix.T.take(rows, axis=1).T
    return matrix.take(rows, axis=0)


@dataclass
class Problem:
    matrix: Floats  # rows × encoded columns
    labels: Indices  # into `classes`, each of which has a row
    classes: Sequence[Cell]
    encoder: Encoder
    options: FitOptions
    limits: Limits
    notes: list[str] = field(default_factory=list)

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.labels)

    @cached_property
    def spans(self) -> list[slice]:
        """Each feature's encoded columns."""
        return [slice(*ends) for ends in pairwise([*self.encoder.starts, self.encoder.width])]

    @cached_property
    def indicators(self) -> NDArray[np.bool_]:
        """Which encoded columns are a category's 0/1."""
        return np.isin(np.arange(self.encoder.width), self.encoder.numeric_columns, invert=True)

    @cached_property
    def members(self) -> list[Indices]:
        """Each class's rows."""
        narrow = self.labels.astype(np.min_scalar_type(len(self.classes)))  # these sort by radix
        return np.split(np.argsort(narrow, kind="stable"), np.cumsum(self.counts)[:-1])

    def rows_of(self, index: int) -> Floats:
        """A copy of one class's rows."""
        return take_rows(self.matrix, self.members[index])

    def by_class(self) -> Iterator[Floats]:
        return map(self.rows_of, range(len(self.classes)))

    def named(self, indices: Iterable[Any]) -> str:
        names: list[Any] = [self.classes[index] for index in indices]
        return f"class{'es' * (len(names) > 1)} {listing(names)}"

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
