"""What a feature type implements for classifying: its document and its encoder.

Its part in fitting is `dataset.TrainingColumns`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self, TypeAlias, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainValidator

from decisor.engine.result import Label
from decisor.engine.scorer import Block
from decisor.errors import InvalidError
from decisor.fields import Path, Schema, native
from decisor.table import Cell, Floats, Table, join_refusals
from decisor.table.cells import LARGEST_NUMBER

Item = TypeVar("Item")
Read = TypeVar("Read")
States: TypeAlias = NDArray[np.uint8]  # (N × features), a `State` for each cell


def _cell(value: object) -> Label | float:
    cell = native(value)
    if isinstance(cell, str) or (isinstance(cell, int | float) and abs(cell) <= LARGEST_NUMBER):
        return cell
    raise ValueError("Expected a finite number, or one of the categories")


Name = Annotated[str, Field(strict=True, min_length=1, max_length=1000)]
Fill = Annotated[Label | float, PlainValidator(_cell, json_schema_input_type=Label | float)]


class State:
    """What encoding found in a cell. A row's highest state is its reason for being undecided.

    These are plain integers because numpy compares with an enum slowly.
    """

    OK = 0
    FILLED = 1  # it was missing, and the feature's `fill` replaced it
    POOLED = 2  # it was unknown, and `Feature.replacement` stands for it
    OUT_OF_RANGE = 3
    UNRECOGNISED = 4  # a text with nothing known in it
    UNKNOWN = 5
    MISSING = 6
    ABSENT = 7  # its record lacks the key
    INVALID = 8  # it is no value of the feature's type, such as text in place of a number


class Layout(NamedTuple):
    """How many encoded columns a feature has of each form. They come in this order."""

    dense: int = 0
    coded: tuple[int, ...] = ()  # the number of 0/1 columns of each categorical part
    sparse: int = 0


class GroupEncoder(ABC):
    """Encodes all of a model's features of one type together. Threads share it."""

    # The dense columns are (x − center) / scale. Error bounds and equations use these.
    center: Floats | float = 0.0
    scale: Floats | float = 1.0
    has_sentinels = False  # whether some values that `read` gives count as missing

    @abstractmethod
    def read(self, table: Table, columns: Sequence[int], checked: bool) -> NDArray[Any]:
        """The cells of these columns, as an array of any type with one row for each sample.

        Unless `checked`, no cell is refused: `encode` marks a bad one as `INVALID`.
        """

    @abstractmethod
    def encode(self, values: NDArray[Any]) -> tuple[Block, States | None]:
        """Encode some rows of what `read` gave. The states may be None if every cell is `OK`.

        A missing value that is not filled is NaN or the code -1, and an unknown one the code -2.
        """

    def length_work(self, values: NDArray[Any]) -> float:
        """What the lengths of these cells add to `Feature.work`, as long texts do."""
        return 0

    def decode(self, points: Floats) -> Floats | float:
        """From the group's encoded columns to each feature's position on a plot's axis."""
        return math.nan

    def measure(self, values: NDArray[Any]) -> Floats:
        """One number for each cell that `read` gave. Drift is a change in their distribution.

        A missing value is NaN, and one that the model cannot know is infinite. By default a number
        stands for itself, and a text for the lowest checksum among its words. That picks the same
        word from many texts, so its distribution changes when the words in use do.
        """
        if values.dtype != object:
            return np.asarray(values, np.float64)
        return np.fromiter(map(_lowest_checksum, values.flat), np.float64).reshape(values.shape)


def _lowest_checksum(text: str | None) -> float:
    if text is None:
        return math.inf
    return min(map(crc32, text.lower().encode(errors="replace").split()), default=math.nan)


class Feature(Schema):
    """One entry of a document's `features`. A subclass gives `type` its name as the default."""

    type: str
    name: Name = Field(examples=["age"])
    fill: Fill | None = Field(None, description="Replaces a missing value, in the user's units.")

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def check(self, *path: Path) -> None:
        """`refuse` fields that do not agree with each other."""

    @classmethod
    @abstractmethod
    def encoder(cls, features: Sequence[Self]) -> GroupEncoder: ...

    @abstractmethod
    def column_names(self) -> list[str]:
        """A name for each encoded column, for equations and explanations."""

    @property
    def width(self) -> int:
        dense, coded, sparse = self.layout
        return dense + sum(coded) + sparse

    @property
    def has_axis(self) -> bool:
        """Whether one number can stand for a value in a plot."""
        return False

    @property
    def has_range(self) -> bool:
        """Whether drift reports the share of values outside the range seen in the fit."""
        return True

    @property
    def work(self) -> int:
        """The time that encoding one value takes, in multiply-adds of a matrix product."""
        return 20 * max(1, self.layout.dense)

    @property
    def listed_numbers(self) -> int:
        """How many numbers one value lists. The table counts such a list as a single cell."""
        return 0

    def replacement(self, state: int) -> Cell | None:
        """The value that was used for a `FILLED` or `POOLED` cell."""
        return self.fill

    def summary(self) -> dict[str, Any]:
        """Facts for the model's summary, which holds each as `summary[key][feature name]`."""
        return {}

    @classmethod
    def input_type(cls, name: str, summary: Mapping[str, Any]) -> tuple[Any, tuple[int, ...]]:
        """The Python type and the shape of one value, for protocols with typed tensors."""
        return float, ()

    def to_axis(self, cell: object) -> float:
        """A value's position on a plot's axis, or NaN if the feature cannot have that value."""
        return math.nan

    def from_axis(self, position: float) -> Cell:
        return position

    def stand_in(self, typical: object) -> Any:
        """A valid value for a feature with no axis: `typical`, from the metadata, if it is one."""
        return typical if isinstance(typical, str) else self.fill or ""


def each_column(read: Callable[[Item], Read], items: Iterable[Item]) -> list[Read]:
    """`read` for every item. If any are refused, one error lists the faults of them all."""
    found, errors = [], []
    for item in items:
        try:
            found.append(read(item))
        except InvalidError as error:
            errors.append(error)
    if errors:
        raise join_refusals(errors)
    return found


def frobenius(x: Floats) -> float:
    """A bound on the norm of every row, in one pass. It is not finite if a cell is not."""
    flat = x.ravel("K")
    return math.sqrt(flat.dot(flat)) + 1e-150
