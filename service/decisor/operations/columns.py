"""What a fit would make of a table's columns."""

from typing import Any

from decisor.learning.columns import describe_columns
from decisor.learning.fold_columns import ignoring_group
from decisor.operations.fitting import plan_fit
from decisor.operations.job import Job
from decisor.table import Table


async def preview_columns(
    job: Job, name: str, table: Table, labels: Any, fields: dict[str, Any]
) -> dict[str, Any]:
    """As in a refit, the live version passes on what it knows of its columns."""
    service = job.service
    plan = await job.read(plan_fit, service.catalog, name, fields)
    live, options = plan.inheritance, plan.options
    if live:
        options, _ = live.apply_to_columns(options, table, labels)
    options, remembered = ignoring_group(options), live.spellings if live else None
    return await job.compute(describe_columns, table, labels, options, service.limits, remembered)
