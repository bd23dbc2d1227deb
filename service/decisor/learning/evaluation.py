"""How well a model does on labelled rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decisor.classifier import NO_OPTIONS, Classifier, Options
from decisor.engine.parallel import check_stop
from decisor.engine.result import REASON_NAMES, Reason
from decisor.errors import excerpt
from decisor.features.samples import Samples
from decisor.learning.labels import find_labels
from decisor.limits import UNRESTRICTED, Limits, RequestContext
from decisor.models.by_class import loss_matrix
from decisor.models.document import Reject
from decisor.table import Cell, Floats, Indices, Table
from decisor.table.matching import listing

_PROBABILITIES = (0, 0.2, 0.3, 0.4, *(percent / 100 for percent in range(50, 100, 5)), 0.99, 0.999)
_QUANTILES = (1, 0.99, 0.98, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
_ROUNDING = 1e-12  # like the engine, keep a row that is below a threshold only by rounding
_BLOCK_CELLS = 2**21  # rows × classes whose probabilities are held at one time
_ENTRY_BYTES = 16  # of one confusion entry, counted and then written


class Outcome(NamedTuple):
    """A model's answer for each row."""

    decided: Indices  # -1 for no label
    reasons: NDArray[np.uint8]
    guesses: Indices  # the same with no reject rule
    measures: Floats  # what the threshold named by `coverage_by` is compared with


def evaluate(
    classifier: Classifier,
    table: Table,
    labels: Any = None,
    label: str | None = None,
    options: Options = NO_OPTIONS,
    context: RequestContext = UNRESTRICTED,
) -> dict[str, Any]:
    classes, model = classifier.classes, classifier.document
    check_report_size(len(classes), context.limits)
    found = find_labels(table, labels, label, model)
    if len(found.levels) > len(classes):
        row = int((found.codes >= len(classes)).argmax())
        raise found.refuse(
            row,
            f"the label {excerpt(found.levels[found.codes[row]])} is not one of the model's "
            f"classes ({listing(classes)}). Correct it, or leave such rows out.",
        )
    work = classifier.work(table.rows, options.model_copy(update={"include": ()}))
    context.limits.check("work", work, "multiply-adds", "Send fewer rows at a time")
    threshold = coverage_by(classifier)
    hides_distances = classifier.scores_reveal_rows and not context.sees_training_data
    if threshold == "max_distance" and hides_distances:
        threshold = None  # the curve's thresholds would be distances to training rows
    samples = classifier.encoder.read(table, classes, found.column)
    outcome = observe(classifier, samples, threshold, options, context)
    labelled = found.codes >= 0
    return report(
        found.codes[labelled],
        Outcome._make(part[labelled] for part in outcome),
        classes,
        model.loss if options.loss is None else loss_matrix(options.loss, classes),
        options.reject or model.reject,
        threshold,
    ) | {"notes": found.notes()}


def check_report_size(classes: int, limits: Limits) -> None:
    size = _ENTRY_BYTES * classes**2
    limits.check("answer_bytes", size, "bytes of confusion matrix", "Use fewer classes")


def coverage_by(classifier: Classifier) -> str | None:
    """The `reject` threshold with which this model trades coverage for accuracy."""
    if classifier.has_probabilities:
        return "min_probability"
    return "max_distance" if classifier.document.kind == "distance" else None


