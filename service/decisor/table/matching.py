"""Which column of a table is which feature of a model."""

import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

from decisor.errors import MAX_FAULTS, Fault, InvalidError, excerpt
from decisor.table.cells import UNKNOWN, Cell, tidy

if TYPE_CHECKING:
    from decisor.table.base import Table

_POSITION = re.compile(r"x([1-9][0-9]{0,8})")
_LISTED = 12
_NOT_FEATURES = frozenset({"", "id", "index", "label", "class", "target"})


def fold(name: str) -> str:
    """A name without its case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", tidy(name)).casefold().split())


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(excerpt, names[:_LISTED])) + more


def find(table: "Table", name: str) -> int:
    if table.names is None:
        position = _POSITION.fullmatch("x" + fold(name).removeprefix("x"))
        if position and int(position[1]) <= table.width:
            return int(position[1]) - 1
        known = f"With no header, the columns are called x1 to x{table.width}."
    elif (column := _by_name(table, table.names, [name])[0]) is not None:
        return column
    else:
        known = f"The columns are {listing(table.names)}."
    raise InvalidError(f"There is no column {excerpt(name)}. {known}", code="invalid_samples")


def match(
    table: "Table", features: Sequence[str], classes: Sequence[Cell], label: int | None
) -> Sequence[int]:
    if not table.rows and not table.width:
        return range(len(features))
    if table.names is None:
        return _by_position(table, features, classes, label)
    if label is None and tuple(table.names) == tuple(features):
        return range(table.width)
    found = _by_name(table, table.names, features)
    columns = [column for column in found if column is not None]
    if len(columns) == len(features):
        if label in columns:
            raise InvalidError(
                f"Column {excerpt(table.name(label))} is a feature of the model, so it cannot "
                "be the label. Name another with label=.",
                code="invalid_samples",
            )
        return columns
    # A model whose features have no names of their own knows only their order.
    if table.is_file and not columns and _positions(features) == list(range(len(features))):
        columns = [column for column in range(table.width) if column != label]
        if len(columns) == len(features) + 1 and fold(table.names[-1]) in _NOT_FEATURES:
            columns.pop()
        if (
            len(columns) == len(features)
            and _NOT_FEATURES.isdisjoint(fold(table.names[column]) for column in columns)
            and any(map(table.is_numeric, columns))  # else the header may be a row of data
        ):
            return columns
    absent = [name for name, column in zip(features, found, strict=True) if column is None]
    holder, held = ("column", "The columns") if table.is_file else ("record", "The keys")
    raise InvalidError(
        f"No {holder} has the feature{'s' * (len(absent) > 1)} {listing(absent)}. "
        f"{held} are {listing(table.names) or 'none'}. Add what is missing, or rename to match.",
        code="invalid_samples",
        errors=(_absent(table, name) for name in absent[:MAX_FAULTS]),
    )


def _absent(table: "Table", name: str) -> Fault:
    fault = table.fault(0, None, f"The feature {excerpt(name)} is missing.")
    return fault if table.rows else Fault(detail=fault["detail"])


def _by_name(table: "Table", names: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    index = dict(zip(names, range(len(names)), strict=True))
    found = list(map(index.get, wanted))
    if not table.is_file or (len(index) == len(names) and None not in found):
        return found
    exact = set(wanted)
    same: dict[str, list[int]] = {}
    alike: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        same.setdefault(name, []).append(column)
        if name not in exact:
            alike.setdefault(fold(name), []).append(column)
    for position, name in enumerate(wanted):
        columns = same.get(name) or alike.pop(fold(name), [])
        if len(columns) > 1:
            raise InvalidError(
                f"Columns {columns[0] + 1} and {columns[1] + 1} are both called {excerpt(name)}. "
                "Rename or remove one.",
                code="invalid_samples",
            )
        found[position] = columns[0] if columns else None
    return found


def _positions(features: Sequence[str]) -> list[int] | None:
    """Where features called x1, x2, ... stood in the file that they came from."""
    found = [int(named[1]) - 1 for name in features if (named := _POSITION.fullmatch(name))]
    return found if len(found) == len(features) else None


def _by_position(
    table: "Table", features: Sequence[str], classes: Sequence[Cell], label: int | None
) -> Sequence[int]:
    count, width = len(features), table.width
    if label is not None and width == count + 1:
        return [column for column in range(width) if column != label]
    if not table.rows or (label is None and width < count <= width + table.padding):
        return range(count)

    def is_label(column: int) -> bool:
        if label is not None:
            return column == label
        codes = table.codes(column, classes)
        return bool((codes >= 0).any() and (codes != UNKNOWN).all())

    # Surplus columns are passed over only if one of them holds nothing but the model's classes.
    if table.is_text and width > count:
        positions = _positions(features)
        if positions and max(positions) < width and label not in positions:
            spare = sorted(set(range(width)) - set(positions))
            left_out = max(positions) + 1 - count
            if len(spare) <= left_out + 1 and any(map(is_label, reversed(spare))):
                return positions
        if width == count + 1 and is_label(0) != (last := is_label(count)):
            return range(count) if last else range(1, width)
    given = width - (label is not None)
    hint = "Add a header that names the columns" if table.is_text else "Send one value for each"
    raise table.refuse(
        0,
        None,
        f"it has {given:,} value{'s' * (given != 1)}{' beside the label' * (label is not None)}, "
        f"but the model takes {count:,}: {listing(features)}. {hint}.",
    )
