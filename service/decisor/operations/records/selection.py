"""Which recorded decisions a caller asks about. Importing this does not load pyarrow."""

import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from decisor.fields import refuse_option
from decisor.operations.names import Which, find, find_state
from decisor.store import ModelState, Reader
from decisor.store.decisions import ALL_TIME, DAY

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

    def resolved(self, reader: Reader, name: str) -> tuple[range, int | None]:
        """The times that are asked for and have not expired, and the version's number."""
        kept, asked = kept_times(find_state(reader, name)), self.times
        number = None if self.version is None else find(reader, name, self.version).key.version
        return range(max(kept.start, asked.start), asked.stop), number


def kept_times(state: ModelState) -> range:
    """The times of the decisions that have not expired."""
    days = (state.recording or {}).get("days")
    return range(max(0, time.time_ns() - int(days * DAY)), ALL_TIME.stop) if days else ALL_TIME


def _nanoseconds(when: datetime) -> int:
    elapsed = when.replace(tzinfo=when.tzinfo or UTC) - EPOCH
    return min(max(0, elapsed // timedelta(microseconds=1) * 1000), ALL_TIME.stop)
