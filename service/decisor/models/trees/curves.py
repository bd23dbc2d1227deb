"""Each feature's curve in an additive model: the sum of the trees that test it alone."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from decisor.engine.scorer import Block, Requested
from decisor.errors import InvalidError
from decisor.features.encoder import Encoder
from decisor.models.document import ModelDocument
from decisor.models.trees.document import Trees
from decisor.models.trees.inputs import Input
from decisor.models.trees.tree import Tree
from decisor.table import Floats
from decisor.table.cells import MISSING

_LARGEST = np.finfo(np.float64).max
_MOST_CODES = 1000  # of an integer-coded feature, which may declare any count


class Curve(NamedTuple):
    input: Input
    thresholds: Floats  # of a number, in order; empty for categories
    # What is added to each class's score: a row for each category, or for the values up to each
    # threshold and then for those above the last.
    scores: Floats
    missing: Floats | None  # the same for a missing value, unless the feature is required


def curves_of(document: ModelDocument, encoder: Encoder) -> list[Curve]:
    """In the order of the features. Those that no tree tests alone have no curve."""
    if not isinstance(document, Trees) or not document.has_curves:
        raise InvalidError(
            "Only summed trees of one or two features each have curves, as the method `additive` "
            "gives them. Plot this model's regions instead.",
            code="no_curves",
        )
    by_input = defaultdict(list)
    for tree in document.trees:
        if len(tested := set(tree.feature.tolist())) == 1:
            by_input[tested.pop()].append(tree)
    inputs = document.inputs(encoder)
    return [_curve(document, by_input[at], inputs[at]) for at in sorted(by_input)]


def count_pair_trees(document: ModelDocument) -> int:
    """How many trees test two features, and so belong to no curve."""
    trees = document.trees if isinstance(document, Trees) else []
    return sum(len(set(tree.feature.tolist())) > 1 for tree in trees)


def _curve(document: Trees, trees: list[Tree], tested: Input) -> Curve:
    """Score one value in each step, and a missing one, with a model of this input alone."""
    from decisor.models.trees.scorer import TreeScorer  # imports numba

    scorer = TreeScorer(
        [tree.model_copy(update={"feature": np.zeros_like(tree.feature)}) for tree in trees],
        [tested._replace(place=0)],
        document.classes,
        base=np.zeros(len(document.classes)),
    )
    thresholds = np.empty(0)
    if tested.coded:
        codes = np.append(np.arange(len(tested.categories)), MISSING)
        block = Block(np.empty((len(codes), 0)), 0.0, codes[None])
    else:
        values = np.arange(float(min(len(tested.categories), _MOST_CODES)))
        if not tested.categories:
            thresholds = np.unique(np.concatenate([tree.threshold for tree in trees]))
            thresholds = thresholds[abs(thresholds) < _LARGEST]
            values = np.append(thresholds, _LARGEST)
        block = Block(np.append(values, np.nan)[:, None], np.inf)
    scores = scorer.estimate(block, Requested()).values
    return Curve(tested, thresholds, scores[:-1], scores[-1] if scorer.takes_missing else None)
