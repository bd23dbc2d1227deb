"""The one path from samples to decisions. Every protocol classifies through it."""

from decisor.classifier import Options
from decisor.engine.result import Result
from decisor.operations.job import Job
from decisor.operations.loader import Served
from decisor.operations.scheduler import can_share, is_large_batch
from decisor.table import Table


async def classify(job: Job, served: Served, table: Table, options: Options) -> Result:
    """Anything that has to see every decision, as the metrics do, is called from here."""
    service, classifier, rows = job.service, served.classifier, table.rows
    if not job.caller.overrides:
        job.caller.check_options(options)
    batcher, context = service.scheduler.batcher, service.contexts[job.sees_training_data]
    key = (classifier, options.key, job.sees_training_data)
    if not job.is_alone and can_share(classifier, rows, options, key in batcher.queues):
        result = await batcher.run(key, classifier, table, options, context)
    else:
        answer_bytes = classifier.answer_bytes(rows, options)
        if answer_bytes <= service.limits.answer_bytes:  # otherwise `run` refuses the request
            job.reserve(answer_bytes)
        if is_large_batch(classifier, rows, options, table.is_array):
            result = await job.compute(classifier.run, table, options, job.context())
        else:
            result = classifier.run(table, options, context)
    job.rows = rows
    service.metrics.count_rows(served.name, result)
    if served.trial:
        service.comparer.observe(served, table, options, result, job.body_bytes)
    return result
