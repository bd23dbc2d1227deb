"""Python's own containers as tables: lists of rows, lists of records, arrays and data frames."""

import math
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.errors import Fault, InvalidError, counted, excerpt, pointer
from decisor.limits import NO_LIMITS, Limits
from decisor.table.array import ArrayTable
from decisor.table.base import Table
from decisor.table.cells import FEW_ROWS, Cell, Coded, Floats, Indices, Lookup, look_up
from decisor.table.columnar import NUMBERS, NUMBERS_OR_NONE, Column, ColumnTable, to_column
from decisor.table.lists import Lists
from decisor.table.series import SeriesTable

SHAPE = 'Send a list of rows, as in [[5.1, 3.5], [4.9, 3.0]], or of records, as in [{"x1": 5.1}].'
FLAT = "this is a flat list. Put each sample in brackets of its own: one sample is [[5.1, 3.5]]."
_PLAIN_CELLS = frozenset({str, int, type(None)})
_JOINED = 256  # texts that are checked for valid Unicode at a time
_SPARE = 100  # columns that a table may have beside the features: a label, ids, notes


def as_table(
    samples: object, limits: Limits = NO_LIMITS, at: str = "/samples", keep_ragged: bool = False
) -> Table:
    """Samples in any shape that Python callers have them.

    With `keep_ragged`, a row of the wrong shape is listed in `ragged` instead of being refused.
    """
    if isinstance(samples, np.ndarray):
        return _from_array(samples, limits, at)
    if isinstance(samples, (list, tuple)):
        if not samples:
            return ArrayTable(np.empty((0, 0)), at=at)
        if is_flat(samples):
            return FlatTable(list(samples), limits, at)
        return ObjectTable(samples, limits, at, keep_ragged=keep_ragged)
    if isinstance(samples, Table):
        return samples
    if hasattr(samples, "columns") and hasattr(samples, "shape"):
        return _from_frame(samples, limits, at)
    if hasattr(samples, "toarray") and hasattr(samples, "shape"):
        check_size(samples.shape[0], samples.shape[-1], limits)
        return _from_array(samples.toarray(), limits, at)
    if hasattr(samples, "__array__"):
        return _from_array(np.asarray(samples), limits, at)
    hint = 'Put even one text in a list, as in ["a text"].' if isinstance(samples, str) else SHAPE
    raise misshapen(at, f"{excerpt(samples)} is not a list of samples. {hint}")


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


def pack(rows: Sequence[Sequence[Any]], width: int, nulls: bool = False) -> Floats | None:
    """Rows of equal length as a matrix, if they hold nothing but numbers, and perhaps None."""
    values = rows[0] if len(rows) == 1 else list(chain.from_iterable(rows))
    try:
        if NUMBERS.issuperset(map(type, values)):
            return np.ndarray((len(rows), width), float, struct.pack(f"{len(values)}d", *values))
        if nulls and NUMBERS_OR_NONE.issuperset(map(type, values)):
            return np.array(values, np.float64).reshape(len(rows), width)
    except (struct.error, OverflowError):
        pass
    return None


def _shape(sample: Any) -> int | None:
    """A row's length, -1 for a record, and None for anything else."""
    if isinstance(sample, dict):
        return -1
    if isinstance(sample, list | tuple) or (isinstance(sample, np.ndarray) and sample.ndim == 1):
        return len(sample)
    return -1 if isinstance(sample, Mapping) else None


