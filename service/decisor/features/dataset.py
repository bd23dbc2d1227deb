"""Labelled rows for a fit, and what a feature type implements to be recognised and learned."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from decisor.errors import InvalidError, counted, excerpt
from decisor.features.encoder import Encoder
from decisor.features.protocol import Feature, GroupEncoder
from decisor.features.samples import Samples
from decisor.table import Cell, Floats, Indices, Table

FEW = 20  # fewer rows or distinct values than this may look like an id by chance


def unfit(detail: str) -> InvalidError:
    """The error for data that cannot give the model that was asked for."""
    return InvalidError(detail, code="cannot_fit")


def take_rows(matrix: NDArray[Any], rows: Indices) -> NDArray[Any]:
    """A copy of some rows, gathered along the matrix's own memory order."""
    if matrix.ndim == 2 and matrix.strides[0] < matrix.strides[1]:
        return matrix.T.take(rows, axis=1).T
    return matrix.take(rows, axis=0)


class Candidate(NamedTuple):
    """A column that may become a feature."""

    order: int  # among the candidates; the features keep this order
    column: int
    given: dict[str, Any]  # its name, and the fields that the user set in `features`
    is_typed: bool  # the user chose its type
    is_listed: bool  # the user listed it in `features`, so it is never left out
    is_alone: bool  # it is the only candidate
    remembered: Mapping[str, Any] = {}  # in a refit, its fields in the live version


class Preprocessing(NamedTuple):
    """What the fitting method needs of the encoded columns."""

    standardise: bool
    center_distant: bool  # without `standardise`, still center columns that lie far from zero
    squares_values: bool  # so very large and very small values must be refused
    fill_incomplete: bool  # false if the method takes missing values itself
    fill_complete: bool  # whether a column with no missing value gets a fill, for later rows
    mark_missing: bool  # whether the model may learn from the fact that a filled value was missing
    find_sentinels: bool  # whether values far from all others would harm the method
    keep_sentinels: bool  # whether they only get a note, and do not count as missing
    labels: Indices  # of the training rows
    clusters: Indices | None  # training rows with the same number are held out together
    is_linear: bool  # whether the method learns a weight for each column
    has_other_types: bool  # whether the features are of more than one type
    encoder: str | None = None  # the name of the sentence encoder for texts
    ngrams: bool = True  # whether texts give n-grams


class Learned(NamedTuple):
    """What was learned of one feature."""

    fields: dict[str, Any]  # of its document; any type but number and category includes `type`
    statistics: dict[str, Any]  # for `metadata`, where plots find `typical`, `min` and `max`
    # Encoded values for the training rows, if they must differ from those of later rows. They are
    # appended to the group's `values`.
    training: Floats | None = None


@dataclass(frozen=True)
class TrainingColumns(ABC):
    """A fit's columns of one type. They are parsed, but nothing is learned from them yet."""

    feature: ClassVar[type[Feature]]

    candidates: list[Candidate]
    values: NDArray[Any]  # one row for each labelled row
    incomplete: list[bool]  # whether a column lacks a value in any row, also outside this fold

    @classmethod
    def type_name(cls) -> str:
        return str(cls.feature.model_fields["type"].default)

    @classmethod
    @abstractmethod
    def recognises(cls, table: Table, column: int) -> bool:
        """Whether a column is of this type. It must be quick for columns that are not."""

    @classmethod
    @abstractmethod
    def read(
        cls, table: Table, candidates: Sequence[Candidate], rows: Indices | None
    ) -> tuple[Self, dict[int, str]]:
        """Read these `rows` (None for all) of the candidates that are worth keeping.

        Also gives, by column, the reason why each of the others was left out.
        """

    @abstractmethod
    def learn(self, wanted: Preprocessing, notes: list[str]) -> list[Learned]:
        """Learn each candidate's encoding from these rows alone, and add any notes."""

    @property
    def width(self) -> int:
        """Roughly, how many encoded columns these will give."""
        return len(self.candidates)

    def needs_fill(self, at: int, wanted: Preprocessing) -> bool:
        """Whether a candidate's feature is to have a `fill`."""
        is_wanted = wanted.fill_incomplete if self.incomplete[at] else wanted.fill_complete
        return is_wanted or "fill" in self.candidates[at].given

    def as_read_by(self, encoder: GroupEncoder) -> NDArray[Any]:
        """The values as `encoder.read` would give them."""
        return self.values


def fill_notes(candidate: Candidate, count: int, fill: Cell, source: str) -> list[str]:
    shown = float(f"{fill:.15g}") if isinstance(fill, float) else fill
    note = (
        f"Filled {counted(count, 'missing value')} in column {excerpt(candidate.given['name'])} "
        f"with {'' if 'fill' in candidate.given else source + ', '}{excerpt(shown)}."
    )
    return [note] if count else []


@dataclass(frozen=True)
class Dataset:
    groups: dict[str, TrainingColumns]  # by type
    labels: Indices
    classes: list[Cell]
    label_name: str | None = None
    notes: list[str] = field(default_factory=list)
    # `name`, `type`, `examples` and `left_out` for each column of the table.
    columns: list[dict[str, Any]] = field(default_factory=list)
    # Rows with the same number, such as one patient's or the copies of a row, stay in one fold.
    clusters: Indices | None = None
    times: Floats | None = None  # if given, folds test on later rows than they train on
    ids: list[str] | None = None  # of the rows; a part of the dataset has none

    @property
    def rows(self) -> int:
        return len(self.labels)

    @property
    def width(self) -> int:
        """Roughly, the number of encoded columns."""
        return sum(group.width for group in self.groups.values())

    @property
    def cells(self) -> int:
        return sum(group.values.size for group in self.groups.values())

    @property
    def has_missing_values(self) -> bool:
        return any(any(group.incomplete) for group in self.groups.values())

    @property
    def numbers(self) -> Floats:
        """The features of type number, with NaN for missing values."""
        group = self.groups.get("number")
        return np.empty((self.rows, 0)) if group is None else group.values

    def shares_memory(self, array: Floats) -> bool:
        return any(np.may_share_memory(array, group.values) for group in self.groups.values())

    def take(self, rows: Indices) -> "Dataset":
        groups = {
            name: replace(group, values=take_rows(group.values, rows))
            for name, group in self.groups.items()
        }
        clusters = None if self.clusters is None else self.clusters[rows]
        times = None if self.times is None else self.times[rows]
        labels = self.labels[rows]
        return replace(self, groups=groups, labels=labels, clusters=clusters, times=times, ids=None)

    def samples(self, encoder: Encoder) -> Samples:
        """These rows for an encoder that was learned from any rows of the same dataset."""
        values = [self.groups[group.type].as_read_by(group.encoder) for group in encoder.groups]
        return Samples(self.rows, values)
