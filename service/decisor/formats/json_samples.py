"""A JSON request: `samples` as a table, and its other members."""

import re
from threading import Event
from typing import Any

import numpy as np

from decisor.errors import InvalidError, MalformedError
from decisor.formats import json_numbers
from decisor.formats.json_reader import Reader
from decisor.formats.json_records import Template
from decisor.formats.json_text import Path
from decisor.limits import Limits
from decisor.table import ArrayTable, Table, as_table
from decisor.table.cells import EXACT
from decisor.table.objects import SHAPE, FlatTable, ObjectTable, check_size, misshapen
from decisor.table.stacked import StackedTable

AT = "/samples"
_ROWS_FIRST = re.compile(rb'\{[ \t\r\n]*+"samples"[ \t\r\n]*+:[ \t\r\n]*+(?=\[\s*+\[)')


def read(
    body: bytes, limits: Limits, stop: Event | None, keep_ragged: bool = False
) -> tuple[Table, dict[str, Any]]:
    """`{"samples": [...], ...}`, or the list of samples alone."""
    try:
        return _read_usual(body, limits) or _read(body, limits, stop, keep_ragged)
    except InvalidError:
        # The option may come after the samples, so it is known only when they have been read.
        if not keep_ragged and b'"on_error"' in body:
            table, fields = _read(body, limits, stop, True)
            if fields.get("on_error") == "undecided":
                return table, fields
        raise


def _read_usual(body: bytes, limits: Limits) -> tuple[Table, dict[str, Any]] | None:
    """A short request that starts with rows of numbers, without walking through it. Else None."""
    head = _ROWS_FIRST.match(body)
    if head is None or len(body) > json_numbers.PIECE or limits.nesting < 3:
        return None
    start = head.end()
    end = json_numbers.end_of_numbers(body, start)
    matrix = json_numbers.decode_with_missing(body[start:end]) if end else None
    if matrix is None:
        return None
    table, fields = ArrayTable(matrix, None, AT, True), {}
    check_size(table.rows, table.width, limits)
    table.reread = lambda: _read(body, limits, None, False)[0]
    if (rest := body[end:]) != b"}":
        try:
            fields = _SampleReader(b'{"samples":null' + rest, limits).read()
        except MalformedError:  # its place has to be counted in the whole body
            return None
        del fields["samples"]
    return table, fields


def _read(
    body: bytes, limits: Limits, stop: Event | None, keep_ragged: bool
) -> tuple[Table, dict[str, Any]]:
    reader = _SampleReader(body, limits, stop)
    reader.keep_ragged = keep_ragged
    fields = reader.read()
    if type(fields) is not dict:
        return as_table(fields, limits, AT, keep_ragged), {}
    if "samples" not in fields:
        raise misshapen(AT, f'the request has no "samples". {SHAPE}')
    return as_table(fields.pop("samples"), limits, AT, keep_ragged), fields


class _SampleReader(Reader):
    """Reads the samples straight to numbers where it can, and through Python objects otherwise."""

    keep_ragged = False

    def array(self, path: Path) -> Any:
        if path not in ((), ("samples",)):
            return [item for run in self.runs(path, singly=False) for item in run]
        body, start, limits = self.body, self.at, self.limits
        table: Table | None = None
        matrix = names = None
        if json_numbers.has_rows(body, start):
            end = json_numbers.end_of_numbers(body, start)
            matrix = json_numbers.read_array(body, start, end, limits, nulls=True)
        elif template := Template.of(body, start):
            end, names = body.find(b"]", start) + 1, template.names
            if template.texts:
                table = self._records_with_text(template, end)
            else:
                pieces = map(template.decode, json_numbers.pieces(body, start, end, b"}"))
                cells = json_numbers.count(body, b":", start, end)
                matrix = json_numbers.gather((p and p[0] for p in pieces), cells, limits)
        if matrix is not None:
            table = ArrayTable(matrix, names, finite=True)
            table.reread = lambda: self._general(path, start)
        if table is None:
            return self._general(path, start)
        self._check_depth(len(path) + 2)
        self.at = end
        return table

    def _records_with_text(self, template: Template, end: int) -> Table | None:
        table, names = StackedTable(), template.names
        places: dict[Any, int] = {n: at for at, n in enumerate(names) if at not in template.texts}
        for piece in map(template.decode, json_numbers.pieces(self.body, self.at, end, b"}")):
            if piece is None or (np.abs(piece[0]) >= EXACT).any():
                return None
            table.add(names, piece[0], places, {names[at]: v for at, v in piece[1].items()})
            check_size(table.rows, table.width, self.limits)
        return table if table.rows else None

    def _general(self, path: Path, start: int) -> Table:
        self.at, table = start, StackedTable()
        runs = self.runs(path, singly=False, kept=False)
        first = as_table(next(runs, []), self.limits, AT, self.keep_ragged)
        if isinstance(first, FlatTable):
            for run in runs:
                first.values += run
                check_size(len(first.values), 1, self.limits)
            return FlatTable(first.values, self.limits, AT)
        for run in runs:
            assert isinstance(first, ObjectTable)
            if not table.rows:
                table.add_objects(first)
            after = table.rows, first.shape
            table.add_objects(ObjectTable(run, self.limits, AT, after, self.keep_ragged))
            check_size(table.rows, table.width, self.limits)
        return table if table.rows else first
