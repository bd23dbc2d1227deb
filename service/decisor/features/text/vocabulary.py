"""How a fit recognises text columns, and learns their vocabularies."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from decisor.errors import excerpt
from decisor.features.dataset import Candidate, Learned, Preprocessing, TrainingColumns, unfit
from decisor.features.text.characters import UNSPACED, batches
from decisor.features.text.embedding import Embedding, Vector, load_encoder
from decisor.features.text.feature import MAX_LENGTH, TextFeature, read_texts
from decisor.features.text.ngrams import MAX_TERMS, Ngrams, Vectoriser
from decisor.table import Floats, Indices, Table
from decisor.table.cells import category_key

DEFAULT_NGRAMS = ({"unit": "word", "sizes": [1, 2]}, {"unit": "character", "sizes": [1, 4]})

_SAMPLE = 1000  # cells by which a column is recognised as text
_SAMPLED_LENGTH = 300  # the characters of each that are looked at
_FEW_TEXTS = 1000  # up to this many, an n-gram that occurs in only one of them is kept
_MOST_TERMS = 100_000  # in one set of n-grams
_MAX_WEIGHTS = 4_000_000  # terms × classes, in all of a model's n-grams together
_UNKNOWN_SHARE = 0.5  # of a typical idf. Unknown n-grams then lower the scores of strange texts.
_EMBEDDING_WEIGHT = 3.0  # the norm of an embedding; each set of n-grams has the norm 1
_UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED)
_SPACES = r"\s\u0f0b\u1361"  # with the marks that Tibetan and Ethiopic have in place of a space
# In a script without spaces, two characters count as a word.
_WORD = re.compile(f"[{_UNSPACED}]{{1,2}}|[^{_SPACES}{_UNSPACED}]+")
_TEXT_NAME = re.compile(
    r"(?i:(?<![a-z])(text|title|subject|headline|summary|desc|description|message|comment|memo"
    r"|narrative|review|query|question)s?)$"
)


@dataclass(frozen=True)
class TextColumns(TrainingColumns):
    """The values are strings, with "" for a missing one."""

    feature = TextFeature

    ngrams: list[Sequence[Mapping[str, Any]]]  # for each column, the sets to learn
    every_text: NDArray[np.object_]  # `values` of the whole table
    # The folds share this list, which keeps the embeddings from being computed again.
    embeddings: list[Vector] = field(default_factory=list)

    @classmethod
    def recognises(cls, table: Table, column: int) -> bool:
        """Text is written in sentences that vary. Names, addresses and codes are not."""
        if table.is_plain(column) or table.is_nested(column):
            return False
        # Alone beside the label, it is all that there is to learn from.
        is_expected = table.width <= 2 or bool(_TEXT_NAME.search(table.name(column)))
        head = list(filter(None, table.head(column, _SAMPLE)))
        if head and not is_expected and not any(map(_has_words, head)):
            return False
        levels, codes = table.raw(column)
        texts = [str(level)[:_SAMPLED_LENGTH] for level in levels[:: 1 + len(levels) // _SAMPLE]]
        # Among few cells, the spellings of one category would pass for variety.
        distinct = len(set(map(category_key, texts))) if len(texts) == len(levels) else len(levels)
        return _are_texts(texts, distinct, int((codes >= 0).sum()), is_expected)

    @classmethod
    def read(
        cls, table: Table, candidates: Sequence[Candidate], rows: Indices | None
    ) -> tuple[Self, dict[int, str]]:
        columns = [candidate.column for candidate in candidates]
        lengths = [candidate.given.get("max_length", MAX_LENGTH) for candidate in candidates]
        values = read_texts(table, columns, lengths, True)
        values = values if rows is None else values[rows]
        # A row lacks its text only if every text column is blank.
        incomplete = [any(not "".join(texts).strip() for texts in values.tolist())] * len(columns)
        ngrams = [each.given.get("ngrams") or DEFAULT_NGRAMS for each in candidates]
        rest = [
            each._replace(
                given={key: value for key, value in each.given.items() if key != "ngrams"}
            )
            for each in candidates
        ]
        return cls(rest, values, incomplete, ngrams, values), {}

    def learn(self, wanted: Preprocessing, notes: list[str]) -> list[Learned]:
        weights = _MAX_WEIGHTS // sum(map(len, self.ngrams)) // (int(wanted.labels.max()) + 1)
        most = min(_MOST_TERMS, max(1000, weights))
        learned, embedding = [], self._embedding(wanted)
        for candidate, given, texts in zip(
            self.candidates, self.ngrams, self.values.T, strict=True
        ):
            given = given if wanted.ngrams else ()
            found = [_with_terms(Ngrams(**each), texts.tolist(), most, wanted) for each in given]
            name, ngrams = excerpt(candidate.given["name"]), [n for n in found if n.terms]
            if not ngrams and not embedding:
                raise unfit(f"Column {name} has no words to learn from. Leave it out.")
            fields: dict[str, Any] = {"type": "text", "ngrams": ngrams}
            if embedding:
                fields["embedding"] = embedding
            if wanted.has_other_types and (any(self.incomplete) or wanted.fill_complete):
                fields["fill"] = ""
            learned.append(Learned(fields, {}))
        return learned

    def _embedding(self, wanted: Preprocessing) -> Embedding | None:
        if wanted.encoder is None:
            return None
        encoder = load_encoder(wanted.encoder)
        if not self.embeddings:
            self.embeddings[:] = encoder.keep(self.every_text.ravel().tolist())
        return Embedding(
            encoder=wanted.encoder,
            digest=encoder.digest,
            size=encoder.size,
            weight=_EMBEDDING_WEIGHT,
        )


def _has_words(cell: object) -> bool:
    return isinstance(cell, str) and len(_WORD.findall(cell[:_SAMPLED_LENGTH])) > 2


def _are_texts(texts: list[str], distinct: int, filled: int, is_expected: bool) -> bool:
    """Whether a column reads like sentences. `texts` is a sample of its `distinct` different cells.

    Where text is expected, short and capitalised phrases count too, such as products' titles.
    """
    words = [[word for word in _WORD.findall(text) if _is_wordlike(word)] for text in texts]
    total = sum(map(len, words))
    if not total or (distinct <= filled / 4 and distinct <= 256):
        return False  # values that recur are categories
    spread = Counter(word for each in words for word in {word.casefold() for word in each})
    is_varied = distinct > filled / 2
    if is_expected and is_varied:
        shared = sum(count for count in spread.values() if count > 1)
        return total >= 1.5 * len(texts) and (total >= 2.5 * len(texts) or shared > 0)
    capitalised = sum(word.lstrip("\"'(")[:1].isupper() for each in words for word in each[1:])
    is_prose = total >= 3 * len(texts) and 2 * capitalised < total - len(texts)
    return (is_prose or total >= 6 * len(texts)) and (is_varied or distinct > 50)


def _is_wordlike(word: str) -> bool:
    return not any(map(str.isdigit, word)) and any(map(str.isalpha, word))


def _with_terms(ngrams: Ngrams, texts: list[str], most: int, wanted: Preprocessing) -> Ngrams:
    """The set of n-grams with a vocabulary of at most `most` terms, and their weights.

    A term's weight is the square root of its smoothed idf. For linear methods, it is the geometric
    mean of that and the term's `_concentration`.
    """
    if ngrams.terms is not None:
        return ngrams
    least = 1 if len(texts) <= _FEW_TEXTS else 2
    terms, counts = Vectoriser(ngrams).frequencies(texts, least, most)
    ngrams = ngrams.model_copy(update={"terms": terms})
    if not terms:
        return ngrams
    weights = np.sqrt(np.log((1 + len(texts)) / (1 + counts)) + 1)
    if wanted.is_linear:
        weights = np.sqrt(weights * _concentration(Vectoriser(ngrams), texts, wanted.labels))
    fields: dict[str, Any] = {"idf": weights.round(3)}
    if "unknown_idf" not in ngrams.model_fields_set:
        fields["unknown_idf"] = round(_UNKNOWN_SHARE * float(np.median(weights)), 3)
    return ngrams.model_copy(update=fields)


def _concentration(vectoriser: Vectoriser, texts: list[str], labels: Indices) -> Floats:
    """One minus the entropy of each term's classes: near 1 if it marks one class, else near 0.

    The classes count equally, and two imaginary texts spread over them smooth the shares.
    """
    sizes = np.bincount(labels)
    tallies = np.zeros(vectoriser.width * len(sizes))
    for span in batches(texts):
        rows, _ = vectoriser.encode(vectoriser.packed(texts[span]))
        np.add.at(tallies, rows.columns * np.intp(len(sizes)) + labels[span][rows.rows], 1.0)
    shares = tallies.reshape(-1, len(sizes)) * (sizes.mean() / sizes) + 2 / len(sizes)
    shares /= shares.sum(axis=1, keepdims=True)
    # The extra 0.02 leaves some weight to a term that is spread evenly over the classes.
    concentration: Floats = 1.02 + np.vecdot(shares, np.log(shares)) / np.log(len(sizes))
    return concentration


def with_new_terms(feature: TextFeature, texts: list[str]) -> TextFeature:
    """With the texts' unknown n-grams at the end of each vocabulary, weighted as its rarest."""
    grown = []
    for ngrams in feature.ngrams:
        terms = ngrams.terms or []
        known, found = set(terms), Vectoriser(ngrams).frequencies(texts, 1, _MOST_TERMS).terms
        new = [term for term in found if term not in known][: MAX_TERMS - len(terms)]
        fields: dict[str, Any] = {"terms": terms + new}
        if ngrams.idf is not None:
            fields["idf"] = np.append(ngrams.idf, np.full(len(new), ngrams.idf.max()))
        grown.append(ngrams.model_copy(update=fields))
    return feature.model_copy(update={"ngrams": grown})
