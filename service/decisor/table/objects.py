"""Python's own containers as tables: lists of rows, lists of records, arrays and data frames."""

import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.errors import Fault, InvalidError, excerpt, pointer
from decisor.limits import NO_LIMITS, Limits
from decisor.table.array import ArrayTable
from decisor.table.base import Table
from decisor.table.cells import FEW_ROWS, Cell, Coded, Floats, Indices, Lookup, look_up
from decisor.table.columnar import NUMBERS, Column, ColumnTable, to_column

SHAPE = 'Send a list of rows, as in [[5.1, 3.5], [4.9, 3.0]], or of records, as in [{"x1": 5.1}].'
FLAT = "this is a flat list. Put each sample in brackets of its own: one sample is [[5.1, 3.5]]."
_PLAIN_CELLS = frozenset({str, int, type(None)})
_SPARE = 100  # columns that a table may have beside the features: a label, ids, notes


def as_table(samples: object, limits: Limits = NO_LIMITS, at: str = "/samples") -> Table:
    """Samples in any shape that Python callers have them."""
    if isinstance(samples, np.ndarray):
        return _from_array(samples, limits, at)
    if isinstance(samples, (list, tuple)):
        return ObjectTable(samples, limits, at) if samples else ArrayTable(np.empty((0, 0)), at=at)
    if isinstance(samples, Table):
        return samples
    if hasattr(samples, "columns") and hasattr(samples, "shape"):
        return _from_frame(samples, limits, at)
    if hasattr(samples, "toarray") and hasattr(samples, "shape"):
        check_size(samples.shape[0], samples.shape[-1], limits)
        return _from_array(samples.toarray(), limits, at)
    if hasattr(samples, "__array__"):
        return _from_array(np.asarray(samples), limits, at)
    raise misshapen(at, f"{excerpt(samples)} is not a list of samples. {SHAPE}")


def check_size(rows: int, width: int, limits: Limits) -> None:
    if rows > limits.rows or rows * width > limits.cells or width > limits.features + _SPARE:
        limits.check("rows", rows, "rows", "Send them in several requests")
        if width > limits.features + _SPARE:
            limits.check("features", width, "columns", "Leave out those that are not needed")
        limits.check("cells", rows * width, "cells", "Send fewer rows at a time")


def misshapen(at: str, detail: str, row: int | None = None) -> InvalidError:
    where = at if row is None else at + pointer(row)
    place = where if row is None else f"Row {row} ({where})"
    return InvalidError(
        f"{place}: {detail}", code="invalid_samples", errors=[Fault(detail=detail, pointer=where)]
    )


def pack(rows: Sequence[Sequence[Any]], width: int) -> Floats | None:
    """Rows of equal length as a matrix, if they hold nothing but numbers."""
    values = rows[0] if len(rows) == 1 else list(chain.from_iterable(rows))
    if NUMBERS.issuperset(map(type, values)):
        with suppress(struct.error, OverflowError):
            return np.ndarray((len(rows), width), float, struct.pack(f"{len(values)}d", *values))
    return None


