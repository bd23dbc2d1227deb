"""Runs blocks of rows on a shared thread pool, and limits BLAS to one thread while it does."""

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from decisor.errors import AbandonedError, InvalidError, excerpt

T = TypeVar("T")

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def available_cores(cgroup: Path = _CGROUP) -> int:
    """The cores that this process may use, by its affinity and its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for files in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such cgroup version, or the quota is "max"
            quota, period = (int(n) for file in files for n in (cgroup / file).read_text().split())
            if quota > 0:
                return min(cores or 1, math.ceil(quota / period))
    return cores or 1


@cache
def _blas() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_blas_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # Newer versions of threadpoolctl ignore every other thread until this one gives up control.
    if release := getattr(library, "clear_controlling_thread", None):
        release()


class _Runtime:
    """The pool, and a context that limits BLAS to one thread until its last user has left."""

    def __init__(self) -> None:
        self.threads = 0
        self.reset()

    def reset(self) -> None:
        self.pool = ThreadPoolExecutor(max(1, self.threads - 1), thread_name_prefix="decisor")
        self.lock = threading.Lock()
        self.users = 0
        self.before: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.before = [(lib, n) for lib in _blas() if (n := lib.get_num_threads()) != 1]
                for library, _ in self.before:
                    _set_blas_threads(library, 1)
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                for library, count in self.before:
                    _set_blas_threads(library, count)


single_blas = _runtime = _Runtime()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_runtime.reset)


def set_threads(count: int | None) -> None:
    """How many threads one batch may use. None means DECISOR_THREADS, or else every core."""
    if not count:
        text = os.environ.get("DECISOR_THREADS") or "0"
        if not text.isdecimal():
            raise InvalidError(f"DECISOR_THREADS is {excerpt(text)}; set it to a whole number.")
        count = int(text) or available_cores()
    _runtime.threads = count
    _runtime.pool = ThreadPoolExecutor(max(1, count - 1), thread_name_prefix="decisor")


def threads() -> int:
    if not _runtime.threads:
        set_threads(None)
    return _runtime.threads


def check_stop(stop: threading.Event | None) -> None:
    if stop is not None and stop.is_set():
        raise AbandonedError("The work was stopped because its caller left.")


def run_blocks(
    task: Callable[[slice], T], rows: int, block_rows: int, stop: threading.Event | None = None
) -> list[T]:
    """Call `task` on each block of rows, with numpy's warnings off. Results are in row order.

    The calling thread runs blocks too. So it never waits for a busy pool, and tasks may nest.
    """
    starts = range(0, rows, block_rows)
    waiting = iter(starts)
    results: dict[int, T] = {}
    failures: dict[int, BaseException] = {}

    @np.errstate(all="ignore")
    def drain() -> None:
        for start in waiting:
            try:
                check_stop(stop)
                results[start] = task(slice(start, min(rows, start + block_rows)))
            except BaseException as error:
                failures[start] = error
            if failures:
                return

    with single_blas:
        helpers = [_runtime.pool.submit(drain) for _ in range(min(threads(), len(starts)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if failures:
        raise failures[min(failures)]
    return [results[start] for start in starts]
