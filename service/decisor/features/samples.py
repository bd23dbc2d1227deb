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
    def has_names(self) -> bool:
        """Whether a source matched its columns by name, as records do."""
        return any(table.names is not None for table, _ in self.sources)

    def absent(self, feature: int) -> Mask | None:
        """The rows whose record lacks this feature's key, or None if there are none."""
        if feature not in self._absent:
            masks = [table.absent(columns[feature]) for table, columns in self.sources]
            self._absent[feature] = None if all(m is None for m in masks) else self._whole(masks)
        mask = self._absent[feature]
        return None if mask is None else mask[self.first_row : self.first_row + self.rows]

    def _whole(self, masks: Sequence[Mask | None]) -> Mask:
        sizes = (table.rows for table, _ in self.sources)
        pairs = zip(masks, sizes, strict=True)
        return np.concatenate([np.zeros(size, np.bool_) if m is None else m for m, size in pairs])
