"""Each model's aliases and trial, and the named keys, kept current with no query for a request.

Each process caches them, and trusts that cache for one lease from the moment its last
check *began*. A writer waits one lease after its commit before it answers. So a request sent after
that answer finds a cache that has either seen the write or expired. Only durations are compared,
so the machines' clocks need not agree.

The cache is checked again before a model is reported absent, so a name's first write need not wait.

While requests arrive, a thread renews the lease before it runs out. A failed check renews it too:
loaded models keep serving, and nobody can write to a database that is down.
"""

import logging
import threading
from collections.abc import Callable
from time import monotonic, sleep

from decisor.errors import DecisorError
from decisor.operations.keys import Caller
from decisor.store import Changes, ModelState, Store, VersionKey

logger = logging.getLogger(__name__)

LEASE = 0.05  # seconds; the same in every process, so it is not a setting
_RENEWAL_SECONDS = 0.02
_ACTIVE_SECONDS = 0.5  # renewals go on for this long after a request
_IDLE_CHECK_SECONDS = 1.0  # between checks when idle, so that an outage finds the cache recent
_HANG_SECONDS = 1.0  # if a check takes longer, the database counts as hanging


class KnownVersions:
    """One model's versions. Every write replaces it, so it never lists a deleted one."""

    def __init__(self, state: ModelState):
        self.state = state
        # By alias and by number. Numbers that no alias names are added as they are asked for.
        self.keys: dict[int | str | None, VersionKey] = {key.version: key for key in state.named()}
        self.keys.update(state.aliases.items())
        if state.live:
            self.keys[None] = state.live


class LiveVersions:
    def __init__(self, store: Store, on_change: Callable[[str, KnownVersions], None]):
        """`on_change` gets the name of each model that was written to, and what it replaces."""
        self.models: dict[str, KnownVersions] = {}
        self.callers: dict[bytes, Caller] | None = None  # by digest; None until first read
        self.reachable = True
        self.hanging = False  # checks are too slow to wait for
        self._store = store
        self._on_change = on_change
        self._tick: int | None = None
        self._check_began = self._last_request = float("-inf")
        self._idle = self._closed = False
        self._wake = threading.Event()
        self._checked = threading.Condition()
        self._thread = threading.Thread(
            target=self._watch, name="decisor-live-versions", daemon=True
        )
        self._thread.start()

    def is_current(self) -> bool:
        now = self._last_request = monotonic()
        if self._idle:
            self._idle = False
            self._wake.set()
        return now < self._check_began + LEASE or self.hanging

    def catch_up(self, name: str | None = None) -> None:
        """Wait until the cache holds every answered write to the keys, and to this model."""
        is_current = self.is_current()
        if name is not None and name not in self.models:
            self.check_now()
        elif not is_current:
            self._await_check(monotonic() - LEASE)

    def check_now(self) -> None:
        self._await_check(monotonic())

    def wait_for_replicas(self, is_new_name: bool = False) -> None:
        """After a commit, wait until every lease that began before it has run out."""
        expiry = monotonic() + (0 if is_new_name else LEASE)
        self.check_now()
        sleep(max(0, expiry - monotonic()))

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._thread.join()

    def _await_check(self, after: float) -> None:
        self._wake.set()
        # Counted in short waits, so that a pause of this process is not blamed on the database.
        with self._checked:
            for _ in range(round(_HANG_SECONDS / LEASE)):
                if self._checked.wait_for(lambda: self._check_began > after or self.hanging, LEASE):
                    return
            self._set_reachable(False)
            self.hanging = True

    def _watch(self) -> None:
        while not self._closed:
            self._wake.clear()
            began = monotonic()
            reachable = self._check()
            with self._checked:
                self._check_began = began
                self._set_reachable(reachable)
                self.hanging = not reachable and monotonic() > began + LEASE
                self._checked.notify_all()
            self._idle = monotonic() > self._last_request + _ACTIVE_SECONDS and not self.hanging
            renewal = max(0, began + _RENEWAL_SECONDS - monotonic())
            self._wake.wait(_IDLE_CHECK_SECONDS if self._idle else renewal)

    def _check(self) -> bool:
        try:
            self._apply(self._store.changes(self._tick))
        except Exception as error:  # if this thread died, the cache would never be current again
            if self.reachable and not isinstance(error, DecisorError):
                logger.exception("Cannot check for new versions.")
            return False
        return True

    def _apply(self, changes: Changes) -> None:
        gone = dict.fromkeys(self.models) if changes.complete else {}
        for name, state in (gone | changes.models).items():
            old = self.models.get(name)
            if state is None:
                self.models.pop(name, None)
            else:
                self.models[name] = KnownVersions(state)
            if old is not None:
                self._on_change(name, old)
        if changes.keys is not None:
            self.callers = {digest: Caller.of(digest, key) for digest, key in changes.keys.items()}
        self._tick = changes.tick

    def _set_reachable(self, reachable: bool) -> None:
        if reachable and not self.reachable:
            logger.info("The database is back.")
        elif self.reachable and not reachable:
            logger.warning("The database is away. Loaded models keep classifying.")
        self.reachable = reachable
