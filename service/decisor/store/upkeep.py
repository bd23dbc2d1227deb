"""The work between writes: checkpoints, erasing deleted data, and making room on a full disk."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from decisor.limits import MIB
from decisor.store.backend import Backend

_REST_SECONDS = 0.1  # between rounds, since a checkpoint for each commit would be too many
_DELAY_SECONDS = 5  # before a postponed erasure, so that one serves a series of deletions
# Compacting blocks writes, so it is bounded by the size of the stored models.
_COMPACT_AT_ONCE_BYTES = 32 * MIB
_COMPACT_LATER_BYTES = 1024 * MIB


class Upkeep:
    def __init__(self, backend: Backend, engine: Engine, write_lock: threading.Lock):
        self._backend, self._engine, self._write_lock = backend, engine, write_lock
        self._compact_at: float | None = None
        self._must_erase_log = True  # the last process may have died just after a deletion
        self._lock = threading.Lock()  # SQLite runs one checkpoint at a time
        self._due, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="decisor-upkeep", daemon=True)
        self._thread.start()

    def schedule(self) -> None:
        """Call this once the database is open, and after each write. It does not wait."""
        self._due.set()

    def erase_deleted(self, at_once: bool) -> bool:
        """Erase now what can be erased quickly, and the rest a few seconds later.

        `at_once` does it all now, although writes wait. False means that something is left.
        """
        most = _COMPACT_LATER_BYTES if at_once else _COMPACT_AT_ONCE_BYTES
        is_compacted = False
        with self._between_writes():
            self._compact_at = monotonic() + _DELAY_SECONDS
            if is_compacted := self._backend.compact(self._engine, most):
                self._compact_at = None
        return self.erase_log() and is_compacted

    def erase_log(self) -> bool:
        """Erase what was deleted from the log alone. False if that has to wait for a reader."""
        is_erased = False
        with self._between_writes():
            self._must_erase_log = True  # in case it fails
            is_erased = self._backend.erase_log(self._engine)
            self._must_erase_log = not is_erased
        self.schedule()
        return is_erased

    def reclaim_space(self) -> None:
        with self._between_writes():
            self._backend.reclaim_space(self._engine)

    def close(self) -> None:
        """A postponed erasure is done first, since the next process would not know of it."""
        self._closed.set()
        self._due.set()
        self._thread.join()
        if self._compact_at is not None:
            self.erase_deleted(at_once=True)
            self._compact_at = None

    def _run(self) -> None:
        next_try = 0.0  # to erase the log, which holds writes up for as long as a reader stays
        self._due.wait()
        while not self._closed.is_set():
            self._due.clear()
            with self._between_writes():
                if self._compact_at is not None and monotonic() >= self._compact_at:
                    self._compact_at, self._must_erase_log, next_try = None, True, 0.0
                    self._backend.compact(self._engine, _COMPACT_LATER_BYTES)
                if self._must_erase_log and monotonic() >= next_try:
                    self._must_erase_log = not self._backend.erase_log(self._engine)
                    next_try = monotonic() + _DELAY_SECONDS
                self._backend.checkpoint(self._engine)
                self._backend.keep_reserve(self._engine)
            is_closed = self._closed.wait(_REST_SECONDS)
            if not (is_closed or self._must_erase_log or self._compact_at is not None):
                self._due.wait()

    @contextmanager
    def _between_writes(self) -> Iterator[None]:
        """Hold writes up, which a log needs in order to start again from its beginning.

        Most of the log is copied beforehand, so that they wait only briefly. A failure here fails
        no request. If it lasts, the next write reports it.
        """
        with self._lock:
            with suppress(SQLAlchemyError, OSError):
                self._backend.checkpoint(self._engine)
            with self._write_lock, suppress(SQLAlchemyError, OSError):
                yield
