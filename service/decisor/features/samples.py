"""A table's cells as a model reads them, before they are encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.engine.scorer import Mask
from decisor.table import Table


@dataclass(slots=True)
class Samples:
    rows: int
    values: list[NDArray[Any]]  # for each of the encoder's groups, one row for each sample
    sources: Sequence[tuple[Table, Sequence[int]]] = ()  # each table, and its features' columns
    first_row: int = 0  # in the sources
    _absent: dict[int, Mask | None] = field(default_factory=dict)

    @classmethod
    def join(cls, parts: Sequence["Samples"]) -> "Samples":
        """Whole tables that one encoder has read, as one batch."""
        values = [np.concatenate(group) for group in zip(*(p.values for p in parts), strict=True)]
        sources = [source for part in parts for source in part.sources]
        return cls(sum(part.rows for part in parts), values, sources)

    def take(self, rows: slice) -> "Samples":
        span, values = range(self.rows)[rows], [group[rows] for group in self.values]
        return replace(self, rows=len(span), values=values, first_row=self.first_row + span.start)

    def absent(self, feature: int) -> Mask | None:
        """The rows whose record lacks this feature's key, or None if there are none."""
        if feature not in self._absent:
            found = [
                (table.rows, table.absent(columns[feature])) for table, columns in self.sources
            ]
            masks = [np.zeros(rows, np.bool_) if mask is None else mask for rows, mask in found]
            any_absent = any(mask is not None for _, mask in found)
            self._absent[feature] = np.concatenate(masks) if any_absent else None
        mask = self._absent[feature]
        return None if mask is None else mask[self.first_row : self.first_row + self.rows]
