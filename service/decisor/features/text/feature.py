"""A text feature's fields in a document, and its encoder."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from decisor.engine.scorer import Block, Mask
from decisor.engine.sparse import SparseRows, side_by_side, stacked
from decisor.errors import MAX_FAULTS
from decisor.features.protocol import (
    Feature,
    GroupEncoder,
    Layout,
    State,
    States,
    each_column,
    frobenius,
)
from decisor.features.text.characters import Packed, batches
from decisor.features.text.embedding import Embedding
from decisor.features.text.ngrams import Ngrams, Vectoriser
from decisor.fields import Path, native, refuse
from decisor.table import Cell, Table

MAX_LENGTH = 200_000
# Times, in multiply-adds.
_CHARACTER_WORK = 200  # to find the n-grams of one size that start at one character
_EMBEDDING_WORK = 50_000_000  # to embed a text; this is enough to send even one text to a thread


class TextFeature(Feature):
    """Free text. Its encoded columns are those of `embedding`, then of each of `ngrams` in turn."""

    type: Literal["text"] = "text"
    embedding: Embedding | None = None
    ngrams: Annotated[list[Ngrams], Field(max_length=8)] = Field(
        default_factory=list,
        description="A fit learns runs of 1 or 2 words and of 1 to 4 characters, or else the "
        "terms of those that it is given.",
    )
    max_length: Annotated[int, Field(strict=True, ge=1, le=10_000_000), BeforeValidator(native)] = (
        Field(MAX_LENGTH, description="A text of more characters than this is refused.")
    )
    fill: Literal[""] | None = Field(
        None,
        description="A row in which no text has anything known is undecided, unless every text "
        'feature has the fill "". It is then scored with no n-grams.',
    )

    @property
    def layout(self) -> Layout:
        dense = self.embedding.size if self.embedding else 0
        return Layout(dense, sparse=sum(len(each.terms or ()) for each in self.ngrams))

    @property
    def work(self) -> int:
        return _EMBEDDING_WORK if self.embedding else super().work

    @property
    def has_range(self) -> bool:
        return False

    def check(self, *path: Path) -> None:
        if not self.ngrams and not self.embedding:
            refuse("Give this field, `embedding` or both.", *path, "ngrams")
        for at, each in enumerate(self.ngrams):
            each.check(*path, "ngrams", at)

    @classmethod
    def encoder(cls, features: Sequence[Self]) -> GroupEncoder:
        return TextEncoder(features)

    def column_names(self) -> list[str]:
        """`[body has "my card"]` for words, and `[body has characters "ard "]`."""
        return [f"{self.name}[{at}]" for at in range(self.layout.dense)] + [
            f'[{self.name} has {"" if each.unit == "word" else "characters "}"{term}"]'
            for each in self.ngrams
            for term in each.terms or ()
        ]

    def replacement(self, state: int) -> Cell:
        return ""

    def summary(self) -> dict[str, Any]:
        return {"vocabulary_sizes": self.layout.sparse}

    @classmethod
    def input_type(cls, name: str, summary: Mapping[str, Any]) -> tuple[Any, tuple[int, ...]]:
        return str, ()


class TextEncoder(GroupEncoder):
    """Its values are Python strings, with "" for a missing text and None for a bad cell."""

    def __init__(self, features: Sequence[TextFeature]):
        self.vectorisers = [list(map(Vectoriser, feature.ngrams)) for feature in features]
        self._embedders = [
            (each.embedding.load(), each.embedding.weight) if each.embedding else None
            for each in features
        ]
        self._max_lengths = [feature.max_length for feature in features]
        self._character_work = [
            _CHARACTER_WORK * sum(each.sizes[1] - each.sizes[0] + 1 for each in feature.ngrams)
            for feature in features
        ]
        self._may_be_blank = all(feature.fill is not None for feature in features)

    def read(self, table: Table, columns: Sequence[int], checked: bool) -> NDArray[np.object_]:
        return read_texts(table, columns, self._max_lengths, checked)

    def length_work(self, values: NDArray[Any]) -> float:
        columns = zip(values.T, self._character_work, strict=True)
        return sum(work * sum(map(len, filter(None, texts))) for texts, work in columns)

    def encode(self, values: NDArray[Any]) -> tuple[Block, States | None]:
        dense, sparse, known = [], [], np.zeros(values.shape, np.bool_)
        for at, texts in enumerate(values.T.tolist()):
            if None in texts:
                texts = [text or "" for text in texts]
            if self.vectorisers[at]:
                pieces = []
                for span in batches(texts):
                    rows, known[span, at] = _encoded(texts[span], self.vectorisers[at])
                    pieces.append(rows)
                sparse.append(stacked(pieces))
            if embedder := self._embedders[at]:
                encoder, weight = embedder
                vectors = np.array([*map(encoder.embed, texts)], np.float64)
                dense.append(weight * vectors.reshape(len(texts), encoder.size))
                known[:, at] |= dense[-1].any(axis=1)
        x = np.hstack(dense) if dense else np.empty((len(values), 0))
        block = Block(x, frobenius(x) if dense else 0.0)
        block.sparse = side_by_side(sparse) if sparse else None
        return block, None if known.all() else self._states(values, known)

    def _states(self, values: NDArray[Any], known: Mask) -> States:
        """One text with something known is enough, so the others may be empty or unrecognised."""
        states = np.zeros(values.shape, np.uint8)
        is_usable = np.logical_or.reduce(known, axis=1) | self._may_be_blank
        for row, at in np.argwhere(~known).tolist():
            text = values[row, at]
            if text is None:
                states[row, at] = State.INVALID
            elif not text or text.isspace():
                states[row, at] = State.FILLED if is_usable[row] else State.MISSING
            elif not is_usable[row]:
                states[row, at] = State.UNRECOGNISED
        return states


def _encoded(texts: list[str], vectorisers: Sequence[Vectoriser]) -> tuple[SparseRows, Mask]:
    folded: dict[object, Packed] = {}
    parts, known = [], None
    for vectoriser in vectorisers:
        if vectoriser.folding not in folded:
            folded[vectoriser.folding] = vectoriser.packed(texts)
        rows, recognised = vectoriser.encode(folded[vectoriser.folding])
        parts.append(rows)
        known = recognised if known is None else known | recognised
    assert known is not None
    return side_by_side(parts), known


def read_texts(
    table: Table, columns: Sequence[int], max_lengths: Sequence[int], checked: bool
) -> NDArray[np.object_]:
    """Rows × columns of strings. A number or a boolean is its spelling."""
    values = np.empty((table.rows, len(columns)), object)

    def read(at: int) -> None:
        column, most = columns[at], max_lengths[at]
        values[:, at] = texts = table.free_texts(column, checked)
        if max(map(len, filter(None, texts)), default=0) <= most:
            return
        rows = [row for row, text in enumerate(texts) if text and len(text) > most]
        values[rows, at] = None
        if checked:
            detail = (
                f"characters, and the limit is {most:,}. Shorten it, or raise the feature's "
                "`max_length`."
            )
            raise table.refuse_cells(
                (row, column, f"this text has {len(texts[row] or ''):,} {detail}")
                for row in rows[:MAX_FAULTS]
            )

    each_column(read, range(len(columns) if table.rows else 0))
    return values
