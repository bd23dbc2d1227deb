"""Which version of each model is live, kept current without a query for each request.

A process trusts its view for one lease from the moment its last check *began*, and a writer waits
one lease after its commit before it answers. So a request sent after that answer meets either a
view that has seen the write or one that has expired. Only durations are compared, never clocks.

A view is never trusted to say that a model is absent, so a name's first write has no need to wait.

While requests come, a thread renews the lease before it runs out. A check that fails renews it
too: loaded models go on serving, and nobody can write to a database that is down.
"""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from decisor.errors import DecisorError
from decisor.store import Changes, Head, Store

logger = logging.getLogger(__name__)

LEASE = 0.05  # seconds; the same in every process, so it is not a setting
_RENEWAL = 0.02
_LINGER = 0.5  # renewals go on for this long after a request
_HEARTBEAT = 1.0  # between checks when idle, so that an outage finds the view recent
_PATIENCE = 1.0  # a request waits this long for a check before the database counts as hanging


@dataclass(eq=False, slots=True)
class Model:
    """Replaced at every write to the model, and so `older` never outlives a prune."""

    live: Head
    older: dict[int, Head] = field(default_factory=dict)  # those that have been asked for


class View:
    def __init__(self, store: Store, on_change: Callable[[Model, Head | None], None]):
        """`on_change` gets each model that is replaced, and its new live version."""
        self.models: dict[str, Model] = {}
        self.reachable = True
        self.hanging = False  # checks are too slow to wait for
        self._store = store
        self._on_change = on_change
        self._tick: int | None = None
        self._began = self._wanted = float("-inf")
        self._idle = self._closed = False
        self._wake = threading.Event()
        self._checked = threading.Condition()
        self._thread = threading.Thread(target=self._watch, name="decisor-view", daemon=True)
        self._thread.start()

    def is_current(self) -> bool:
        now = self._wanted = monotonic()
        if self._idle:
            self._idle = False
            self._wake.set()
        return now < self._began + LEASE or self.hanging

    def catch_up(self, name: str) -> None:
        """Wait until the view holds every write to this model that has been answered by now."""
        is_current = self.is_current()
        if name not in self.models:
            self.check_now()
        elif not is_current:
            self._await_check(monotonic() - LEASE)

    def check_now(self) -> None:
        self._await_check(monotonic())

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._thread.join()

    def _await_check(self, after: float) -> None:
        self._wake.set()
        # Counted in short waits, so that a pause of this process is not blamed on the database.
        with self._checked:
            for _ in range(round(_PATIENCE / LEASE)):
                if self._checked.wait_for(lambda: self._began > after or self.hanging, LEASE):
                    return
            self._set_reachable(False)
            self.hanging = True

    def _watch(self) -> None:
        while not self._closed:
            self._wake.clear()
            began = monotonic()
            reachable = self._check()
            with self._checked:
                self._began = began
                self._set_reachable(reachable)
                self.hanging = not reachable and monotonic() > began + LEASE
                self._checked.notify_all()
            self._idle = monotonic() > self._wanted + _LINGER and not self.hanging
            self._wake.wait(_HEARTBEAT if self._idle else max(0, began + _RENEWAL - monotonic()))

    def _check(self) -> bool:
        try:
            self._apply(self._store.changes(self._tick))
        except Exception as error:  # if this thread died, the view would never be current again
            if self.reachable and not isinstance(error, DecisorError):
                logger.exception("Cannot check for new versions.")
            return False
        return True

    def _apply(self, changes: Changes) -> None:
        gone = dict.fromkeys(self.models) if changes.complete else {}
        for name, live in (gone | changes.live).items():
            old = self.models.get(name)
            if live is None:
                self.models.pop(name, None)
            else:
                self.models[name] = Model(live)
            if old is not None:
                self._on_change(old, live)
        self._tick = changes.tick

    def _set_reachable(self, reachable: bool) -> None:
        if reachable and not self.reachable:
            logger.info("The database is back.")
        elif self.reachable and not reachable:
            logger.warning("The database is away. Loaded models keep classifying.")
        self.reachable = reachable
