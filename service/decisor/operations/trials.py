"""Running a trial: which version answers a request, and scoring it again with the other one.

A request only leaves its rows in a queue. One thread scores the queue in batches, rests for longer
than it worked, and adds its counts to those in the database. What does not fit in the queue is
counted as skipped.
"""

import logging
import random
import threading
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from hashlib import blake2b
from time import monotonic, sleep
from typing import NamedTuple

import numpy as np

from decisor.classifier import Classifier
from decisor.classify_options import Options
from decisor.engine.result import Result
from decisor.errors import DecisorError, LimitError
from decisor.features.samples import Samples
from decisor.limits import MIB, RequestContext
from decisor.operations.catalog import Catalog
from decisor.operations.loader import Served
from decisor.store import Trial
from decisor.table import Indices, Table

logger = logging.getLogger(__name__)

_MAX_QUEUED_REQUESTS = 4096
_MAX_QUEUED_BYTES = 32 * MIB  # a larger request is taken if the queue is empty
_MIN_REST_SECONDS = 0.05
_REST_PER_WORK = 3  # so comparing takes at most a quarter of the time
_SAVE_SECONDS = 0.5
_SETTLE_SECONDS = 2  # the most that a reader of the counts waits for this worker's queue


def goes_to_candidate(trial: Trial, subject: str | int | None) -> bool:
    """A subject's draw is the same everywhere, and stays with the candidate as the share grows."""
    if subject is None:
        return random.random() < trial.share
    name, version, _ = trial.candidate
    text = f"{name}/{version}/{subject}".encode(errors="replace")
    return int.from_bytes(blake2b(text, digest_size=8).digest()) < trial.share * 2**64


def continue_trial(served: Served) -> Served:
    """For a later part of a batch, which names the version that answered the first part."""
    live, trial = served.state.live, served.state.trial
    if live and trial and served.version in (live.version, trial.candidate.version):
        return replace(served, trial=trial)
    return served


def reads_alike(table: Table, options: Options, answering: Classifier, other: Classifier) -> bool:
    """Whether a request means the same to both versions.

    Rows without names go by the order of the features, and a loss or priors without names by the
    order of the classes.
    """
    is_by_name = all(isinstance(each, dict | None) for each in (options.loss, options.priors))
    if not is_by_name and answering.classes != other.classes:
        return False
    if answering.features == other.features:
        return True
    if table.names is None:
        return False
    try:
        first, second = (
            dict(zip(each.features, table.match(each.features, each.classes), strict=True))
            for each in (answering, other)
        )
    except DecisorError:
        return False
    return all(first[feature] == second[feature] for feature in first.keys() & second.keys())


class _Answered(NamedTuple):
    served: Served
    table: Table
    options: Options
    indices: Indices  # each row's class, or -1


