"""A JSON request: `samples` as a table, and its other members."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from decisor.errors import MalformedError
from decisor.formats import numbers
from decisor.formats.json_reader import SMALL, Reader
from decisor.formats.json_text import Path, loads
from decisor.formats.records import Template
from decisor.limits import Limits
from decisor.table import ArrayTable, Coded, Floats, Table, as_table
from decisor.table.cells import EXACT
from decisor.table.columns import ColumnTable
from decisor.table.objects import SHAPE, ObjectTable, check_size, misshapen, ragged, unlike
from decisor.table.stacked import Piece, StackedTable, compact

AT = "/samples"
_ROWS_FIRST = re.compile(rb'\{(?:"model": ?"[-.\w]++", ?)?"samples": ?(?=\[\[)')
_NO_FIELDS = b'{"samples":0 }'


def read(body: bytes, limits: Limits) -> tuple[Table, dict[str, Any]]:
    """`{"samples": [...], ...}`, or the list of samples alone."""
    if len(body) <= numbers.PIECE and (usual := _rows_first(body, limits)):
        return usual
    fields = _SampleReader(body, limits).read()
    if type(fields) is not dict:
        return as_table(fields, limits), {}
    if "samples" not in fields:
        raise misshapen(AT, f'the request has no "samples". {SHAPE}')
    return as_table(fields.pop("samples"), limits), fields


def _rows_first(body: bytes, limits: Limits) -> tuple[Table, dict[str, Any]] | None:
    """The commonest request: rows of numbers, then a few options. None for any other.

    Cutting the rows out spares a walk through the JSON.
    """
    found = _ROWS_FIRST.match(body)
    if found is None or limits.nesting < 3:
        return None
    start = found.end()
    end = numbers.end_of_numbers(body, start)
    if not end or start + len(body) - end >= SMALL:
        return None
    rest = body[:start] + b"0 " + body[end:]
    try:
        fields = {} if rest == _NO_FIELDS else Reader(rest, limits).read()
    except MalformedError:
        return None
    fields.pop("samples", None)
    if body.find(b"]", start) == end - 2:
        matrix = numbers.decode_row(body[start + 1 : end - 1])
    else:
        matrix = numbers.decode_with_gaps(body[start:end])
    if matrix is None:
        return None
    check_size(len(matrix), matrix.shape[1], limits)
    return _NumberTable(matrix, None, lambda: as_table(loads(body[start:end], body))), fields


class _Rereadable(Table):
    """Numbers went straight to floats, so an id or a category too long for one is read again."""

    _again: Callable[[], Table]
    _exact: Table | None = None

    def _exactly(self, column: int, coded: Coded) -> Coded:
        if not any(type(cell) is float and abs(cell) >= EXACT for cell in coded.levels):
            return coded
        self._exact = self._exact or self._again()
        return self._exact.cells(column)


class _NumberTable(ArrayTable, _Rereadable):
    def __init__(self, matrix: Floats, names: Sequence[str] | None, again: Callable[[], Table]):
        super().__init__(matrix, names, finite=True)
        self._again = again

    def cells(self, column: int) -> Coded:
        return self._exactly(column, super().cells(column))


class _RecordTable(StackedTable, _Rereadable):
    def __init__(self, parts: Sequence[Piece], again: Callable[[], Table]):
        super().__init__(parts)
        self._again = again

    def cells(self, column: int) -> Coded:
        return self._exactly(column, super().cells(column))


class _SampleReader(Reader):
    def array(self, path: Path) -> Any:
        if path not in ((), ("samples",)):
            return [item for run in self.runs(path, singly=False) for item in run]
        body, start, limits = self.body, self.at, self.limits

        def again() -> Table:
            self.at = start
            return self._general(path)

        table: Table | None = None
        if numbers.has_rows(body, start):
            end = numbers.end_of_numbers(body, start)
            matrix = numbers.read_array(body, start, end, limits, gaps=True)
            table = None if matrix is None else _NumberTable(matrix, None, again)
        elif template := Template.of(body, start):
            end = body.find(b"]", start) + 1
            table = self._records(template, end, again)
        if table is None:
            return self._general(path)
        self._check_depth(len(path) + 2)
        self.at = end
        return table

    def _records(self, template: Template, end: int, again: Callable[[], Table]) -> Table | None:
        body, start, names = self.body, self.at, template.names
        decoded = map(template.decode, numbers.pieces(body, start, end, b"}"))
        if not template.texts:
            blocks = (piece and piece[0] for piece in decoded)
            matrix = numbers.gather(blocks, numbers.count(body, b":", start, end), self.limits)
            return None if matrix is None else _NumberTable(matrix, names, again)
        parts, rows = [], 0
        for piece in decoded:
            if piece is None:
                return None
            parts.append(Piece(*piece, names, rows))
            rows += parts[-1].rows
            check_size(rows, len(names), self.limits)
        return _RecordTable(parts, again) if parts else None

    def _general(self, path: Path) -> Table:
        parts: list[ColumnTable] = []
        names: set[str] = set()
        rows = 0
        for run in self.runs(path, singly=False, kept=False):
            if parts:
                first = parts[0]
                if type(run[0]) is not (list if first.names is None else dict):
                    raise unlike(AT, rows)
                if first.names is None and len(run[0]) != first.width:
                    raise ragged(AT, rows, len(run[0]), first.width)
            part = ObjectTable(run, self.limits, AT, rows)
            parts.append(compact(part) if parts else part)
            names.update(parts[-1].names or ())
            rows += len(run)
            check_size(rows, len(names) or parts[0].width, self.limits)
        return StackedTable(parts) if len(parts) > 1 else parts[0] if parts else as_table([])
