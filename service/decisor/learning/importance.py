"""Permutation importance: how far held-out rows' margins fall when a feature is shuffled."""

from typing import Any

import numpy as np

from decisor.classifier import Classifier
from decisor.features.samples import Samples
from decisor.reasons.words import TextColumn
from decisor.table import Indices

_MOST_ROWS, _LEAST_ROWS = 200, 20  # that are shuffled in each fold
# A fold swaps this many cells, or all the cells of this share of its rows if that is more.
_CHANGES, _SHARE_OF_ROWS = 2500, 1 / 16
_USUAL_WORK = 5e8  # multiply-adds for a fold; fewer rows are shuffled to stay under it
_MOST_WORK = 5e9  # a model that needs more, even for the fewest rows, gets no importance


class Importance:
    """Adds up the folds. `names` are those of the features."""

    def __init__(self, names: list[str]):
        self._losses = dict.fromkeys(names, 0.0)
        self._is_too_slow = False

    @np.errstate(all="ignore")
    def add(self, classifier: Classifier, samples: Samples, truth: Indices) -> None:
        """`truth` has each row's class among the classifier's, or -1 to leave the row out."""
        usable, encoder = np.flatnonzero(truth >= 0), classifier.encoder
        features = len(encoder.names)
        if features == 1 or len(usable) < 2 or self._is_too_slow:
            return
        row_work = classifier.reasons.scoring_work(_MOST_ROWS * features) / _MOST_ROWS
        encoding_work = 2 * sum(feature.work for feature in encoder.features)
        if row_work * _LEAST_ROWS > _MOST_WORK:
            self._is_too_slow = True
            return
        wanted = max(_CHANGES / features, _SHARE_OF_ROWS * len(usable))
        count = int(
            np.clip(min(wanted, _USUAL_WORK / (row_work + encoding_work)), _LEAST_ROWS, _MOST_ROWS)
        )
        random = np.random.default_rng(0)
        chosen = np.resize(random.permutation(usable), count)  # a small fold's rows repeat
        samples = Samples(count, [values[chosen] for values in samples.values])
        margins = classifier.margins()
        block = encoder.encode_coded(samples)
        rows, donors = np.arange(count), random.permutation(count)
        support = margins.support(block)
        pairs = margins.pairs(support, truth[chosen])
        before = margins.between(support, pairs)

        after = np.empty((features, count))
        is_text = np.array([feature.type == "text" for feature in encoder.features])
        others = np.flatnonzero(~is_text)
        each = np.tile(rows, len(others))
        after[others] = margins.swapped(
            block, each, block, donors[each], others.repeat(count), pairs.take(each)
        ).reshape(-1, count)
        for at in np.flatnonzero(is_text).tolist():
            column = TextColumn(margins, samples, at, pairs)
            after[at] = column.margins_with(rows, (column.texts[row] for row in donors.tolist()))
        # Squashing keeps a few rows with huge margins from deciding everything.
        unit = np.median(abs(before)) or 1.0
        losses = (np.tanh(before / unit) - np.tanh(after / unit)).mean(axis=1)
        for name, loss in zip(encoder.names, losses.tolist(), strict=True):
            self._losses[name] += loss

    def shares(self) -> list[dict[str, Any]] | None:
        """`{feature, importance}`, the most important first. They sum to 1, or are all 0."""
        if self._is_too_slow:
            return None
        losses = np.maximum([*self._losses.values()], 0) if len(self._losses) > 1 else np.ones(1)
        shares = (losses / (losses.sum() or 1)).tolist()
        ranked = sorted(zip(self._losses, shares, strict=True), key=lambda pair: -pair[1])
        return [{"feature": name, "importance": round(share, 6)} for name, share in ranked]
