"""A row's features as the record keeps them: in the user's units, whatever format they came in.

Numbers and vectors are one matrix. Every other cell is its JSON text, so that a column can hold
text, integers and booleans alike. Columns that the model does not use are not kept.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from decisor.engine.result import pick
from decisor.features import input_types
from decisor.features.encoder import Encoder
from decisor.features.samples import Samples
from decisor.table import Cell, Coded, Floats, Table
from decisor.table.cells import MISSING, UNKNOWN
from decisor.table.series import SeriesTable


class Inputs(NamedTuple):
    numbers: Floats  # (rows × numbers), with NaN for missing values
    cells: NDArray[np.object_]  # (rows × other features) of bytes, with None for missing values


class Layout:
    """Where each feature of a version lies in `Inputs`. It follows from the version's summary."""

    def __init__(self, summary: Mapping[str, Any]):
        self.names: list[str] = summary["features"]
        self.places: list[int | slice] = []  # a slice of the numbers, or a column of the cells
        self.is_vector: list[bool] = []
        self.numbers = self.cells = 0
        for kind, shape in input_types(summary):
            if kind is float:
                self.places.append(slice(self.numbers, self.numbers + math.prod(shape)))
                self.numbers += math.prod(shape)
            else:
                self.places.append(self.cells)
                self.cells += 1
            self.is_vector.append(bool(shape))

    def columns(self, rows: pa.Table) -> dict[str, Floats | Coded]:
        """The features of a block's rows, by name. A vector feature is a matrix."""
        numbers = matrix(rows["numbers"]) if self.numbers else np.empty(0)
        columns: dict[str, Floats | Coded] = {}
        for name, place, is_vector in zip(self.names, self.places, self.is_vector, strict=True):
            if isinstance(place, slice):
                columns[name] = numbers[:, place if is_vector else place.start]
            else:
                columns[name] = decoded(pc.list_element(rows["cells"], place))
        return columns

    def table(self, rows: pa.Table) -> Table:
        """A block's rows as samples that their version can read again."""
        series = [
            pick([*column.levels, None], column.codes) if isinstance(column, Coded) else column
            for column in self.columns(rows).values()
        ]
        return SeriesTable(series, len(rows), self.names)


class Capture:
    """Takes a model's features from requests."""

    def __init__(self, encoder: Encoder):
        self.layout = layout = Layout(encoder.summary())
        self._groups = encoder.groups
        places = np.arange(layout.numbers)
        self._numeric = {
            index: np.concatenate([places[layout.places[at]] for at in group.positions])
            for index, group in enumerate(encoder.groups)
            if isinstance(layout.places[group.positions[0]], slice)
        }
        self._categories = {
            layout.names.index(name): _texts(known) for name, known in encoder.categories.items()
        }

    def __call__(self, samples: Samples) -> Inputs:
        (table, columns), rows = samples.sources[0], samples.rows
        cells = np.empty((rows, self.layout.cells), object)
        if len(self._groups) == len(self._numeric) == 1:
            return Inputs(np.asarray(samples.values[0], np.float64).reshape(rows, -1), cells)
        numbers = np.empty((rows, self.layout.numbers))
        for index, (group, values) in enumerate(zip(self._groups, samples.values, strict=True)):
            if index in self._numeric:
                numbers[:, self._numeric[index]] = values.reshape(rows, -1)
                continue
            for within, at in enumerate(group.positions):
                if at not in self._categories:
                    texts, read = _as_sent(table, columns[at]), values[:, within]
                    texts[read == "" if read.dtype == object else np.isnan(read)] = None
                else:  # a known category is kept as the model spells it
                    codes = values[:, within]
                    texts = self._categories[at].take(codes, mode="wrap")
                    if codes.min() <= UNKNOWN:
                        texts = np.where(codes <= UNKNOWN, _as_sent(table, columns[at]), texts)
                cells[:, self.layout.places[at]] = texts
        return Inputs(numbers, cells)


def _as_sent(table: Table, column: int) -> NDArray[np.object_]:
    levels, codes = table.raw(column)
    return _texts(levels)[codes]


def _texts(cells: Sequence[Cell]) -> NDArray[np.object_]:
    """Each cell as JSON, followed by None for the code of a missing value."""
    return np.array([*map(as_json, cells), None], object)


def as_json(cell: Cell) -> bytes:
    return b"%d" % cell if type(cell) is int else orjson.dumps(cell)  # an integer of any length


def decoded(texts: pa.ChunkedArray) -> Coded:
    """A column of JSON texts as cells."""
    coded = texts.combine_chunks().dictionary_encode()
    levels = [
        int(text) if text.lstrip(b"-").isdigit() else orjson.loads(text)
        for text in coded.dictionary.to_pylist()
    ]
    return Coded(levels, coded.indices.fill_null(MISSING).to_numpy().astype(np.intp))


def matrix(lists: pa.ChunkedArray) -> Floats:
    """A column of lists of one length, as (rows × length)."""
    whole = lists.chunk(0) if lists.num_chunks == 1 else lists.combine_chunks()
    values: Floats = whole.flatten().to_numpy().reshape(len(lists), lists.type.list_size)
    return values
