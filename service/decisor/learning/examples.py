"""Adding labelled rows to a knn or distance model."""

import operator
from typing import Any, NamedTuple

import numpy as np

from decisor.engine.result import Reason
from decisor.engine.sparse import SparseRows, stacked
from decisor.errors import InvalidError, excerpt
from decisor.features.category import CategoryFeature
from decisor.features.document import build_encoder
from decisor.features.encoder import Encoder
from decisor.features.protocol import Feature, State
from decisor.features.text.feature import TextFeature, read_texts
from decisor.features.text.vocabulary import with_new_terms
from decisor.learning.centroids import centroid_counts, move_centroids, set_gains
from decisor.learning.labels import Labelled, find_labels
from decisor.learning.row_ids import read_ids
from decisor.limits import Limits
from decisor.models import Document
from decisor.models.neighbors.document import LabelledPoints
from decisor.models.neighbors.sparse_document import sparse_fields
from decisor.table import Cell, Floats, Indices, Table
from decisor.table.cells import UNKNOWN, integers_if_plain, spelling
from decisor.table.matching import listing


class Addition(NamedTuple):
    document: dict[str, Any]
    rows: int
    notes: list[str]


def add_examples(
    model: Document,
    table: Table,
    labels: Any,
    label: str | None,
    limits: Limits,
    id_name: str | None = None,
) -> Addition:
    """The model with these rows at the end. What it learned of scaling and fills stays as it is."""
    if not isinstance(model, LabelledPoints):
        raise InvalidError(
            f"This is a {model.kind} model, and only knn and distance models take examples. Fit "
            "it again with the new rows included, or with method=centroid or method=knn to get a "
            "model that learns from examples at once.",
            code="wrong_kind",
        )
    document, classes, before = model.plain(), model.class_list(), model.encoder()
    found = find_labels(table, labels, label, model)
    labelled = np.flatnonzero(found.codes >= 0)
    notes: list[str] = []

    encoder, places = before, np.arange(before.width)  # where each old column now is
    if features := _grown(model, before, found, notes):
        encoder = build_encoder(features)
        document["features"] = [f if isinstance(f, str) else f.plain() for f in features]
        places = _places(before, encoder)
    limits.check("features", encoder.dense_width, "encoded columns", "Send fewer new categories")
    rows = len(model.points) + table.rows
    limits.check("cells", rows * encoder.dense_width, "stored cells", "Add fewer")
    new = _encoded(encoder, found, classes, model.metric)

    added = [found.levels[code] for code in found.codes[labelled]]
    if (counts := centroid_counts(model)) is not None:
        if document.pop("ids", None) or id_name is not None:
            notes.append("No ids were kept: a centroid is a mean, and holds no single row.")
        old = model.sparse_rows(before).moved(places, encoder.width)
        rows_added = new if isinstance(new, SparseRows) else SparseRows.from_dense(new)
        centroids = move_centroids(model, document, old, counts, rows_added, added, notes)
        points = sparse_fields(centroids) if encoder.is_sparse else centroids.toarray()
        if encoder.is_sparse and model.metric == "cosine":
            set_gains(document, centroids, counts)
    else:
        points = _appended(model, before, places, new)
        document["labels"] = [*document["labels"], *added]
        if "gains" in document:
            document["gains"] = np.append(document["gains"], np.ones(len(added)))
        if id_name is not None or model.ids is not None:
            ids = _ids(model, found, id_name, notes) or [None] * len(added)
            document["ids"] = [*(model.ids or [None] * len(model.labels)), *ids]
    document[model.points_field] = points
    if len(found.levels) > len(classes):
        limits.check("classes", len(found.levels), "classes", "Check the label column")
        _add_classes(document, found.levels, len(classes), notes)
    return Addition(document, len(labelled), [*found.notes(), *notes])


def _ids(model: LabelledPoints, found: Labelled, name: str | None, notes: list[str]) -> list[Any]:
    """The rows' ids, by default from the column that the fit took them from."""
    if name is None:
        try:
            name = (model.metadata or {})["fit"]["id"]
            found.table.find(name)
        except (LookupError, TypeError, AttributeError, InvalidError):
            notes.append("These rows have no ids, so they cannot be deleted singly. Send `id`.")
            return []
    return read_ids(found, name)


