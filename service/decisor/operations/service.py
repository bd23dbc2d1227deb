"""What the requests of one worker share."""

import asyncio
from typing import Literal
from weakref import WeakValueDictionary

from decisor.errors import UnavailableError
from decisor.limits import RequestContext
from decisor.operations.catalog import Catalog
from decisor.operations.keys import Caller
from decisor.operations.loader import Served
from decisor.operations.metrics import Metrics
from decisor.operations.names import Which
from decisor.operations.records.keeper import RecordKeeper
from decisor.operations.scheduler import Scheduler
from decisor.operations.trials import Comparer
from decisor.settings import Settings
from decisor.store import database_unavailable


class Service:
    def __init__(self, settings: Settings):
        self.settings = settings
        self.limits = settings.limits
        # `serve` has checked the database. A worker that restarts during an outage must still run.
        self.catalog = Catalog(
            settings.database, self.limits, settings.cache_bytes, must_connect=False
        )
        self.metrics = Metrics(settings.max_metric_models, self.catalog.live_versions.models)
        self.scheduler = Scheduler(settings)
        # For work that is too short to stop, indexed by whether the caller sees training data.
        self.contexts = [RequestContext(self.limits, None, sees) for sees in (False, True)]
        self.comparer = Comparer(self.catalog)
        self.recording = RecordKeeper(self.catalog)
        self.bytes_in_flight = 0
        self._loading: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    async def load(self, name: str, version: Which) -> Served:
        """Load a model. All the callers that want it wait on one thread."""
        async with self._loading.setdefault((name, version), asyncio.Lock()):
            if served := self.catalog.peek(name, version):
                return served
            loading = self.scheduler.lookups.submit(self.catalog.load, name, version)
            return await asyncio.wrap_future(loading)

    async def callers(self) -> dict[bytes, Caller]:
        """The named keys, by digest. While requests keep coming, this never waits."""
        known = self.catalog.live_versions
        if not known.is_current():
            async with self._loading.setdefault("keys", asyncio.Lock()):
                if not known.is_current():
                    await asyncio.wrap_future(self.scheduler.lookups.submit(known.catch_up))
        if known.callers is None:
            raise database_unavailable()
        return known.callers

    async def readiness(self) -> Literal["ok", "degraded"]:
        if await asyncio.wrap_future(self.scheduler.lookups.submit(self.catalog.ready)):
            return "ok"
        if self.catalog.cached_bytes:
            return "degraded"
        raise UnavailableError(
            "The database cannot be reached, and no model is loaded.", code="database_unavailable"
        )

    async def metrics_text(self, caller: Caller) -> bytes:
        lookups = self.scheduler.lookups
        await asyncio.wrap_future(lookups.submit(self.catalog.ready))  # learns of other replicas
        self.metrics.count_waiting()
        self.metrics.drop_stale_series()
        return await asyncio.wrap_future(lookups.submit(self.metrics.exposition, caller))

    def close(self) -> None:
        self.scheduler.close()
        self.comparer.close()
        self.recording.close()
        self.catalog.close()
