"""One request as the operations see it. A transport subclasses `Job`."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from decisor.classify_options import Options
from decisor.errors import AbandonedError, NotFoundError, UnauthorizedError, UnavailableError
from decisor.limits import RequestContext
from decisor.operations.keys import NOBODY
from decisor.operations.loader import Served
from decisor.operations.names import Which
from decisor.operations.scheduler import overloaded
from decisor.operations.service import Service
from decisor.operations.trials import goes_to_candidate, reads_alike
from decisor.store import Author, Reader, Writer
from decisor.table import Table

if TYPE_CHECKING:
    from decisor.operations.records.worker import Records

P = ParamSpec("P")
T = TypeVar("T")

# Smaller requests are limited only by their number, so they are served even under overload.
UNCOUNTED_BYTES = 64 * 1024


class Job:
    """Carries the caller's rights, its share of the memory budget and its cancellation."""

    def __init__(self, service: Service):
        self.service = service
        self.caller = NOBODY
        self.sees_training_data = False
        self.body_bytes = 0
        self.served: Served | None = None  # the model used, for the log and the metrics
        self.rows: int | None = None  # the rows handled, for the log
        self.ids: Sequence[str | int | None] | None = None  # of the rows, if they were recorded
        self._reserved = 0
        self._stop: threading.Event | None = None

    @property
    def actor(self) -> str:
        """The name of the caller's key."""
        return self.caller.name

    @property
    def author(self) -> Author:
        """What an event says of this request."""
        return Author(self.actor)

    @property
    def concurrency(self) -> int:
        """How many requests the worker is serving, with this one."""
        return 1

    @property
    def stop(self) -> threading.Event:
        """Set when the caller leaves, or the job is closed."""
        self._stop = self._stop or threading.Event()
        return self._stop

    def context(self) -> RequestContext:
        """What the engine needs to know of the request, for work that runs in a thread."""
        return RequestContext(self.service.limits, self.stop, self.sees_training_data)

    async def model(self, name: str, version: Which = None) -> Served:
        """The model that answers this request: the live version, unless `version` is given."""
        service = self.service
        if self.caller.models:
            self.caller.check_model(name)
        self.served = service.catalog.peek(name, version) or await service.load(name, version)
        return self.served

    async def enter_trial(
        self, live: Served, table: Table, options: Options, subject: str | int | None
    ) -> Served:
        """The version that answers a request which names none, while the model has a trial."""
        trial = live.state.trial
        assert trial is not None
        if trial.share and goes_to_candidate(trial, subject):
            with suppress(UnavailableError, NotFoundError):  # the live version answers instead
                candidate = await self.model(live.name, trial.candidate.version)
                if reads_alike(table, options, live.classifier, candidate.classifier):
                    return replace(candidate, state=live.state, trial=trial)
            self.served = live
            return replace(live, trial=trial)  # comparing counts it as failed
        return replace(live, trial=trial) if trial.shadow else live

    async def records(self) -> "Records":
        """The record of decisions."""
        recording = self.service.recording
        return recording.records or await self.read(recording.open)

    async def compute(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a computation in a thread."""
        return await self._submit(self.service.scheduler.computations, work, *args, **kwargs)

    async def decode(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `compute`, for opening a body that may grow to many times its size."""
        async with self.service.scheduler.decoding:
            return await self.compute(work, *args, **kwargs)

    async def read(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a database read in a thread."""
        return await self._submit(self.service.scheduler.reads, work, *args, **kwargs)

    async def write(
        self, name: str, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a write to the model called `name` in a thread."""
        self.caller.check_model(name)
        async with self.service.scheduler.write_slot(name):
            # An upload or a fit may have taken minutes since the key was checked.
            if self.caller.digest and self.caller.digest not in await self.service.callers():
                raise UnauthorizedError("The key was revoked while this request ran.")
            return await self._submit(self.service.scheduler.writes, work, *args, **kwargs)

    async def query_database(
        self, work: Callable[Concatenate[Reader, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work(reader, ...)` in a thread, on one moment of the database."""

        def in_thread() -> T:
            with self.service.catalog.reading() as reader:
                return work(reader, *args, **kwargs)

        return await self.read(in_thread)

    async def transact(
        self,
        name: str,
        work: Callable[Concatenate[Writer, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run `work(writer, ...)` as one transaction, which changes the model called `name`."""

        def in_thread() -> T:
            with self.service.catalog.writing() as writer:
                return work(writer, *args, **kwargs)

        return await self.write(name, in_thread)

    def _submit(
        self, pool: Executor, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Work that is still queued when the caller leaves is never started."""
        stop = self.stop

        def unless_abandoned() -> T:
            if stop.is_set():
                raise AbandonedError("The client left.")
            return work(*args, **kwargs)

        return asyncio.get_running_loop().run_in_executor(
            pool, copy_context().run, unless_abandoned
        )

    def reserve(self, size: int, *, may_refuse: bool = True) -> None:
        """Raise this job's share of the bytes in flight to `size`, until the job is closed."""
        if size > self._reserved and size > UNCOUNTED_BYTES:
            if may_refuse:
                self.check_room(size)
            self.service.bytes_in_flight += size - self._reserved
            self._reserved = size

    def check_room(self, size: int) -> None:
        others = self.service.bytes_in_flight - self._reserved
        # A request within its own limits is always served when it is the only large one.
        if others and others + size > self.service.settings.max_bytes_in_flight:
            raise overloaded("bytes", "DECISOR_MAX_BYTES_IN_FLIGHT")

    def close(self) -> None:
        self.service.bytes_in_flight -= self._reserved
        if self._stop is not None:
            self._stop.set()
