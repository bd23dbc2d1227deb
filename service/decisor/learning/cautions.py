"""A report's `warnings`: notes that say a model should not be trusted, and so come first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.errors import excerpt
from decisor.features.dataset import FEW, Dataset
from decisor.table import Indices
from decisor.table.matching import listing

# For each pass of the search for a column that gives the label away: the rows to look at, and the
# most label changes that such a column has, as a share of those that chance would give. The first
# pass is quick and lenient, and leaves few columns for the second.
_PASSES = ((200, 0.2), (5000, 0.03))
_LEAST_OF_A_CLASS = 4  # rows in a pass's sample
_LEAST_CHANGES = 10  # with fewer expected, a column may separate the classes by chance
_USEFUL_AUC = 0.75  # from here on, a model that does not beat the baseline still ranks the rows
_LEAST_TO_RANK = 15  # with this many rows of each class, chance seldom gives that AUC


def baseline_caution(figures: dict[str, Any], has_loss: bool) -> list[str]:
    baseline = figures["baseline"]
    if baseline["beaten"] or baseline["accuracy"] == 1:  # rows of one class cannot tell
        return []
    theirs, mine = baseline["average_loss"], figures["average_loss"]
    if has_loss:
        comparison = f"has an average loss of {theirs:.4g}, and the model {mine:.4g}"
    else:
        comparison = (
            f"is right for {baseline['accuracy']:.1%} of the rows, and the model for "
            f"{figures['accuracy']:.1%}"
        )
    chance = " On these rows, that difference may be chance." if mine < theirs else ""
    hint = ""
    rarest = min(each["rows"] for each in figures["per_class"])
    if figures["thresholds"] and rarest >= _LEAST_TO_RANK and (figures["auc"] or 0) >= _USEFUL_AUC:
        hint = (
            f" It does rank the rows (AUC {figures['auc']:.2f}), so it may serve with another "
            "threshold: see the report's thresholds."
        )
    return [
        f"The model does not beat the baseline: always answering {excerpt(baseline['class'])} "
        f"{comparison}.{chance}{hint}"
    ]


def giveaway_caution(data: Dataset) -> list[str]:
    """Names the columns that alone tell the label of nearly every row."""
    rows = np.arange(data.rows)
    if data.clusters is not None:  # a subject's rows agree with each other, so take one of each
        firsts = np.unique(data.clusters, return_index=True)[1]
        rows = firsts if len(firsts) >= FEW else rows
    suspects = [
        # Of a text, only whether it is empty is looked at: its words are meant to tell the label.
        (candidate, name in ("category", "text"), cells == "" if name == "text" else cells)
        for name, group in data.groups.items()
        if name in ("number", "date", "category", "text")
        for candidate, cells in zip(group.candidates, group.values.T, strict=False)
    ]
    for size, allowed in _PASSES:
        sample = _balanced(rows, data.labels, size)
        labels = data.labels[sample]
        suspects = [
            (candidate, is_category, cells)
            for candidate, is_category, cells in suspects
            if _label_changes(cells[sample], labels, is_category, size == _PASSES[-1][0]) <= allowed
        ]
        if not suspects:
            return []
    names = [each.given["name"] for each, _, _ in sorted(suspects, key=lambda s: s[0].order)]
    subject = "Column" if len(names) == 1 else "Each of the columns"
    is_subject = any(
        is_category and cells.max() > 2 * len(data.classes) for _, is_category, cells in suspects
    )
    hint = " If it names a subject, such as a patient, set `group` to it instead." * is_subject
    return [
        f"{subject} {listing(names)} gives the label away: alone, it tells the class of nearly "
        "every row. If it is not known before the label is, set it to ignore in `types` and "
        f"fit again.{hint}"
    ]


def _balanced(rows: Indices, labels: Indices, size: int) -> Indices:
    """About `size` of the rows, shuffled, with equal numbers of each class where possible."""
    random, labels = np.random.default_rng(0), labels[rows]
    counts = np.bincount(labels)
    chances = max(size / len(counts), _LEAST_OF_A_CLASS) / np.maximum(counts, 1)
    return random.permutation(rows[random.random(len(rows)) < chances[labels]])


def _label_changes(
    cells: NDArray[Any], labels: Indices, is_category: bool, is_final: bool
) -> float:
    """How often the label changes along rows sorted by one column, relative to chance.

    If the rows are too few to tell, the column stays a suspect (0) until the final pass (1).
    """
    order = np.argsort(cells, kind="stable")
    cells, labels, counts = cells[order], labels[order], np.bincount(labels)
    changes, compared = labels[1:] != labels[:-1], len(labels) - 1
    if is_category:  # categories have no order, so only rows of the same one are compared
        same = cells[1:] == cells[:-1]
        count, compared = int((changes & same).sum()), int(same.sum())
    else:  # even a perfect column changes label once between each class and the next
        count = int(changes.sum()) - (int(np.count_nonzero(counts)) - 1)
    by_chance = compared * (1 - float(counts @ counts) / len(labels) ** 2)
    if by_chance < _LEAST_CHANGES or compared < len(labels) / 2:
        return 1.0 if is_final else 0.0
    return count / by_chance
