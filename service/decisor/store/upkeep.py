"""The work between writes: checkpoints, erasing deleted data, and making room on a full disk."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from decisor.limits import MIB
from decisor.store.backend import Backend

_IDLE_SECONDS = 5  # without a write, before a postponed erasure is done
# Compacting blocks writes, so it is bounded by the size of the data.
_COMPACT_AT_ONCE_BYTES = 32 * MIB
_COMPACT_WHEN_IDLE_BYTES = 1024 * MIB


class Upkeep:
    def __init__(self, backend: Backend, engine: Engine, write_lock: threading.Lock):
        self._backend, self._engine, self._write_lock = backend, engine, write_lock
        self._must_compact = self._closed = False
        self._must_erase_log = True  # the last process may have died just after a deletion
        self._due = threading.Event()
        self._thread = threading.Thread(target=self._run, name="decisor-upkeep", daemon=True)
        self._thread.start()

    def schedule(self) -> None:
        """Call this once the database is open, and after each write. It does not wait."""
        self._due.set()

    def erase_deleted(self, at_once: bool) -> bool:
        """Erase now what can be erased quickly, and the rest when the database is idle.

        `at_once` does it all now, although writes wait. False means that something is left.
        """
        most = _COMPACT_WHEN_IDLE_BYTES if at_once else _COMPACT_AT_ONCE_BYTES
        with self._between_writes():
            self._must_compact = self._must_erase_log = True  # in case a step fails
            self._must_compact = not self._backend.compact(self._engine, most)
            self._must_erase_log = not self._backend.erase_log(self._engine)
        is_erased = not (self._must_compact or self._must_erase_log)
        self.schedule()
        return is_erased

    def erase_log(self) -> bool:
        """Erase what was deleted from the log alone. False if that has to wait for a reader."""
        with self._between_writes():
            self._must_erase_log = True  # in case it fails
            self._must_erase_log = not self._backend.erase_log(self._engine)
        is_erased = not self._must_erase_log
        self.schedule()
        return is_erased

    def reclaim_space(self) -> None:
        with self._between_writes():
            self._backend.reclaim_space(self._engine)

    def close(self) -> None:
        self._closed = True
        self._due.set()
        self._thread.join()

    def _run(self) -> None:
        is_pending = False
        while True:
            is_idle = not self._due.wait(_IDLE_SECONDS if is_pending else None)
            self._due.clear()
            if self._closed:
                return
            with self._between_writes():
                if is_idle and self._must_compact:
                    self._must_compact, self._must_erase_log = False, True
                    self._backend.compact(self._engine, _COMPACT_WHEN_IDLE_BYTES)
                if self._must_erase_log:
                    self._must_erase_log = not self._backend.erase_log(self._engine)
                self._backend.maintain(self._engine)
            is_pending = self._must_compact or self._must_erase_log

    @contextmanager
    def _between_writes(self) -> Iterator[None]:
        """Without the lock, a steady stream of writes would keep the log growing.

        A failure here fails no request. If it lasts, the next write reports it.
        """
        with self._write_lock, suppress(SQLAlchemyError, OSError):
            yield
