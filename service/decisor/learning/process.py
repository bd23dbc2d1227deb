"""Fitting in a subprocess, so that its time and memory can be measured and limited.

The first job starts a process. It is kept for a while, so that the next job does not wait for
imports, and it exits when it has been idle or its parent is gone.
"""

import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from decisor.engine.parallel import check_stop, threads
from decisor.errors import DecisorError, LimitError, UnavailableError
from decisor.learning.progress import announce, listening
from decisor.limits import MIB, Limits

T = TypeVar("T")

_IDLE_SECONDS = 300
_POLL_SECONDS = 0.01
_REUSE_SHARE = 0.25  # of the memory limit: a process that still holds more is not reused
_MAIN = "import sys; sys.path[:] = sys.argv[2:]; from {} import serve; serve(int(sys.argv[1]))"


class _Worker:
    """Both ends are this package's own code, so pickle is safe here."""

    def __init__(self) -> None:
        import psutil

        self.channel, child_end = socket.socketpair()
        for end in (self.channel, child_end):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MIB)
        # The worker needs no API key or database password, so it gets none.
        env = {name: value for name, value in os.environ.items() if not name.startswith("DECISOR_")}
        env["DECISOR_ENCODERS"] = os.environ.get("DECISOR_ENCODERS", "")
        with child_end:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _MAIN.format(__name__), str(child_end.fileno()), *sys.path],
                stdin=subprocess.PIPE,
                pass_fds=[child_end.fileno()],
                env=env | {"DECISOR_THREADS": str(threads())},
                start_new_session=True,  # Ctrl-C is for the server, which lets fits finish
            )
        self._usage = psutil.Process(self.process.pid)
        self.idle_timer: threading.Timer | None = None

    def memory(self) -> int:
        return self._usage.memory_info().rss

    def run(self, job: object, limits: Limits, stop: threading.Event | None) -> tuple[Any, Any]:
        deadline = time.monotonic() + limits.fit_seconds
        _send(self.channel, job)
        waiting = select.poll()
        waiting.register(self.channel, select.POLLIN)
        while True:
            check_stop(stop)
            if self.memory() > limits.fit_bytes:
                raise _out_of_memory(limits)
            if waiting.poll(1000 * _POLL_SECONDS):
                message: str | tuple[Any, Any] = _receive(self.channel)
                if not isinstance(message, str):
                    return message
                announce(message)
                self.channel.sendall(b".")
            if time.monotonic() > deadline:
                raise LimitError(
                    f"The fit took more than the limit of {limits.fit_seconds:,} s, and nothing "
                    "was stored. Try folds=0, a quicker method or fewer rows, or raise "
                    "DECISOR_MAX_FIT_SECONDS."
                )

    def end(self) -> None:
        with self.process, self.channel:
            self.process.kill()


class Workers:
    """Thread-safe. Each job has a process to itself, and at most one idle process is kept."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: _Worker | None = None

    def run(
        self,
        work: Callable[..., T],
        *args: Any,
        limits: Limits,
        stop: threading.Event | None = None,
    ) -> T:
        """`work(*args)`, killed at the limits of time and memory, or once `stop` is set."""
        worker = self._swap(None)
        if worker and worker.process.poll() is not None:
            worker.end()
            worker = None
        worker = worker or _Worker()
        try:
            answer, error = worker.run((work, args), limits, stop)
        except (EOFError, OSError, pickle.UnpicklingError):
            worker.end()
            raise UnavailableError(
                "The fit's process was killed, most likely because the machine ran out of memory. "
                "Nothing was stored. Try again, with fewer rows or columns if it recurs.",
                code="fit_interrupted",
            ) from None
        except BaseException:
            worker.end()
            raise
        if worker.memory() > _REUSE_SHARE * limits.fit_bytes:
            worker.end()
        elif spare := self._swap(worker):
            spare.end()
        if error is not None:
            raise _out_of_memory(limits) if isinstance(error, MemoryError) else error
        result: T = answer
        return result

    def close(self) -> None:
        """End the idle process. A later job starts another."""
        if worker := self._swap(None):
            worker.end()

    def _swap(self, worker: _Worker | None) -> _Worker | None:
        with self._lock:
            before, self._idle = self._idle, worker
            if before and before.idle_timer:
                before.idle_timer.cancel()
            if worker:
                worker.idle_timer = threading.Timer(_IDLE_SECONDS, self.close)
                worker.idle_timer.daemon = True
                worker.idle_timer.start()
            return before


def serve(descriptor: int) -> None:
    """The worker's main loop: run each job that arrives, and send back its result."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor may signal every process
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    def tell_parent(step: str) -> None:
        _send(channel, step)
        channel.recv(1)  # `_receive` reads ahead, so the next message must wait for this reply

    with socket.socket(fileno=descriptor) as channel, listening(tell_parent):
        try:
            while True:
                _send(channel, _attempt(*_receive(channel)))
        except (EOFError, OSError, pickle.UnpicklingError):
            return


def _attempt(work: Callable[..., Any], args: tuple[Any, ...]) -> tuple[Any, Exception | None]:
    try:
        return work(*args), None
    except (DecisorError, MemoryError) as error:
        return None, error
    except Exception:
        return None, RuntimeError(f"The fit failed in its process:\n{traceback.format_exc()}")


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end closes, however it died
    os._exit(0)


def _send(channel: socket.socket, message: object) -> None:
    """Arrays go straight from the memory of one process to that of the other."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(message, protocol=5, buffer_callback=arrays.append)
    channel.sendall(pickle.dumps((rest, [array.raw().nbytes for array in arrays])))
    for array in arrays:
        channel.sendall(array.raw())


def _receive(channel: socket.socket) -> Any:
    with channel.makefile("rb") as stream:
        rest, sizes = pickle.load(stream)
        arrays = [np.empty(size, np.uint8) for size in sizes]
        if sum(stream.readinto(array.data) for array in arrays) < sum(sizes):
            raise EOFError
    return pickle.loads(rest, buffers=arrays)


def _out_of_memory(limits: Limits) -> LimitError:
    return LimitError(
        f"The fit needed more than the limit of {limits.fit_bytes:,} bytes of memory, and nothing "
        "was stored. Try fewer rows, columns or basis terms, or raise DECISOR_MAX_FIT_BYTES."
    )
