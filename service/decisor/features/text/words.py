"""From a text's encoded columns back to its words and their places, for reasons."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from decisor.features.text.characters import pack
from decisor.features.text.ngrams import Ngrams, Vectoriser
from decisor.table import Floats, Indices

_RUN = re.compile(r"\S+|\s+")


class WordShares(NamedTuple):
    """How a text's encoded values divide among its words. The last three have an entry per share.

    With `weights` for the feature's columns, the words' contributions to a linear function are
    `np.bincount(words, values * weights[columns], len(spans))`, and they sum to the text's.
    """

    spans: Indices  # (words × 2): start and end in the text as it was sent, in code points
    words: Indices
    columns: Indices  # among the feature's own
    values: Floats


def word_shares(text: str, vectorisers: Sequence[Vectoriser]) -> WordShares:
    """A term's value is divided among its occurrences, and each among the words that it touches.

    `vectorisers` are the feature's entry of `TextEncoder.vectorisers`. Punctuation counts with the
    word before it, or else the one after.
    """
    splitter = Vectoriser(Ngrams(unit="word", sizes=[1, 1], fold="none"))
    spans = splitter.locate(text)[1]
    if not len(spans):
        spans = np.array([[0, len(text)]])
    shares, first_column = [], 0
    for vectoriser in vectorisers:
        (folded,) = vectoriser.fold([text])
        row, _ = vectoriser.encode(pack([folded]))
        columns, places = vectoriser.locate(folded)
        columns, places = columns[columns >= 0], places[columns >= 0]
        each = row.toarray()[0, columns] / np.bincount(columns)[columns]
        starts, ends = _unfolded(text, folded, vectoriser, places).T
        last = np.maximum(spans[:, 0].searchsorted(ends) - 1, 0)
        first = np.minimum(spans[:, 1].searchsorted(starts, "right"), last)
        counts = last - first + 1
        words = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
        shares.append(
            (words, first_column + columns.repeat(counts), (each / counts).repeat(counts))
        )
        first_column += vectoriser.width
    return WordShares(spans, *map(np.concatenate, zip(*shares, strict=True)))


def _unfolded(text: str, folded: str, vectoriser: Vectoriser, places: Indices) -> Floats:
    """Places in the folded text as places in the original, interpolated between spaces."""
    if text.isascii() and len(text) == len(folded):
        return places.astype(np.float64)
    runs = _RUN.findall(text)
    before, after = (np.cumsum([0, *map(len, each)]) for each in (runs, vectoriser.fold(runs)))
    return np.asarray(np.interp(places, after, before))
