"""A whole fit: choose the method if asked to, fit it on every row, and report on it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from decisor.engine.parallel import single_blas
from decisor.errors import InvalidError
from decisor.features.dataset import Dataset
from decisor.features.drift import learn_profile
from decisor.fields import invalid, refuse_option
from decisor.learning.auto import choose
from decisor.learning.cautions import baseline_caution, giveaway_caution
from decisor.learning.copies import cluster_copies
from decisor.learning.evaluation import check_report_size
from decisor.learning.fit_report import fit_report
from decisor.learning.folds import make_folds
from decisor.learning.model import Model, fit_fold, fit_model
from decisor.learning.options import FitOptions
from decisor.limits import Limits
from decisor.models.by_class import loss_matrix, prior_vector
from decisor.table.matching import listing

_FOLDS_TO_CHOOSE = 5  # for `auto`, when no report is wanted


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
    if reporting or options.method == "auto":
        data, copies = cluster_copies(data)
        folds = make_folds(data, options, options.folds or _FOLDS_TO_CHOOSE)
        if copies:
            notes.append(
                f"Copies of a row stay in one fold: {copies:,} of the {data.rows:,} rows repeat "
                "the features of another."
            )
    with single_blas:  # so that the model does not depend on the number of cores
        if options.method == "auto":
            options, leaderboard, remarks = choose(data, options, limits)
            notes += remarks
        model = fit_model(data, options, limits)

        def model_of(fold: int) -> Model | None:
            return fit_fold(data, folds[fold], options, limits)

        notes += model.notes
        classifier = model.compile(limits)
        if reporting:
            report, remarks = fit_report(data, folds, model_of, options, classifier, limits)
            notes += remarks
    warnings = baseline_caution(report, options.loss is not None) if report else []
    warnings += giveaway_caution(data)
    document, encoder = classifier.document.plain(), classifier.encoder
    document["metadata"]["fit"]["profile"] = learn_profile(encoder, data.samples(encoder))
    return Fitted(document, data.rows, warnings, warnings + notes, report, leaderboard)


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
