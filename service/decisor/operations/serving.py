"""From a name to a compiled model."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from decisor.classifier import Classifier
from decisor.errors import DecisorError
from decisor.operations.cache import Cache
from decisor.operations.live_versions import Model, View
from decisor.operations.names import find, no_model
from decisor.store import Head, Store, unpack
from decisor.store.store import away


class Served(NamedTuple):
    name: str
    version: int
    classifier: Classifier


class GoneError(Exception):
    """The version was pruned or deleted between being named and being read."""


class Serving:
    def __init__(self, store: Store, cache_bytes: int):
        self._store = store
        self._preloader = ThreadPoolExecutor(1, "decisor-preload")
        self.cache = Cache(cache_bytes)
        self.view = View(store, self._replace)

    def close(self) -> None:
        self.view.close()
        self._preloader.shutdown(cancel_futures=True)

    def peek(self, name: str, version: int | None = None) -> Served | None:
        if not self.view.is_current() or (model := self.view.models.get(name)) is None:
            return None
        if (head := _known(model, version)) is None:
            return None
        classifier = self.cache.peek(head)
        return None if classifier is None else Served(name, head.version, classifier)

    def load(self, name: str, version: int | None = None) -> Served:
        self.view.catch_up(name)
        while True:
            model = self.view.models.get(name)
            if model is None:
                raise no_model(name) if self.view.reachable else away()
            head = _known(model, version)
            if head is None:
                self.need_database()
                with self._store.reading() as reader:
                    head = find(reader, name, version).head
                model.older[head.version] = head
            try:
                return Served(name, head.version, self.compiled(head))
            except GoneError:
                self.view.check_now()
                if not self.view.reachable:
                    raise away() from None

    def compiled(self, head: Head) -> Classifier:
        classifier = self.cache.get(head, self._compile)
        self.drop_if_superseded(head)
        return classifier

    def _compile(self, head: Head) -> Classifier:
        self.need_database()
        with self._store.reading() as reader:
            packed = reader.content(head)
        if packed is None:
            raise GoneError
        document = unpack(packed)
        del packed  # as large as the model
        classifier = Classifier(document)
        classifier.prepare()
        return classifier

    def need_database(self) -> None:
        """Refuse at once, rather than hold a thread until the connection times out."""
        if self.view.hanging:
            raise away()

    def drop_if_superseded(self, head: Head) -> None:
        """For a version that was cached while writes went by, which `_replace` may have missed."""
        model = self.view.models.get(head.name)
        if model is None or _known(model, head.version) != head:
            self.cache.discard(head)

    def _replace(self, old: Model, live: Head | None) -> None:
        """Free what a write superseded. Load its successor now, while the database is there."""
        was_loaded = old.live in self.cache
        for head in (old.live, *list(old.older.values())):
            if head != live:
                self.cache.discard(head)
        if was_loaded and live is not None and live not in self.cache:
            self._preloader.submit(self._preload, live.name)

    def _preload(self, name: str) -> None:
        with suppress(DecisorError):  # a request for the model will report it
            self.load(name)


def _known(model: Model, version: int | None) -> Head | None:
    if version is None or version == model.live.version:
        return model.live
    return model.older.get(version)
