"""Recorded decisions as the API answers them in JSON."""

from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from decisor.classifier import Classifier, parse_options
from decisor.engine.result import REASON_NAMES
from decisor.limits import RequestContext
from decisor.operations.records.blocks import as_table
from decisor.operations.records.inputs import Form, decoded, matrix
from decisor.operations.records.selection import EPOCH
from decisor.store.state import timestamp
from decisor.table import Coded


class Found(NamedTuple):
    """Rows that one version answered."""

    version: int
    summary: dict[str, Any]  # the version's
    rows: pa.Table


def described(found: Found) -> list[dict[str, Any]]:
    rows, classes = found.rows, found.summary["classes"]
    features = {name: _values(c) for name, c in Form(found.summary).columns(rows).items()}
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


def add_reasons(
    decisions: list[dict[str, Any]], found: Found, classifier: Classifier, context: RequestContext
) -> None:
    """Classify each row again, with its request's options."""
    form = Form(found.summary)
    for row, decision in enumerate(decisions):
        asked = decision["options"] | {"include": ["reasons"], "on_error": "undecided"}
        table = as_table(form, found.rows.slice(row, 1))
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
