"""A whole fit: choose the method if asked to, fit it on every row, and report on it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from decisor.engine.parallel import single_blas
from decisor.errors import InvalidError, counted
from decisor.features.dataset import Dataset
from decisor.features.drift import learn_profile
from decisor.fields import invalid, refuse_option
from decisor.learning.auto import choose
from decisor.learning.cautions import baseline_caution, giveaway_caution
from decisor.learning.copies import cluster_copies
from decisor.learning.evaluation import check_report_size
from decisor.learning.fit_report import fit_report
from decisor.learning.folds import Fold, make_folds, thinned
from decisor.learning.methods import METHODS
from decisor.learning.model import Model, ModelOf, fit_fold, fit_model
from decisor.learning.options import FitOptions
from decisor.learning.outliers import with_outlier_rule
from decisor.learning.progress import announce
from decisor.limits import Limits
from decisor.models.by_class import loss_matrix, prior_vector
from decisor.table.matching import listing

_FOLDS_TO_CHOOSE = 5  # for `auto` and `outliers`, when no report is wanted


class Fitted(NamedTuple):
    document: dict[str, Any]
    rows: int
    warnings: list[str]
    notes: list[str]  # the warnings come first
    report: dict[str, Any] | None
    leaderboard: list[dict[str, Any]] | None
    inputs: Mapping[str, Any] = {}  # `options` and `data_digest`, for the stored report
    columns: Sequence[Mapping[str, Any]] = ()  # answered but not stored, as they quote rows

    def after_warnings(self, *more: str) -> list[str]:
        """The notes, with `more` ahead of all but the warnings."""
        return [*self.warnings, *more, *self.notes[len(self.warnings) :]]


def train(data: Dataset, options: FitOptions, limits: Limits, reporting: bool = True) -> Fitted:
    options = resolve_options(data, options)
    reporting = reporting and options.folds > 0
    if reporting:
        check_report_size(len(data.classes), limits)
    notes, folds, leaderboard, report = list(data.notes), [], None, None
    if reporting or options.tunes_on_folds:
        data, copies = cluster_copies(data, near=options.group is None)
        folds = make_folds(data, options, options.folds or _FOLDS_TO_CHOOSE)
        if options.method in METHODS and (most := METHODS[options.method].max_tested):
            folds = thinned(folds, most, options.seed)
        if copies:
            notes.append(
                f"Copies of a row stay in one fold: {copies:,} of the {data.rows:,} rows repeat "
                "the features of another, exactly or nearly."
            )
    model_of: ModelOf
    tested = folds
    with single_blas:  # so that the model does not depend on the number of cores
        if options.method == "auto":
            choice = choose(data, folds, options, limits, reporting)
            options, model, leaderboard, remarks, model_of, tested = choice
            notes += remarks
        else:
            announce(f"Fitting {options.method} on {counted(data.rows, 'row')}")
            model = fit_model(data, options, limits)
            model_of = partial(_fit_fold, data, folds, options, limits)
        if options.outliers:
            announce("Setting the limit for outliers")
            model, model_of = with_outlier_rule(
                model, data, folds, model_of, options.outliers, limits
            )
        notes += model.notes
        classifier = model.compile(limits)
        if reporting:
            announce("Writing the report")
            report, remarks = fit_report(data, tested, model_of, options, classifier, limits)
            notes += remarks
    warnings = baseline_caution(report, options.loss is not None) if report else []
    warnings += giveaway_caution(data)
    document, encoder = classifier.document.plain(), classifier.encoder
    document["metadata"]["fit"]["profile"] = learn_profile(encoder, data.samples(encoder))
    return Fitted(document, data.rows, warnings, warnings + notes, report, leaderboard)


def _fit_fold(
    data: Dataset, folds: list[Fold], options: FitOptions, limits: Limits, index: int
) -> Model | None:
    announce(f"Cross-validating: fold {index + 1} of {len(folds)}")
    return fit_fold(data, folds[index], options, limits)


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
