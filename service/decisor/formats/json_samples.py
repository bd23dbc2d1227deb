"""A JSON request: `samples` as a table, and its other members."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from decisor.formats import numbers, records
from decisor.formats.json_reader import Reader
from decisor.formats.json_text import Path
from decisor.limits import Limits
from decisor.table import ArrayTable, Coded, Floats, Table, as_table
from decisor.table.cells import EXACT
from decisor.table.objects import SHAPE, ObjectTable, check_size, misshapen, ragged, unlike
from decisor.table.stacked import StackedTable

AT = "/samples"


def read(body: bytes, limits: Limits) -> tuple[Table, dict[str, Any]]:
    """`{"samples": [...], ...}`, or the list of samples alone."""
    fields = _SampleReader(body, limits).read()
    if type(fields) is not dict:
        return as_table(fields, limits), {}
    if "samples" not in fields:
        raise misshapen(AT, f'the request has no "samples". {SHAPE}')
    return as_table(fields.pop("samples"), limits), fields


class _NumberTable(ArrayTable):
    """Samples that were all numbers. An id or a category too long for a float is read again."""

    def __init__(self, matrix: Floats, names: Sequence[str] | None, again: Callable[[], Table]):
        super().__init__(matrix, names, finite=True)
        self._again = again
        self._exact: Table | None = None

    def cells(self, column: int) -> Coded:
        if not (np.abs(self.matrix[:, column]) >= EXACT).any():
            return super().cells(column)
        self._exact = self._exact or self._again()
        return self._exact.cells(column)


class _SampleReader(Reader):
    def array(self, path: Path) -> Any:
        if path not in ((), ("samples",)):
            return [item for run in self.runs(path, singly=False) for item in run]
        body, start, limits = self.body, self.at, self.limits

        def again() -> Table:
            self.at = start
            return self._general(path)

        if numbers.has_rows(body, start):
            end = numbers.end_of_numbers(body, start)
            matrix, names = numbers.read_array(body, start, end, limits, gaps=True), None
        else:
            matrix, names, end = records.read(body, start, limits) or (None, None, start)
        if matrix is None:
            return self._general(path)
        self._check_depth(len(path) + 2)
        self.at = end
        return _NumberTable(matrix, names, again)

    def _general(self, path: Path) -> Table:
        parts: list[ObjectTable] = []
        names: set[str] = set()
        rows = 0
        for run in self.runs(path, singly=False, kept=False):
            if parts:
                first = parts[0]
                if type(run[0]) is not (list if first.names is None else dict):
                    raise unlike(AT, rows)
                if first.names is None and len(run[0]) != first.width:
                    raise ragged(AT, rows, len(run[0]), first.width)
                parts[-1].compact()
            parts.append(ObjectTable(run, self.limits, AT, rows))
            names.update(parts[-1].names or ())
            rows += len(run)
            check_size(rows, len(names) or parts[0].width, self.limits)
        return StackedTable(parts) if len(parts) > 1 else parts[0] if parts else as_table([])
