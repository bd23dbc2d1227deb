"""A fit's cross-validated report, and the notes that say how to read it."""

from typing import Any

import numpy as np

from decisor.classifier import Classifier
from decisor.engine.result import Reason
from decisor.errors import InvalidError, counted, excerpt
from decisor.features.dataset import Dataset
from decisor.learning.evaluation import coverage_by, observe
from decisor.learning.figures import Outcome, report
from decisor.learning.folds import Fold, tested_rows
from decisor.learning.importance import Importance
from decisor.learning.model import ModelOf
from decisor.learning.options import FitOptions
from decisor.learning.probabilities import ProbabilityTally
from decisor.limits import Limits, RequestContext
from decisor.table.matching import listing


def fit_report(
    data: Dataset,
    folds: list[Fold],
    model_of: ModelOf,
    options: FitOptions,
    classifier: Classifier,
    limits: Limits,
) -> tuple[dict[str, Any] | None, list[str]]:
    """The report on `classifier`, from the models of the folds, or None and a note on why not."""
    if not folds:
        why = "with one row in each class, none can be held out"
        if options.group:
            why = f"no row can be held out without splitting a group of {excerpt(options.group)}"
        return None, [f"There is no report: {why}."]
    tested, threshold = tested_rows(folds), coverage_by(classifier)
    truth, loss = data.labels[tested], options.loss_matrix
    clusters = None if data.clusters is None else data.clusters[tested]
    tally = ProbabilityTally(truth, len(data.classes)) if classifier.has_probabilities else None
    importance = Importance(classifier.features)
    try:
        outcome = _cross_validate(data, folds, model_of, limits, threshold, tally, importance)
    except InvalidError as error:
        return None, [f"There is no report, because a fold could not be fitted. {error.detail}"]
    figures = report(truth, outcome, data.classes, loss, options.reject, threshold, tally, clusters)
    figures |= {"folds": len(folds), "group": options.group or None, "time": options.time or None}
    figures["importance"] = importance.shares()
    return figures, _notes(data, options, figures)


def _cross_validate(
    data: Dataset,
    folds: list[Fold],
    model_of: ModelOf,
    limits: Limits,
    threshold: str | None,
    tally: ProbabilityTally | None,
    importance: Importance,
) -> Outcome:
    """The answers for `tested_rows(folds)`, each from a model that never saw its row."""
    tested = tested_rows(folds)
    decided, guesses = np.full((2, len(tested)), -1, np.intp)
    reasons, measures = np.zeros(len(tested), np.uint8), np.zeros(len(tested))
    positions = {label: at for at, label in enumerate(data.classes)}
    for index, fold in enumerate(folds):
        held, model = np.searchsorted(tested, fold.held), model_of(index)
        if model is None:
            only = data.labels[fold.train[:1]]
            decided[held] = guesses[held] = only
            measures[held] = threshold == "min_probability"
            if tally:
                tally.add(held, np.ones((len(held), 1)), only)
            continue
        classifier = model.compile(limits)
        known = np.array([positions[label] for label in classifier.classes])
        samples = data.take(fold.held).samples(classifier.encoder)
        collect = tally.collector(held, known) if tally else None
        outcome = observe(
            classifier, samples, threshold, context=RequestContext(limits), collect=collect
        )
        to_own = np.full(len(data.classes), -1)
        to_own[known] = np.arange(len(known))
        truth = np.where(outcome.reasons < Reason.OUTLIER, to_own[data.labels[fold.held]], -1)
        importance.add(classifier, samples, truth)
        to_class = np.append(known, -1)
        decided[held], guesses[held] = to_class[outcome.decided], to_class[outcome.guesses]
        reasons[held], measures[held] = outcome.reasons, outcome.measures
    return Outcome(decided, reasons, guesses, measures)


def _notes(data: Dataset, options: FitOptions, figures: dict[str, Any]) -> list[str]:
    notes = []
    if options.group:
        notes.append(
            f"Rows with the same {excerpt(options.group)} stay in one fold, so the report is for "
            "new subjects. Set `group` to change this."
        )
    if options.time:
        notes.append(
            f"The report tests {figures['rows']:,} of the {data.rows:,} rows, each on a model of "
            f"rows with an earlier {excerpt(options.time)}."
        )
    elif figures["rows"] < data.rows:
        notes.append(
            f"To save time, the report tests a random {figures['rows']:,} of the {data.rows:,} "
            "rows. That leaves out no row from the training of a fold."
        )
    if figures["folds"] < options.folds:
        few = "There are few times" if options.time else "The classes have few rows"
        few = "There are few groups" if options.group and not options.time else few
        notes.append(f"{few}, so the report uses {counted(figures['folds'], 'fold')}.")
    if lone := [data.classes[at] for at in np.flatnonzero(np.bincount(data.labels) == 1)]:
        notes.append(f"A class with one row counts as missed in the report: {listing(lone)}.")
    if unseen := figures["reasons"].get("unknown_category"):
        notes.append(
            f"The report counts {counted(unseen, 'row')} as undecided for a category that its "
            "fold's training rows lack. The model itself knows every category."
        )
    return notes
