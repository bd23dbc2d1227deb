"""How well a model does on labelled rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from decisor.classifier import Classifier
from decisor.classify_options import NO_OPTIONS, Options
from decisor.engine.parallel import check_stop
from decisor.engine.result import Label
from decisor.engine.scorer import Mask
from decisor.errors import excerpt
from decisor.features.drift import Profile
from decisor.features.samples import Samples
from decisor.fields import refuse_option
from decisor.learning.cautions import baseline_caution
from decisor.learning.figures import Outcome, report
from decisor.learning.fold_columns import group_column, subjects
from decisor.learning.labels import Labelled, find_labels
from decisor.learning.probabilities import ProbabilityTally
from decisor.limits import UNRESTRICTED, Limits, RequestContext
from decisor.models.by_class import loss_matrix
from decisor.models.document import Reject
from decisor.table import Cell, Floats, Table
from decisor.table.cells import spelling
from decisor.table.matching import listing

_BLOCK_CELLS = 2**21  # rows × classes whose probabilities are held at one time
_ENTRY_BYTES = 16  # of one confusion entry, counted and then written


def evaluate(
    classifier: Classifier,
    table: Table,
    labels: Any = None,
    label: str | None = None,
    options: Options = NO_OPTIONS,
    context: RequestContext = UNRESTRICTED,
    group: str | None = None,
    out_of_scope: Cell | None = None,
) -> dict[str, Any]:
    """Rows with the label `out_of_scope` belong to no class, and are counted by themselves."""
    classes, model = classifier.classes, classifier.document
    check_report_size(len(classes), context.limits)
    found = find_labels(table, labels, label, model)
    is_outside = _out_of_scope_rows(found, classes, out_of_scope)
    work = classifier.work(table.rows, options.model_copy(update={"include": ()}))
    context.limits.check("work", work, "multiply-adds", "Send fewer rows at a time")
    threshold = coverage_by(classifier)
    hides_distances = classifier.scores_reveal_rows and not context.sees_training_data
    if threshold == "max_distance" and hides_distances:
        threshold = None  # the curve's thresholds would be distances to training rows
    samples = classifier.read(table, options, found.column)
    labelled = (found.codes >= 0) & ~is_outside
    used = {*table.match(classifier.features, classes, found.column), found.column}
    column = group_column(table, group, model, used)
    clusters = None if column is None else subjects(table, column)[labelled]
    truth = found.codes[labelled]
    tally = ProbabilityTally(truth, len(classes)) if classifier.has_probabilities else None
    collect = tally.collector(np.where(labelled, labelled.cumsum() - 1, -1)) if tally else None
    outcome = observe(classifier, samples, threshold, options, context, collect)
    caught, count = int((outcome.decided[is_outside] < 0).sum()), int(is_outside.sum())
    outcome = Outcome._make(part[labelled] for part in outcome)
    loss = model.loss if options.loss is None else loss_matrix(options.loss, classes)
    figures = report(
        truth, outcome, classes, loss, options.reject or model.reject, threshold, tally, clusters
    )
    warnings = baseline_caution(figures, loss is not None)
    figures |= {"group": None if column is None else table.name(column), "warnings": warnings}
    scope = {"rows": count, "caught": caught, "share": caught / count if count else None}
    figures["out_of_scope"] = None if out_of_scope is None else {"label": out_of_scope, **scope}
    # A few chosen rows would reveal the profile's range and edges, which are training values.
    profile = Profile(classifier.encoder, model.metadata if context.sees_training_data else None)
    return figures | {
        "drift": profile.compare(profile.count(samples)),
        "notes": warnings + found.notes(),
    }


def _out_of_scope_rows(found: Labelled, classes: list[Label], label: Cell | None) -> Mask:
    """Any other label that is not one of the classes is refused."""
    spellings = list(map(spelling, found.levels))
    code = (
        spellings.index(name)
        if label is not None and (name := spelling(label)) in spellings
        else len(spellings)
    )
    if code < len(classes):
        refuse_option(
            "out_of_scope", "This is one of the model's classes. Name a label that is not."
        )
    is_outside: Mask = found.codes == code
    if (unknown := (found.codes >= len(classes)) & ~is_outside).any():
        row = int(unknown.argmax())
        raise found.refuse(
            row,
            f"the label {excerpt(found.levels[found.codes[row]])} is not one of the model's "
            f"classes ({listing(classes)}). Correct it, leave such rows out, or name it as "
            "`out_of_scope` if it marks rows that belong to no class.",
        )
    if is_outside[found.codes >= 0].all():
        detail = "Every row has this label. Add rows of the model's classes, to show what is lost."
        refuse_option("out_of_scope", detail)
    return is_outside


def check_report_size(classes: int, limits: Limits) -> None:
    size = _ENTRY_BYTES * classes**2
    limits.check("answer_bytes", size, "bytes of confusion matrix", "Use fewer classes")


def coverage_by(classifier: Classifier) -> str | None:
    """The name of the `reject` field with which this model trades coverage for accuracy."""
    if classifier.has_probabilities:
        return "min_probability"
    return "max_distance" if classifier.document.kind == "distance" else None


def observe(
    classifier: Classifier,
    samples: Samples,
    threshold: str | None,
    options: Options = NO_OPTIONS,
    context: RequestContext = UNRESTRICTED,
    collect: Callable[[slice, Floats], None] | None = None,
) -> Outcome:
    """Classify in blocks, so that memory and the answer limit do not depend on rows × classes.

    `threshold` is what `coverage_by` gives. `collect` is given each block's rows and probabilities.
    """
    by_probability = threshold == "min_probability"
    labels_only = options.model_copy(update={"include": ()})
    include = ("probabilities" if by_probability else "scores",)
    unrejected = options.model_copy(update={"include": include, "reject": Reject()})
    reject = options.reject or classifier.document.reject
    rejects = (reject and reject.plain()) or classifier.document.outliers

    def observe_block(rows: slice) -> Outcome:
        block = samples.take(rows)

        def run(options: Options) -> Any:
            check_stop(context.stop)
            return classifier.run_samples(block, options, context)

        if threshold is None:
            result = run(labels_only)
            return Outcome(
                result.indices, result.reason_codes, result.indices, np.zeros(len(result.indices))
            )
        raw = run(unrejected)
        if collect and by_probability:
            collect(rows, raw.probabilities)
        measures = raw.probabilities.max(axis=1) if by_probability else raw.scores.min(axis=1)
        result = run(labels_only) if rejects else raw
        return Outcome(result.indices, result.reason_codes, raw.indices, measures)

    cells = min(_BLOCK_CELLS, context.limits.answer_bytes // 64)
    step = max(1, cells // len(classifier.classes))
    blocks = [observe_block(slice(at, at + step)) for at in range(0, samples.rows, step)]
    return Outcome._make(map(np.concatenate, zip(*blocks, strict=True)))
