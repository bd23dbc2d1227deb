"""Making and growing stored models from labelled rows."""

import atexit
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

from decisor.errors import ConflictError, InvalidError, NotFoundError, PreconditionError
from decisor.fit_options import INHERITED
from decisor.learning import plain_json
from decisor.learning.columns import build_dataset
from decisor.learning.examples import Addition, add_examples
from decisor.learning.options import FitOptions, parse_fit_options
from decisor.learning.process import Workers
from decisor.learning.refit import Inheritance
from decisor.learning.training import Fitted, resolve_options, train
from decisor.limits import Limits
from decisor.models import Document
from decisor.operations.catalog import Catalog, Written
from decisor.operations.drafts import stamp
from decisor.operations.preconditions import Preconditions, etag
from decisor.store import unpack
from decisor.table import Table

_workers = Workers()
atexit.register(_workers.close)


class FitPlan(NamedTuple):
    """A fit's request, and the live version as it was when the fit began."""

    name: str
    options: FitOptions
    replaced: frozenset[str]  # the inheritable settings that the request gives or clears
    inheritance: Inheritance | None


def plan_fit(catalog: Catalog, name: str, fields: Mapping[str, Any]) -> FitPlan:
    if fields.get("description") == "null":  # a query or a form has no other way to say null
        fields = {**fields, "description": None}
    options, replaced = parse_fit_options(fields), frozenset(fields.keys() & INHERITED)
    return FitPlan(name, options, replaced, _read_live(catalog, name, replaced)[0])


def fit_in_subprocess(
    table: Table, labels: Any, plan: FitPlan, limits: Limits, stop: threading.Event | None
) -> Fitted:
    """Bad input is refused here, before a process is needed."""
    data = build_dataset(table, labels, plan.options, limits)
    options, live = resolve_options(data, plan.options), plan.inheritance
    if live is None:
        return _workers.run(train, data, options, limits, limits=limits, stop=stop)
    options, notes = live.apply(options, data)
    try:
        fitted = _workers.run(train, data, options, limits, limits=limits, stop=stop)
    except InvalidError as error:
        if any(fault.get("pointer") == "/reject/max_distance" for fault in error.errors):
            live.check_distance(None)
        raise
    live.check_distance(fitted.document)
    return fitted._replace(notes=[*notes, *fitted.notes])


def store_fit(
    catalog: Catalog, plan: FitPlan, fitted: Fitted, preconditions: Preconditions
) -> tuple[Written, list[str]]:
    """Store a fit, unless a setting that it inherits has changed meanwhile. Gives the notes too."""
    before = plan.inheritance
    while True:
        now, unchanged = _read_live(catalog, plan.name, plan.replaced)
        catalog.check(plan.name, preconditions)
        if (now.settings if now else {}) != (before.settings if before else {}):
            raise ConflictError(
                "The model's loss, reject, priors, resolve or description changed while this fit "
                "ran, so nothing was stored. Fit again, to inherit the new settings.",
                code="model_changed",
            )
        try:
            written = catalog.put(plan.name, fitted.document, unchanged)
        except PreconditionError:
            continue  # another write came between the reading and this one
        if now is None or (before and now.version == before.version):
            return written, fitted.notes
        note = f"This replaces version {now.version}, which was stored while the fit ran."
        return written, [note, *fitted.notes]


def _read_live(
    catalog: Catalog, name: str, replaced: frozenset[str]
) -> tuple[Inheritance | None, Preconditions]:
    """What the live version passes on, and the condition that it is still live."""
    try:
        record, packed = catalog.content(name)
    except NotFoundError:
        return None, Preconditions(if_none_match="*")
    document = stamp(record) | unpack(packed)
    document |= {key: plain_json(document[key]) for key in INHERITED if key in document}
    inheritance = Inheritance.of(document, record.summary["classes"], replaced)
    return inheritance, Preconditions(if_match=etag(record.key))


def store_examples(
    catalog: Catalog,
    name: str,
    table: Table,
    labels: Any,
    label: str | None,
    limits: Limits,
    preconditions: Preconditions,
) -> tuple[Written, Addition]:
    """The rows are encoded for whichever version is live when they are written."""
    attempts = []

    def change(live: Document) -> dict[str, Any]:
        attempts.append(add_examples(live, table, labels, label, limits))
        return attempts[-1].document

    return catalog.update(name, change, preconditions), attempts[-1]
