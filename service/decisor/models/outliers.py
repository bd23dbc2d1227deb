"""A document's `outliers`: a rule for rows unlike the training rows, whatever the kind of model."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from decisor.engine.rounding import rowwise
from decisor.engine.scorer import Block
from decisor.features.encoder import Encoder
from decisor.fields import (
    Matrix,
    Number,
    Schema,
    Vector,
    bounded_list,
    check_each,
    check_shape,
    refuse,
)
from decisor.table import Floats, Indices

AT = "outliers"


class OutlierRule(Schema):
    """When a row is an `outlier`. A fit with the option `outliers` learns this."""

    share: Annotated[Number, Field(gt=0, le=0.5)] | None = Field(
        None, description="The share of held-out rows that it was set to catch. A refit uses it."
    )
    max_distance: Annotated[Number, Field(ge=0)] | None = Field(
        None,
        description="The limit on √(‖(x − center) · whitening‖² + the rarities of the row's "
        "categories), where x is the encoded numbers. A missing value adds nothing.",
    )
    center: Vector | None = Field(None, description="One for each encoded number.")
    whitening: Matrix | None = Field(
        None, description="A square matrix, or one row that holds a factor for each number."
    )
    rarities: Annotated[list[Vector], bounded_list("features")] | None = Field(
        None, description="A list for each categorical feature, with a number for each category."
    )
    min_score: Number | None = Field(
        None, description="The lowest that the best class's score may be. It suits text."
    )

    def check(self, encoder: Encoder) -> None:
        width, counts = len(encoder.numeric_columns), encoder.category_counts
        if self.max_distance is None and self.min_score is None:
            refuse("Give `max_distance` or `min_score`, or fit with the option `outliers`.", AT)
        if (self.center is None) != (self.whitening is None):
            refuse("Give both `center` and `whitening`, or neither.", AT)
        if self.center is not None and self.whitening is not None:
            check_shape(self.center, (width,), "one for each encoded number", AT, "center")
            shape = 1 if len(self.whitening) == 1 else width, width
            check_shape(self.whitening, shape, "numbers × numbers, or one row", AT, "whitening")
        if self.rarities is not None and len(self.rarities) != len(counts):
            refuse(
                f"Expected a list for each of {len(counts)} categorical features.", AT, "rarities"
            )
        for at, rarities in enumerate(self.rarities or ()):
            # Categories that `examples` added later have no rarity.
            if len(rarities) > counts[at]:
                refuse(f"This feature has only {counts[at]} categories.", AT, "rarities", at)
            check_each(rarities >= 0, "A rarity must not be negative.", AT, "rarities", at)


class Outliers(NamedTuple):
    rows: Indices
    blamed: Indices  # (2 × cells): rows, and the feature that alone puts each past the limit


class OutlierDistance:
    """Measures the distance that `max_distance` limits. No row's distance depends on the others."""

    def __init__(self, rule: OutlierRule, encoder: Encoder):
        self._rule, self._encoder = rule, encoder
        counts = encoder.category_counts
        self._starts = np.cumsum([0, *counts])[:-1, None]
        self._rarities = np.zeros(sum(counts))
        for start, own in zip(self._starts[:, 0], rule.rarities or (), strict=False):
            self._rarities[start : start + len(own)] = own
        size = 0 if rule.whitening is None else rule.whitening.size
        self.work, self.nbytes = 4 * size + 30 * encoder.dense_width, 8 * (size + 2 * sum(counts))

    def distances(self, block: Block) -> Floats:
        squares, whitening = np.zeros(len(block.x)), self._rule.whitening
        if whitening is not None:
            multiply = np.multiply if len(whitening) == 1 else rowwise
            white = multiply(self._offsets(block.x), whitening)
            squares += np.vecdot(white, white)
        if len(self._rarities):
            codes = self._codes(block)
            # Unlike `sum`, `cumsum` adds in the same order whatever the number of rows.
            squares += np.where(codes < 0, 0, self._rarities[codes + self._starts]).cumsum(0)[-1]
        return np.sqrt(squares)

    def find(self, block: Block) -> Outliers:
        limit, whitening = self._rule.max_distance, self._rule.whitening
        assert limit is not None
        rows = np.flatnonzero(~(self.distances(block) <= limit))  # NaN, from overflow, is far too
        if whitening is None or not len(rows):
            return Outliers(rows, np.empty((2, 0), np.intp))
        alone = abs(self._offsets(block.x[rows])) * np.linalg.norm(
            whitening, axis=int(len(whitening) > 1)
        )
        features = np.take(self._encoder.numeric_at, alone.argmax(axis=1))
        return Outliers(rows, np.array([rows, features])[:, alone.max(axis=1) > limit])

    def _offsets(self, x: Floats) -> Floats:
        """`x` has every encoded column if the model's scorer takes its rows dense."""
        columns, center = self._encoder.numeric_columns, self._rule.center
        assert center is not None
        numbers = x if x.shape[1] == len(columns) else x[:, columns]
        offsets: Floats = np.subtract(numbers, center, order="C")
        offsets[np.isnan(offsets)] = 0
        return offsets

    def _codes(self, block: Block) -> Indices:
        if block.codes is not None:
            return block.codes
        ones = block.x[:, self._encoder.category_columns].nonzero()[1]
        codes: Indices = ones.reshape(len(block.x), -1).T - self._starts
        return codes