def _encoded(
    encoder: Encoder, found: Labelled, classes: list[Any], metric: str
) -> Floats | SparseRows:
    """The labelled rows. Any that cannot be an example is refused."""
    table, is_labelled = found.table, found.codes >= 0
    samples, labelled = encoder.read(table, classes, found.column), np.flatnonzero(is_labelled)
    new: Floats | SparseRows
    if encoder.is_sparse:
        rows, reasons = encoder.encode_sparse(samples)
    else:
        matrix, reasons = encoder.encode(samples)
    if reasons[labelled].any():
        raise _unusable(
            encoder, found, int((is_labelled & (reasons > 0)).argmax()), reasons, classes
        )
    if encoder.is_sparse:
        new = rows[np.flatnonzero(is_labelled[reasons == 0])]
        is_zero = new.squares() == 0
    else:
        new = matrix[labelled]
        is_zero = np.logical_not(new.any(axis=1))
    if metric == "cosine" and is_zero.any():
        detail = "it encodes to all zeros, which has no direction for cosine. Leave it out."
        raise table.refuse(int(labelled[is_zero.argmax()]), None, detail)
    return new


def _appended(model: LabelledPoints, before: Encoder, places: Indices, new: Any) -> Any:
    if isinstance(new, SparseRows):
        return sparse_fields(stacked([model.sparse_rows(before).moved(places, new.width), new]))
    old = len(model.points)
    points = np.zeros((old + len(new), new.shape[1]))
    points[:old, slice(None) if len(places) == new.shape[1] else places] = model.points
    points[old:] = new
    points.flags.writeable = False  # so the document need not copy it
    return points


def _places(before: Encoder, after: Encoder) -> Indices:
    """Where each encoded column of `before` is in `after`.

    A feature's columns come in runs, such as one vocabulary's, which grow only at their ends.
    """
    old, new = (
        np.array([size for feature in encoder.features for size in _runs(feature)])
        for encoder in (before, after)
    )
    places: Indices = np.arange(before.width) + ((new - old).cumsum() - (new - old)).repeat(old)
    return places


def _runs(feature: Feature) -> list[int]:
    if isinstance(feature, TextFeature):
        return [feature.layout.dense, *(len(each.terms or ()) for each in feature.ngrams)]
    return [feature.width]


def _grown(
    model: LabelledPoints, encoder: Encoder, found: Labelled, notes: list[str]
) -> list[str | Feature] | None:
    """The features with any new categories and n-grams, or None if there are none."""
    features = _with_new_categories(model, encoder, found, notes) or list(model.features or ())
    columns = found.table.match(encoder.names, model.class_list(), found.column)
    for index, feature in enumerate(features):
        if isinstance(feature, TextFeature):
            texts = read_texts(found.table, [columns[index]], [feature.max_length], True)
            grown = features[index] = with_new_terms(feature, texts[found.codes >= 0, 0].tolist())
            if more := grown.width - feature.width:
                notes.append(f"New n-grams of {excerpt(feature.name)}: {more:,}.")
    return None if all(map(operator.is_, features, model.features or ())) else features


def _with_new_categories(
    model: LabelledPoints, encoder: Encoder, found: Labelled, notes: list[str]
) -> list[str | Feature] | None:
    """The features with any new categories at their ends, or None if there are none."""
    if not encoder.categorical:
        return None
    table, features, grown = found.table, list(model.features or ()), False
    columns = table.match(encoder.names, model.class_list(), found.column)
    for index, (feature, column) in enumerate(zip(features, columns, strict=True)):
        if not isinstance(feature, CategoryFeature) or feature.values is not None:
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
    if reasons[row] == Reason.OUTLIER:
        return table.refuse(row, None, "its text has no words to learn from. Leave it out.")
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
    """The loss matrix for `size` classes, and the cost of missing a new one.

    A 0/1 loss stays a 0/1 loss, and no known class becomes cheaper to miss.
    """
    old, worst = len(loss), loss.max(axis=1)
    cost = float(worst[worst > 0].min()) if (worst > 0).any() else 1.0
    extended = cost * (1 - np.eye(size))
    extended[:old, :old], extended[:old, old:] = loss, worst[:, None]
    return extended, cost