class ObjectTable(ColumnTable):
    """Rows or records. Only the columns that are asked for are looked at."""

    def __init__(
        self, samples: Sequence[Any], limits: Limits, at: str, start: int = 0, first: Any = None
    ):
        """If these continue a longer list, they begin at row `start` and `first` is row 0."""
        self.at, self.rows, self.samples = at, len(samples), samples
        self._columns: dict[int, Column] = {}
        first = first if start else samples[0]
        shape: Any = (list, tuple, np.ndarray)
        if not isinstance(first, shape):
            shape = Mapping
            if not isinstance(first, dict | Mapping):
                raise misshapen(at, FLAT)
        if not {type(first)}.issuperset(map(type, samples)) or isinstance(first, np.ndarray):
            for row, sample in enumerate(samples, start):
                if not isinstance(sample, shape) or getattr(sample, "ndim", 1) != 1:
                    raise misshapen(at, f"it is not of the same shape as row 0. {SHAPE}", row)
        self.keys: Sequence[Any] = range(len(first))
        if shape is Mapping:
            self.keys = list(dict.fromkeys(chain(*samples)) if self.rows > 1 else samples[0])
            is_text = {str}.issuperset(map(type, self.keys))
            self.names = self.keys if is_text else list(map(str, self.keys))
        elif set(map(len, samples)) != {len(first)}:
            row, n = next((r, len(s)) for r, s in enumerate(samples, start) if len(s) != len(first))
            detail = f"it has {n:,} value{'s' * (n != 1)}, but row 0 has {len(first):,}."
            hint = "Give every row the same number, with null for a missing value."
            raise misshapen(at, f"{detail} {hint}", row)
        self.width = len(self.keys)
        check_size(self.rows, self.width, limits)

    def column(self, column: int) -> Column:
        if column not in self._columns:
            key = self.keys[column]
            pick = itemgetter(key) if self.names is None else methodcaller("get", key)
            self._columns[column] = to_column(list(map(pick, self.samples)))
        return self._columns[column]

    def absent(self, column: int) -> NDArray[np.bool_] | None:
        lacks = [self.keys[column] not in record for record in self.samples] if self.names else []
        return np.array(lacks) if any(lacks) else None

    def unchecked(self, columns: Sequence[int]) -> Floats:
        matrix = self.packed(columns)
        return super().unchecked(columns) if matrix is None else matrix

    def code_columns(self, columns: Sequence[int], lookups: Sequence[Lookup]) -> Indices:
        if self.rows <= FEW_ROWS and type(self.samples[0]) in (list, dict):
            with suppress(KeyError):
                cells = [sample[self.keys[column]] for column in columns for sample in self.samples]
                if _PLAIN_CELLS.issuperset(map(type, cells)):
                    return look_up(cells, lookups)
        return super().code_columns(columns, lookups)

    def packed(self, columns: Sequence[int]) -> Floats | None:
        """Several columns in one go, if they hold nothing but numbers."""
        samples, whole = self.samples, columns == range(self.width)
        if self.names is None and whole:
            return pack(samples, self.width)
        if whole and self.rows == 1:
            return pack([list(samples[0].values())], self.width)
        # Only plain dicts: a defaultdict would make up a value for an absent key.
        if len(columns) > 1 and (self.names is None or type(samples[0]) is dict):
            pick = itemgetter(*(self.keys if whole else map(self.keys.__getitem__, columns)))
            with suppress(KeyError):
                return pack(list(map(pick, samples)), len(columns))
        return None


def as_labels(labels: Any, classes: Sequence[Cell] | None = None) -> Coded:
    """A list, array or series of labels, as `Table.labels` gives them."""
    if isinstance(labels, list | tuple):
        values = to_column(labels)
    elif hasattr(labels, "__array__") and np.ndim(labels) == 1:
        values = _from_series(labels)
    else:
        raise misshapen("/labels", "send a flat list with one label for each sample.")
    table = ColumnTable(len(labels), 1, None, lambda _: values)
    table.locate = lambda row, _: pointer("labels", row)
    return table.labels(0, classes)


def _series_table(series: Sequence[Any], rows: int, names: list[str] | None, at: str) -> Table:
    """Named or unnamed columns, each an array or a pandas or polars series."""
    if not series:
        return ArrayTable(np.empty((rows, 0)), at=at)
    table = ColumnTable(rows, len(series), names, lambda column: _from_series(series[column]))
    table.at, table.is_file = at, True
    return table


def _from_series(series: Any) -> Column:
    values = np.asarray(series)
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind in "mM":
        return to_column([None if np.isnat(value) else str(value) for value in values])
    if hasattr(series, "isna"):
        values = np.where(series.isna(), np.array(None), values)
    return to_column(values.tolist())


def _from_array(array: NDArray[Any], limits: Limits, at: str) -> Table:
    if array.ndim != 2:
        if array.ndim == 1 and array.dtype.names:
            check_size(len(array), len(array.dtype.names), limits)
            names = list(array.dtype.names)
            if all(array[name].ndim == 1 for name in names):
                return _series_table([array[name] for name in names], len(array), names, at)
        if array.shape == (0,):
            return ArrayTable(np.empty((0, 0)), at=at)
        hint = "For one sample use reshape(1, -1)" if array.ndim < 2 else "Flatten each sample"
        raise misshapen(at, f"the array has shape {array.shape}, not (rows, features). {hint}.")
    check_size(len(array), array.shape[1], limits)
    if type(array) is not np.ndarray:
        masked = isinstance(array, np.ma.MaskedArray) and array.dtype.kind in "biuf"
        array = np.ma.filled(array.astype(float), np.nan) if masked else np.asarray(array)
    if array.dtype.kind in "biuf":
        return ArrayTable(array, at=at)
    return _series_table(list(array.T), len(array), None, at)


def _from_frame(frame: Any, limits: Limits, at: str) -> Table:
    rows, width = frame.shape
    check_size(rows, width, limits)
    labels = list(getattr(frame, "column_names", None) or frame.columns)
    names = None if labels == list(range(width)) else list(map(str, labels))
    if not hasattr(frame, "iloc"):
        return _series_table([frame[label] for label in labels], rows, names, at)
    if set(frame.dtypes) == {np.dtype(float)}:
        table = ArrayTable(frame.to_numpy(), names, at)
        table.is_file = True
        return table
    return _series_table([series for _, series in frame.items()], rows, names, at)
