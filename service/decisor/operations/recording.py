"""Turning a model's record of decisions on and off, and the worker's way in to that record."""

import logging
import threading
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from decisor.errors import DecisorError, ForbiddenError
from decisor.operations.catalog import Catalog
from decisor.operations.keys import Caller
from decisor.operations.loader import Served
from decisor.operations.names import find_state
from decisor.operations.write_options import WriteOptions
from decisor.store import Reader, Writer

if TYPE_CHECKING:
    from decisor.operations.records.worker import Records

logger = logging.getLogger(__name__)

_TIDY_SECONDS = 0.5  # between passes over the models that this worker has recorded for
_PASSES_PER_SWEEP = 10  # and then one over every model, for expiry


class RecordingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    id: Annotated[str, Field(min_length=1, max_length=1000)] | None = Field(
        None, description="The column that names each row. Without one, ids are made up."
    )
    days: Annotated[float, Field(gt=0, le=36_525)] | None = Field(
        None, description="Decisions are erased at this age, old ones too. Default: never."
    )
    sample: float = Field(1.0, gt=0, le=1, description="The share of the rows to record.")


_OFF = {"enabled": False, "id": None, "days": None, "sample": 1.0}


def settings_of(reader: Reader, name: str) -> dict[str, Any]:
    return {"model": name, **(find_state(reader, name).recording or _OFF)}


def configure(
    writer: Writer, name: str, settings: RecordingSettings | None, options: WriteOptions
) -> dict[str, Any]:
    """None stops recording. What was recorded still expires after `days`."""
    options.check(state := find_state(writer, name))
    before = state.recording or _OFF
    after = before | {"enabled": False} if settings is None else {"enabled": True, **vars(settings)}
    if after != before:
        writer.set_state(name, state._replace(recording=after))
        writer.log(name, options.author, "recording", **after)
    return {"model": name, **after}


def unrecorded(served: Served, caller: Caller) -> Served:
    """The same model, for a request whose decisions are not to be recorded."""
    if not caller.is_admin:
        raise ForbiddenError("Only an admin key may keep decisions out of the record.")
    return served._replace(state=served.state._replace(recording=None))


class Recording:
    """Opens the record when a model first needs it, and keeps it tidy in the background."""

    def __init__(self, catalog: Catalog):
        self.records: Records | None = None
        self._catalog = catalog
        self._opening, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="decisor-records", daemon=True)
        self._thread.start()

    def open(self) -> "Records":
        """The first call is slow, since it imports pyarrow."""
        with self._opening:
            if self.records is None:
                from decisor.operations.records.worker import Records

                self.records = Records(self._catalog)
        return self.records

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        if self.records is not None:
            self.records.recorder.close()

    def _run(self) -> None:
        passes = 0
        while not self._closed.wait(_TIDY_SECONDS):
            passes += 1
            if passes % _PASSES_PER_SWEEP == 0:
                known = dict(self._catalog.live_versions.models)
                if recorded := [name for name, model in known.items() if model.state.recording]:
                    self.open().untidy.update(recorded)
            while self.records and self.records.untidy and not self._closed.is_set():
                if not self._tidy(self.records):
                    break

    def _tidy(self, records: "Records") -> bool:
        """One pass. Returns whether some model has work left that should not wait."""
        is_behind = False
        for name in list(records.untidy):
            records.untidy.discard(name)
            try:
                if not self._closed.is_set() and records.tidy(name):
                    records.untidy.add(name)
                    is_behind = True
            except DecisorError:  # the database is away, or the model is gone; the sweep returns
                pass
            except Exception:  # if this thread died, nothing would expire
                logger.exception("Cannot tidy the recorded decisions of %s.", name)
        return is_behind
