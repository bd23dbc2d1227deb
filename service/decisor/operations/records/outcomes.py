"""Reading a caller's true labels, and joining them to the recorded decisions."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decisor.errors import InvalidError, counted, excerpt
from decisor.fields import refuse_option
from decisor.learning.labels import Labelled
from decisor.operations import names
from decisor.operations.catalog import Catalog
from decisor.operations.records import blocks, rewriting
from decisor.operations.records.ids import column_ids, listed_ids
from decisor.operations.records.inputs import as_json
from decisor.operations.records.selection import kept_times
from decisor.store.decisions import Block, Decisions
from decisor.table import Table, as_labels
from decisor.table.matching import listing
from decisor.table.series import SeriesTable


def add_outcomes(
    catalog: Catalog, name: str, table: Table | None, fields: dict[str, Any]
) -> dict[str, Any]:
    """`fields` has `ids` and `labels`, or else may name the table's columns as `id` and `label`."""
    with catalog.reading() as reader:
        state = names.find_state(reader, name)
        versions = {key.version for key in state.named()} | {*reader.decisions.versions(name)}
        records = [names.find(reader, name, v) for v in sorted(versions, reverse=True)]
        reports = filter(None, (reader.report(record.key) for record in records))
        fitted = next((report["options"].get("label") for report in reports), None)
    classes = list({as_json(c): c for each in records for c in each.summary["classes"]}.values())
    if table is None:
        ids, found = _from_lists(fields, classes)
    else:
        ids, found = _from_table(table, fields, (state.recording or {}).get("id"), fitted, classes)
    if len(found.levels) > len(classes):
        row = int((found.codes >= len(classes)).argmax())
        raise found.refuse(
            row,
            f"the label {excerpt(found.levels[found.codes[row]])} is not one of the model's "
            f"classes ({listing(classes)}). Correct it, or leave such rows out.",
        )
    texts = list(map(as_json, found.levels))
    pairs = zip(ids, found.codes.tolist(), strict=True)
    given = [(each, code) for each, code in pairs if each is not None and code >= 0]
    labelled, known = _join(catalog, name, {str(each): texts[code] for each, code in given})
    return {
        "model": name,
        "matched": len(known),
        "decisions": labelled,
        "unknown": list(dict.fromkeys(each for each, _ in given if str(each) not in known)),
        "skipped": len(ids) - len(given),
    }


def _join(catalog: Catalog, name: str, outcomes: dict[str, bytes]) -> tuple[int, set[str]]:
    """Give every decision with one of these ids its outcome, which is a label as JSON.

    Returns how many decisions that was, and the ids that were found.
    """
    found: set[str] = set()
    labelled: set[int] = set()  # by time, since a merged block may bring rows a second time
    with catalog.reading() as reader:
        times = kept_times(names.find_state(reader, name))

    def visit(block: Block) -> None:
        (stored,) = rewriting.read(catalog, [block], samples=False)
        rows = stored.rows()
        ids = rows["id"].to_pylist()
        new = pa.array(list(map(outcomes.get, ids)), pa.binary())
        is_new = new.is_valid().to_numpy(False) & (rows["time"].to_numpy() >= times.start)
        if is_new.any():
            column = pc.if_else(is_new, new, rows["outcome"])
            rows = rows.set_column(rows.column_names.index("outcome"), "outcome", column)
            data = blocks.packed_outcomes(rows)
            assert data is not None

            def store(decisions: Decisions) -> None:
                rewriting.check_unchanged(decisions, [stored])
                decisions.set_outcomes(block.id, data)

            catalog.store.change_decisions(name, store)
        labelled.update(rows["time"].to_numpy()[is_new].tolist())
        found.update(ids[at] for at in np.flatnonzero(is_new).tolist())

    rewriting.visit_blocks(catalog, name, list(outcomes), visit)
    return len(labelled), found


def _from_lists(fields: dict[str, Any], classes: list[Any]) -> tuple[list[Any], Labelled]:
    ids, labels = listed_ids(fields.get("ids")), as_labels(fields.get("labels"), classes)
    if len(labels.codes) != len(ids):
        have, need = counted(len(labels.codes), "label"), counted(len(ids), "id")
        refuse_option("labels", f"This has {have} for {need}. Send one for each.")
    return ids, Labelled(SeriesTable([ids], len(ids), None), None, *labels)


def _from_table(
    table: Table,
    fields: dict[str, Any],
    recorded_id: str | None,
    fitted_label: str | None,
    classes: list[Any],
) -> tuple[list[Any], Labelled]:
    """A table of two columns needs to name neither: the id comes first, or has a usual name."""
    is_pair = table.width == 2
    ids = _column(table, "id", fields, [recorded_id, "id", "ids"], 0 if is_pair else None)
    usual = ["outcome", fitted_label, "label", "labels", "class", "target"]
    if {"label", "reason"} <= set(table.names or ()):  # these are the model's own answers
        usual = [name for name in usual if (name or "").lower() != "label"]
    truth = _column(table, "label", fields, usual, 1 - ids if is_pair else None)
    if truth == ids:
        refuse_option("label", "This is the column of ids. Name the one with the true labels.")
    return column_ids(table, ids), Labelled(table, truth, *table.labels(truth, classes))


def _column(
    table: Table, option: str, fields: dict[str, Any], usual: list[Any], default: int | None
) -> int:
    if fields.get(option) is not None:
        return table.find(fields[option])
    for name in filter(None, usual):
        with suppress(InvalidError):
            return table.find(name)
    if default is None:
        known = listing([table.name(column) for column in range(table.width)])
        refuse_option(option, f"Say which column is the {option}: one of {known}.")
    return default
