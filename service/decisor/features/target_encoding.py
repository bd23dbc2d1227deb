"""Encodes a column that has very many categories by each category's share of each class."""

import numpy as np

from decisor.table import Floats, Indices

_FOLDS = 10
_PRIOR_ROWS = 2  # each category counts as if it also had this many average rows
_MOST_CLASSES = 64


def encode_targets(
    codes: Indices, count: int, labels: Indices, standardise: bool
) -> tuple[Floats, Floats]:
    """The numbers for each of `count` categories, and those for each training row.

    A row's own numbers come from the other folds. If they held its own label, a column of noise
    would seem to predict it. A row with a negative code gets NaN.
    """
    frequencies = np.bincount(labels) / len(labels)
    common = np.argsort(-frequencies, kind="stable")[:_MOST_CLASSES]
    classes = np.sort(common) if len(frequencies) > 2 else np.array([1])
    column_of = np.full(len(frequencies), len(classes))
    column_of[classes] = range(len(classes))
    prior, width = frequencies[classes], len(classes) + 1

    def tally(rows: Indices) -> Indices:
        cells = codes[rows] * width + column_of[labels[rows]]
        return np.bincount(cells, minlength=count * width).reshape(count, width)

    def shares(tallies: Indices) -> Floats:
        rows = tallies.sum(axis=1, keepdims=True)
        smoothed: Floats = (tallies[:, :-1] + _PRIOR_ROWS * prior) / (rows + _PRIOR_ROWS)
        # A column that settles the class gets about unit variance, and one of noise much less.
        return (smoothed - prior) / np.sqrt(prior * (1 - prior)) if standardise else smoothed

    known = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    whole, own = tally(known), np.full((len(codes), len(classes)), np.nan)
    for fold in np.array_split(known, _FOLDS):
        own[fold] = shares(whole - tally(fold))[codes[fold]]
    return shares(whole).round(6), own
