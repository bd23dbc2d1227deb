"""From a table's cells to the encoded columns that every rule works in, for all feature types."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decisor.engine.notation import number, shifted
from decisor.engine.result import Label
from decisor.engine.rounding import TINY, UNIT
from decisor.engine.scorer import Block, Input
from decisor.engine.sparse import SparseRows, side_by_side
from decisor.errors import InvalidError
from decisor.features.assessment import Assessment, InputForm, Reasons, assess
from decisor.features.protocol import Feature, GroupEncoder, State, States, frobenius
from decisor.features.samples import Samples
from decisor.table import Floats, Indices, Table, join_refusals

_ALL = slice(None)
_DENSE, _CODED, _SPARSE = range(3)
_ALL_USABLE = Assessment()


class Group(NamedTuple):
    """A model's features of one type."""

    type: str
    encoder: GroupEncoder
    positions: list[int]  # among the model's features


class Encoder:
    """Lays out the features' encoded columns in order, and runs one encoder for each type."""

    def __init__(self, features: Sequence[Feature]):
        self.features = features
        self.names = [feature.name for feature in features]
        by_type: dict[str, list[int]] = {}
        for position, feature in enumerate(features):
            by_type.setdefault(feature.type, []).append(position)
        self.groups = [
            Group(name, features[positions[0]].encoder([features[p] for p in positions]), positions)
            for name, positions in by_type.items()
        ]
        self._positions = [_as_index(group.positions) for group in self.groups]
        self.non_numeric = {feature.name for feature in features if feature.type != "number"}
        self.all_numbers = not self.non_numeric
        self.row_work = sum(feature.work for feature in features)
        self.listed_numbers = sum(feature.listed_numbers for feature in features)

        layouts = [feature.layout for feature in features]
        spans = np.array([(each.dense, sum(each.coded), each.sparse) for each in layouts])
        widths = spans.sum(axis=1)
        self.width = int(widths.sum())
        self.starts: Indices = widths.cumsum() - widths  # each feature's first column
        self.feature_of_column: Indices = np.arange(len(features)).repeat(widths)
        forms = np.tile([_DENSE, _CODED, _SPARSE], len(features)).repeat(spans.ravel())
        # The encoded columns that `Block.x`, `Block.codes` and `Block.sparse` stand for.
        self.numeric_columns = np.flatnonzero(forms == _DENSE)
        self.category_columns = np.flatnonzero(forms == _CODED)
        self.sparse_columns = np.flatnonzero(forms == _SPARSE)
        self.is_sparse = bool(len(self.sparse_columns))
        self.dense_width = self.width - len(self.sparse_columns)
        # The feature of each column of `Block.x`, and of each row of `Block.codes`.
        self.numeric_at: list[int] = self.feature_of_column[self.numeric_columns].tolist()
        self.categorical_at = [at for at, layout in enumerate(layouts) for _ in layout.coded]
        self.categorical = [features[at] for at in self.categorical_at]
        self.category_counts = [count for layout in layouts for count in layout.coded]
        self.category_starts = self.category_columns[np.cumsum([0, *self.category_counts])[:-1]]

        self._group_of = np.empty(len(features), np.intp)
        self.center, self.scale = np.zeros(self.width), np.ones(self.width)
        for index, (_, encoder, positions) in enumerate(self.groups):
            self._group_of[positions] = index
            dense = self.numeric_columns[np.isin(self.numeric_at, positions)]
            self.center[dense], self.scale[dense] = encoder.center, encoder.scale
        owners: list[Any] = [
            self.numeric_at,
            self.categorical_at,
            self.feature_of_column[self.sparse_columns],
        ]
        self._joins = [
            _joiner(field, self._group_of[owner])
            for field, owner in zip(("x", "codes", "sparse"), owners, strict=True)
        ]

        # An encoded value z is within `relative * |z| + drift` of what exact arithmetic gives,
        # whether the numbers are read as the decimals written or as their nearest doubles.
        self.standardises = bool(self.center.any() or (self.scale != 1).any())
        self.relative = (4.1 if self.standardises else 1.01) * UNIT
        self.drift: Floats = 2.1 * UNIT * abs(self.center / self.scale)
        self.drift[self.scale != 1] += TINY
        self.drift_length = math.hypot(*self.drift[self.numeric_columns])
        self.numeric_drift = self.drift[self.numeric_columns]

    def summary(self) -> dict[str, Any]:
        """The features' part of a model's summary."""
        types = {feature.name: feature.type for feature in self.features}
        summary: dict[str, Any] = {"features": self.names, "types": types, "categories": {}}
        for feature in self.features:
            for key, value in feature.summary().items():
                summary.setdefault(key, {})[feature.name] = value
        return summary

    @cached_property
    def categories(self) -> dict[str, list[Label]]:
        categories: dict[str, list[Label]] = self.summary()["categories"]
        return categories

    @cached_property
    def variables(self) -> list[tuple[slice, bool]]:
        """The encoded columns of each single number and of each code, and whether it is a code."""
        counts = dict(zip(self.category_starts.tolist(), self.category_counts, strict=True))
        starts = sorted(
            {*range(self.width)}.difference(self.category_columns.tolist()).union(counts)
        )
        return [(slice(start, start + counts.get(start, 1)), start in counts) for start in starts]

    def length_work(self, samples: Samples) -> float:
        """The time that encoding takes beyond `row_work` for each row, because of long cells."""
        groups = zip(self.groups, samples.values, strict=True)
        return sum(group.encoder.length_work(values) for group, values in groups)

    def place_of(self, feature: int) -> tuple[int, int]:
        """The index of a feature's group, and its position among that group's features."""
        group = int(self._group_of[feature])
        return group, self.groups[group].positions.index(feature)

    def errors(self, x: Floats) -> Floats:
        """Bounds on the rounding in encoded rows (N × width)."""
        return self.relative * abs(x) + self.drift

    def numeric_errors(self, x: Floats) -> Floats:
        """The same for the dense columns alone, as a coded block has them."""
        errors: Floats = self.relative * abs(x) + self.numeric_drift
        return errors

    def split(self, weights: Floats) -> tuple[Floats, Floats, list[int]]:
        """Split weights into those of dense columns, those of categories, and `category_counts`."""
        table = weights[:, self.category_columns].T
        return weights[:, self.numeric_columns], table, self.category_counts

    def column_names(self) -> list[str]:
        """A name for each encoded column, such as `age` or `[plan=free]`."""
        return [name for feature in self.features for name in feature.column_names()]

    def column_formulas(self) -> list[str]:
        """Each encoded column in the user's units: `((age - 40)/10)`."""
        columns = zip(self.column_names(), self.center.tolist(), self.scale.tolist(), strict=True)
        return [
            shifted(name, center) if scale == 1 else f"({shifted(name, center)}/{number(scale)})"
            for name, center, scale in columns
        ]

    @np.errstate(all="ignore")
    def decode(self, points: Floats) -> Floats:
        """Encoded points as positions on the features' axes, with one column for each feature."""
        decoded = np.empty((len(points), len(self.features)))
        for index, (_, encoder, positions) in enumerate(self.groups):
            own = self._group_of[self.feature_of_column] == index
            decoded[:, positions] = encoder.decode(points[:, own])
        return decoded

    def read(
        self,
        table: Table,
        classes: Sequence[Label],
        label: int | None = None,
        check: bool = True,
        keep_invalid: bool = False,
    ) -> Samples:
        """Find the model's features in a table. `label` is a column known not to be one.

        Without `check`, bad cells are left for `block` to refuse, which saves a pass. With
        `keep_invalid` none is refused, and its row gets the reason `invalid_value`.
        """
        columns = table.match(self.names, classes, label)
        values = self._values(table, columns, check and not keep_invalid)
        samples = Samples(table.rows, values, ((table, columns),), keep_invalid)
        if table.ragged:
            if not keep_invalid:
                raise table.refuse(row := min(table.ragged), None, table.ragged[row])
            samples.ragged = np.isin(np.arange(table.rows), list(table.ragged))
        return samples

    def _values(self, table: Table, columns: Sequence[int], check: bool) -> list[NDArray[Any]]:
        if len(self.groups) == 1:
            return [self.groups[0].encoder.read(table, columns, check)]
        values, errors = [], []
        is_in_order = columns == range(len(self.names))
        for _, encoder, positions in self.groups:
            own = positions if is_in_order else [columns[at] for at in positions]
            try:
                values.append(encoder.read(table, own, check))
            except InvalidError as error:
                errors.append(error)
        if errors:
            raise join_refusals(errors)
        return values

    def input_form(
        self, form: Input, takes_missing: Collection[int] = (), takes_unknown: Collection[int] = ()
    ) -> InputForm:
        """The other arguments list the features whose missing or unknown values a scorer takes."""
        everything = np.arange(len(self.features))
        taken = takes_missing, takes_unknown
        return InputForm(form, *(np.isin(everything, [*at]) if len(at) else None for at in taken))

    @np.errstate(all="ignore")
    def encode(self, samples: Samples) -> tuple[Floats, Reasons]:
        """Dense columns, which must not be changed, and each row's reason for being undecided.

        A row that has such a reason is all NaN.
        """
        block, (reasons, _, _) = self.block(samples, _ALL, InputForm())
        if reasons is None:
            return block.x, np.zeros(samples.rows, np.uint8)
        x = np.full((samples.rows, self.width), np.nan)
        x[reasons == 0] = block.x
        return x, reasons

    @np.errstate(all="ignore")
    def encode_coded(self, samples: Samples) -> Block:
        """Every row as numbers, codes and sparse columns, even if it has unusable cells."""
        return self._joined(samples, _ALL)[0]

    @np.errstate(all="ignore")
    def encode_sparse(self, samples: Samples) -> tuple[SparseRows, Reasons]:
        """The usable rows in sparse form, and each row's reason for being undecided, or 0."""
        block, (reasons, _, _) = self.block(samples, _ALL, InputForm("sparse"))
        reasons = np.zeros(samples.rows, np.uint8) if reasons is None else reasons
        return self.as_sparse(block), reasons

    def as_sparse(self, block: Block) -> SparseRows:
        """All the encoded columns of a block that has sparse ones."""
        assert block.sparse is not None
        if not self.dense_width:
            return block.sparse
        parts, rows = [SparseRows.from_dense(block.x)], len(block.x)
        starts, ones = np.arange(rows + 1), np.ones(rows)
        for at, count in enumerate(self.category_counts):
            assert block.codes is not None
            parts.append(SparseRows(starts, block.codes[at].astype(np.int32), ones, count))
        places = np.concatenate([self.numeric_columns, self.category_columns, self.sparse_columns])
        return side_by_side([*parts, block.sparse]).moved(places, self.width)

    def block(self, samples: Samples, rows: slice, form: InputForm) -> tuple[Block, Assessment]:
        """Those of `rows` that a scorer can take, encoded. Call it with numpy's warnings off."""
        block, states = self._joined(samples, rows)
        assessment = _ALL_USABLE
        if states is None and samples.ragged is not None:
            states = np.zeros((len(block.x), len(self.features)), np.uint8)
        if states is not None:
            if not samples.keeps_invalid and State.INVALID in states.tobytes():
                for table, columns in samples.sources:
                    self._values(table, columns, True)  # raises an error that names the cells
            assessment = assess(states, samples, rows, form)
            if assessment.reasons is not None:
                block = block.take(np.flatnonzero(assessment.reasons == 0))
                block.max_norm = frobenius(block.x)
            if math.isnan(block.max_norm):
                block.max_norm = math.inf
        if block.codes is not None or block.sparse is not None:
            block = self.in_form(block, form.input)
        return block, assessment

    def replacements(self, with_values: bool) -> list[dict[str, Any]]:
        """The entries of an answer's `filled`: one for each feature's fill, then for its pool."""
        return [
            {"feature": feature.name}
            | ({"value": feature.replacement(state)} if with_values else {})
            for state in (State.FILLED, State.POOLED)
            for feature in self.features
        ]

    def _joined(self, samples: Samples, rows: slice) -> tuple[Block, States | None]:
        """The output of every group, in the order of the features."""
        if len(self.groups) == 1:
            return self.groups[0].encoder.encode(samples.values[0][rows])
        blocks, states, norm = [], None, 0.0
        for index, group in enumerate(self.groups):
            block, own = group.encoder.encode(samples.values[index][rows])
            blocks.append(block)
            norm += block.max_norm
            if own is not None:
                if states is None:
                    states = np.zeros((len(own), len(self.features)), np.uint8)
                states[:, self._positions[index]] = own
        dense, coded, sparse = self._joins
        return Block(dense(blocks), norm, coded(blocks), None, sparse(blocks)), states

    def in_form(self, block: Block, form: Input) -> Block:
        """Expand codes and sparse columns into dense ones, for a scorer that cannot take them."""
        if form == "sparse" or (form == "coded" and block.sparse is None):
            return block
        assert form == "dense", "a model with sparse columns needs a dense or a sparse scorer"
        x, norm = np.zeros((len(block.x), self.width)), block.max_norm
        x[:, self.numeric_columns] = block.x
        if block.codes is not None:
            x[np.arange(len(x)), block.codes + self.category_starts[:, None]] = 1
            norm += math.sqrt(len(block.codes))
        if block.sparse is not None:
            x[:, self.sparse_columns] = block.sparse.toarray()
            norm += frobenius(block.sparse.values)
        return Block(x, norm)


def _as_index(positions: list[int]) -> slice | Indices:
    """A slice if the positions are evenly spaced, because numpy is quicker with one."""
    step = positions[1] - positions[0] if len(positions) > 1 else 1
    run = range(positions[0], positions[-1] + 1, step)
    return slice(run.start, run.stop, step) if positions == list(run) else np.array(positions)


def _joiner(field: str, group_of_column: Indices) -> Callable[[list[Block]], Any]:
    """A function that joins one field of the groups' blocks, in the order of the features."""
    groups, get = np.unique(group_of_column).tolist(), attrgetter(field)
    order = group_of_column.argsort(kind="stable").argsort()
    if len(groups) < 2:  # if no group has such columns, any block's field is empty or None
        only = groups[0] if groups else 0
        return lambda blocks: get(blocks[only])

    def join(blocks: list[Block]) -> Any:
        parts = [get(blocks[group]) for group in groups]
        if field == "codes":
            return np.concatenate(parts)[order]
        if field == "x":
            return np.concatenate(parts, axis=1)[:, order]
        return side_by_side(parts).moved(order.argsort(), len(order))

    return join
