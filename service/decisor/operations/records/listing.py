"""Finding recorded decisions, and giving them as the API answers them in JSON."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from decisor.classifier import Classifier
from decisor.classify_options import parse_options
from decisor.engine.result import REASON_NAMES
from decisor.errors import NotFoundError, excerpt
from decisor.limits import RequestContext
from decisor.operations import names
from decisor.operations.catalog import Catalog
from decisor.operations.records import blocks, index
from decisor.operations.records.inputs import Layout, decoded, matrix
from decisor.operations.records.selection import EPOCH, Selection
from decisor.store import Reader
from decisor.store.state import timestamp
from decisor.table import Coded


class Found(NamedTuple):
    """Rows that one version answered."""

    version: int
    summary: dict[str, Any]  # the version's
    rows: pa.Table


def list_decisions(
    catalog: Catalog,
    name: str,
    selection: Selection,
    limit: int,
    cursor: str | None,
    decision: str | None = None,
    explaining: RequestContext | None = None,
) -> dict[str, Any]:
    """The newest decisions before `cursor`. `decision` is an id that they must have.

    With `explaining`, they get their reasons, which are worked out in that context.
    """
    if cursor and not re.fullmatch(r"[0-9]{1,19}", cursor):
        raise names.bad_cursor(cursor)
    with catalog.reading() as reader:
        times, version = selection.resolved(reader, name)
        times = range(times.start, min(times.stop, int(cursor or times.stop)))
        if decision is None:
            chosen = reader.decisions.blocks(name, times, version, selection.outcome)
        else:
            chosen = index.candidates(reader.decisions, name, [decision])
        parts, newest = [], np.empty(0, np.int64)
        for block in sorted(chosen, key=lambda block: -block.last_time):
            if len(newest) > limit and block.last_time < newest[-1]:
                break
            (stored,) = blocks.fetch(reader.decisions, [block])
            rows = selected(stored.rows(), times, selection.outcome)
            if decision is not None:
                rows = rows.filter(pc.equal(rows["id"], decision))
            parts.append((block.version, rows))
            newest = np.sort(np.append(newest, rows["time"].to_numpy()))[::-1][: limit + 1]
        if decision is not None and not len(newest) and not cursor:
            raise no_decision(name, decision)
        last = int(newest[:limit][-1]) if len(newest) else times.stop
        page = [(v, blocks.within(rows, range(last, times.stop))) for v, rows in parts]
        found = by_version(reader, name, [part for part in page if len(part[1])])
    size = sum(each.rows.nbytes for each in found)
    catalog.limits.check("answer_bytes", 3 * size, "bytes of decisions", "Lower `limit`")
    listed: list[tuple[int, dict[str, Any]]] = []
    for each in found:
        decisions = _described(each)
        if explaining:
            classifier = catalog.load(name, each.version).classifier
            _add_reasons(decisions, each, classifier, explaining)
        listed += zip(each.rows["time"].to_pylist(), decisions, strict=True)
    return {
        "model": name,
        "decisions": [each for _, each in sorted(listed, key=lambda pair: -pair[0])],
        "next": str(last) if len(newest) > limit else None,
    }


def by_version(reader: Reader, name: str, parts: Sequence[tuple[int, pa.Table]]) -> list[Found]:
    tables = defaultdict(list)
    for version, rows in parts:
        tables[version].append(rows)
    return [
        Found(version, names.find(reader, name, version).summary, blocks.joined(rows))
        for version, rows in tables.items()
    ]


def selected(rows: pa.Table, times: range, outcome: bool | None) -> pa.Table:
    rows = blocks.within(rows, times)
    return rows if outcome is None else rows.filter(pc.equal(rows["outcome"].is_valid(), outcome))


def no_decision(name: str, decision: str) -> NotFoundError:
    return NotFoundError(
        f"Model {excerpt(name)} has no recorded decision with the id {excerpt(decision)}. "
        "It was not recorded, or it has expired or been erased.",
        code="decision_not_found",
    )


def _described(found: Found) -> list[dict[str, Any]]:
    rows, classes = found.rows, found.summary["classes"]
    features = {name: _values(c) for name, c in Layout(found.summary).columns(rows).items()}
    has_probabilities = "probabilities" in rows.column_names
    columns = {
        "id": rows["id"].to_pylist(),
        "time": [
            timestamp(EPOCH + timedelta(microseconds=time // 1000))
            for time in rows["time"].to_pylist()
        ],
        "version": [found.version] * len(rows),
        "sample": [
            dict(zip(features, row, strict=True)) for row in zip(*features.values(), strict=True)
        ],
        "label": _values(Coded(classes, rows["label"].to_numpy())),
        "reason": [REASON_NAMES[reason] or None for reason in rows["reason"].to_pylist()],
        "classes": [classes] * len(rows),
        "probabilities": _values(matrix(rows["probabilities"]))
        if has_probabilities
        else [None] * len(rows),
        "outcome": _values(decoded(rows["outcome"])),
    }
    requests = map(orjson.loads, rows["request"].to_pylist())
    return [
        dict(zip(columns, row, strict=True)) | request
        for request, *row in zip(requests, *columns.values(), strict=True)
    ]


def _add_reasons(
    decisions: list[dict[str, Any]], found: Found, classifier: Classifier, context: RequestContext
) -> None:
    """Classify each row again, with its request's options."""
    layout = Layout(found.summary)
    for row, decision in enumerate(decisions):
        asked = decision["options"] | {"include": ["reasons"], "on_error": "undecided"}
        table = layout.table(found.rows.slice(row, 1))
        result = classifier.run(table, parse_options(asked), context)
        # A key that a record lacked is kept as null, which a fill replaces. Then the label differs.
        is_same = result.labels == [decision["label"]]
        decision["reasons"] = result.reasons[0] if result.reasons and is_same else None


def _values(column: Any) -> list[Any]:
    """A column as Python values. A number or a vector that was missing or unreadable is None."""
    if isinstance(column, Coded):
        levels = [*column.levels, None]
        return [levels[code] for code in column.codes.tolist()]
    is_missing = (~np.isfinite(column)).reshape(len(column), -1).any(axis=1).tolist()
    return [None if gone else v for v, gone in zip(column.tolist(), is_missing, strict=True)]
