"""Small requests for one model share an engine call, and nobody waits for a batch to fill.

Callers that arrive in one turn of the event loop go together. While a call runs in a thread,
the next gathers. For a large kNN model this turns many scans of memory into one matrix product.
"""

import asyncio
from collections.abc import Hashable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np

from decisor.classifier import Classifier, Options
from decisor.engine.encoding import Samples
from decisor.engine.result import Result
from decisor.table import Table

_LOOP_WORK = 2e7  # multiply-adds: about a millisecond
_LOOP_ROWS = 2000
_SHARED_ROWS = 16  # a larger request gains little, and would delay the others
_SHARED_WORK = 1e10
_SHARED_BYTES = 256 * 1024
_MAX_CALLERS = 64


def is_large(classifier: Classifier, rows: int, options: Options) -> bool:
    return rows > _LOOP_ROWS or classifier.work(rows, options) > _LOOP_WORK


def _is_light(classifier: Classifier, options: Options) -> bool:
    """Other requests run alone, where they can be stopped and count as bytes in flight."""
    return classifier.work(_SHARED_ROWS, options) <= _SHARED_WORK and (
        not options.include or classifier.answer_bytes(_SHARED_ROWS, options) <= _SHARED_BYTES
    )


class _Caller(NamedTuple):
    samples: Samples
    answer: asyncio.Future[Result]


class Batcher:
    def __init__(self, pool: Executor):
        self._pool = pool
        self._queues: dict[Hashable, list[_Caller]] = {}

    def takes(self, classifier: Classifier, rows: int, options: Options) -> bool:
        return (
            0 < rows <= _SHARED_ROWS
            and options.loss is options.priors is options.reject is None
            and (
                (classifier, options.include, options.resolve) in self._queues
                or _is_light(classifier, options)
            )
        )

    def run(self, classifier: Classifier, table: Table, options: Options) -> asyncio.Future[Result]:
        """The result that this table would get alone. A bad table is refused before it joins."""
        samples = classifier.encoder.read(table, classifier.classes)
        loop = asyncio.get_running_loop()
        key = (classifier, options.include, options.resolve)
        if key not in self._queues:
            self._queues[key] = []
            loop.call_soon(self._serve, key, classifier, options)
        answer: asyncio.Future[Result] = loop.create_future()
        self._queues[key].append(_Caller(samples, answer))
        return answer

    def _serve(self, key: Hashable, classifier: Classifier, options: Options) -> None:
        """Empty a queue. While it exists, exactly one call of this is running or due."""
        queue = self._queues[key]
        while queue:
            callers = queue[:_MAX_CALLERS]
            del queue[:_MAX_CALLERS]
            parts = [caller.samples for caller in callers]
            if is_large(classifier, sum(len(part.numbers) for part in parts), options):
                loop = asyncio.get_running_loop()
                job = loop.run_in_executor(self._pool, _run_together, classifier, parts, options)
                job.add_done_callback(partial(_deliver_job, callers))
                job.add_done_callback(lambda _: self._serve(key, classifier, options))
                return
            _deliver(callers, _run_together(classifier, parts, options))
        del self._queues[key]


Outcomes = Sequence[Result | Exception]


def _run_together(classifier: Classifier, parts: Sequence[Samples], options: Options) -> Outcomes:
    """If the shared call fails, say on a limit that only the sum is past, each is run alone."""
    try:
        if len(parts) == 1:
            return [classifier.run_samples(parts[0], options)]
        codes = [part.codes for part in parts if part.codes is not None]
        together = parts[0]._replace(
            numbers=np.concatenate([part.numbers for part in parts]),
            codes=np.concatenate(codes, axis=1) if codes else None,
        )
        result = classifier.run_samples(together, options)
        return result.split([len(part.numbers) for part in parts])
    except Exception as error:
        if len(parts) == 1:
            return [error]
    return [_run_together(classifier, [part], options)[0] for part in parts]


def _deliver_job(callers: Sequence[_Caller], job: asyncio.Future[Outcomes]) -> None:
    _deliver(callers, job.result())


def _deliver(callers: Sequence[_Caller], outcomes: Outcomes) -> None:
    for (_, answer), outcome in zip(callers, outcomes, strict=True):
        if answer.cancelled():
            continue
        if isinstance(outcome, Result):
            answer.set_result(outcome)
        else:
            answer.set_exception(outcome)