class ObjectTable(ColumnTable):
    """Rows or records. Only the columns that are asked for are looked at."""

    def __init__(
        self,
        samples: Sequence[Any],
        limits: Limits,
        at: str,
        after: "tuple[int, int] | None" = None,
        keep_ragged: bool = False,
    ):
        """If these continue a longer list, `after` has its number of rows so far and `shape`."""
        self.at, self.rows, self.samples = at, len(samples), samples
        self._columns: dict[int, Column] = {}
        start, shape = after or (0, _shape(samples[0]))
        kinds = set(map(type, samples))
        if shape == -1:
            is_even = kinds == {dict}
        else:
            is_even = kinds <= {list, tuple} and set(map(len, samples)) == {shape}
        if keep_ragged and not is_even and not after:
            shapes = Counter(each for each in map(_shape, samples) if each is not None)
            shape = max(shapes, key=shapes.__getitem__, default=None)
        if shape is None:
            raise misshapen(at, FLAT)
        self.shape: int = shape
        if not is_even:
            check_size(self.rows, shape, limits)
            self._even_out(start, keep_ragged)
        self.keys: Sequence[Any] = range(shape)
        if shape == -1:
            records = self.samples
            self.keys = list(dict.fromkeys(chain(*records)) if self.rows > 1 else records[0])
            is_text = {str}.issuperset(map(type, self.keys))
            self.names = self.keys if is_text else list(map(str, self.keys))
        self.width = len(self.keys)
        check_size(self.rows, self.width, limits)

    def _even_out(self, start: int, keep_ragged: bool) -> None:
        """Refuse the first row of another shape, or else pad or cut each and list it."""
        samples, ragged, width = list(self.samples), {}, self.shape
        other, has = ("the others", "have") if keep_ragged else ("row 0", "has")
        for row, found in enumerate(map(_shape, self.samples)):
            if found == width:
                continue
            if found is None or -1 in (found, width):
                ragged[row] = f"it is not of the same shape as {other}. {SHAPE}"
                samples[row] = {} if width == -1 else [None] * width
            else:
                ragged[row] = (
                    f"it has {counted(found, 'value')}, but {other} {has}"
                    f" {width:,}. Give every row the same number, with null for a missing value."
                )
                samples[row] = [*samples[row][:width], *[None] * (width - found)]
            if not keep_ragged:
                raise misshapen(self.at, ragged[row], start + row)
        self.samples, self.ragged = samples, ragged

    def column(self, column: int) -> Column:
        if column not in self._columns:
            self._columns[column] = to_column(self._objects(column))
        return self._columns[column]

    def _lists(self, column: int) -> Lists:
        return Lists.of(self._objects(column))

    def _objects(self, column: int) -> list[Any]:
        key = self.keys[column]
        pick = itemgetter(key) if self.names is None else methodcaller("get", key)
        return list(map(pick, self.samples))

    def free_texts(self, column: int, checked: bool) -> Sequence[str | None]:
        values = self._objects(column)
        return values if are_texts(values) else super().free_texts(column, checked)

    def absent(self, column: int) -> NDArray[np.bool_] | None:
        lacks = [self.keys[column] not in record for record in self.samples] if self.names else []
        return np.array(lacks) if any(lacks) else None

    def unchecked(self, columns: Sequence[int]) -> Floats:
        matrix = self.packed(columns)
        return super().unchecked(columns) if matrix is None else matrix

    def code_columns(self, columns: Sequence[int], lookups: Sequence[Lookup]) -> Indices:
        if self.rows <= FEW_ROWS and type(self.samples[0]) in (list, dict):
            try:  # `suppress` would slow one record by a twentieth
                cells = [sample[self.keys[column]] for column in columns for sample in self.samples]
                if _PLAIN_CELLS.issuperset(map(type, cells)):
                    return look_up(cells, lookups)
            except KeyError:
                pass
        return super().code_columns(columns, lookups)

    def packed(self, columns: Sequence[int]) -> Floats | None:
        """Several columns in one go, if they hold nothing but numbers and None."""
        samples, whole = self.samples, columns == range(self.width)
        if self.names is None and whole:
            return pack(samples, self.width, True)
        if whole and self.rows == 1:
            return pack([list(samples[0].values())], self.width, True)
        # Only plain dicts: a defaultdict would make up a value for an absent key.
        if len(columns) > 1 and (self.names is None or type(samples[0]) is dict):
            pick = itemgetter(*(self.keys if whole else map(self.keys.__getitem__, columns)))
            try:
                return pack(list(map(pick, samples)), len(columns), True)
            except KeyError:
                pass
        return None


def is_flat(samples: Sequence[Any]) -> bool:
    """Whether the samples are bare texts. Missing ones may come before the first."""
    for sample in samples:
        if isinstance(sample, str):
            return True
        if sample is not None and not (isinstance(sample, float) and math.isnan(sample)):
            return False
    return samples[0] is None


