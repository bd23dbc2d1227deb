"""Finding columns by their names."""

import re
import unicodedata
from collections.abc import Sequence

from decisor.errors import InvalidError, excerpt
from decisor.table.cells import tidy

_DEFAULT_NAME = re.compile(r"x([1-9][0-9]{0,8})")
_LISTED = 12  # the most names that a message lists


def fold(name: str) -> str:
    """A name without its case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", tidy(name)).casefold().split())


def listing(names: Sequence[object]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(excerpt, names[:_LISTED])) + more


def positions(names: Sequence[str]) -> list[int] | None:
    """The columns that the default names x1, x2, ... stand for. None if any name is not one."""
    found = [int(named[1]) - 1 for name in names if (named := _DEFAULT_NAME.fullmatch(name))]
    return found if len(found) == len(names) else None


def by_name(names: Sequence[str], wanted: Sequence[str], folded: bool) -> list[int | None]:
    """The column of each wanted name. With `folded`, case, spaces and _ for a space may differ."""
    index = dict(zip(names, range(len(names)), strict=True))
    found = list(map(index.get, wanted))
    if not folded or (len(index) == len(names) and None not in found):
        return found
    exact = set(wanted)
    same: dict[str, list[int]] = {}
    alike: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        same.setdefault(name, []).append(column)
        if name not in exact:
            alike.setdefault(fold(name.replace("_", " ")), []).append(column)
    for position, name in enumerate(wanted):
        columns = same.get(name) or alike.pop(fold(name.replace("_", " ")), [])
        if len(columns) > 1:
            raise InvalidError(
                f"Columns {columns[0] + 1} and {columns[1] + 1} are both called {excerpt(name)}. "
                "Rename or remove one.",
                code="invalid_samples",
            )
        found[position] = columns[0] if columns else None
    return found
