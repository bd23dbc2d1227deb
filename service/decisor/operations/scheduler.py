"""Decides where work runs: on the event loop, in a shared batch, in a thread or in a fit process.

Small work runs on the loop, because moving it to a thread would cost more than doing it.
"""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from weakref import WeakValueDictionary

from decisor.classifier import Classifier
from decisor.classify_options import Options
from decisor.engine.result import Result
from decisor.errors import UnavailableError
from decisor.formats import npy
from decisor.formats.reading import format_of
from decisor.operations.batching import Batcher
from decisor.settings import Settings
from decisor.table import Table

# The most that runs on the event loop. Each of these takes a millisecond or two.
LOOP_BYTES = 256 * 1024
_LOOP_CSV_BYTES = 32 * 1024
LOOP_TEXT_BYTES = 32 * 1024
_LOOP_WORK = 4e7  # multiply-adds
_LOOP_ROWS = 2000
_LOOP_ARRAY_ROWS = 20_000  # when no cell has to be converted or looked up
_LOOP_ANSWER_CELLS = 20_000

# The most that joins a shared batch. A larger request gains little, and would delay the others.
_SHARED_ROWS, _SHARED_WORK, _SHARED_BYTES = 16, 1e10, 256 * 1024
SHARED_TEXT_BYTES = 2 * 1024
_CHEAP_ROWS, _CHEAP_WORK = 128, 1e6  # more rows may join if the fixed cost of a call dominates

_POOL_THREADS = 16
_WRITERS_PER_MODEL = 4
_DECODERS = 2


class Scheduler:
    def __init__(self, settings: Settings):
        # Each kind of work has its own threads, so that none can starve the others.
        self.computations = ThreadPoolExecutor(_POOL_THREADS + settings.max_concurrent_fits, "work")
        self.reads = ThreadPoolExecutor(_POOL_THREADS, "read")
        self.writes = ThreadPoolExecutor(_POOL_THREADS, "write")
        self.lookups = ThreadPoolExecutor(_POOL_THREADS, "lookup")  # model loads and health checks
        self.batcher = Batcher(self.computations, is_large_batch)
        # The decoded size of a body or a stored document is not known in advance, so only a few
        # are opened at a time.
        self.decoding = asyncio.Semaphore(_DECODERS)
        self.exporting = asyncio.Semaphore(_DECODERS)
        self._writers: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._free_fits = settings.max_concurrent_fits

    def write_slot(self, name: str) -> asyncio.Semaphore:
        """Writes to one model wait for each other, so they may take only a few of the threads."""
        return self._writers.setdefault(name, asyncio.Semaphore(_WRITERS_PER_MODEL))

    @contextmanager
    def fit_slot(self) -> Iterator[None]:
        """The right to use a fit process. If none is free, the fit is refused and not queued."""
        if not self._free_fits:
            raise overloaded("fits", "DECISOR_MAX_CONCURRENT_FITS")
        self._free_fits -= 1
        try:
            yield
        finally:
            self._free_fits += 1

    def close(self) -> None:
        for pool in (self.computations, self.reads, self.writes, self.lookups):
            pool.shutdown(cancel_futures=True)


def can_share(classifier: Classifier, rows: int, options: Options, is_queued: bool = False) -> bool:
    """Whether a request may join a shared batch, where it cannot be stopped or counted in bytes.

    `is_queued` says that a request with this model and these options has passed already.
    """
    if not 0 < rows <= _CHEAP_ROWS:
        return False
    if rows > _SHARED_ROWS and classifier.work(rows, options) > _CHEAP_WORK:
        return False
    return is_queued or (
        options.key is not None
        and classifier.work(_SHARED_ROWS, options) <= _SHARED_WORK
        and (not options.include or classifier.answer_bytes(_SHARED_ROWS, options) <= _SHARED_BYTES)
    )


def is_large_batch(classifier: Classifier, rows: int, options: Options, is_array: bool) -> bool:
    most = _LOOP_ARRAY_ROWS if is_array and classifier.encoder.all_numbers else _LOOP_ROWS
    return rows > most or classifier.work(rows, options) > _LOOP_WORK


def has_long_texts(classifier: Classifier, table: Table, body_bytes: int, most: int) -> bool:
    """The work of a text grows with its length. A file may hold more text than it has bytes."""
    return classifier.encoder.is_sparse and (body_bytes > most or table.is_file)


def is_large_table(body: bytes, media: str | None) -> bool:
    """Whether decoding needs a thread. A compressed format always does, whatever its size."""
    if len(body) > LOOP_BYTES:
        return not npy.is_plain(body)
    kind = "json" if media == "application/json" and body[:1] == b"{" else format_of(body, media)
    if kind == "csv":
        return len(body) > _LOOP_CSV_BYTES or not body.isascii()
    return kind not in ("json", "npy")


def is_large_answer(result: Result, table: Table) -> bool:
    cells = len(result.indices) + 10 * (result.candidates.size + len(table.skipped))
    if result.fills is not None:
        cells += result.filled_bytes // 4
    if result.scores is not None:
        cells += result.scores.size
    if result.probabilities is not None:
        cells += result.probabilities.size
    if result.reasons is not None:
        cells += 100 * sum(map(len, result.reasons + (result.similar or [])))
    return cells > _LOOP_ANSWER_CELLS or result.explanation is not None


def overloaded(what: str, setting: str) -> UnavailableError:
    return UnavailableError(
        f"The server is busy with as many {what} as it allows. "
        f"Try again shortly, or raise {setting}.",
        code="overloaded",
    )