class FlatTable(ColumnTable):
    """One column, for a model with one feature: `["first text", "second"]`."""

    width = 1

    def __init__(self, values: list[Any], limits: Limits, at: str):
        check_size(len(values), 1, limits)
        self.values, self.rows, self.at = values, len(values), at

    def column(self, column: int) -> Column:
        return self._column

    @cached_property
    def _column(self) -> Column:
        return to_column(self.values)

    def fault(self, row: int, column: int | None, detail: str) -> Fault:
        return super().fault(row, None, detail)

    def free_texts(self, column: int, checked: bool) -> Sequence[str | None]:
        return self.values if are_texts(self.values) else super().free_texts(column, checked)

    def match(
        self, names: Sequence[str], classes: Sequence[Cell] = (), label: int | None = None
    ) -> Sequence[int]:
        if len(names) > 1:
            raise misshapen(self.at, FLAT)
        return super().match(names, classes, label)


def are_texts(values: Sequence[Any]) -> bool:
    """Whether every value is a string of valid Unicode."""
    try:
        for start in range(0, len(values), _JOINED):
            "".join(values[start : start + _JOINED]).encode()
    except (TypeError, UnicodeEncodeError):
        return False
    return True


def as_labels(labels: Any, classes: Sequence[Cell] | None = None) -> Coded:
    """A list, array or series of labels, as `Table.labels` gives them."""
    is_list = isinstance(labels, list | tuple)
    if not is_list and not (hasattr(labels, "__array__") and np.ndim(labels) == 1):
        advice = " To name a column, use `label`." if isinstance(labels, str) else ""
        raise misshapen("/labels", f"send a flat list with one label for each sample.{advice}")
    table = SeriesTable([list(labels) if is_list else labels], len(labels), None)
    table.is_file = False
    table.locate = lambda row, _: pointer("labels", row)
    return table.labels(0, classes)


def _from_array(array: NDArray[Any], limits: Limits, at: str) -> Table:
    if array.ndim != 2:
        if array.ndim == 1 and array.dtype.names:
            check_size(len(array), len(array.dtype.names), limits)
            names = list(array.dtype.names)
            return SeriesTable([array[name] for name in names], len(array), names, at)
        if array.shape == (0,):
            return ArrayTable(np.empty((0, 0)), at=at)
        if array.ndim == 1 and array.dtype.kind in "OUT" and is_flat(values := array.tolist()):
            return FlatTable(values, limits, at)
        hint = "For one sample use reshape(1, -1)" if array.ndim < 2 else "Flatten each sample"
        raise misshapen(at, f"the array has shape {array.shape}, not (rows, features). {hint}.")
    check_size(len(array), array.shape[1], limits)
    if type(array) is not np.ndarray:
        masked = isinstance(array, np.ma.MaskedArray) and array.dtype.kind in "biuf"
        array = np.ma.filled(array.astype(float), np.nan) if masked else np.asarray(array)
    if array.dtype.kind in "biuf":
        return ArrayTable(array, at=at)
    return SeriesTable(list(array.T), len(array), None, at)


def _from_frame(frame: Any, limits: Limits, at: str) -> Table:
    rows, width = frame.shape
    check_size(rows, width, limits)
    labels = list(getattr(frame, "column_names", None) or frame.columns)
    names = None if labels == list(range(width)) else list(map(str, labels))
    if not hasattr(frame, "iloc"):
        return SeriesTable([frame[label] for label in labels], rows, names, at)
    dtypes = frame.dtypes.tolist()
    if set(dtypes) == {np.dtype(float)}:
        table = ArrayTable(frame.to_numpy(), names, at)
        table.is_file = True
        return table
    if not 0 < rows <= FEW_ROWS:
        return SeriesTable([series for _, series in frame.items()], rows, names, at)
    # pandas takes longer to make one series than to copy a few rows of all the columns.
    columns: list[Any] = []
    for column, (cells, dtype) in enumerate(zip(frame.to_numpy(object).T, dtypes, strict=True)):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            columns.append(cells.astype(dtype))
        elif {str}.issuperset(map(type, cells)):
            columns.append(cells.tolist())
        else:
            columns.append(frame.iloc[:, column])
    return SeriesTable(columns, rows, names, at)
