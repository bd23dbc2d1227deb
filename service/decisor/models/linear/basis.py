"""A basis turns encoded columns into the terms of a generalised decision function."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from decisor.engine.scorer import Block, Errors, Requested
from decisor.features.encoder import Encoder
from decisor.table import Floats


class ApproximateTerms(NamedTuple):
    terms: Floats  # (N × count)
    max_norm: float  # an upper bound on the norm of each row
    error: Errors  # the same for each row's error: one number for all, or (N × 1)


class Basis(ABC):
    count: int
    encoder: Encoder
    work: float  # for each row
    fixed_work: float = 0  # for each call
    min_rows = 1  # the smallest block that is worth the `fixed_work`
    score_floats: int  # how many floats `bounded` holds for each row
    name_bytes = 30  # roughly, of one of `user_names`
    nbytes: int

    def estimate(self, block: Block, requested: Requested) -> ApproximateTerms | None:
        return None

    @abstractmethod
    def bounded(self, x: Floats) -> tuple[Floats, Floats]:
        """The terms (N × count) and their error bounds. No row depends on the others."""

    def terms(self, x: Floats) -> Floats:
        """The terms without bounds, which may be quicker. No row depends on the others."""
        return self.bounded(x)[0]

    @abstractmethod
    def names(self, columns: Sequence[str]) -> list[str]:
        """Each term as text, given the text of each column."""

    def public_names(self) -> list[str]:
        """Names for a caller who may not see training data. Terms of one name are shown summed.

        Every 0/1 column goes by the name of its feature, so that no category is revealed.
        """
        return self.names([self.encoder.names[at] for at in self.encoder.feature_of_column])

    def in_user_units(self, weights: Floats) -> Floats:
        """Functions (rows of weights, free term last) restated for `user_names`."""
        return weights

    def user_names(self) -> list[str]:
        return self.names(self.encoder.column_formulas())
