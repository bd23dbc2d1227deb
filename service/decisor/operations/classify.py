"""The one path from samples to decisions. Every protocol classifies through it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from decisor.classify_options import Options
from decisor.engine.result import Result
from decisor.operations.job import Job
from decisor.operations.loader import Served
from decisor.operations.scheduler import (
    LOOP_BYTES,
    LOOP_TEXT_BYTES,
    SHARED_TEXT_BYTES,
    can_share,
    has_long_texts,
    is_large_batch,
)
from decisor.table import Table

Answer = TypeVar("Answer")

_BUSY = 4  # requests at once, from which a pause saves more than it costs


async def classify(
    job: Job,
    served: Served,
    table: Table,
    options: Options,
    ids: Any,
    write: Callable[[Result], Awaitable[Answer]],
) -> Answer:
    """Decide the rows, and return the answer that `write` makes of the result.

    Anything that has to see every decision, as the metrics do, is called from here. That happens
    after `write`, which may still refuse the request. Recorded decisions are on disk when this
    returns. `ids` is the request's option of that name, not yet checked.
    """
    if not job.caller.overrides:
        job.caller.check_options(options)
    if (recording := served.state.recording) and recording["enabled"]:
        result, commit = await _decide_for_record(job, served, table, options, ids)
        answer = await write(result)
        await commit()
    else:
        result = await _decide(job, served, table, options)
        answer = await write(result)
    job.rows = table.rows
    job.service.metrics.count_rows(served, result)
    if served.trial:
        job.service.comparer.observe(served, table, options, result, job.body_bytes)
    return answer


async def _decide(job: Job, served: Served, table: Table, options: Options) -> Result:
    service, classifier, rows = job.service, served.classifier, table.rows
    batcher, context = service.scheduler.batcher, service.contexts[job.sees_training_data]
    if rows == 1 and job.concurrency >= _BUSY:
        # After this pause, the requests that arrived together have all been read, and are then all
        # decided. Each of the two stages finds its code in the processor's caches.
        await asyncio.sleep(0)
    if result := classifier.quick(table, options, context):
        return result
    key = (classifier, options.key, job.sees_training_data)
    is_short = not has_long_texts(classifier, table, job.body_bytes, SHARED_TEXT_BYTES)
    if (
        is_short
        and job.concurrency > 1
        and can_share(classifier, rows, options, key in batcher.queues)
    ):
        return await batcher.run(key, classifier, table, options, context)
    answer_bytes = classifier.answer_bytes(rows, options)
    if answer_bytes <= service.limits.answer_bytes:  # otherwise `run` refuses the request
        job.reserve(answer_bytes)
    is_long = not is_short and has_long_texts(classifier, table, job.body_bytes, LOOP_TEXT_BYTES)
    if is_long or is_large_batch(classifier, rows, options, table.is_array):
        return await job.compute(classifier.run, table, options, job.context())
    return classifier.run(table, options, context)


async def _decide_for_record(
    job: Job, served: Served, table: Table, options: Options, ids: Any
) -> tuple[Result, Callable[[], Awaitable[None]]]:
    """The result, and a function that commits its record. The rows' ids are left in `job.ids`.

    The record has the probabilities, whether or not the caller asked for them.
    """
    recorder, wanted = (await job.records()).recorder, options
    if served.classifier.has_probabilities and "probabilities" not in options.include:
        wanted = options.model_copy(update={"include": (*options.include, "probabilities")})
    result = await _decide(job, served, table, wanted)
    request = served, table, options, result, ids, job.actor, recorder.times_for(table.rows)
    if table.rows <= recorder.SMALL_ROWS and job.body_bytes <= LOOP_BYTES:
        pending = recorder.prepare(*request)
    else:
        job.reserve(job.body_bytes + 24 * table.rows * (table.width + len(result.classes) + 8))
        pending = await job.compute(recorder.prepare, *request)
    job.ids = pending.ids
    if wanted is not options:
        result.probabilities = None
    return result, partial(recorder.commit, pending)
