"""Taking a training row out of a model, with the words, categories and class that only it had."""

import copy
from contextlib import suppress
from typing import Any

import numpy as np

from decisor.engine.scorer import Mask
from decisor.errors import InvalidError, NotFoundError, excerpt
from decisor.features.category import CategoryFeature
from decisor.features.protocol import Feature
from decisor.features.text.feature import TextFeature
from decisor.learning.centroids import centroid_counts
from decisor.models import Document
from decisor.models.document import fit_facts
from decisor.models.neighbors.document import LabelledPoints
from decisor.models.neighbors.sparse_document import SparseMatrix, sparse_fields

KERNEL_BASES = ("rbf", "matern")  # their centres are training rows


def is_kernel(model: Document) -> bool:
    return getattr(getattr(model, "basis", None), "type", None) in KERNEL_BASES


def holds_example(model: Document, example_id: str) -> bool:
    return isinstance(model, LabelledPoints) and example_id in (model.ids or ())


def without_example(model: Document, example_id: str) -> tuple[dict[str, Any], int]:
    """The document without the rows that have this id, and how many those were."""
    if not isinstance(model, LabelledPoints) or centroid_counts(model) is not None:
        raise _needs_a_refit(model)
    if not holds_example(model, example_id):
        hint = "" if model.ids else " Its rows have no ids: fit it again with `id`."
        if fit_facts(model.metadata).get("method") == "prototypes":
            hint = " Fitted prototypes are averages. To forget a row, fit it again without it."
        raise NotFoundError(
            f"The model has no example with the id {excerpt(example_id)}.{hint}",
            code="example_not_found",
        )
    document, encoder = model.plain(), model.encoder()
    is_kept = np.array([each != example_id for each in document["ids"]])
    kept = np.flatnonzero(is_kept)
    for field in ("ids", "labels"):
        document[field] = [document[field][at] for at in kept.tolist()]
    if "gains" in document:
        document["gains"] = document["gains"][kept]
    _drop_emptied_classes(model, document)
    if "k" in document:
        document["k"] = min(document["k"], len(kept))

    # Whether each encoded column is used by the rows that go, and by those that stay.
    by_removed: Any
    by_kept: Any
    if isinstance(points := model.points, SparseMatrix):
        rows = points.rows(encoder.width)
        by_removed, by_kept = (
            np.bincount(rows[np.flatnonzero(chosen)].columns, minlength=encoder.width) > 0
            for chosen in (~is_kept, is_kept)
        )
    else:
        by_removed, by_kept = points[~is_kept].any(axis=0), points[kept].any(axis=0)
    unused = by_removed & ~by_kept
    features = []
    for feature, start in zip(encoder.features, encoder.starts.tolist(), strict=True):
        features.append(_narrowed(feature, unused[start : start + feature.width], document))
    if model.outliers and model.outliers.rarities:
        lists = zip(model.outliers.rarities, encoder.category_starts.tolist(), strict=True)
        document["outliers"]["rarities"] = [
            rarities[~unused[start : start + len(rarities)]] for rarities, start in lists
        ]
    if unused.any():
        given = zip(model.features or (), features, strict=True)
        document["features"] = [old if isinstance(old, str) else new.plain() for old, new in given]
    if isinstance(points, SparseMatrix):
        places = np.where(unused, -1, (~unused).cumsum() - 1)
        document[model.points_field] = sparse_fields(rows[kept].moved(places, int((~unused).sum())))
    else:
        document[model.points_field] = points[np.ix_(is_kept, ~unused)]
    return document, len(is_kept) - len(kept)


def _narrowed(feature: Feature, unused: Mask, document: dict[str, Any]) -> Feature:
    """The feature without its `unused` columns. The mask is cleared for those that have to stay."""
    if isinstance(feature, CategoryFeature) and feature.values is None and not unused.all():
        unused &= [category not in (feature.fill, feature.pool) for category in feature.categories]
        _renumber_profile(document, feature.name, np.flatnonzero(unused).tolist())
        categories = [
            each for each, gone in zip(feature.categories, unused, strict=True) if not gone
        ]
        return feature.model_copy(update={"categories": categories})
    if not isinstance(feature, TextFeature):
        unused[:] = False
        return feature
    start, narrowed = feature.layout.dense, []
    unused[:start] = False
    for ngrams in feature.ngrams:
        terms = ngrams.terms or []
        gone = unused[start : (start := start + len(terms))]
        if gone.all():
            raise InvalidError(
                f"No other row has any text in {excerpt(feature.name)}. Fit the model again "
                "without this row."
            )
        fields: dict[str, Any] = {"terms": [terms[at] for at in np.flatnonzero(~gone).tolist()]}
        if ngrams.idf is not None:
            fields["idf"] = ngrams.idf[~gone]
        narrowed.append(ngrams.model_copy(update=fields))
    return feature.model_copy(update={"ngrams": narrowed})


def _renumber_profile(document: dict[str, Any], name: str, dropped: list[int]) -> None:
    """The drift profile knows categories by position, so those after a dropped one move down."""
    if not dropped:
        return
    with suppress(LookupError, TypeError):  # users can write the metadata, so it may hold anything
        metadata = copy.deepcopy(document["metadata"])
        profile = metadata["fit"]["profile"][name]
        profile["edges"] = [edge - sum(at < edge for at in dropped) for edge in profile["edges"]]
        low, high = profile["range"]
        profile["range"] = [low, high - sum(at <= high for at in dropped)]
        document["metadata"] = metadata


def _drop_emptied_classes(model: LabelledPoints, document: dict[str, Any]) -> None:
    classes, emptied = model.class_list(), set(model.labels) - set(document["labels"])
    left = [at for at, name in enumerate(classes) if name not in emptied]
    if len(left) < 2 or not document["labels"]:
        raise InvalidError(
            "Without this row the model would have fewer than two classes. Delete the model, or "
            "add other examples first."
        )
    if "classes" in document:
        document["classes"] = [classes[at] for at in left]
    if "loss" in document:
        document["loss"] = document["loss"][np.ix_(left, left)]


def _needs_a_refit(model: Document) -> InvalidError:
    method = fit_facts(model.metadata).get("method")
    how = f" with method={method[:30]}" if isinstance(method, str) else ""
    why = "This model keeps no examples, though it may have learned from that row."
    if is_kernel(model):
        why = "A kernel model holds training rows that cannot be taken out singly."
    return InvalidError(
        f"{why} Fit it again{how} on a file without that row, then delete the older versions.",
        code="wrong_kind",
    )
