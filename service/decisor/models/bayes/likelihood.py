"""What the Bayes scorer needs of a likelihood p(x | class)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from decisor.engine.rounding import gamma
from decisor.engine.scorer import Block, Errors, Landmarks, Requested, Scores, no_planes
from decisor.table import Floats


@dataclass(slots=True)
class LogLikelihoods(Scores):
    """Log likelihoods minus `base`, a term that all classes of a row share.

    The errors also cover the rounding of one more addition, that of the log prior.
    """

    base: Errors = 0.0

    def set_distance(self, squares: Floats, errors: Errors) -> None:
        """Set the distance to the nearest mean, from the squared distances to all."""
        low = np.sqrt(np.maximum((squares - errors).min(axis=1), 0))
        high = np.sqrt((squares + errors).min(axis=1))
        self.distance, self.distance_errors = (low + high) / 2, (high - low) / 2 + gamma(4) * high


class Likelihood(ABC):
    coded = False
    estimate_floats: int  # how many floats `estimate` holds for each row
    score_floats: int  # the same for `score`
    work: float  # for each row
    nbytes: int

    @abstractmethod
    def estimate(self, block: Block, requested: Requested) -> LogLikelihoods | None: ...

    @abstractmethod
    def score(self, block: Block, requested: Requested) -> LogLikelihoods: ...

    def landmarks(self) -> Landmarks | None:
        return None

    def plane(self, first: int, second: int) -> Floats:
        """The log-likelihood ratio, where that is linear."""
        raise no_planes("this likelihood's boundaries are not planes")
