"""What the requests of one worker share."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from weakref import WeakValueDictionary

from decisor.api.batching import Batcher
from decisor.api.metrics import Metrics
from decisor.errors import UnavailableError
from decisor.operations import Catalog, Served
from decisor.settings import Settings

_POOL_THREADS = 16
_DECODERS = 2


class Service:
    def __init__(self, settings: Settings):
        self.settings = settings
        self.limits = settings.limits
        # `serve` has checked the database. A worker that replaces another must outlive an outage.
        self.catalog = Catalog(
            settings.database, self.limits, settings.cache_bytes, must_connect=False
        )
        self.metrics = Metrics(settings.max_metric_models)
        # Three pools, so that long sums, stuck writes and look-ups cannot starve one another.
        self.work = ThreadPoolExecutor(_POOL_THREADS + settings.max_concurrent_fits, "work")
        self.storage = ThreadPoolExecutor(_POOL_THREADS, "storage")
        self.lookups = ThreadPoolExecutor(_POOL_THREADS, "lookup")
        self.batcher = Batcher(self.work, self.limits)
        # A compressed body's true size is known only afterwards, so few are opened at a time.
        self.decoding = asyncio.Semaphore(_DECODERS)
        self.exporting = asyncio.Semaphore(_DECODERS)  # and so is a stored document's
        self.bytes_in_flight = 0
        self._fits = 0
        self._loading: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    async def load(self, name: str, version: int | None) -> Served:
        """However many callers want one model, it occupies one thread."""
        async with self._loading.setdefault((name, version), asyncio.Lock()):
            if served := self.catalog.peek(name, version):
                return served
            return await asyncio.wrap_future(self.lookups.submit(self.catalog.load, name, version))

    @contextmanager
    def fit_slot(self) -> Iterator[None]:
        if self._fits >= self.settings.max_concurrent_fits:
            raise overloaded("fits", "DECISOR_MAX_CONCURRENT_FITS")
        self._fits += 1
        try:
            yield
        finally:
            self._fits -= 1

    def close(self) -> None:
        for pool in (self.work, self.storage, self.lookups):
            pool.shutdown(cancel_futures=True)
        self.catalog.close()


def overloaded(what: str, setting: str) -> UnavailableError:
    return UnavailableError(
        f"The server is busy with as many {what} as it allows. "
        f"Try again shortly, or raise {setting}.",
        code="overloaded",
    )
