"""The contract between a kind of model and the decision step.

A scorer turns encoded rows into one score per class, with an error bound for each. It knows
nothing of loss, rejection, ties or `resolve`. Scorers are called from several threads at once,
with numpy's warnings off.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.result import ScoreName
from decisor.engine.sparse import SparseRows
from decisor.errors import InvalidError
from decisor.table.base import Floats, Indices

Mask: TypeAlias = NDArray[np.bool_]
Errors: TypeAlias = Floats | float  # absolute bounds, which broadcast against what they bound
# The form in which a scorer takes its rows. "dense": every encoded column is in `Block.x`.
# "coded": categories come as `Block.codes` instead. "sparse": as "coded", and sparse columns come
# as `Block.sparse`.
Input: TypeAlias = Literal["dense", "coded", "sparse"]
Link: TypeAlias = Literal["softmax", "sigmoid", "shares"]
RowEstimate: TypeAlias = tuple[list[float], float]  # the values of one row, and their error

UNKNOWN_ROW: RowEstimate = [0.0, 0.0], math.inf


@dataclass(slots=True)
class Block:
    """Some encoded rows, all finite unless the scorer `takes_missing`.

    Scorers must not change them: `x` may be the caller's own array.
    """

    x: Floats  # (N × columns), in any memory order
    max_norm: float  # an upper bound on the Euclidean norm of each row of `x`; may be inf
    codes: Indices | None = None  # (categorical features × N), unless the input is dense
    stop: threading.Event | None = None  # for `check_stop`, if one call can take long
    sparse: SparseRows | None = None  # (N × sparse columns), for sparse input

    def take(self, rows: Indices) -> "Block":
        codes = None if self.codes is None else self.codes.take(rows, axis=1)
        sparse = None if self.sparse is None else self.sparse[rows]
        return Block(self.x[rows], self.max_norm, codes, self.stop, sparse)


@dataclass(frozen=True, slots=True)
class Requested:
    """What a request needs, so that a scorer can skip the rest."""

    numbers: bool = False  # every class's value matters; otherwise only which ones lead
    shown: bool = False  # the values are in the answer, so they must be precise
    distance: bool = False
    explanation: bool = False
    priors: Floats | None = None  # the request's own
    loss: Floats | None = None  # the one in force; for explanations only
    sees_training_data: bool = True  # if not, explanations must reveal nothing of training rows


_WINNER_ONLY, _SHOWN = Requested(), Requested(numbers=True, shown=True)


@dataclass(slots=True)
class Scores:
    """Scores of N rows for M classes, in any memory order. The decision step may overwrite them.

    Higher is better, so distances come negated. -inf with a finite error rules a class out.
    NaN, +inf or an error that is not finite makes the row `out_of_range`.
    """

    values: Floats  # (N × M)
    errors: Errors  # 0 promises exact values
    # A rule may give its outcome directly, as for tied votes. These are ignored under a loss.
    eliminated: Mask | None = None  # (N × M) the classes that cannot win
    guess: Indices | None = None  # (N,) the winner, or the best guess among tied classes
    distance: Floats | None = None  # (N,) for `reject.max_distance`, if asked
    distance_errors: Errors = 0.0
    preference: Floats | None = None  # (N × M) `resolve` picks the highest, in place of `values`
    explanation: list[dict[str, Any]] | None = None  # one per row, if asked

    def first_row(self) -> RowEstimate:
        """For scores that have only one."""
        errors = self.errors
        error = errors if isinstance(errors, float) else sum(errors.ravel().tolist())
        return self.values[0].tolist(), error


class Landmarks(NamedTuple):
    """What a plot marks."""

    role: Literal["prototypes", "examples", "means"]
    # From a scorer, encoded. From `Classifier`, one column per feature in the user's units,
    # with a category's index for a categorical feature.
    points: Floats
    classes: Indices


class LinearForm(NamedTuple):
    """Functions `weights · (x − origin) + biases` of an encoded row x. The highest wins.

    Up to a distance `reach` from the origin, its class is surely the one decided if it leads the
    others by more than twice the error, which is `slope` · ‖x − origin‖ + `intercept`. That
    covers the rounding of the functions in float64. With a `link`, they are the scorer's values.
    """

    weights: Floats  # (functions × columns)
    biases: Floats
    classes: Indices  # of each function
    slope: float
    intercept: float
    origin: Floats | float = 0.0
    reach: float = math.inf


class Scorer(ABC):
    name: ScoreName  # "distance" is shown negated; "risk" as one minus the probability
    link: Link | None = None  # how values become probabilities: "shares" divides by their sum
    by_sign = False  # a class wins by being the only positive one, rather than the highest
    against_rest = False  # boundaries separate one class from all others, rather than pairs
    input: Input = "dense"
    # The positions of features whose missing values (NaN or the code -1, if there is no `fill`)
    # and unknown categories (the code -2) reach the scorer. Its input must not be dense.
    takes_missing: Collection[int] = ()
    takes_unknown: Collection[int] = ()
    measures_training_rows = False  # its distances may be to rows of the training data
    supports_by_distance = False  # `support` gives negated distances, although there is a `link`
    block_rows = 1024  # the most rows that one call is given
    unshared_rows = 0  # batches up to this size are not split; the scorer runs its own threads
    score_rows: int | None = None  # a lower limit for `score`, if there is also an `estimate`
    explanation_bytes = 0  # roughly, of one row as JSON
    estimates_rows = False  # whether `estimate_row` is worth trying
    has_clear_winner = False  # whether `clear_winner` is

    def linear_form(self) -> LinearForm | None:
        """Optional, and asked only if each feature is one number: a quicker way to the winner."""
        return None

    def estimate(self, block: Block, requested: Requested) -> Scores | None:
        """Optional: quick approximate scores. Rows that they cannot decide then go to `score`.

        Its errors must cover its own and, `SAFETY - 1` times over, those of `score`.
        """
        return None

    def estimate_row(self, x: Floats, shown: bool) -> RowEstimate:
        """`estimate` for one vector of encoded numbers, which may not be finite."""
        norm = math.sqrt(x.dot(x)) + 1e-150
        requested = _SHOWN if shown else _WINNER_ONLY
        scores = self.estimate(Block(x[None], norm), requested) if norm < math.inf else None
        return UNKNOWN_ROW if scores is None else scores.first_row()

    def clear_winner(self, row: Floats) -> int:
        """Optional, and quicker than `estimate_row`: the class of one encoded row.

        The row is (1 × columns), float64 and in C order. The answer is -1 unless it is finite,
        and the decision step would surely give that class.
        """
        return -1

    @abstractmethod
    def score(self, block: Block, requested: Requested) -> Scores:
        """The final scores. A row's outcome must not depend on the block's other rows."""

    @abstractmethod
    def work(self, rows: int, requested: Requested) -> float:
        """The time that scoring takes, in multiply-adds of a matrix product."""

    def support(self, block: Block, requested: Requested) -> Floats:
        """(N × M) the values whose changes give reasons. Higher is better."""
        return self.score(block, requested).values

    def support_work(self, rows: int) -> float:
        return 4 * self.work(rows, _SHOWN)  # `score` is the slow way

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """Memory held once prepared, the document's arrays included."""

    def prepare(self) -> None:  # noqa: B027
        """Build any index now, so that the first call does not have to."""

    def landmarks(self) -> Landmarks | None:
        return None

    def plane(self, first: int, second: int | None) -> Floats:
        """The boundary of two classes, or of one and the rest, positive on the first's side.

        Weights for the encoded columns, free term last. For a logarithmic link, the log odds.
        """
        raise no_planes("this model's boundaries are not planes")


def no_planes(why: str) -> InvalidError:
    return InvalidError(
        f"There are no equations to give: {why}. They exist for linear models, one Euclidean "
        "prototype per class, Gaussians with a shared covariance, and counts. Try a plot.",
        code="no_boundaries",
    )


def rows_that_fit(numbers_per_row: int, least: int = 1) -> int:
    """A block size whose working arrays fit the cache, but at least `least` if memory allows."""
    cached, held = (numbers // max(1, numbers_per_row) for numbers in (2**19, 2**22))
    return max(1, min(least, held), min(32768, cached))
