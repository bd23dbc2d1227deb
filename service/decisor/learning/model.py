"""One model from one dataset: encode, run the method, assemble the document."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from decisor.classifier import Classifier
from decisor.errors import InvalidError
from decisor.features.dataset import Dataset
from decisor.fields import Schema
from decisor.fit_options import INHERITED_COLUMNS
from decisor.learning.encoding import learn_features
from decisor.learning.folds import Fold
from decisor.learning.methods import METHODS, SPARSE_FITS
from decisor.learning.options import FitOptions
from decisor.limits import Limits
from decisor.models.linear.sparse_fitting import fit_sparse_linear
from decisor.models.problem import Problem


class Model(NamedTuple):
    document: dict[str, Any]  # with arrays for matrices
    notes: list[str]

    def compile(self, limits: Limits) -> Classifier:
        try:
            return Classifier(self.document, limits)
        except InvalidError as error:
            raise InvalidError(
                f"These rows give no usable model ({error.detail.rstrip('.')}). "
                "Try another method or other options.",
                code="cannot_fit",
                errors=[f for f in error.errors if f.get("pointer", "").startswith("/reject")],
            ) from None


# Gives the model of a fold, by its index, or None if its training rows are all of one class.
ModelOf = Callable[[int], Model | None]


def fit_model(
    data: Dataset,
    options: FitOptions,
    limits: Limits,
    tuned: dict[str, Any] | None = None,
    deadline: float = math.inf,
    seconds: float = math.inf,
) -> Model:
    """Everything is learned from these rows alone, so nothing leaks from a held-out fold.

    `tuned`, `deadline` and `seconds` are those of the `Problem`.
    """
    features, encoder, ranges, notes, data = learn_features(data, options)
    hint = "Leave out columns with many categories"
    limits.check("features", encoder.dense_width, "encoded columns", hint)
    limits.check("cells", encoder.dense_width * data.rows, "encoded cells", hint)
    tuned = {} if tuned is None else tuned
    problem = Problem(data, encoder, options, limits, notes, tuned, deadline, seconds)
    with np.errstate(all="ignore"):  # a result that is not finite is refused as a document
        fields = _fit_function(problem)(problem)
    facts: dict[str, Any] = {"method": options.method, "rows": data.rows, "label": data.label_name}
    facts |= options.given(*INHERITED_COLUMNS)
    if options.method == "centroid":  # so that examples can move the means
        facts["counts"] = problem.counts.tolist()
    if data.ids is not None and fields["kind"] == "knn":
        fields["ids"] = _example_ids(problem, data.ids, fields["labels"])
    if "priors" in fields:  # a refit estimates them again, unless they have been changed since
        facts["estimated_priors"] = fields["priors"] if options.priors is None else []
    document = {
        "kind": fields["kind"],
        **options.given("description"),
        "classes": data.classes,
        "features": [feature if len(feature) > 1 else feature["name"] for feature in features],
        **fields,
        **options.given("loss", "reject", "resolve"),
        "metadata": {"fit": facts | {"features": ranges}},
    }
    if encoder.is_sparse:
        size, count = _nbytes([fields, features]), len(encoder.sparse_columns)
        shown = f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{math.ceil(size / 1e3)} kB"
        notes.append(f"The model has {count:,} n-grams, and takes {shown}.")
    return Model(document, notes)


def _fit_function(problem: Problem) -> Callable[[Problem], dict[str, Any]]:
    """The sparse linear solver suits embeddings too: it leaves them unscaled, and is quicker."""
    options = problem.options
    sparse = SPARSE_FITS.get(options.method)
    is_plain_linear = sparse is fit_sparse_linear and not (options.basis or options.degree)
    wants_sparse = problem.encoder.is_sparse or (is_plain_linear and options.encoder)
    return sparse if sparse and wants_sparse else METHODS[options.method].fit


def _nbytes(value: Any) -> int:
    """Roughly, what a part of a document takes in the database."""
    if isinstance(value, dict | Schema):
        return _nbytes(list(dict(value).values()))
    if isinstance(value, list):
        return sum(map(_nbytes, value))
    return value.nbytes if isinstance(value, np.ndarray) else len(str(value)) + 3


def _example_ids(problem: Problem, ids: list[str], labels: list[Any]) -> list[str]:
    """Under the cosine metric, the rows that encode to all zeros did not become examples."""
    if len(labels) == len(ids):
        return ids
    encoder = problem.encoder
    if not encoder.is_sparse:
        return list(compress(ids, np.count_nonzero(problem.matrix(), axis=1)))
    rows = encoder.as_sparse(encoder.encode_coded(problem.data.samples(encoder)))
    return list(compress(ids, rows.squares() > 0))


def fit_fold(
    data: Dataset,
    fold: Fold,
    options: FitOptions,
    limits: Limits,
    tuned: dict[str, Any] | None = None,
    deadline: float = math.inf,
) -> Model | None:
    """A model of the classes in the fold's training rows, or None if there is only one."""
    training = data.take(fold.train)
    present = np.flatnonzero(np.bincount(training.labels))
    if len(present) == 1:
        return None
    if len(present) == len(data.classes):
        return fit_model(training, options, limits, tuned, deadline)
    changes: dict[str, Any] = {}
    if options.loss_matrix is not None:
        changes["loss"] = options.loss_matrix[np.ix_(present, present)]
    if options.priors is not None:
        priors = np.array(options.priors)[present]
        changes["priors"] = priors / priors.sum() if priors.any() else None
    classes = [data.classes[index] for index in present]
    training = replace(training, labels=np.searchsorted(present, training.labels), classes=classes)
    return fit_model(training, options.model_copy(update=changes), limits, tuned, deadline)
