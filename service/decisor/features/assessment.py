"""From the states of a block's cells: which rows are undecided, and which cells were filled."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.result import Reason
from decisor.engine.scorer import Input, Mask
from decisor.features.protocol import State, States
from decisor.features.samples import Samples
from decisor.table import Indices

Reasons: TypeAlias = NDArray[np.uint8]

_USABLE = bytes([State.OK, State.FILLED, State.POOLED])
_REASONS = np.zeros(State.INVALID + 1, np.uint8)
_REASONS[State.OUT_OF_RANGE] = Reason.OUT_OF_RANGE
_REASONS[State.UNRECOGNISED] = Reason.OUTLIER
_REASONS[State.UNKNOWN] = Reason.UNKNOWN_CATEGORY
_REASONS[[State.MISSING, State.ABSENT]] = Reason.MISSING_VALUE
_REASONS[State.INVALID] = Reason.INVALID_VALUE


class InputForm(NamedTuple):
    """How a scorer takes its rows. The masks have an entry for each feature."""

    input: Input = "dense"
    takes_missing: Mask | None = None
    takes_unknown: Mask | None = None


class Assessment(NamedTuple):
    reasons: Reasons | None = None  # for every row; None if all can be scored
    replaced: Indices | None = None  # (2 × cells): a row, and its entry in `Encoder.replacements`
    blamed: Indices | None = None  # (2 × cells): a row with a reason, and the feature that gave it


def assess(states: States, samples: Samples, rows: slice, form: InputForm) -> Assessment:
    """Assess the `states` of `rows`, which are overwritten."""
    # A key that a record lacks may be misspelt, so it is neither filled nor given to a scorer.
    if samples.may_lack_keys:
        is_empty = (states == State.FILLED) | (states == State.MISSING)
        for feature in np.flatnonzero(is_empty.any(axis=0)).tolist():
            if (absent := samples.absent(feature)) is not None:
                states[absent[rows], feature] = State.ABSENT
    for state, taken in (State.MISSING, form.takes_missing), (State.UNKNOWN, form.takes_unknown):
        if taken is not None:
            states *= (states != state) | ~taken
    found = states.tobytes()  # searching bytes is much quicker than comparing arrays
    reasons = blamed = None
    if samples.ragged is not None or found.translate(None, _USABLE):
        reasons = _REASONS[states.max(axis=1)]
        unusable = np.flatnonzero(reasons)
        if samples.ragged is not None:  # its cells are out of place, so none of them is to blame
            reasons[samples.ragged[rows]] = Reason.INVALID_VALUE
            unusable = unusable[~samples.ragged[rows][unusable]]
        blamed = np.array([unusable, states[unusable].argmax(axis=1)])
        states *= (reasons == 0)[:, None]
    if State.FILLED not in found and State.POOLED not in found:
        return Assessment(reasons, None, blamed)
    cells = np.array(states.nonzero())
    if State.POOLED in found:
        cells[1] += states.shape[1] * (states[cells[0], cells[1]] == State.POOLED)
    return Assessment(reasons, cells if cells.size else None, blamed)
