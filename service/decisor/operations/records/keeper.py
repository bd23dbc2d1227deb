"""Loads the record's code when a model first needs it, and runs its tidying in the background."""

import logging
import threading
from typing import TYPE_CHECKING

from decisor.errors import DecisorError
from decisor.operations.catalog import Catalog

if TYPE_CHECKING:
    from decisor.operations.records.worker import Records

logger = logging.getLogger(__name__)

_TIDY_SECONDS = 0.5  # between passes over the models that this worker has recorded for
_PASSES_PER_SWEEP = 10  # and then one over every model, for expiry


class RecordKeeper:
    def __init__(self, catalog: Catalog):
        self.records: Records | None = None
        self._catalog = catalog
        self._opening, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="decisor-records", daemon=True)
        self._thread.start()

    def open(self) -> "Records":
        """The first call is slow, since it imports pyarrow and numba."""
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
            except DecisorError:  # the model is gone, or the next sweep will try again
                pass
            except Exception:  # if this thread died, nothing would expire
                logger.exception("Cannot tidy the recorded decisions of %s.", name)
        return is_behind
