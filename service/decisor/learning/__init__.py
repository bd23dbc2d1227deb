"""Model documents from labelled rows, from scikit-learn, or from a model file."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from decisor.classifier import Classifier
from decisor.classify_options import parse_options
from decisor.learning import evaluation
from decisor.learning.fold_columns import read_training_data
from decisor.learning.options import parse_fit_options
from decisor.learning.training import train
from decisor.limits import NO_LIMITS
from decisor.models import parse_document
from decisor.table import as_table

__all__ = ["evaluate", "fit", "from_model_file", "from_sklearn"]


def fit(samples: Any, labels: Any = None, method: str = "auto", **options: Any) -> dict[str, Any]:
    """Fit a model in this process, and return its document as plain JSON data.

    `samples` are rows, records, an array or a data frame. Without `labels`, `label=` names the
    column that holds them. The options are those of `POST /models/{name}/fit`. The fit's notes
    are logged as warnings.

    >>> document = fit([[0], [1], [8], [9]], ["low", "low", "high", "high"], method="centroid")
    >>> document["kind"], document["classes"]
    ('distance', ['high', 'low'])
    """
    parsed = parse_fit_options({"method": method, **options})
    data, parsed = read_training_data(as_table(samples), labels, parsed, NO_LIMITS)
    fitted = train(data, parsed, NO_LIMITS, reporting=False)
    for note in fitted.notes:
        logging.getLogger(__name__).warning("%s", note)
    document: dict[str, Any] = plain_json(fitted.document)
    return document


def from_model_file(
    file: str | Path | bytes,
    classes: Sequence[str | int | bool] | None = None,
    features: Sequence[str] | None = None,
) -> dict[str, Any]:
    """The document of LightGBM's text or XGBoost's JSON model file, from its path or its bytes.

    `classes` and `features` give their names, in the file's order.
    """
    from decisor.models.trees.importing.files import convert_file

    content = file if isinstance(file, bytes) else Path(file).read_bytes()
    converted = convert_file(content, plain_json(classes), plain_json(features))
    document: dict[str, Any] = plain_json(parse_document(converted).plain())
    return document


def evaluate(
    model: Classifier | dict[str, Any],
    samples: Any,
    labels: Any = None,
    *,
    label: str | None = None,
    group: str | None = None,
    out_of_scope: str | int | bool | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score a document or a classifier on labelled rows, as `POST /models/{name}/evaluate` does.

    >>> document = fit([[0], [1], [8], [9]], ["low", "low", "high", "high"], method="centroid")
    >>> evaluate(document, [[2], [7]], ["low", "low"])["accuracy"]
    0.5
    """
    classifier = model if isinstance(model, Classifier) else Classifier(model)
    table, parsed = as_table(samples), parse_options(options)
    figures: dict[str, Any] = plain_json(
        evaluation.evaluate(
            classifier, table, labels, label, parsed, group=group, out_of_scope=out_of_scope
        )
    )
    return figures


def from_sklearn(estimator: Any) -> dict[str, Any]:
    """The document of a fitted scikit-learn classifier or pipeline, as plain JSON data."""
    from decisor.models.from_sklearn import convert

    document: dict[str, Any] = plain_json(parse_document(convert(estimator)).plain())
    return document


def plain_json(value: Any) -> Any:
    """The value with lists and Python numbers in place of numpy's."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {name: plain_json(item) for name, item in value.items()}
    return list(map(plain_json, value)) if isinstance(value, list) else value
