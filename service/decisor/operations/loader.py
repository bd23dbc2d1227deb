"""Loading compiled models by name, through the caches of live versions and of compiled models."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import cast

from decisor.classifier import Classifier
from decisor.errors import DecisorError
from decisor.operations.cache import Cache
from decisor.operations.live_versions import KnownVersions, LiveVersions
from decisor.operations.names import Which, find, no_model, resolve
from decisor.store import ModelState, Reader, Store, Trial, VersionKey, database_unavailable, unpack


@dataclass(slots=True)
class Served:
    name: str
    version: int
    classifier: Classifier
    state: ModelState  # the model's, at the moment when this version was chosen
    trial: Trial | None = None  # set if the trial's other version is to score this request too


class VersionGoneError(Exception):
    """The version was pruned or deleted between being named and being read."""


class Loader:
    def __init__(self, store: Store, cache_bytes: int):
        self.store = store
        self._preloader = ThreadPoolExecutor(1, "decisor-preload")
        self.cache = Cache(cache_bytes)
        self.live_versions = LiveVersions(store, self._on_write)

    def close(self) -> None:
        self.live_versions.close()
        self._preloader.shutdown(cancel_futures=True)
        self.store.close()

    def ready(self) -> bool:
        """Whether the database answers."""
        self.live_versions.check_now()
        return self.live_versions.reachable

    def has(self, name: str) -> bool:
        """Whether the model existed at the last check. It never blocks."""
        return name in self.live_versions.models

    @property
    def cached_bytes(self) -> int:
        return self.cache.nbytes

    def peek(self, name: str, version: Which = None) -> Served | None:
        """The model if it is cached and current, or else None. It never blocks."""
        model = self.live_versions.models.get(name) if self.live_versions.is_current() else None
        if model is None or (key := model.keys.get(version)) is None:
            return None
        classifier = self.cache.peek(key)
        return None if classifier is None else Served(name, key.version, classifier, model.state)

    def load(self, name: str, version: Which = None) -> Served:
        self.live_versions.catch_up(name)
        while True:
            model = self.live_versions.models.get(name)
            if model is None:
                raise no_model(name) if self.live_versions.reachable else database_unavailable()
            key = model.keys.get(version)
            if key is None and isinstance(version, int):
                with self.reading() as reader:
                    key = model.keys[version] = find(reader, name, version).key
            elif key is None:
                key = resolve(model.state, name, cast(str | None, version))
            try:
                return Served(name, key.version, self.compiled(key), model.state)
            except VersionGoneError:
                if not self.ready():
                    raise database_unavailable() from None

    def compiled(self, key: VersionKey) -> Classifier:
        classifier = self.cache.get(key, self._compile)
        self._drop_if_superseded(key)
        return classifier

    def _compile(self, key: VersionKey) -> Classifier:
        with self.reading() as reader:
            packed = reader.content(key)
        if packed is None:
            raise VersionGoneError
        document = unpack(packed)
        del packed  # as large as the model
        classifier = Classifier(document)
        classifier.prepare()
        return classifier

    def reading(self) -> AbstractContextManager[Reader]:
        self.require_database()
        return self.store.reading()

    def require_database(self) -> None:
        """Refuse at once, rather than hold a thread until the connection times out."""
        if self.live_versions.hanging:
            raise database_unavailable()

    def _drop_if_superseded(self, key: VersionKey) -> None:
        """Drop a version that was superseded while it was being cached; `_on_write` misses it."""
        model = self.live_versions.models.get(key.name)
        if model is None or model.keys.get(key.version) != key:
            self.cache.discard(key)

    def _on_write(self, name: str, old: KnownVersions) -> None:
        """Free what a write superseded, and load what is now served, in case the database fails."""
        was_loaded = old.state.live in self.cache
        for key in list(old.keys.values()):
            self._drop_if_superseded(key)
        if was_loaded and (model := self.live_versions.models.get(name)):
            self._preloader.submit(self._preload, name, None)
            if model.state.trial:
                self._preloader.submit(self._preload, name, model.state.trial.candidate.version)

    def _preload(self, name: str, version: Which) -> None:
        with suppress(DecisorError):  # a request for the model will report it
            self.load(name, version)
