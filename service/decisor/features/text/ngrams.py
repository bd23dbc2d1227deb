"""One set of n-grams of a text feature: its fields in a document, and how texts become counts."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema, model_validator

from decisor.engine.scorer import Mask
from decisor.engine.sparse import SparseRows
from decisor.errors import pointer
from decisor.features.text.characters import (
    Fold,
    Packed,
    batches,
    character_kinds,
    folder,
    pack,
    simple_folds,
)
from decisor.fields import (
    FieldError,
    Flag,
    Number,
    Path,
    Schema,
    Vector,
    check_distinct,
    check_each,
    native,
    refuse,
)
from decisor.table import Indices

MAX_TERMS = 1_000_000  # a column must fit in 20 bits of the hash table

# In the order of their numbers in `loops`.
Unit = Literal["word", "character", "character_across"]
Counting = Literal["raw", "log", "binary"]
Norm = Literal["none", "l1", "l2"]

_SPACES, _WHITE, _SURROGATE = map(re.compile, (r"\s\s+", r"\s", "[\ud800-\udfff]"))
_LONGEST_TERM = 200  # characters; longer ones are not learned
_SMALL_TABLE, _LARGE_TABLE = 2**18, 2**22  # slots of the hash table in which a fit counts n-grams


def _term_list(value: object) -> list[str]:
    terms = native(value)
    if not isinstance(terms, list | tuple) or len(terms) > MAX_TERMS:
        raise ValueError(f"Expected a list of at most {MAX_TERMS:,} strings")
    try:
        "".join(terms).encode()
    except (TypeError, UnicodeEncodeError):
        raise ValueError("Expected strings of valid Unicode") from None
    return list(terms)


Terms = Annotated[
    list[str],
    PlainValidator(_term_list),
    WithJsonSchema({"type": "array", "items": {"type": "string"}}),
]
Size = Annotated[int, Field(strict=True, ge=1, le=10), BeforeValidator(native)]


class Ngrams(Schema):
    """Gives one encoded column for each term: its count in the text, times its `idf`."""

    unit: Unit = Field(
        description="`word`: runs of words. `character`: runs of characters inside one word, which "
        "has a space on each side. `character_across`: runs of characters anywhere in the text."
    )
    sizes: Annotated[list[Size], Field(min_length=2, max_length=2)] = Field(
        description="The least and the greatest number of units in an n-gram.", examples=[[1, 2]]
    )
    terms: Terms | None = Field(
        None, description="The vocabulary, folded, with a space between words. A fit can learn it."
    )
    idf: Vector | None = Field(None, description="A positive weight for each term. By default 1.")
    unknown_idf: Annotated[Number, Field(ge=0, le=1e6)] = Field(
        0, description="The weight in the norm of each n-gram that is not in `terms`."
    )
    count: Counting = Field("log", description="`log` is 1 + ln(count), and `binary` is 1.")
    norm: Norm = Field("l2", description="These columns are divided by this norm of theirs.")
    fold: Fold = Field(
        "unicode",
        description="`unicode`: NFKC, case folding, and no invisible characters.",
    )
    strip_accents: Flag = Field(False, description="Decompose the text and drop combining marks.")
    words: Literal["unicode", "alphanumeric"] = Field(
        "unicode",
        description="What a word is, for the unit `word`. `unicode`: a run of letters, digits and "
        "marks, or one emoji, currency sign or letter of a script without spaces. `alphanumeric`: "
        "a run of letters, digits and underscores.",
    )
    min_word_length: Size = Field(1, description="For the unit `word`: skip shorter words.")
    stop_words: Terms | None = Field(None, description="For the unit `word`: skip these words.")

    @model_validator(mode="after")
    def _is_safe_to_compile(self) -> Self:
        """A fit uses a set before its document is checked, and the loops check no index."""
        if self.sizes[0] > self.sizes[1]:
            raise FieldError("Put the smaller size first", pointer("sizes"))
        if self.idf is not None and len(self.idf) != len(self.terms or ()):
            raise FieldError("Give one weight for each of `terms`", pointer("idf"))
        return self

    def check(self, *path: Path) -> None:
        if not self.terms:
            refuse("Give at least one term.", *path, "terms")
        if len(set(self.terms)) < len(self.terms):
            check_distinct(self.terms, "term", *path, "terms")
        if self.idf is not None:
            good = (self.idf >= 1e-6) & (self.idf <= 1e6)
            check_each(good, "A weight must be between 0.000001 and 1,000,000.", *path, "idf")


class Frequencies(NamedTuple):
    terms: list[str]
    counts: Indices  # the number of texts that hold each term


class Vectoriser:
    """`Ngrams`, ready to use. Threads share it."""

    def __init__(self, ngrams: Ngrams):
        from decisor.features.text import loops

        self._loops, self._unit = loops, ngrams.unit
        self._fold = folder(ngrams.fold, ngrams.strip_accents)
        # Vectorisers with equal keys can share their folded texts.
        self.folding = ngrams.fold, ngrams.strip_accents, ngrams.unit == "character_across"
        self._simple_folds = simple_folds() if self.folding == ("unicode", False, False) else None
        unit, terms = get_args(Unit).index(ngrams.unit), ngrams.terms or []
        stops = np.sort(loops.word_hashes(*pack(ngrams.stop_words or [])))
        kinds = character_kinds(ngrams.words if ngrams.unit == "word" else "spaced")
        self._rule = np.array([unit, *ngrams.sizes, ngrams.min_word_length], np.intp), kinds, stops
        self._table = loops.build_table(loops.term_hashes(*pack(terms), unit))
        self._weighting = (
            np.ones(len(terms)) if ngrams.idf is None else ngrams.idf,
            get_args(Counting).index(ngrams.count),
            get_args(Norm).index(ngrams.norm),
            float(ngrams.unknown_idf),
        )
        self.width = len(terms)

    def fold(self, texts: Sequence[str]) -> list[str]:
        folded = list(map(self._fold, texts))
        return [_SPACES.sub(" ", text) for text in folded] if self.folding[2] else folded

    def packed(self, texts: Sequence[str]) -> Packed:
        """The folded texts. A lookup table is tried first, as it is quicker and frees the GIL."""
        if self._simple_folds is not None:
            points, offsets = pack(texts)
            points, is_complete = self._loops.translate(points, self._simple_folds)
            if is_complete:
                return Packed(points, offsets)
        return pack(self.fold(texts))

    def encode(self, folded: Packed) -> tuple[SparseRows, Mask]:
        """The texts' columns, and which texts have a known word or a known part of one."""
        arguments: Any = *folded, *self._rule, self._table, *self._weighting
        starts, columns, values, recognised = self._loops.encode(*arguments)
        return SparseRows(starts, columns, values, self.width), recognised

    def locate(self, folded: str) -> tuple[Indices, Indices]:
        """The column (-1 if it is unknown) and the (start, end) of every n-gram of a text."""
        columns, spans = self._loops.locate(*pack([folded]), *self._rule, self._table)
        return columns, spans.clip(0, len(folded)).astype(np.intp)

    def frequencies(self, texts: Sequence[str], least: int, most: int) -> Frequencies:
        """The `most` commonest n-grams of those that are in at least `least` texts, sorted.

        Only the first two million different n-grams are counted, so that memory is bounded. The
        texts are taken in a scrambled order, in which the common n-grams all come early.
        """
        texts = [texts[at] for at in np.random.default_rng(0).permutation(len(texts)).tolist()]
        for size in (_SMALL_TABLE, _LARGE_TABLE):
            keys, found = np.zeros(size + 1, np.uint64), np.zeros((size, 4), np.int32)
            for span in batches(texts):
                folded = self.packed(texts[span])
                self._loops.tally(*folded, *self._rule, span.start, keys, found)
                if (
                    size == _SMALL_TABLE == 2 * keys[-1]
                ):  # it is full, so start again with the large
                    break
            else:
                break
        (slots,) = ((found[:, 0] >= least) & (found[:, 3] - found[:, 2] <= _LONGEST_TERM)).nonzero()
        kept = found[slots[np.lexsort((keys[slots], -found[slots, 0]))[:most]]]
        counts = dict(sorted(self._spelled(texts, kept)))
        return Frequencies(list(counts), np.array(list(counts.values()), np.intp))

    def _spelled(self, texts: Sequence[str], found: NDArray[Any]) -> list[tuple[str, int]]:
        """Each term, as it is read from its latest occurrence, and its count."""
        terms, current, text = [], -1, ""
        for count, row, start, end in found[found[:, 1].argsort()].tolist():
            if row != current:
                current, text = row, f" {self.fold([texts[row]])[0]} "
            term = text[start + 1 : end + 1]
            if self._unit == "character":  # the text may have other white space around the word
                term = _WHITE.sub(" ", term)
            elif self._unit == "word" and not (term.isascii() and term.isalnum()):
                term = " ".join(self._words(term))
            terms.append((term, count))
        return [entry for entry in terms if not _SURROGATE.search(entry[0])]

    def _words(self, text: str) -> list[str]:
        rule, kinds, stops = self._rule
        single = np.array([rule[0], 1, 1, rule[3]], np.intp)
        _, spans = self._loops.locate(*pack([text]), single, kinds, stops, self._table)
        return [text[start:end] for start, end in spans.tolist()]
