"""Recorded decisions as a CSV or Parquet file, oldest first."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from decisor.engine.result import REASON_NAMES
from decisor.errors import excerpt
from decisor.features import types_of
from decisor.fields import refuse_option
from decisor.formats.answers import escaped
from decisor.formats.arrow import decoded as as_arrow
from decisor.operations.catalog import Catalog
from decisor.operations.records import blocks
from decisor.operations.records.inputs import Layout, decoded, matrix
from decisor.operations.records.listing import Found, by_version, selected
from decisor.operations.records.selection import Selection
from decisor.table import Coded
from decisor.table.cells import spelling
from decisor.table.matching import fold

_NAMES_OF_TRUTH = ("label", "class", "target", "outcome")  # a fit finds the first three by itself


def export(
    catalog: Catalog, name: str, selection: Selection, is_csv: bool, escape: bool | None
) -> bytes:
    found = _read(catalog, name, selection)
    features = {fold(feature) for each in found for feature in each.summary["features"]}
    tables = [_table(each, features, for_fit=bool(selection.outcome)) for each in found]
    table = _stacked(tables)
    times = np.concatenate([each.rows["time"].to_numpy() for each in found] or [np.empty(0)])
    order = times.argsort()
    if selection.outcome and len(order):  # keep each id's newest, or a fit would test on seen cases
        ids = table.column(0).take(order).combine_chunks().dictionary_encode().indices.to_numpy()
        order = order[np.sort(len(ids) - 1 - np.unique(ids[::-1], return_index=True)[1])]
    table, sink = table.take(order), pa.BufferOutputStream()
    if is_csv:
        if escape is None and selection.outcome:
            _refuse_changed_names(table, found)
        csv.write_csv(_as_text(table, str if escape is False else escaped), sink)
    else:
        parquet.write_table(table, sink)
    data: bytes = sink.getvalue().to_pybytes()
    return data


def _refuse_changed_names(table: pa.Table, found: Sequence[Found]) -> None:
    """Refuse a file to fit from, if escaping would rename a column, a category or a class."""
    types = {name: kind for each in found for name, kind in types_of(each.summary).items()}
    names = list(table.column_names)
    for name, column in zip(table.column_names[1:], table.columns[1:], strict=True):
        if pa.types.is_string(column.type) and types.get(name, "category") == "category":
            names += column.drop_null().unique().to_pylist()
    if changed := next((name for name in names if escaped(name) != name), None):
        refuse_option(
            "escape",
            f"A spreadsheet would run {excerpt(changed)}, and escaping it would make a fit learn "
            "another name. To fit from the file, ask for Parquet or send escape=false. "
            "To open it in a spreadsheet, send escape=true.",
        )


def _read(catalog: Catalog, name: str, selection: Selection) -> list[Found]:
    parts, size = [], 0
    with catalog.reading() as reader:
        times, version = selection.resolved(reader, name)
        for block in reader.decisions.blocks(name, times, version, selection.outcome):
            (stored,) = blocks.fetch(reader.decisions, [block])
            rows = selected(stored.rows(), times, selection.outcome)
            size += block.size * len(rows) // block.rows
            hint = "Ask for a shorter period with `since` and `until`"
            catalog.limits.check("answer_bytes", size, "bytes of decisions", hint)
            parts.append((block.version, rows))
        return by_version(reader, name, parts)


def _table(found: Found, features: set[str], for_fit: bool) -> pa.Table:
    """`features` are the folded names of all versions' features, which keep their names."""

    def own(name: str) -> str:
        return own(f"decision_{name}") if fold(name) in features else name

    rows, classes = found.rows, found.summary["classes"]
    inputs = {name: _array(column) for name, column in Layout(found.summary).columns(rows).items()}
    outcome = as_arrow(decoded(rows["outcome"]))
    if for_fit:
        truth = next((name for name in _NAMES_OF_TRUTH if name not in features), own("outcome"))
        return pa.table({own("id"): rows["id"], **inputs, truth: outcome})
    requests = rows["request"].combine_chunks()
    parsed = [orjson.loads(text) for text in requests.dictionary.to_pylist()]
    actors = pa.array([each["actor"] for each in parsed], pa.string())
    options = pa.array([orjson.dumps(each["options"]).decode() for each in parsed], pa.string())
    before = {
        "id": rows["id"],
        "time": pc.divide(rows["time"], 1000).cast(pa.timestamp("us", "UTC")),
        "actor": actors.take(requests.indices),
        "version": np.full(len(rows), found.version),
    }
    after = {
        "options": options.take(requests.indices),
        "label": as_arrow(Coded(classes, rows["label"].to_numpy())),
        "reason": pa.array([None, *REASON_NAMES[1:]]).take(rows["reason"]),
    }
    if "probabilities" in rows.column_names:
        for label, column in zip(classes, matrix(rows["probabilities"]).T, strict=True):
            after[f"probability_{spelling(label)}"] = _array(column)
    after["outcome"] = outcome
    named = [{own(name): column for name, column in part.items()} for part in (before, after)]
    return pa.table(named[0] | inputs | named[1])


def _array(column: Any) -> pa.Array:
    if isinstance(column, Coded):
        return as_arrow(column) if column.levels else pa.nulls(len(column.codes))
    if column.ndim == 1:
        return pa.array(column, mask=~np.isfinite(column))
    offsets = np.arange(len(column) + 1) * column.shape[1]
    is_missing = ~np.isfinite(column).all(axis=1)
    return pa.ListArray.from_arrays(offsets, column.ravel(), mask=pa.array(is_missing))


def _stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of all versions. A column whose type differs between them becomes text."""
    if not tables:
        return pa.table({"id": pa.array([], pa.string())})
    kinds: dict[str, set[pa.DataType]] = {}
    for table in tables:
        for field in table.schema:
            kinds.setdefault(field.name, set()).add(field.type)
    mixed = {name for name, types in kinds.items() if len(types - {pa.null()}) > 1}
    unified = [
        pa.table({n: _text(table[n]) if n in mixed else table[n] for n in table.column_names})
        for table in tables
    ]
    stacked, last = pa.concat_tables(unified, promote_options="default"), tables[0].column_names[-1]
    return stacked.select([*(name for name in kinds if name != last), last])


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_list(column.type):
        return column.cast(pa.string())
    texts = pc.binary_join(column.cast(pa.list_(pa.string())), ",")
    return pc.binary_join_element_wise("[", texts, "]", "")


def _as_text(table: pa.Table, escape: Callable[[str], str]) -> pa.Table:
    """Vectors as JSON, and users' text as `escape` gives it."""
    columns = []
    for column in table.columns:
        if pa.types.is_list(column.type):
            column = _text(column)
        elif pa.types.is_string(column.type):
            coded = column.combine_chunks().dictionary_encode()
            levels = pa.array(map(escape, coded.dictionary.to_pylist()), pa.string())
            column = levels.take(coded.indices)
        columns.append(column)
    return pa.table(columns, names=list(map(escape, table.column_names)))
