"""The ids of recorded decisions. They are kept as text, so 123 and "123" are one id."""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from decisor.errors import counted, excerpt
from decisor.fields import refuse_option
from decisor.table import Table
from decisor.table.cells import MISSING_WORDS, tidy

Id: TypeAlias = str | int

MAX_ID_LENGTH = 256
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_NUMERALS = list(map(str, range(2**14)))  # writing them each time would double the cost of an id
_RULE = f"Use an integer, or text of up to {MAX_ID_LENGTH} characters with no control characters."


def ids_of(table: Table, given: Any, column: int | None) -> list[Id]:
    """Each row's id: from `given`, or else from `column`, or else made up."""
    found: list[Id | None] | None = None
    if given is not None:
        found = listed_ids(given)
        if len(found) != table.rows:
            have, need = counted(len(found), "id"), counted(table.rows, "sample")
            refuse_option("ids", f"This has {have} for {need}. Send one for each.")
    elif column is not None:
        found = column_ids(table, column)
    if found is not None and None not in found:
        return found  # type: ignore[return-value]
    prefix = f"d{secrets.token_hex(10)}-"
    numerals = _NUMERALS[: table.rows] if table.rows <= len(_NUMERALS) else range(table.rows)
    made: list[Id] = [f"{prefix}{row}" for row in numerals]
    if found is None:
        return made
    return [new if own is None else own for own, new in zip(found, made, strict=True)]


def listed_ids(given: Any) -> list[Id | None]:
    if not isinstance(given, list):
        refuse_option("ids", "Expected a flat list with one id for each row.")
    if (at := _first_unusable(given)) is not None:
        refuse_option("ids", f"{excerpt(given[at])}, at row {at}, cannot be an id. {_RULE}")
    return [None if each == "" else each for each in given] if "" in given else given


def column_ids(table: Table, column: int) -> list[Id | None]:
    coded = table.cells(column)
    levels: list[Any] = coded.levels
    empty = MISSING_WORDS if table.is_text else {""}
    if table.is_text:
        levels = [tidy(cell) if isinstance(cell, str) else cell for cell in levels]
    if (at := _first_unusable(levels)) is not None:
        detail = f"{excerpt(levels[at])} cannot be an id. {_RULE}"
        raise table.refuse(coded.first_row([at]), column, detail)
    levels = [*(None if cell in empty else cell for cell in levels), None]
    return [levels[code] for code in coded.codes.tolist()]


def _first_unusable(ids: Sequence[Any]) -> int | None:
    with suppress(TypeError):  # the usual case, plain texts, is checked all at once
        if "".join(ids).isprintable() and max(map(len, ids), default=0) <= MAX_ID_LENGTH:
            return None
    for at, each in enumerate(ids):
        if type(each) is str:
            if len(each) > MAX_ID_LENGTH or (not each.isprintable() and _CONTROL.search(each)):
                return at
        elif each is not None and (type(each) is not int or not -(2**63) <= each < 2**64):
            return at
    return None
