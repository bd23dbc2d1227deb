"""From a table's cells to the encoded columns that every rule works in."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.notation import number, shifted
from decisor.engine.result import Label, Reason
from decisor.engine.rounding import TINY, UNIT
from decisor.engine.scorer import Block
from decisor.table import Floats, Indices, Lookup, Table
from decisor.table.cells import MISSING, UNKNOWN, spelling

Reasons: TypeAlias = NDArray[np.uint8]


class Numeric(NamedTuple):
    name: str
    center: float = 0.0
    scale: float = 1.0
    fill: float = math.nan


class Categorical(NamedTuple):
    name: str
    categories: list[Label]
    fill: int = MISSING


class Samples(NamedTuple):
    """A table's columns as a model reads them, before encoding."""

    table: Table
    columns: Sequence[int]  # where `numbers` came from
    numbers: Floats  # (N × numeric features); if read unchecked, of any numeric type
    codes: Indices | None  # (categorical features × N)


class Encoded(NamedTuple):
    x: Floats  # (N × width); NaN in the rows that have a reason
    reasons: Reasons  # (N,) why a row cannot be encoded, or 0


class Encoder:
    """Fills gaps, standardises numbers, and turns each category into a 0/1 column."""

    def __init__(self, features: Sequence[Numeric | Categorical]):
        self.features = features
        self.names = [feature.name for feature in features]
        self.numeric = [f for f in features if isinstance(f, Numeric)]
        self.categorical = [f for f in features if isinstance(f, Categorical)]
        self.categories = {f.name: f.categories for f in self.categorical}

        is_numeric = np.array([isinstance(f, Numeric) for f in features])
        spans = [1 if isinstance(f, Numeric) else len(f.categories) for f in features]
        self.width = sum(spans)
        self.starts: Indices = np.cumsum([0, *spans[:-1]])  # each feature's first column
        self.numeric_columns = self.starts[is_numeric]
        self.category_columns = np.flatnonzero(~is_numeric.repeat(spans))
        self.category_starts = self.starts[~is_numeric]
        self.numeric_at = np.flatnonzero(is_numeric).tolist()
        self.categorical_at = np.flatnonzero(~is_numeric).tolist()

        self._center = np.array([f.center for f in self.numeric])
        self._scale = np.array([f.scale for f in self.numeric])
        self._fill = np.array([f.fill for f in self.numeric])
        self._category_fill = np.array([[f.fill] for f in self.categorical], dtype=np.intp)
        self.standardises = bool(self._center.any() or (self._scale != 1).any())

        # By encoded column. A value z is within `relative * |z| + drift` of what exact arithmetic
        # gives, whether the numbers are read as the decimals written or as their nearest doubles.
        self.center, self.scale = np.zeros(self.width), np.ones(self.width)
        self.center[self.numeric_columns] = self._center
        self.scale[self.numeric_columns] = self._scale
        self.relative = (4.1 if self.standardises else 1.01) * UNIT
        self.drift: Floats = 2.1 * UNIT * abs(self.center / self.scale)
        self.drift[self.scale != 1] += TINY
        self.drift_length = math.hypot(*self.drift)
        self.numeric_drift = self.drift[self.numeric_columns]

    @cached_property
    def _lookups(self) -> list[Lookup]:
        return [Lookup(feature.categories) for feature in self.categorical]

    def errors(self, x: Floats) -> Floats:
        """Bounds on the rounding in encoded rows (N × width)."""
        return self.relative * abs(x) + self.drift

    def numeric_errors(self, x: Floats) -> Floats:
        """The same for the rows of a `coded` block."""
        errors: Floats = self.relative * abs(x) + self.numeric_drift
        return errors

    def split(self, weights: Floats) -> tuple[Floats, Floats, list[int]]:
        """Weights by encoded column as those of numbers, a table of categories, and its counts."""
        table = weights[:, self.category_columns].T
        counts = [len(feature.categories) for feature in self.categorical]
        return weights[:, self.numeric_columns], table, counts

    def column_names(self) -> list[str]:
        """`age`, `[plan=free]`, `[plan=paid]`."""
        names = []
        for feature in self.features:
            if isinstance(feature, Numeric):
                names.append(feature.name)
            else:
                names += [f"[{feature.name}={spelling(cell)}]" for cell in feature.categories]
        return names

    def column_formulas(self) -> list[str]:
        """Each encoded column in the user's units: `((age - 40)/10)`."""
        columns = zip(self.column_names(), self.center.tolist(), self.scale.tolist(), strict=True)
        return [
            shifted(name, center) if scale == 1 else f"({shifted(name, center)}/{number(scale)})"
            for name, center, scale in columns
        ]

    def encode(
        self, table: Table, classes: Sequence[Label] = (), label: int | None = None
    ) -> Encoded:
        """A whole table. The matrix may be the table's own, so it is not to be changed."""
        with np.errstate(all="ignore"):
            block, reasons = self.block(self.read(table, classes, label), slice(None), coded=False)
        if reasons is None:
            return Encoded(block.x, np.zeros(table.rows, np.uint8))
        x = np.full((table.rows, self.width), np.nan)
        x[reasons == 0] = block.x
        return Encoded(x, reasons)

    def read(
        self, table: Table, classes: Sequence[Label], label: int | None = None, check: bool = True
    ) -> Samples:
        """Find the model's features in a table. `label` is a column known not to be one.

        Without `check`, infinities are left for `block` to refuse, which saves a pass.
        """
        columns = table.match(self.names, classes, label)
        codes = None
        if self.categorical:
            codes = table.code_columns([columns[at] for at in self.categorical_at], self._lookups)
            columns = [columns[at] for at in self.numeric_at]
        fetch = table.numbers if check else table.unchecked
        numbers = fetch(columns) if columns else np.empty((table.rows, 0))
        return Samples(table, columns, numbers, codes)

    def block(self, samples: Samples, rows: slice, coded: bool) -> tuple[Block, Reasons | None]:
        """Those of `rows` that can be encoded; and if not all can, every row's reason."""
        raw = np.asarray(samples.numbers[rows], np.float64)
        x = self._standardised(raw)
        size = _length(x)
        reasons = None
        if not size < math.inf:
            raw = np.where(np.isnan(raw), self._fill, raw)
            x = self._standardised(raw)
            size = _length(x)
        if not size < math.inf:
            if np.isinf(raw).any():
                samples.table.numbers(samples.columns)  # refuses it, by its place
            reasons = np.zeros(len(x), np.uint8)
            reasons[~np.isfinite(x).all(axis=1)] = Reason.OUT_OF_RANGE
            reasons[np.isnan(raw).any(axis=1)] = Reason.MISSING_VALUE

        codes = None if samples.codes is None else samples.codes[:, rows]
        if codes is not None and np.count_nonzero(codes < 0):
            codes = np.where(codes == MISSING, self._category_fill, codes)
            reasons = np.zeros(len(x), np.uint8) if reasons is None else reasons
            unknown = (codes == UNKNOWN).any(axis=0) & (reasons != Reason.MISSING_VALUE)
            reasons[unknown] = Reason.UNKNOWN_CATEGORY
            reasons[(codes == MISSING).any(axis=0)] = Reason.MISSING_VALUE

        if reasons is not None and reasons.any():
            good = reasons == 0
            x, codes = x[good], None if codes is None else codes[:, good]
            size = _length(x)
        else:
            reasons = None
        if codes is None or coded:
            return Block(x, size, codes), reasons
        dense = np.zeros((len(x), self.width))
        dense[:, self.numeric_columns] = x
        dense[np.arange(len(x)), codes + self.category_starts[:, None]] = 1
        return Block(dense, size + math.sqrt(len(codes))), reasons

    def _standardised(self, raw: Floats) -> Floats:
        if not self.standardises:
            return raw
        x: Floats = raw - self._center
        x /= self._scale
        return x

    def decode(self, points: Floats) -> Floats:
        """Encoded points in the user's units, a column per feature; a category as its index."""
        decoded = np.empty((len(points), len(self.features)))
        with np.errstate(all="ignore"):
            numbers = points[:, self.numeric_columns] * self._scale + self._center
        decoded[:, self.numeric_at] = numbers
        for at, feature in zip(self.categorical_at, self.categorical, strict=True):
            columns = slice(self.starts[at], self.starts[at] + len(feature.categories))
            decoded[:, at] = points[:, columns].argmax(axis=1)
        return decoded


def _length(x: Floats) -> float:
    """The length of all the rows as one vector: one pass, which also finds any NaN."""
    flat = x.ravel("K")
    return math.sqrt(flat.dot(flat)) + 1e-150
