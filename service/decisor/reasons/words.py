"""The words of a text that counted: each is masked in turn, and the text is scored again."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from decisor.features.protocol import Feature
from decisor.features.samples import Samples
from decisor.features.text.characters import ALONE, character_kinds
from decisor.features.text.ngrams import Ngrams, Vectoriser
from decisor.reasons.margins import Margins, Pairs, effects_of
from decisor.table import Floats, Indices

TRIED_WORDS = 32  # for each text, so that the time stays linear in its length
_SHORTLISTED_FROM = 2048  # the commonest different words of a text
_SHORTLISTED_WITH_EMBEDDINGS = 256  # its first different words
# Characters that no model is expected to know. The letters are Gothic.
_RARE_LETTERS = "".join(map(chr, range(0x10330, 0x10341)))
_RARE_HAN, _RARE_SYMBOL, _RARE_MARK = "\U0002a6d6", "\U0001d301", "\U0001d167"
_BATCH_CHARACTERS = 2**20


class Word(NamedTuple):
    """One word of one row's text, whatever its case."""

    row: int
    spelling: str  # of its first occurrence
    spans: list[list[int]]  # the start and the end of every occurrence, in code points


@cache
def _splitter() -> Vectoriser:
    return Vectoriser(Ngrams(unit="word", sizes=[1, 1], fold="none"))


def shortlisted_from(feature: Feature) -> int:
    return _SHORTLISTED_WITH_EMBEDDINGS if feature.layout.dense else _SHORTLISTED_FROM


def words_of(text: str, row: int) -> list[Word]:
    words: dict[str, Word] = {}
    for span in _splitter().locate(text)[1].tolist():
        spelling = text[span[0] : span[1]]
        words.setdefault(spelling.casefold(), Word(row, spelling, [])).spans.append(span)
    return list(words.values())


def _mask(spelling: str, is_embedded: bool) -> str:
    """An unknown word of the same kind and length, so that masking an unknown word has no effect.

    An encoder's tokenizer parts a Han character from its neighbours, but not a symbol.
    """
    if character_kinds("unicode")[ord(spelling[0])] != ALONE:
        return _RARE_LETTERS[: len(spelling)]
    first = _RARE_HAN if is_embedded or spelling[0].isalnum() else _RARE_SYMBOL
    return first + _RARE_MARK * (len(spelling) - 1)


def _masked(text: str, word: Word, is_embedded: bool) -> str:
    """The text with an unknown word in place of this one.

    Deleting it would make new pairs of words, and would give the others more weight in the norm.
    """
    mask = _mask(word.spelling, is_embedded)
    cuts = [0, *(place for span in word.spans for place in span), len(text)]
    return mask.join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))


class TextColumn:
    """One text feature of some samples, which can be scored with other texts in its place."""

    def __init__(self, margins: Margins, samples: Samples, feature: int, pairs: Pairs):
        self._margins, self._samples, self._pairs = margins, samples, pairs
        self._group, self._column = margins.encoder.place_of(feature)
        self._pool = shortlisted_from(margins.encoder.features[feature])
        self._is_embedded = bool(margins.encoder.features[feature].layout.dense)
        self.texts: list[str] = samples.values[self._group][:, self._column].tolist()

    def counted(self, before: Floats) -> tuple[list[Word], Floats]:
        """The words that were tried, and how much masking each lowers its row's margin."""
        words = [
            word for row, text in enumerate(self.texts) for word in self._tried(words_of(text, row))
        ]
        rows = np.array([word.row for word in words], np.intp)
        masked = (_masked(self.texts[word.row], word, self._is_embedded) for word in words)
        after = self.margins_with(rows, masked)
        return words, effects_of(before[rows], after)

    def _tried(self, words: list[Word]) -> Sequence[Word]:
        """Of a long text's words, those that favour its class most when each stands alone."""
        if len(words) <= TRIED_WORDS:
            return words
        if not self._is_embedded:  # an encoder reads only the start of a text
            words = sorted(words, key=lambda word: -len(word.spans))
        words = words[: self._pool]
        spellings = ["", *(word.spelling for word in words)]
        alone = self.margins_with(np.full(len(spellings), words[0].row), iter(spellings), True)
        weights = 1 + np.log([len(word.spans) for word in words])
        best = (-(alone[1:] - alone[0]) * weights).argsort(kind="stable")[:TRIED_WORDS]
        return sorted((words[at] for at in best.tolist()), key=lambda word: word.spans[0])

    def margins_with(self, rows: Indices, texts: Iterator[str], only_text: bool = False) -> Floats:
        """The margins of `rows`, each with the next of `texts`, and perhaps no other text."""
        margins, start = np.empty(len(rows)), 0
        others = self._samples.values[self._group]
        lengths = [0 if only_text else sum(map(len, row)) for row in others.tolist()]
        while start < len(rows):
            batch: list[str] = []
            size = 0
            for text in texts:
                size += max(len(text), lengths[rows[start + len(batch)]])
                batch.append(text)
                if len(batch) == self._pool // 4 or size >= _BATCH_CHARACTERS:
                    break
            some = rows[start : start + len(batch)]
            values = [group[some] for group in self._samples.values]
            if only_text:
                values[self._group][:] = ""
            values[self._group][:, self._column] = batch
            block = self._margins.encoder.encode_coded(Samples(len(some), values))
            margins[start : start + len(some)] = self._margins.of(block, self._pairs.take(some))
            start += len(some)
        return margins
