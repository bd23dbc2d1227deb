"""Making and growing stored models from labelled rows."""

import atexit
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from decisor.errors import ConflictError, InvalidError
from decisor.fit_options import INHERITED, INHERITED_SETTINGS
from decisor.learning import plain_json
from decisor.learning.copies import digest
from decisor.learning.examples import Addition, add_examples
from decisor.learning.fold_columns import read_training_data
from decisor.learning.options import FitOptions, parse_fit_options
from decisor.learning.process import Workers
from decisor.learning.refit import Inheritance, replaced_by
from decisor.learning.training import Fitted, resolve_options, train
from decisor.limits import Limits
from decisor.models import Document
from decisor.operations.catalog import Catalog, Written
from decisor.operations.drafts import Draft, stamp
from decisor.operations.names import Which, find
from decisor.operations.write_options import WriteOptions
from decisor.store import VersionKey, unpack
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
    # A query or a form has no other way to say null for a text or a list of names.
    nulls = [key for key in INHERITED if fields.get(key) in ("null", ["null"])]
    fields = {**fields, **dict.fromkeys(nulls)}
    options, replaced = parse_fit_options(fields), replaced_by(fields)
    return FitPlan(name, options, replaced, _read_live(catalog, name, replaced)[0])


def fit_in_subprocess(
    table: Table, labels: Any, plan: FitPlan, limits: Limits, stop: threading.Event | None
) -> Fitted:
    """Bad input is refused here, before a process is needed."""
    live, options, notes = plan.inheritance, plan.options, list[str]()
    if live:
        options, notes = live.apply_to_columns(options, table, labels)
    remembered = live.spellings if live else None
    data, options = read_training_data(table, labels, options, limits, remembered)
    options = resolve_options(data, options)
    if live:
        options, more = live.apply(options, data)
        notes = more + notes
    try:
        with ThreadPoolExecutor(1) as meanwhile:
            hashing = meanwhile.submit(digest, data)
            fitted = _workers.run(train, data, options, limits, limits=limits, stop=stop)
    except InvalidError as error:
        if live and any(fault.get("pointer") == "/reject/max_distance" for fault in error.errors):
            live.check_distance(None)
        raise
    if live:
        live.check_distance(fitted.document)
    inputs = {"options": plain_json(options.plain()), "data_digest": hashing.result()}
    return fitted._replace(notes=fitted.after_warnings(*notes), inputs=inputs, columns=data.columns)


def stored_report(fitted: Fitted) -> dict[str, Any]:
    """What is kept of a fit with its version, besides the document."""
    return {
        "method": fitted.document["metadata"]["fit"]["method"],
        "rows": fitted.rows,
        "warnings": fitted.warnings,
        "notes": fitted.notes,
        "report": fitted.report,
        "leaderboard": fitted.leaderboard,
        **fitted.inputs,
    }


def store_fit(
    catalog: Catalog, plan: FitPlan, fitted: Fitted, options: WriteOptions
) -> tuple[Written, list[str]]:
    """Store a fit, unless a setting that it inherits has changed meanwhile. Gives the notes too."""
    before = plan.inheritance
    draft = Draft.of(fitted.document, catalog.limits)._replace(report=stored_report(fitted))
    while True:
        now, live = _read_live(catalog, plan.name, plan.replaced)
        catalog.check(plan.name, options)
        if (now.settings if now else {}) != (before.settings if before else {}):
            raise ConflictError(
                "One of the model's settings, such as its loss or reject, changed while this fit "
                "ran, so nothing was stored. Fit again, to inherit the new settings.",
                code="model_changed",
            )
        with catalog.writing() as writer:
            state = writer.state(plan.name)
            if (state and state.live) == live:  # otherwise another write came in between
                written = catalog.add(writer, plan.name, draft, options, "fit")
                break
    if now is None or not options.live or (before and now.version == before.version):
        return written, fitted.notes
    note = f"This replaces version {now.version}, which was stored while the fit ran."
    return written, fitted.after_warnings(note)


def _read_live(
    catalog: Catalog, name: str, replaced: frozenset[str]
) -> tuple[Inheritance | None, VersionKey | None]:
    """What the live version passes on, and which version that is.

    While every version is staged, the newest passes its settings on.
    """
    with catalog.reading() as reader:
        state = reader.state(name)
        if state is None or not (newest := reader.history(name, None, 1)):
            return None, None
        record = find(reader, name, None) if state.live else newest[0]
        packed = reader.content(record.key)
    assert packed is not None  # all the reads saw one moment
    document = stamp(record) | unpack(packed)
    document |= {key: plain_json(document[key]) for key in INHERITED_SETTINGS if key in document}
    return Inheritance.of(document, record.summary["classes"], replaced), state.live


def store_examples(
    catalog: Catalog,
    name: str,
    table: Table,
    labels: Any,
    label: str | None,
    id_name: str | None,
    version: Which,
    options: WriteOptions,
) -> tuple[Written, Addition]:
    """The rows are encoded for the version that `version` names at the time of the write."""
    attempts = []

    def change(base: Document) -> dict[str, Any]:
        attempts.append(add_examples(base, table, labels, label, catalog.limits, id_name))
        return attempts[-1].document

    return catalog.update(name, change, options, version, "examples"), attempts[-1]
