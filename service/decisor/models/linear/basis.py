"""What turns encoded columns into the terms of a generalised decision function."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from decisor.engine.scorer import Block, Errors, Requested
from decisor.features.encoder import Encoder
from decisor.table import Floats


class Rough(NamedTuple):
    terms: Floats  # (N × count)
    size: float  # at least the length of each row
    error: Errors  # at least the length of each row's error: one for all, or (N × 1)


class Basis(ABC):
    count: int
    encoder: Encoder
    work: float  # for each row
    fixed_work: float = 0  # for each call
    least_rows = 1  # in a block, to repay `fixed_work`
    careful_numbers: int  # held for each row by `bounded`
    name_bytes = 30  # roughly, of one of `user_names`
    nbytes: int

    def estimate(self, block: Block, requested: Requested) -> Rough | None:
        return None

    @abstractmethod
    def bounded(self, x: Floats) -> tuple[Floats, Floats]:
        """The terms (N × count) and their errors, whatever other rows there are."""

    @abstractmethod
    def names(self, columns: Sequence[str]) -> list[str]:
        """Each term as text, given the text of each column."""

    def public_names(self) -> list[str]:
        """Names for a caller who may not see training data. Terms of one name are shown summed.

        Every 0/1 column goes by the name of its feature, so that no category is revealed.
        """
        encoder = self.encoder
        spans = np.diff([*encoder.starts, encoder.width])
        return self.names(np.repeat(np.array(encoder.names, object), spans).tolist())

    def in_user_units(self, weights: Floats) -> Floats:
        """Functions (rows of weights, free term last) restated for `user_names`."""
        return weights

    def user_names(self) -> list[str]:
        return self.names(self.encoder.column_formulas())
