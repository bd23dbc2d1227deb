"""A JSON request: `samples` as a table, and its other members."""

import re
from collections.abc import Sequence
from threading import Event
from typing import Any

import numpy as np

from decisor.engine.parallel import check_stop
from decisor.errors import InvalidError, MalformedError
from decisor.formats import json_numbers
from decisor.formats.json_numbers import Piece
from decisor.formats.json_reader import SMALL, Reader
from decisor.formats.json_text import Path
from decisor.limits import Limits
from decisor.table import ArrayTable, Table, as_table
from decisor.table.columnar import Column, to_column
from decisor.table.objects import SHAPE, FlatTable, ObjectTable, check_size, misshapen
from decisor.table.stacked import Key, StackedTable

AT = "/samples"
_SAMPLES_FIRST = re.compile(rb'\{[ \t\r\n]*+"samples"[ \t\r\n]*+:[ \t\r\n]*+(?=\[\s*+[\[{])')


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
    """A short request that starts with its samples, without walking through it. Else None."""
    head = _SAMPLES_FIRST.match(body)
    if head is None or len(body) > json_numbers.PIECE or limits.nesting < 3:
        return None
    found = _read_alike(body, head.end(), limits)
    if found is None:
        return None
    (table, end), fields = found, {}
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


def _read_alike(
    body: bytes, start: int, limits: Limits, stop: Event | None = None
) -> tuple[Table, int] | None:
    """Rows of one length, or records with the same keys in the same order, and where they end."""
    piece = first = json_numbers.first_piece(body, start)
    if first is None or first.layout == json_numbers.BARE:
        return None
    names = None
    if first.layout != json_numbers.ROWS and not (names := json_numbers.names_of(first.layout)):
        return None
    if not first.others:
        found = json_numbers.gather(body, first, limits)
        if found is None:
            return None
        numbers = ArrayTable(found[0], names, AT, True)
        check_size(numbers.rows, numbers.width, limits)
        return numbers, found[1]
    if len(body) <= SMALL:  # a few texts are quicker as Python objects
        return None
    table = StackedTable()
    while piece is not None:
        check_stop(stop)
        _add_piece(table, piece, names or range(first.values.shape[1]))
        check_size(table.rows, table.width, limits)
        if piece.is_last:
            return table, piece.end
        piece = json_numbers.next_piece(body, piece)
    return None


def _add_piece(table: StackedTable, piece: Piece, keys: Sequence[Key]) -> None:
    """A column that has any text, boolean or long integer is made of Python objects."""
    values, columns = piece.values, dict[Key, Column]()
    if piece.others:
        mixed = np.flatnonzero((values == np.inf).any(axis=0)).tolist()
        numbers = values[:, mixed]
        cells = np.empty(numbers.shape, object)
        cells[np.isfinite(numbers)] = numbers[np.isfinite(numbers)]
        cells[numbers == np.inf] = np.array(piece.others, object)
        columns = {
            keys[at]: to_column(each) for at, each in zip(mixed, cells.T.tolist(), strict=True)
        }
    plain = [at for at, key in enumerate(keys) if key not in columns]
    table.add(keys, values[:, plain], {keys[at]: place for place, at in enumerate(plain)}, columns)


class _SampleReader(Reader):
    """Reads the samples straight to numbers where it can, and through Python objects otherwise."""

    keep_ragged = False

    def array(self, path: Path) -> Any:
        if path not in ((), ("samples",)):
            return [item for run in self.runs(path, singly=False) for item in run]
        found = _read_alike(self.body, self.at, self.limits, self._stop)
        if found is None:
            return self._general(path)
        self._check_depth(len(path) + 2)
        table, self.at = found
        return table

    def _general(self, path: Path) -> Table:
        table = StackedTable()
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
