"""Modules of compiled loops that only make something quicker, and so need not be imported."""

import asyncio
import logging
import os
import threading
from contextlib import suppress
from importlib import import_module
from typing import Any

logger = logging.getLogger(__name__)

_LOADING_WORK = 2e9  # a tenth of a second, in the multiply-adds that `Scorer.work` counts


# A child that was forked during an import would inherit half of numba, and locks that none of its
# threads will ever release. So a fork waits for the import.
_importing = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_importing.acquire,
        after_in_parent=_importing.release,
        after_in_child=_importing.release,
    )


class LazyLoops:
    """Imports a module once the process has spent `_LOADING_WORK` doing without it.

    numba takes a third of a second and about 100 MB, which a few requests would never repay.
    """

    def __init__(self, name: str):
        self.module: Any = None
        self._name = name
        self._work = 0.0
        self._once = threading.Lock()  # taken by the one call that starts the import

    def load(self) -> None:
        """Import the module now, for a caller that cannot do without it."""
        with _importing:
            self.module = import_module(self._name)

    def request(self, work: float) -> Any:
        """The module, or None if it is not there yet. `work` is what doing without it takes."""
        is_due, self._work = self._work >= _LOADING_WORK, self._work + work
        if self.module is None and is_due and self._once.acquire(blocking=False):
            if _may_wait():
                self._try_to_load()
            else:
                with suppress(RuntimeError):  # Python is shutting down, or has no thread to spare
                    threading.Thread(target=self._try_to_load, name="decisor-compile").start()
        return self.module

    def _try_to_load(self) -> None:
        try:
            self.load()
        except Exception:
            message = "Could not load %s. Answers are the same without it, but slower."
            logger.warning(message, self._name, exc_info=True)


def _may_wait() -> bool:
    """A plain script may. An event loop or a worker thread has callers who are waiting."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return threading.current_thread() is threading.main_thread()
    return False
