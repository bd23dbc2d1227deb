"""Two models on the same rows: where they differ, and how well each does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from decisor.classifier import Classifier
from decisor.classify_options import NO_OPTIONS
from decisor.errors import InvalidError
from decisor.learning.evaluation import evaluate
from decisor.learning.labels import Labelled, find_labels
from decisor.limits import RequestContext
from decisor.table import Cell, Indices, Table

_DIFFERENCE_BYTES = 80  # of one entry of the answer, and of each kept cell in it


def compare(
    pair: Sequence[Classifier],
    table: Table,
    labels: Any,
    label: str | None,
    keep: Sequence[str],
    context: RequestContext,
) -> dict[str, Any]:
    """Rows that have no labels are still compared, but get no `figures`."""
    found: Labelled | None = None
    figures, notes = None, []
    try:
        found = find_labels(table, labels, label, pair[0].document)
        if labels is None and label is None and _is_feature(found, pair[0]):
            found = None
            raise InvalidError("Every column is a feature.")
        name = None if found.column is None else table.name(found.column)
        figures = [evaluate(each, table, labels, name, NO_OPTIONS, context) for each in pair]
    except InvalidError as error:
        if found is None and (labels is not None or label is not None):
            raise
        notes.append(f"There are no figures. {error.detail}")
    column = found.column if found else None
    results = [each.run(table, NO_OPTIONS, context, column) for each in pair]
    # Find the second model's classes in the first. The type keeps the class True apart from 1.
    places = {(type(name), name): at for at, name in enumerate(pair[0].classes)}
    in_first = np.array([*(places.get((type(name), name), -2) for name in pair[1].classes), -1])
    rows = np.flatnonzero(results[0].indices != in_first[results[1].indices])
    size = len(rows) * (1 + len(keep)) * _DIFFERENCE_BYTES
    context.limits.check("answer_bytes", size, "bytes of differences", "Send fewer rows at a time")

    decided = zip(*(_cells(each.classes, each.indices[rows]) for each in results), strict=True)
    fields: dict[str, list[Any]] = {"row": rows.tolist(), "labels": list(decided)}
    if found:
        fields["truth"] = _cells(found.levels, found.codes[rows])
    if keep:
        columns = (table.cells(table.find(name)) for name in keep)
        kept = zip(*(_cells(each.levels, each.codes[rows]) for each in columns), strict=True)
        fields["kept"] = [dict(zip(keep, cells, strict=True)) for cells in kept]
    return {
        "rows": table.rows,
        "agreement": 1 - len(rows) / table.rows if table.rows else None,
        "figures": figures,
        "differences": [
            dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)
        ],
        "notes": notes + (found.notes() if found else list(table.notes)),
    }


def _is_feature(found: Labelled, model: Classifier) -> bool:
    """With no header the last column is taken as the label, even if the model needs it."""
    return found.table.names is None and found.table.width <= len(model.features)


def _cells(levels: Sequence[Cell], codes: Indices) -> list[Cell | None]:
    return [None if code < 0 else levels[code] for code in codes.tolist()]
