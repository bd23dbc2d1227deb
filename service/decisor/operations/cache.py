"""Compiled models, bounded by bytes. A model is built once, however many threads want it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import count

from decisor.classifier import Classifier
from decisor.store import Head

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
        self._entries: dict[Head, _Entry] = {}
        self._building: dict[Head, Future[Classifier]] = {}
        self._uses = count()
        self._lock = threading.Lock()

    def peek(self, head: Head) -> Classifier | None:
        """Takes no lock, as the event loop calls it."""
        entry = self._entries.get(head)
        if entry is None:
            return None
        entry.used = next(self._uses)
        return entry.classifier

    def get(self, head: Head, build: Callable[[Head], Classifier]) -> Classifier:
        mine: Future[Classifier] = Future()
        with self._lock:
            if (classifier := self.peek(head)) is not None:
                return classifier
            flight = self._building.setdefault(head, mine)
        if flight is not mine:
            return flight.result()
        try:
            classifier = build(head)
            self.put(head, classifier)
            mine.set_result(classifier)
            return classifier
        except BaseException as error:
            mine.set_exception(error)
            raise
        finally:
            with self._lock:
                del self._building[head]

    def put(self, head: Head, classifier: Classifier) -> None:
        """The newest entry always stays, so a model larger than the cache still loads once."""
        entry = _Entry(classifier, classifier.nbytes + ENTRY_BYTES, next(self._uses))
        with self._lock:
            self._remove(head)
            while self._entries and self.nbytes + entry.nbytes > self._capacity:
                self._remove(min(self._entries, key=lambda other: self._entries[other].used))
            self._entries[head] = entry
            self.nbytes += entry.nbytes

    def discard(self, head: Head) -> None:
        with self._lock:
            self._remove(head)

    def __contains__(self, head: Head) -> bool:
        return head in self._entries or head in self._building

    def _remove(self, head: Head) -> None:
        if entry := self._entries.pop(head, None):
            self.nbytes -= entry.nbytes
