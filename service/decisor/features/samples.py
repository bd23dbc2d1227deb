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

    @property
    def may_lack_keys(self) -> bool:
        """A lone record that lacks a feature's key has been refused already."""
        return any(table.rows > 1 and table.names is not None for table, _ in self.sources)

    def absent(self, feature: int) -> Mask | None:
        """The rows whose record lacks this feature's key, or None if there are none."""
        if feature not in self._absent:
            masks = [(table.absent(at[feature]), table.rows) for table, at in self.sources]
            whole = np.concatenate([np.zeros(n, np.bool_) if m is None else m for m, n in masks])
            self._absent[feature] = whole if whole.any() else None
        mask = self._absent[feature]
        return None if mask is None else mask[self.first_row : self.first_row + self.rows]
