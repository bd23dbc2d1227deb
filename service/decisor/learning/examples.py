"""Adding labelled rows to a knn or distance model."""

from typing import Any, NamedTuple

import numpy as np

from decisor.engine.result import Reason
from decisor.errors import InvalidError, excerpt
from decisor.features.category import CategoryFeature
from decisor.features.document import build_encoder
from decisor.features.encoder import Encoder
from decisor.features.protocol import Feature, State
from decisor.learning.labels import Labelled, find_labels
from decisor.limits import Limits
from decisor.models import Document
from decisor.table import Cell, Floats, Table
from decisor.table.cells import UNKNOWN, integers_if_plain, spelling
from decisor.table.matching import listing

_POINTS = {"knn": "samples", "distance": "prototypes"}


class Addition(NamedTuple):
    document: dict[str, Any]
    rows: int
    notes: list[str]


def add_examples(
    model: Document, table: Table, labels: Any, label: str | None, limits: Limits
) -> Addition:
    """The model with these rows at the end. What it learned of scaling and fills stays as it is."""
    if model.kind not in _POINTS:
        raise InvalidError(
            f"This is a {model.kind} model, and only knn and distance models keep examples. "
            "Fit it again with the new rows included.",
            code="wrong_kind",
        )
    document, classes, before = model.plain(), model.class_list(), model.encoder()
    found = find_labels(table, labels, label, model)
    labelled = found.codes >= 0
    notes: list[str] = []

    encoder, old = before, document[_POINTS[model.kind]]
    if features := _with_new_categories(model, before, found, notes):
        encoder = build_encoder(features)
        document["features"] = [f if isinstance(f, str) else f.plain() for f in features]
    limits.check("features", encoder.width, "encoded columns", "Send fewer new categories")
    limits.check("cells", (len(old) + table.rows) * encoder.width, "stored cells", "Add fewer")
    new, reasons = encoder.encode(encoder.read(table, classes, found.column))
    if reasons[labelled].any():
        raise _unusable(encoder, found, int((labelled & (reasons > 0)).argmax()), reasons, classes)
    if document.get("metric") == "cosine" and (zero := labelled & ~new.any(axis=1)).any():
        detail = "it encodes to all zeros, which has no direction for cosine. Leave it out."
        raise table.refuse(int(zero.argmax()), None, detail)

    points = np.zeros((len(old) + int(labelled.sum()), encoder.width))
    if encoder is before:
        points[: len(old)] = old
    else:
        shifts = np.repeat(encoder.starts - before.starts, np.diff([*before.starts, before.width]))
        points[: len(old), np.arange(before.width) + shifts] = old
    points[len(old) :] = new[labelled]
    points.flags.writeable = False  # so the document need not copy it
    document[_POINTS[model.kind]] = points
    document["labels"] = [*document["labels"], *(found.levels[i] for i in found.codes[labelled])]
    if len(found.levels) > len(classes):
        limits.check("classes", len(found.levels), "classes", "Check the label column")
        _add_classes(document, found.levels, len(classes), notes)
    return Addition(document, len(points) - len(old), [*found.notes(), *notes])


def _with_new_categories(
    model: Document, encoder: Encoder, found: Labelled, notes: list[str]
) -> list[str | Feature] | None:
    """The features with any new categories at their ends, or None if there are none."""
    if not encoder.categorical:
        return None
    table, features, grown = found.table, list(model.features or ()), False
    columns = table.match(encoder.names, model.class_list(), found.column)
    for index, (feature, column) in enumerate(zip(features, columns, strict=True)):
        if not isinstance(feature, CategoryFeature):
            continue
        rows = np.flatnonzero(
            (table.codes(column, feature.categories) == UNKNOWN) & (found.codes >= 0)
        )
        if not len(rows):
            continue
        cells, like = table.categories(column), feature.categories[0]
        new: list[Any] = []
        for level, at in zip(*np.unique(cells.codes[rows], return_index=True), strict=True):
            cell: Any = cells.levels[level]
            cell = spelling(cell) if isinstance(like, str) else integers_if_plain([cell])[0]
            if type(cell) is not type(like):
                detail = f"{excerpt(cell)} is not of the same type as the category {excerpt(like)}."
                raise table.refuse(int(rows[at]), column, f"{detail} Correct it.")
            new.append(cell)
        features[index] = feature.model_copy(update={"categories": [*feature.categories, *new]})
        notes.append(f"New categories of {excerpt(feature.name)}: {listing(new)}.")
        grown = True
    return features if grown else None


def _unusable(
    encoder: Encoder, found: Labelled, row: int, reasons: Any, classes: list[Any]
) -> InvalidError:
    table = found.table
    if reasons[row] == Reason.MISSING_VALUE:
        columns = table.match(encoder.names, classes, found.column)
        for feature, column in zip(encoder.features, columns, strict=True):
            absent = table.absent(column)
            if absent is not None and absent[row]:
                detail = f"it has no key {excerpt(feature.name)}. Check its spelling."
                return table.refuse(row, None, detail)
            alone = feature.encoder([feature])
            _, states = alone.encode(alone.read(table, [column], True)[row : row + 1])
            if states is not None and states[0, 0] == State.MISSING:
                detail = f"{excerpt(feature.name)} is missing, and the model has no `fill` for it."
                return table.refuse(row, column, f"{detail} Give a value, or set a fill.")
    return table.refuse(row, None, "a number overflows when it is scaled. Check its unit.")


def _add_classes(document: dict[str, Any], classes: list[Cell], old: int, notes: list[str]) -> None:
    """New classes go last, so that the others keep their place in every per-class array."""
    new = classes[old:]
    notes.append(f"New class{'es' * (len(new) > 1)}: {listing(new)}.")
    if "classes" in document or "loss" in document:
        document["classes"] = classes
    if "loss" in document:
        document["loss"], cost = _extended(document["loss"], len(classes))
        notes.append(
            "The loss matrix was extended. Taking a known class for a new one costs that class's "
            f"worst mistake, and missing a new one costs {cost:g}. PATCH `loss` to change this."
        )


def _extended(loss: Floats, size: int) -> tuple[Floats, float]:
    """A 0/1 loss stays one, and no known class becomes cheaper to miss."""
    old, worst = len(loss), loss.max(axis=1)
    cost = float(worst[worst > 0].min()) if (worst > 0).any() else 1.0
    extended = cost * (1 - np.eye(size))
    extended[:old, :old], extended[:old, old:] = loss, worst[:, None]
    return extended, cost
