"""A whole fit: choose the method if asked to, fit it on every row, and report on it."""

from typing import Any, NamedTuple

import numpy as np

from decisor.classifier import Classifier
from decisor.engine.parallel import single_blas
from decisor.errors import InvalidError, counted
from decisor.features.dataset import Dataset
from decisor.features.drift import learn_profile
from decisor.fields import invalid, refuse_option
from decisor.learning.auto import choose
from decisor.learning.evaluation import check_report_size, coverage_by
from decisor.learning.figures import report
from decisor.learning.folds import make_folds, tested_rows
from decisor.learning.model import fit_fold, fit_model
from decisor.learning.options import FitOptions
from decisor.learning.probabilities import ProbabilityTally
from decisor.learning.validation import cross_validate
from decisor.limits import Limits
from decisor.models.by_class import loss_matrix, prior_vector
from decisor.table.matching import listing


class Fitted(NamedTuple):
    document: dict[str, Any]
    rows: int
    notes: list[str]
    report: dict[str, Any] | None
    leaderboard: list[dict[str, Any]] | None


def train(data: Dataset, options: FitOptions, limits: Limits, reporting: bool = True) -> Fitted:
    options = resolve_options(data, options)
    reporting = reporting and options.folds > 0
    if reporting:
        check_report_size(len(data.classes), limits)
    notes, leaderboard, evaluation = list(data.notes), None, None
    with single_blas:  # so that the model does not depend on the number of cores
        if options.method == "auto":
            options, leaderboard, remarks = choose(data, options, limits)
            notes += remarks
        model = fit_model(data, options, limits)
        notes += model.notes
        classifier = model.compile(limits)
        if reporting:
            evaluation = _report(data, options, classifier, limits, notes)
    document, encoder = classifier.document.plain(), classifier.encoder
    document["metadata"]["fit"]["profile"] = learn_profile(encoder, data.samples(encoder))
    return Fitted(document, data.rows, notes, evaluation, leaderboard)


def resolve_options(data: Dataset, options: FitOptions) -> FitOptions:
    """Check the options against the data, and turn `loss` and `priors` into arrays."""
    count = len(data.classes)
    order = f"in the order {listing(data.classes)}, or give them by class name"
    if isinstance(options.loss, np.ndarray) and options.loss.shape != (count, count):
        refuse_option("loss", f"Expected {count} × {count} numbers, loss[true][decided], {order}.")
    if isinstance(options.priors, np.ndarray) and len(options.priors) != count:
        refuse_option("priors", f"Expected {count} numbers, {order}.")
    if options.rule == "two_class" and count > 2:
        refuse_option("rule", f"There are {count:,} classes: use argmax, one_vs_rest or pairwise.")
    if options.k is not None and options.k > data.rows:
        refuse_option("k", f"There are only {data.rows:,} labelled rows: use a smaller k.")
    arrays = {}
    try:
        if options.loss is not None:
            arrays["loss"] = loss_matrix(options.loss, data.classes)
        if options.priors is not None:
            arrays["priors"] = prior_vector(options.priors, data.classes)
    except InvalidError as error:
        raise invalid(error.errors, "invalid_option") from None
    return options.model_copy(update=arrays)


def _report(
    data: Dataset, options: FitOptions, classifier: Classifier, limits: Limits, notes: list[str]
) -> dict[str, Any] | None:
    folds = make_folds(data, options, options.folds)
    used, threshold = len(folds), coverage_by(classifier)
    if not folds:
        notes.append("There is no report: with one row in each class, none can be held out.")
        return None
    truth = data.labels[tested_rows(folds)]
    tally = ProbabilityTally(truth, len(data.classes)) if classifier.has_probabilities else None
    try:
        outcome = cross_validate(
            data,
            folds,
            lambda at: fit_fold(data, folds[at], options, limits),
            limits,
            threshold,
            tally,
        )
    except InvalidError as error:
        notes.append(f"There is no report, because a fold could not be fitted. {error.detail}")
        return None
    if used < options.folds:
        notes.append(f"The classes have few rows, so the report uses {used} folds.")
    if lone := [data.classes[at] for at in np.flatnonzero(np.bincount(data.labels) == 1)]:
        notes.append(f"A class with one row counts as missed in the report: {listing(lone)}.")
    figures = report(
        truth, outcome, data.classes, options.loss_matrix, options.reject, threshold, tally
    )
    if unseen := figures["reasons"].get("unknown_category"):
        notes.append(
            f"The report counts {counted(unseen, 'row')} as undecided for a category that no "
            "other fold has. The model itself knows every category."
        )
    return figures | {"folds": used}