def observe(
    classifier: Classifier,
    samples: Samples,
    threshold: str | None,
    options: Options = NO_OPTIONS,
    context: RequestContext = UNRESTRICTED,
) -> Outcome:
    """Classify in blocks, so that memory and the answer limit do not depend on rows × classes."""
    by_probability = threshold == "min_probability"
    labels_only = options.model_copy(update={"include": ()})
    include = ("probabilities" if by_probability else "scores",)
    unrejected = options.model_copy(update={"include": include, "reject": Reject()})
    reject = options.reject or classifier.document.reject

    def observe_block(block: Samples) -> Outcome:
        def run(options: Options) -> Any:
            check_stop(context.stop)
            return classifier.run_samples(block, options, context)

        if threshold is None:
            result = run(labels_only)
            return Outcome(
                result.indices, result.reasons, result.indices, np.zeros(len(result.indices))
            )
        free = run(unrejected)
        measures = free.probabilities.max(axis=1) if by_probability else free.scores.min(axis=1)
        result = run(labels_only) if reject and reject.plain() else free
        return Outcome(result.indices, result.reasons, free.indices, measures)

    cells = min(_BLOCK_CELLS, context.limits.answer_bytes // 64)
    step = max(1, cells // len(classifier.classes))
    blocks = [
        observe_block(samples.take(slice(at, at + step))) for at in range(0, samples.rows, step)
    ]
    return Outcome._make(map(np.concatenate, zip(*blocks, strict=True)))


def report(
    truth: Indices,
    outcome: Outcome,
    classes: Sequence[Cell],
    loss: Floats | None,
    reject: Reject | None,
    threshold: str | None,
) -> dict[str, Any]:
    rows, count = len(truth), len(classes)
    answered = outcome.decided >= 0
    pairs = truth[answered] * count + outcome.decided[answered]
    confusion = np.bincount(pairs, minlength=count**2).reshape(count, count)
    right, correct = np.diag(confusion), int(np.trace(confusion))
    reasons = np.bincount(outcome.reasons[~answered])
    tallies = np.bincount(truth, minlength=count), right, confusion.sum(0), confusion.sum(1)
    return {
        "rows": rows,
        "correct": correct,
        "accuracy": correct / rows,
        "undecided": rows - len(pairs),
        "reasons": {REASON_NAMES[at]: int(reasons[at]) for at in np.flatnonzero(reasons)},
        "average_loss": average_loss(truth, outcome, loss, reject),
        "classes": list(classes),
        "confusion": confusion,
        "per_class": list(map(_class_figures, classes, *(part.tolist() for part in tallies))),
        "coverage_by": threshold,
        "coverage": _coverage(truth, outcome, threshold) if threshold else [],
    }


def average_loss(
    truth: Indices, outcome: Outcome, loss: Floats | None, reject: Reject | None
) -> float:
    """A row with no label costs its class's worst mistake, or `reject.cost` if it was rejected.

    If it cost nothing, a model that never answers would look best.
    """
    decided = outcome.decided
    if loss is None:
        costs = (decided != truth).astype(np.float64)
    else:
        costs = np.where(decided >= 0, loss[truth, decided], loss.max(axis=1)[truth])
    if reject and reject.cost is not None:
        rejected = np.isin(outcome.reasons, (Reason.LOW_CONFIDENCE, Reason.OUTLIER))
        costs[rejected & (decided < 0)] = reject.cost
    with np.errstate(over="ignore", invalid="ignore"):
        return float(costs.mean())


def _class_figures(name: Cell, rows: int, right: int, chosen: int, answered: int) -> dict[str, Any]:
    return {
        "class": name,
        "rows": rows,
        "correct": right,
        "undecided": rows - answered,
        "precision": right / chosen if chosen else None,
        "recall": right / rows if rows else None,
        "f1": 2 * right / (rows + chosen) if rows + chosen else None,
    }


def _coverage(truth: Indices, outcome: Outcome, threshold: str) -> list[dict[str, Any]]:
    """At ever stricter thresholds: the share of rows that get a label, and how many are right."""
    answered = outcome.guesses >= 0
    measures, right = outcome.measures[answered], (outcome.guesses == truth)[answered]
    by_probability = threshold == "min_probability"
    cutoffs: Sequence[float] = _PROBABILITIES
    if not by_probability:
        quantiles = np.quantile(measures, _QUANTILES) if len(measures) else ()
        # Three digits, and never below the quantile itself.
        cutoffs = sorted({float(f"{1.006 * value:.3g}") for value in quantiles}, reverse=True)
    curve = []
    for cutoff in cutoffs:
        kept = measures >= cutoff - _ROUNDING if by_probability else measures <= cutoff
        count = int(np.count_nonzero(kept))
        accuracy = int(np.count_nonzero(right & kept)) / count if count else None
        curve.append({"threshold": cutoff, "coverage": count / len(truth), "accuracy": accuracy})
    return curve
