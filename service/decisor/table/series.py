"""Tables whose columns are numpy arrays, or series of pandas, Polars or Arrow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.table.columnar import Column, ColumnTable, seconds, to_column
from decisor.table.lists import Lists


class SeriesTable(ColumnTable):
    """A column may also be a matrix, whose rows are lists, or a list of Python objects."""

    def __init__(
        self, series: Sequence[Any], rows: int, names: Sequence[str] | None, at: str = "/samples"
    ):
        self.rows, self.width, self.names, self.at = rows, len(series), names, at
        self._series, self.is_file = series, bool(series)
        self._columns: dict[int, Column] = {}

    def column(self, column: int) -> Column:
        if column not in self._columns:
            values = _values(self._series[column])
            if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
                return values
            self._columns[column] = to_column(list(values))
        return self._columns[column]

    def dates(self, column: int) -> NDArray[np.datetime64] | None:
        values = _values(self._series[column])
        is_dates = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind == "M"
        return np.asarray(values, "M8[us]") if is_dates else None

    def _lists(self, column: int) -> Lists:
        values = _values(self._series[column])
        if isinstance(values, np.ndarray) and values.ndim == 2 and values.dtype.kind in "iuf":
            return Lists(np.full(self.rows, values.shape[1]), np.asarray(values, float).ravel())
        return Lists.of(list(values))


def _values(series: Any) -> NDArray[Any] | list[Any]:
    """An array of numbers or of dates, or else Python objects with None for a missing one."""
    if isinstance(series, list):
        return series
    # numpy would turn the times of these Polars and Arrow columns into UTC.
    if getattr(getattr(series, "dtype", None), "time_zone", None):
        return list(series)
    if getattr(getattr(series, "type", None), "tz", None):
        return list(series.to_pylist())
    values = np.asarray(series)
    if values.dtype.kind in "biufM":
        return values
    if values.dtype.kind == "m":
        return np.asarray(seconds(values))
    if hasattr(series, "isna"):
        values = np.where(series.isna(), np.array(None), values)
    return list(values.tolist())
