"""Compiled models, bounded by bytes. A model is built once, however many threads want it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from weakref import WeakValueDictionary

from decisor.classifier import Classifier
from decisor.store import VersionKey

ENTRY_BYTES = 16 * 1024  # the Python objects around a model's arrays


@dataclass(slots=True)
class _Entry:
    classifier: Classifier
    nbytes: int
    used: int


class Cache:
    def __init__(self, capacity: int):
        self.nbytes = 0
        self._capacity = capacity
        self._entries: dict[VersionKey, _Entry] = {}
        self._building: WeakValueDictionary[VersionKey, threading.Lock] = WeakValueDictionary()
        self._uses = count()
        self._lock = threading.Lock()

    def peek(self, key: VersionKey) -> Classifier | None:
        """Takes no lock, as the event loop calls it."""
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry.used = next(self._uses)
        return entry.classifier

    def get(self, key: VersionKey, build: Callable[[VersionKey], Classifier]) -> Classifier:
        with self._lock:
            building = self._building.setdefault(key, threading.Lock())
        with building:
            if (classifier := self.peek(key)) is None:
                self.put(key, classifier := build(key))
        return classifier

    def put(self, key: VersionKey, classifier: Classifier) -> None:
        """The newest entry always stays, so a model larger than the cache still loads once."""
        entry = _Entry(classifier, classifier.nbytes + ENTRY_BYTES, next(self._uses))
        with self._lock:
            self._remove(key)
            while self._entries and self.nbytes + entry.nbytes > self._capacity:
                self._remove(min(self._entries, key=lambda other: self._entries[other].used))
            self._entries[key] = entry
            self.nbytes += entry.nbytes

    def discard(self, key: VersionKey) -> None:
        with self._lock:
            self._remove(key)

    def __contains__(self, key: VersionKey | None) -> bool:
        return key in self._entries or key in self._building

    def _remove(self, key: VersionKey) -> None:
        if entry := self._entries.pop(key, None):
            self.nbytes -= entry.nbytes
