"""A table's cells as a model reads them, before they are encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.engine.result import Fills
from decisor.engine.scorer import Mask
from decisor.table import Coded, Indices, Table
from decisor.table.cells import MISSING, brief

_JOINED_FIELDS = attrgetter("rows", "values", "sources", "ragged")


@dataclass(slots=True)
class Samples:
    rows: int
    values: list[NDArray[Any]]  # for each of the encoder's groups, one row for each sample
    sources: Sequence[tuple[Table, Sequence[int]]] = ()  # each table, and its features' columns
    keeps_invalid: bool = False  # a bad cell makes its row undecided, and is not refused
    ragged: Mask | None = None  # the rows of the wrong shape, if they were kept
    first_row: int = 0  # in the sources
    _absent: dict[int, Mask | None] = field(default_factory=dict)
    _raw: dict[tuple[int, int], Coded] = field(default_factory=dict)

    @classmethod
    def join(cls, parts: Sequence["Samples"]) -> "Samples":
        """Whole tables that one encoder has read, as one batch."""
        rows, values, sources, masks = zip(*map(_JOINED_FIELDS, parts), strict=True)
        groups = list(map(np.concatenate, zip(*values, strict=True)))
        whole = cls(sum(rows), groups, list(chain(*sources)), parts[0].keeps_invalid)
        if set(map(type, masks)) != {type(None)}:
            whole.ragged = _joined(list(zip(masks, rows, strict=True)))
        return whole

    def take(self, rows: slice) -> "Samples":
        span, values = range(self.rows)[rows], [group[rows] for group in self.values]
        ragged = None if self.ragged is None else self.ragged[rows]
        first_row = self.first_row + span.start
        return replace(self, rows=len(span), values=values, ragged=ragged, first_row=first_row)

    @property
    def may_lack_keys(self) -> bool:
        """Whether a record may lack a feature's key. A single record that does was refused."""
        return any(table.rows > 1 and table.names is not None for table, _ in self.sources)

    def absent(self, feature: int) -> Mask | None:
        """The rows whose record lacks this feature's key, or None if there are none."""
        if feature not in self._absent:
            whole = _joined([(table.absent(at[feature]), table.rows) for table, at in self.sources])
            self._absent[feature] = whole if whole.any() else None
        mask = self._absent[feature]
        return None if mask is None else mask[self.first_row : self.first_row + self.rows]

    def causes(self, blamed: Indices, is_missing: Mask, names: Sequence[str]) -> Fills:
        """The `feature` and the `value` of each of `Assessment.blamed`."""
        rows, features = blamed[0] + self.first_row, blamed[1]
        ends = np.cumsum([table.rows for table, _ in self.sources])
        sources = np.where(is_missing, -1, ends.searchsorted(rows, "right"))
        # The cells are looked up together, for one table and one feature at a time.
        keys = (sources + 1) * len(names) + features
        order = keys.argsort(kind="stable")
        entries: list[dict[str, Any]] = []
        indices = np.empty(len(rows), np.intp)
        for cells in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            source, feature = int(sources[cells[0]]), int(features[cells[0]])
            levels, codes = Coded([], np.full(len(cells), MISSING))
            if source >= 0:
                table, columns = self.sources[source]
                if (source, feature) not in self._raw:
                    self._raw[source, feature] = table.raw(columns[feature])
                levels, codes = self._raw[source, feature]
                codes = codes[rows[cells] - ends[source] + table.rows]
            used, inverse = np.unique(codes, return_inverse=True)
            indices[cells] = len(entries) + inverse
            values = (None if code == MISSING else brief(levels[code]) for code in used.tolist())
            entries += [{"feature": names[feature], "value": value} for value in values]
        return Fills(np.array([blamed[0], indices]), entries)


def _joined(masks: Sequence[tuple[Mask | None, int]]) -> Mask:
    """Each mask comes with its length, since None stands for one that is all false."""
    return np.concatenate([np.zeros(rows, np.bool_) if m is None else m for m, rows in masks])
