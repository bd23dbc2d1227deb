"""A fit's cross-validated report, and the notes that say how to read it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from decisor.classifier import Classifier
from decisor.errors import InvalidError, counted, excerpt
from decisor.features.dataset import Dataset
from decisor.learning.evaluation import coverage_by
from decisor.learning.figures import report
from decisor.learning.folds import Fold, tested_rows
from decisor.learning.importance import Importance
from decisor.learning.model import Model
from decisor.learning.options import FitOptions
from decisor.learning.probabilities import ProbabilityTally
from decisor.learning.validation import cross_validate
from decisor.limits import Limits
from decisor.table.matching import listing


def fit_report(
    data: Dataset,
    folds: list[Fold],
    model_of: Callable[[int], Model | None],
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
        outcome = cross_validate(data, folds, model_of, limits, threshold, tally, importance)
    except InvalidError as error:
        return None, [f"There is no report, because a fold could not be fitted. {error.detail}"]
    figures = report(truth, outcome, data.classes, loss, options.reject, threshold, tally, clusters)
    figures |= {"folds": len(folds), "group": options.group or None, "time": options.time or None}
    figures["importance"] = importance.shares()
    return figures, _notes(data, options, figures)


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
            "rows. Each is still compared with all the rows of the other folds."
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
