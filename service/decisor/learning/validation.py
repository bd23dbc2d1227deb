"""Cross-validation: each row is classified by a model that never saw it."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from decisor.features.dataset import Dataset
from decisor.learning.evaluation import Outcome, observe
from decisor.learning.model import fit_model
from decisor.learning.options import FitOptions
from decisor.limits import Limits, RequestContext
from decisor.table import Indices


def assign_folds(labels: Indices, folds: int, seed: int) -> Indices:
    """Each row's fold, with every class spread evenly. Tiny data gets fewer folds."""
    from sklearn.model_selection import StratifiedKFold

    folds = min(folds, int(np.bincount(labels).max()))
    assigned = np.zeros(len(labels), np.intp)
    if folds > 1:
        splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
        with warnings.catch_warnings(action="ignore"):  # of classes with fewer rows than folds
            for fold, (_, rows) in enumerate(splitter.split(labels, labels)):
                assigned[rows] = fold
    return assigned


def cross_validate(
    data: Dataset,
    folds: Indices,
    options: FitOptions,
    limits: Limits,
    threshold: str | None = None,
    before_fold: Callable[[], None] = lambda: None,
) -> Outcome:
    decided, guesses = np.full((2, data.rows), -1, np.intp)
    reasons, measures = np.zeros(data.rows, np.uint8), np.zeros(data.rows)
    for fold in range(folds.max() + 1):
        before_fold()
        held, training = np.flatnonzero(folds == fold), data.take(np.flatnonzero(folds != fold))
        present = np.flatnonzero(np.bincount(training.labels))
        if len(present) == 1:  # the other class's only row is held out
            decided[held] = guesses[held] = present[0]
            measures[held] = threshold == "min_probability"
            continue
        classifier = fit_model(*_among(training, options, present), limits).compile(limits)
        samples = data.take(held).samples(classifier.encoder)
        outcome = observe(classifier, samples, threshold, context=RequestContext(limits))
        to_class = np.append(present, -1)
        decided[held], guesses[held] = to_class[outcome.decided], to_class[outcome.guesses]
        reasons[held], measures[held] = outcome.reasons, outcome.measures
    return Outcome(decided, reasons, guesses, measures)


def _among(data: Dataset, options: FitOptions, present: Indices) -> tuple[Dataset, FitOptions]:
    """The same task without the classes that have no row in this fold."""
    if len(present) == len(data.classes):
        return data, options
    changes: dict[str, Any] = {}
    if options.loss_matrix is not None:
        changes["loss"] = options.loss_matrix[np.ix_(present, present)]
    if options.priors is not None:
        priors = np.array(options.priors)[present]
        changes["priors"] = priors / priors.sum() if priors.any() else None
    classes = [data.classes[index] for index in present]
    data = replace(data, labels=np.searchsorted(present, data.labels), classes=classes)
    return data, options.model_copy(update=changes)
