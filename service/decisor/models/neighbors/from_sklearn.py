"""Converters for scikit-learn's KNeighborsClassifier and NearestCentroid."""

from typing import Any

import numpy as np

from decisor.models.conversion.expansion import linear_fields
from decisor.models.conversion.points import distances_refusal, encoded_points
from decisor.models.conversion.steps import json_cell
from decisor.models.conversion.symbolic import (
    Column,
    Converter,
    Fields,
    Inputs,
    dense,
    refusal,
    rescaled,
)

_MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
_METRICS = {name: name for name in ("euclidean", "manhattan", "chebyshev", "cosine")} | {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
}


def _centroid(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    numbers, centroids = inputs.as_numbers(columns), dense(model.centroids_)
    uniform = np.isclose(model.class_prior_, 1 / len(centroids)).all()
    if (
        uniform
        and (points := encoded_points(centroids, numbers, inputs, only_ranks=True)) is not None
    ):
        labels = list(map(json_cell, model.classes_))
        return {"kind": "distance", "metric": model.metric, "prototypes": points, "labels": labels}
    if model.metric != "euclidean":
        if uniform:
            raise distances_refusal(model)
        raise refusal("A manhattan NearestCentroid with priors")
    deviations = np.where(model.within_class_std_dev_ == 0, 1, model.within_class_std_dev_)
    middle = centroids.mean(axis=0)  # working about it keeps the squares small
    inputs.locate(numbers, middle, deviations)
    slopes = (centroids - middle) / (1 if uniform else deviations**2)
    offsets = np.log(model.class_prior_) - (slopes * (centroids - middle)).sum(axis=1) / 2
    centered = inputs.as_numbers([*map(rescaled, numbers, middle, np.ones(len(middle)))])
    return linear_fields(slopes, offsets, centered, inputs)


def _knn(model: Any, columns: list[Column], inputs: Inputs) -> Fields:
    settings = {k: v for k, v in model.effective_metric_params_.items() if v is not None}
    metric = _METRICS.get(model.effective_metric_)
    if model.effective_metric_ == "minkowski":
        metric = _MINKOWSKI.get(settings.get("p", 2))
    if metric is None or settings.keys() - {"p"} or callable(model.weights):
        raise refusal(
            "KNeighborsClassifier with this metric or weights",
            "The metrics are euclidean, manhattan, chebyshev and cosine, with no parameters.",
        )
    only_ranks = model.weights != "distance" and metric in ("euclidean", "manhattan")
    points = encoded_points(
        dense(model._fit_X), inputs.as_numbers(columns), inputs, only_ranks=only_ranks
    )
    if points is None:
        raise distances_refusal(model)
    return knn_fields(model, metric, points)


def knn_fields(model: Any, metric: str, samples: Any) -> Fields:
    return {
        "kind": "knn",
        "k": int(model.n_neighbors),
        "metric": metric,
        "weighting": model.weights or "uniform",
        "ties": "first",
        "samples": samples,
        "labels": [json_cell(label) for label in model.classes_[model._y]],
    }


CONVERTERS: dict[str, Converter] = {
    "NearestCentroid": _centroid,
    "KNeighborsClassifier": _knn,
}
