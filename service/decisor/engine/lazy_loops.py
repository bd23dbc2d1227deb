"""Modules of compiled loops that only make something quicker, and so need not be imported."""

import asyncio
import threading
from importlib import import_module
from typing import Any

_LOADING_WORK = 2e9  # a tenth of a second, in the multiply-adds that `Scorer.work` counts


class LazyLoops:
    """Imports a module once the process has spent `_LOADING_WORK` doing without it.

    numba takes a third of a second and about 100 MB, which a few requests would never repay.
    """

    def __init__(self, name: str):
        self.module: Any = None
        self._name = name
        self._work = 0.0
        self._once = threading.Lock()

    def load(self) -> None:
        self.module = import_module(self._name)

    def request(self, work: float) -> Any:
        """The module, or None if it is not there yet. `work` is what doing without it takes."""
        is_due, self._work = self._work >= _LOADING_WORK, self._work + work
        if self.module is None and is_due and self._once.acquire(blocking=False):
            if _may_wait():
                self.load()
            else:
                threading.Thread(target=self.load, name="decisor-compile").start()
        return self.module


def _may_wait() -> bool:
    """A plain script may. An event loop or a worker thread has callers who are waiting."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return threading.current_thread() is threading.main_thread()
    return False
