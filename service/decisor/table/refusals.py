"""One error for the bad cells of several columns."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from decisor.errors import MAX_FAULTS, Fault, InvalidError

_NAMED = 5  # columns that the message describes; `errors` has more


class BadCellsError(InvalidError):
    """`columns` has a sentence about the first bad cell of each column, and that column's faults.

    The faults take turns, so that the limit on their number leaves no column out.
    """

    code = "invalid_samples"

    def __init__(self, columns: Sequence[tuple[str, Sequence[Fault]]]):
        self.columns = columns
        sentences = [sentence for sentence, _ in columns[:_NAMED]]
        if len(columns) > _NAMED:
            sentences.append("More columns have bad cells too.")
        turns = zip_longest(*(faults for _, faults in columns[:MAX_FAULTS]))
        super().__init__(" ".join(sentences), errors=filter(None, chain.from_iterable(turns)))

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return BadCellsError, (self.columns,)


def join_refusals(errors: Sequence[InvalidError]) -> InvalidError:
    """Several errors about the cells of one table, as one."""
    if len(errors) == 1:
        return errors[0]
    parts = (e.columns if isinstance(e, BadCellsError) else [(e.detail, e.errors)] for e in errors)
    return BadCellsError(list(chain.from_iterable(parts)))
