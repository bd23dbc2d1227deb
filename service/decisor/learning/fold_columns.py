"""The `group` and `time` columns, which say how a table's rows may be split into folds."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from decisor.errors import InvalidError, excerpt
from decisor.features.dataset import Dataset
from decisor.features.date_fitting import DateColumns, instants
from decisor.features.ids import FEW_SUBJECTS, has_id_name
from decisor.fields import refuse_option
from decisor.learning.columns import Remembered, build_dataset
from decisor.learning.labels import find_labels
from decisor.learning.options import FitOptions
from decisor.limits import Limits
from decisor.models import Document
from decisor.models.document import fit_facts
from decisor.table import Floats, Indices, Table


def read_training_data(
    table: Table, labels: Any, options: FitOptions, limits: Limits, live: Remembered | None = None
) -> tuple[Dataset, FitOptions]:
    """The dataset with its clusters and times, and the options with any default `group` set."""
    named = {name: _find(table, getattr(options, name), name) for name in ("group", "time")}
    data = build_dataset(table, labels, ignoring_group(options), limits, live)
    for name, column in named.items():
        if column is not None and table.name(column) == data.label_name:
            refuse_option(name, "This is the label column. Name another, or leave this out.")

    group, time = named.values()
    if options.group is None and (options.folds or options.tunes_on_folds):
        features = [each.column for group in data.groups.values() for each in group.candidates]
        label = [] if data.label_name is None else [table.find(data.label_name)]
        group = repeated_id(table, {*features, *label})
    if group is None and time is None:
        return data, options
    rows = np.arange(table.rows)
    if data.rows < table.rows:
        rows = np.flatnonzero(find_labels(table, labels, options.label).codes >= 0)
    if time is not None:
        data = replace(data, times=_times(table, time, rows, data))
    if group is not None:
        data = replace(data, clusters=subjects(table, group)[rows])
        options = options.model_copy(update={"group": table.name(group)})
    return data, options


def ignoring_group(options: FitOptions) -> FitOptions:
    """The options with the group column ignored, unless it is in `features` or has a type."""
    typed = [*(options.types or ()), *options.categorical]
    if not options.group or options.features or options.group in typed:
        return options
    return options.model_copy(update={"ignore": [*options.ignore, options.group]})


def group_column(
    table: Table, name: str | None, model: Document, used: Collection[int | None]
) -> int | None:
    """The column called `name`. By default it is the fit's group, or else a repeated id."""
    if name is not None:
        return _find(table, name, "group")
    fitted = fit_facts(model.metadata).get("group")
    if fitted and isinstance(fitted, str) and table.names:
        with suppress(InvalidError):
            return table.find(fitted)
    return repeated_id(table, used)


def repeated_id(table: Table, used: Collection[int | None]) -> int | None:
    """Of the unused columns that are named as ids and have repeats, the one with fewest values."""
    found = []
    for column, name in enumerate(table.names or ()):
        if column not in used and has_id_name(name) and not table.is_nested(column):
            counts = np.bincount(table.categories(column).codes + 1)[1:]
            if len(counts) >= FEW_SUBJECTS and counts.max() > 1:
                found.append((len(counts), name, column))
    return min(found)[2] if found else None


def subjects(table: Table, column: int) -> Indices:
    """For each row, the first row with the same value. A row with no value stands alone."""
    codes = table.categories(column).codes
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes < 0, np.arange(table.rows), firsts[inverse])


def _find(table: Table, name: str | None, option: str) -> int | None:
    try:
        return table.find(name) if name else None
    except InvalidError as error:
        refuse_option(option, error.detail)


def _times(table: Table, column: int, rows: Indices, data: Dataset) -> Floats:
    order = None  # if the column is also a feature, day first or month first is settled already
    if isinstance(dates := data.groups.get("date"), DateColumns):
        settled = zip(dates.candidates, dates.settled, strict=True)
        order = next((f.get("order") for each, f in settled if each.column == column), None)
    is_number = table.is_numeric(column)
    times = table.numbers([column])[:, 0] if is_number else instants(table, column, order)
    if (missing := np.isnan(times[rows])).any():
        detail = (
            "this is empty, and `time` needs a value in every row. Fill it in, or drop the row."
        )
        raise table.refuse(int(rows[missing.argmax()]), column, detail)
    if not np.ptp(times[rows]):
        name = excerpt(table.name(column))
        refuse_option("time", f"Column {name} has only one value, so no row is later than another.")
    return times[rows]
