"""Cross-validation: each row is classified by a model that never saw it."""

from collections.abc import Callable

import numpy as np

from decisor.engine.result import Reason
from decisor.features.dataset import Dataset
from decisor.learning.evaluation import observe
from decisor.learning.figures import Outcome
from decisor.learning.folds import Fold, tested_rows
from decisor.learning.importance import Importance
from decisor.learning.model import Model
from decisor.learning.probabilities import ProbabilityTally
from decisor.limits import Limits, RequestContext


def cross_validate(
    data: Dataset,
    folds: list[Fold],
    model_of: Callable[[int], Model | None],
    limits: Limits,
    threshold: str | None = None,
    tally: ProbabilityTally | None = None,
    importance: Importance | None = None,
) -> Outcome:
    """The answers for `tested_rows(folds)`. Their probabilities are added to `tally`.

    `model_of(i)` gives the model of fold i, or None if its training rows are all of one class.
    """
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
        if importance:
            to_own = np.full(len(data.classes), -1)
            to_own[known] = np.arange(len(known))
            truth = np.where(outcome.reasons < Reason.OUTLIER, to_own[data.labels[fold.held]], -1)
            importance.add(classifier, samples, truth)
        to_class = np.append(known, -1)
        decided[held], guesses[held] = to_class[outcome.decided], to_class[outcome.guesses]
        reasons[held], measures[held] = outcome.reasons, outcome.measures
    return Outcome(decided, reasons, guesses, measures)
