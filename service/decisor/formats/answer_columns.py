"""A result as the columns of a table, with one row for each sample."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from sys import intern
from typing import NamedTuple

import numpy as np

from decisor.engine.ranking import Top
from decisor.engine.result import REASON_NAMES, Result
from decisor.formats.json_writer import write_small
from decisor.limits import Limits
from decisor.table import Cell, Coded, Floats, Table
from decisor.table.cells import code_text, spelling


class Matrix(NamedTuple):
    """Columns of numbers, side by side."""

    names: list[str]
    values: Floats


Part = tuple[str, Coded] | Matrix


def kept_columns(table: Table, keep: Sequence[str], limits: Limits) -> dict[str, Coded]:
    kept, size = {}, 0
    for name in dict.fromkeys(keep):
        cells = table.cells(table.find(name)) if table.width else Coded([], np.empty(0, np.intp))
        size += int(cells.recode(len(str(cell)) for cell in cells.levels).clip(0).sum())
        limits.check("answer_bytes", size + 5 * table.rows, "bytes of kept columns", "Keep fewer")
        kept[name] = cells
    return kept


def parts(
    result: Result, kept: dict[str, Coded], top: Top | None, ids: Sequence[str | int | None] | None
) -> list[Part]:
    """The answer's columns in order, the kept ones first."""
    classes: list[Cell] = list(result.classes)
    own: list[Part] = [
        ("label", Coded(classes, result.indices)),
        ("reason", Coded(list(REASON_NAMES[1:]), result.reason_codes.astype(np.intp) - 1)),
    ]
    for name, rows in result.details.items():
        texts: list[Cell] = [write_small(row).decode() for row in rows]
        own.append((name, Coded(texts, np.arange(len(texts)))))
    for place, (indices, best) in enumerate(
        zip(*(m.T for m in top), strict=True) if top else (), 1
    ):
        own.append((f"top_{place}", Coded(classes, indices)))
        own.append(Matrix([f"top_{place}_probability"], best[:, None]))
    for prefix, matrix in (("probability", result.probabilities), ("score", result.scores)):
        if matrix is not None:
            own.append(Matrix([f"{prefix}_{spelling(label)}" for label in classes], matrix))
    last: list[Part] = [] if result.fills is None else [("filled", _filled(result))]
    taken, first = set(names(own + last)), []
    for name, cells in kept.items():
        while name in taken:
            name = f"input_{name}"
        taken.add(name)
        first.append((name, cells))
    if ids is not None:  # turning recording on must not rename or move a caller's columns
        name = "id"
        while name in taken:
            name = f"decision_{name}"
        own.append((name, code_text(ids, None)))
    return [*first, *own, *last]


def names(columns: list[Part]) -> list[str]:
    return [name for p in columns for name in (p.names if isinstance(p, Matrix) else [p[0]])]


def by_name(columns: list[Part]) -> dict[str, Coded | Floats]:
    values = (each for p in columns for each in (p.values.T if isinstance(p, Matrix) else [p[1]]))
    return dict(zip(names(columns), values, strict=True))


def _filled(result: Result) -> Coded:
    """For each row, the values that were filled in, as the text of a JSON object."""
    assert result.fills is not None
    (rows, indices), entries = result.fills.cells, result.fills.entries
    members = [write_small({e["feature"]: e.get("value")})[1:-1].decode() for e in entries]
    texts: list[str | None] = [None] * len(result.indices)
    for row, cells in groupby(zip(rows, indices, strict=True), itemgetter(0)):
        texts[row] = intern("{" + ",".join(members[at] for _, at in cells) + "}")
    return code_text(texts, None)
