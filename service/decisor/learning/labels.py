"""Finding the labels of a table, for fit, evaluate and examples alike."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from decisor.errors import InvalidError, counted, excerpt
from decisor.fields import refuse_option
from decisor.models import Document
from decisor.models.document import fit_facts
from decisor.table import Cell, Indices, Table, as_labels
from decisor.table.matching import fold, listing
from decisor.table.objects import misshapen

_USUAL_NAMES = ("label", "class", "target")


class Labelled(NamedTuple):
    """The labels of a table's rows. `column` holds them, unless they were sent beside it."""

    table: Table
    column: int | None
    levels: list[Cell]  # a model's own classes come first
    codes: Indices  # -1 where a row has no label

    def refuse(self, row: int, detail: str) -> InvalidError:
        if self.column is not None:
            return self.table.refuse(row, self.column, detail)
        return misshapen("/labels", detail, row)

    def notes(self) -> list[str]:
        """What reading guessed or skipped. Call this last, as reading a column may add notes."""
        empty = np.flatnonzero(self.codes < 0)
        if not len(empty):
            return list(self.table.notes)
        fault = self.table.fault(int(empty[0]), None, "")
        place = f"line {fault['line']}" if "line" in fault else f"row {empty[0]}"
        left = f"Left out {counted(len(empty), 'row')} with no label, the first at {place}."
        return [*self.table.notes, left]


def find_labels(
    table: Table, labels: Any, name: str | None, model: Document | None = None
) -> Labelled:
    """`labels` if given, else the column called `name`, else the default label column."""
    if not table.rows:
        raise InvalidError("There are no rows. Send labelled samples.", code="invalid_samples")
    classes = model.class_list() if model else None
    if labels is None:
        column = table.find(name) if name is not None else _default_column(table, model)
        found = Labelled(table, column, *table.labels(column, classes))
        _refuse_repeated_header(found, column)
    elif name is None:
        found = Labelled(table, None, *as_labels(labels, classes))
    else:
        refuse_option("label", "Give either `labels` or the name of a label column, not both.")
    if len(found.codes) != table.rows:
        given, needed = counted(len(found.codes), "label"), counted(table.rows, "sample")
        refuse_option("labels", f"This has {given} for {needed}. Send one for each.")
    if found.codes.max() < 0:
        raise found.refuse(0, "neither this row nor any other has a label. Fill them in.")
    return found


def _refuse_repeated_header(found: Labelled, column: int) -> None:
    """Files that are joined end to end keep their headers, which would become a class."""
    table = found.table
    if table.names is None or table.width < 2 or table.name(column) not in found.levels:
        return
    other = table.width - 1 - (column == table.width - 1)
    cells = table.raw(other)
    is_heading = cells.recode(str(cell).strip() == table.name(other) for cell in cells.levels) == 1
    repeats = is_heading & (found.codes == found.levels.index(table.name(column)))
    if repeats.any():
        raise table.refuse(int(repeats.argmax()), None, "this repeats the header. Remove it.")


def _default_column(table: Table, model: Document | None) -> int:
    remembered = fit_facts(model.metadata).get("label") if model else None
    if table.names is None and not table.is_file:
        refuse_option("labels", "This field is required: send one label for each sample.")
    if isinstance(remembered, str):
        with suppress(InvalidError):
            return table.find(remembered)
    if table.names is None:
        table.note("The file has no header, so its last column was taken as the label.")
        return table.width - 1
    features = set(map(fold, model.encoder().names)) if model else set()
    usual = [
        column
        for column, name in enumerate(map(fold, table.names))
        if name in _USUAL_NAMES and name not in features
    ]
    if len(usual) != 1:
        names = [table.names[column] for column in usual] or table.names
        ending = f" The last is {excerpt(names[-1])}." if len(names) > 12 else ""
        ending += table.hint
        refuse_option("label", f"Say which column is the label: one of {listing(names)}.{ending}")
    return usual[0]
