"""The one path from samples to decisions. Every protocol classifies through it."""

from typing import Any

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


async def classify(
    job: Job, served: Served, table: Table, options: Options, ids: Any = None
) -> Result:
    """Anything that has to see every decision, as the metrics do, is called from here.

    If the model's decisions are recorded, they are on disk when this returns, under `job.ids`.
    `ids` is the request's option of that name, not yet checked.
    """
    if not job.caller.overrides:
        job.caller.check_options(options)
    if (recording := served.state.recording) and recording["enabled"]:
        result = await _decide_and_record(job, served, table, options, ids)
    else:
        result = await _decide(job, served, table, options)
    job.rows = table.rows
    job.service.metrics.count_rows(served, result)
    if served.trial:
        job.service.comparer.observe(served, table, options, result, job.body_bytes)
    return result


async def _decide(job: Job, served: Served, table: Table, options: Options) -> Result:
    service, classifier, rows = job.service, served.classifier, table.rows
    batcher, context = service.scheduler.batcher, service.contexts[job.sees_training_data]
    if result := classifier.quick(table, options, context):
        return result
    key = (classifier, options.key, job.sees_training_data)
    is_short = not has_long_texts(classifier, table, job.body_bytes, SHARED_TEXT_BYTES)
    if (
        is_short
        and not job.is_alone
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


async def _decide_and_record(
    job: Job, served: Served, table: Table, options: Options, ids: Any
) -> Result:
    """The record has the probabilities, whether or not the caller asked for them."""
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
    await recorder.commit(pending)
    job.ids = pending.ids
    if wanted is not options:
        result.probabilities = None
    return result