class Comparer:
    def __init__(self, catalog: Catalog):
        self._catalog = catalog
        self._queue: list[_Answered] = []
        self._bytes = 0
        self._counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._waiting: list[threading.Event] = []  # readers who want the counts saved
        self._lock = threading.Lock()  # guards the four above
        self._wake, self._hurry, self._closed = (threading.Event() for _ in range(3))
        self._thread = threading.Thread(target=self._run, name="decisor-trials", daemon=True)
        self._thread.start()

    def observe(
        self, served: Served, table: Table, options: Options, result: Result, body_bytes: int
    ) -> None:
        """Queue an answered request. It never blocks and never raises."""
        size = max(body_bytes, 8 * table.rows * table.width)
        with self._lock:
            is_full = len(self._queue) >= _MAX_QUEUED_REQUESTS
            if self._queue and (is_full or self._bytes + size > _MAX_QUEUED_BYTES):
                self._counts[_trial_id(served)]["skipped"] += table.rows
            elif table.rows:
                self._queue.append(_Answered(served, table, options, result.indices))
                self._bytes += size
            if not self._wake.is_set():
                self._wake.set()

    def settle(self) -> None:
        """Wait briefly until what this worker has answered is counted in the database."""
        with self._lock:
            self._waiting.append(saved := threading.Event())
            self._wake.set()
            self._hurry.set()
        saved.wait(_SETTLE_SECONDS)

    def close(self) -> None:
        self.settle()
        with self._lock:
            for event in (self._closed, self._wake, self._hurry):
                event.set()
        self._thread.join()

    def _run(self) -> None:
        rest, next_save = _MIN_REST_SECONDS, 0.0
        while not self._closed.is_set():
            self._wake.wait()
            self._hurry.wait(rest)
            with self._lock:
                self._hurry.clear()
                self._wake.clear()
                queue, waiting = self._queue, self._waiting
                self._queue, self._waiting, self._bytes = [], [], 0
            began = monotonic()
            for group in _groups(queue):
                self._count(group)
            del queue
            rest = max(_MIN_REST_SECONDS, _REST_PER_WORK * (monotonic() - began))
            if waiting or monotonic() > next_save:
                self._save()
                next_save = monotonic() + _SAVE_SECONDS
            if self._counts:
                self._wake.set()
            for saved in waiting:
                saved.set()

    def _count(self, group: list[_Answered]) -> None:
        """Score requests that share a version and options. Those that cannot be are `failed`."""
        served, counts = group[0].served, Counter[str]()
        try:
            pairs = self._compare(group)
        except Exception as error:
            if not isinstance(error, DecisorError):
                logger.exception("A trial of %s could not score some rows.", served.name)
            pairs = np.empty((0, 2), int)
        for (live, candidate), rows in zip(
            *np.unique(pairs, axis=0, return_counts=True), strict=True
        ):
            counts[f"{live} {candidate}"] = int(rows)
        counts["failed"] = sum(each.table.rows for each in group) - len(pairs)
        with self._lock:
            self._counts[_trial_id(served)].update(counts)

    def _compare(self, group: list[_Answered]) -> Indices:
        """The live version's class and the candidate's, for each row that both can score."""
        served, options = group[0].served, group[0].options.model_copy(update={"include": ()})
        live, trial = served.state.live, served.trial
        assert live is not None
        assert trial is not None
        was_live = served.version == live.version
        other_key = trial.candidate if was_live else live
        other = self._catalog.load(served.name, other_key.version).classifier
        parts, answers = [], []
        for each in group:
            sleep(0)  # lets the event loop have the interpreter between two requests
            try:
                if reads_alike(each.table, options, served.classifier, other):
                    parts.append(other.read(each.table, options))
                    answers.append(each.indices)
            except DecisorError:
                continue
        if not parts:
            return np.empty((0, 2), int)
        context = RequestContext(self._catalog.limits, self._closed, True)
        pair = np.concatenate(answers), _score(other, parts, options, context)
        return np.column_stack(pair if was_live else pair[::-1])

    def _save(self) -> None:
        """Add the counts to the database's. If it is away, they are kept for the next time."""
        with self._lock:
            unsaved, self._counts = self._counts, defaultdict(Counter)
        if not unsaved:
            return
        try:
            with self._catalog.store.writing() as writer:
                for (name, started_at), counts in unsaved.items():
                    state = writer.state(name)
                    if state and state.trial and state.trial.started_at == started_at:
                        writer.set_trial_counts(name, counts + Counter(writer.trial_counts(name)))
        except DecisorError:
            with self._lock:
                for trial_id, counts in unsaved.items():
                    self._counts[trial_id].update(counts)


def _trial_id(served: Served) -> tuple[str, str]:
    return served.name, served.trial.started_at if served.trial else ""


def _groups(queue: Sequence[_Answered]) -> list[list[_Answered]]:
    groups: dict[Hashable, list[_Answered]] = {}
    for each in queue:
        options = each.options.key or id(each.options)
        groups.setdefault((_trial_id(each.served), each.served.version, options), []).append(each)
    return list(groups.values())


def _score(
    classifier: Classifier, parts: list[Samples], options: Options, context: RequestContext
) -> Indices:
    """Requests that are within the limits one by one may be past them together."""
    try:
        return classifier.run_samples(Samples.join(parts), options, context).indices
    except LimitError:
        return np.concatenate([classifier.run_samples(p, options, context).indices for p in parts])
