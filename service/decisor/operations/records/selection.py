"""Which recorded decisions a caller asks about. Importing this does not load pyarrow."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from decisor.fields import refuse_option
from decisor.operations.names import Which
from decisor.store.decisions import ALL_TIME

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Selection(NamedTuple):
    since: datetime | None = None  # inclusive; UTC unless it has a time zone
    until: datetime | None = None  # exclusive
    version: Which = None  # None for all of them
    outcome: bool | None = None  # whether the decision has one

    @property
    def times(self) -> range:
        start = 0 if self.since is None else _nanoseconds(self.since)
        stop = ALL_TIME.stop if self.until is None else _nanoseconds(self.until)
        if stop < start:
            refuse_option("until", "This is before `since`. Swap them.")
        return range(start, stop)


def _nanoseconds(when: datetime) -> int:
    elapsed = when.replace(tzinfo=when.tzinfo or UTC) - EPOCH
    return min(max(0, elapsed // timedelta(microseconds=1) * 1000), ALL_TIME.stop)
