"""The use cases that take labelled rows: preview the columns, fit, evaluate and add examples."""

from typing import Any, NamedTuple

from decisor.classify_options import Options
from decisor.learning import evaluation
from decisor.learning.columns import describe_columns
from decisor.learning.examples import Addition
from decisor.learning.fold_columns import ignoring_group
from decisor.learning.training import Fitted
from decisor.operations.catalog import Written
from decisor.operations.fitting import fit_in_subprocess, plan_fit, store_examples, store_fit
from decisor.operations.job import Job
from decisor.operations.loader import Served
from decisor.operations.names import Which
from decisor.operations.write_options import WriteOptions
from decisor.table import Cell, Table


class LabelledRows(NamedTuple):
    table: Table
    labels: Any  # one for each row, or None if a column of the table holds them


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


async def fit(
    job: Job, name: str, rows: LabelledRows, fields: dict[str, Any], options: WriteOptions
) -> tuple[Written, Fitted]:
    """`fields` are the fit's options as they were sent, where None clears an inherited setting."""
    service = job.service
    plan = await job.read(plan_fit, service.catalog, name, fields)
    with service.scheduler.fit_slot():
        fitted = await job.compute(fit_in_subprocess, *rows, plan, service.limits, job.stop)
    written, notes = await job.write(name, store_fit, service.catalog, plan, fitted, options)
    job.rows = fitted.rows
    return written, fitted._replace(notes=notes)


async def evaluate(
    job: Job,
    served: Served,
    rows: LabelledRows,
    label: str | None,
    group: str | None,
    options: Options,
    out_of_scope: Cell | None = None,
) -> dict[str, Any]:
    job.caller.check_options(options)
    job.reserve(8 * rows.table.rows * rows.table.width)
    figures = await job.compute(
        evaluation.evaluate,
        served.classifier,
        *rows,
        label,
        options,
        job.context(),
        group,
        out_of_scope,
    )
    job.rows = rows.table.rows
    return figures


async def add_examples(
    job: Job,
    name: str,
    rows: LabelledRows,
    label: str | None,
    version: Which,
    options: WriteOptions,
    id_name: str | None = None,
) -> tuple[Written, Addition]:
    written, added = await job.write(
        name, store_examples, job.service.catalog, name, *rows, label, id_name, version, options
    )
    job.rows = added.rows
    return written, added
