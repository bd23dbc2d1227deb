"""Small requests for one model share an engine call, and nobody waits for a batch to fill.

Callers that arrive in one turn of the event loop go together. While a call runs in a thread,
the next gathers, and it starts once the loop has no more callers to add. For a large kNN model
this turns many scans of memory into one matrix product.
"""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor

from decisor.classifier import Classifier
from decisor.classify_options import Options
from decisor.engine.result import Result
from decisor.features.samples import Samples
from decisor.limits import RequestContext
from decisor.table import Table

_MAX_CALLERS = 64
_RETURN_TURNS = 5  # of the loop: to write an answer, then read and decode the caller's next request


_Caller = tuple[Samples, asyncio.Future[Result]]


class Batcher:
    def __init__(self, pool: Executor, is_large: Callable[[Classifier, int, Options, bool], bool]):
        """`is_large` says whether a batch runs in `pool`, and not on the event loop."""
        self._pool, self._is_large = pool, is_large
        self.queues: dict[Hashable, list[_Caller]] = {}
        self._servers: dict[Hashable, asyncio.Task[None]] = {}  # the loop holds tasks weakly

    def run(
        self,
        key: Hashable,
        classifier: Classifier,
        table: Table,
        options: Options,
        context: RequestContext,
    ) -> asyncio.Future[Result]:
        """The result that this table would get alone. Requests with one `key` share a call."""
        samples = classifier.read(table, options)
        loop = asyncio.get_running_loop()
        if key not in self.queues:
            self.queues[key] = []
            self._servers[key] = loop.create_task(self._serve(key, classifier, options, context))
        answer: asyncio.Future[Result] = loop.create_future()
        self.queues[key].append((samples, answer))
        return answer

    async def _serve(
        self, key: Hashable, classifier: Classifier, options: Options, context: RequestContext
    ) -> None:
        """Empty a queue. While it exists, exactly one task runs this."""
        queue = self.queues[key]
        try:
            while queue:
                callers = queue[:_MAX_CALLERS]
                del queue[:_MAX_CALLERS]
                parts = [samples for samples, _ in callers]
                rows = sum(part.rows for part in parts)
                if self._is_large(classifier, rows, options, True):
                    job = self._pool.submit(_run_together, classifier, parts, options, context)
                    _deliver(callers, await asyncio.wrap_future(job))
                    await _gather(queue)
                else:
                    _deliver(callers, _run_together(classifier, parts, options, context))
        finally:
            del self.queues[key], self._servers[key]


async def _gather(queue: Sequence[_Caller]) -> None:
    """Let the loop turn while that brings callers.

    Otherwise those just answered miss the next call, and callers settle into two half batches.
    """
    before = -1
    while before < len(queue) < _MAX_CALLERS:
        before = len(queue)
        for _ in range(_RETURN_TURNS):
            await asyncio.sleep(0)


Outcomes = Sequence[Result | Exception]


def _run_together(
    classifier: Classifier, parts: Sequence[Samples], options: Options, context: RequestContext
) -> Outcomes:
    """If the shared call fails, as when only the sum is past a limit, each part runs alone."""
    try:
        if len(parts) == 1:
            return [classifier.run_samples(parts[0], options, context)]
        result = classifier.run_samples(Samples.join(parts), options, context)
        return result.split([part.rows for part in parts])
    except Exception as error:
        if len(parts) == 1:
            return [error]
    return [_run_together(classifier, [part], options, context)[0] for part in parts]


def _deliver(callers: Sequence[_Caller], outcomes: Outcomes) -> None:
    for (_, answer), outcome in zip(callers, outcomes, strict=True):
        if answer.cancelled():
            continue
        if isinstance(outcome, Result):
            answer.set_result(outcome)
        else:
            answer.set_exception(outcome)
