"""What a model's name, an alias and a version may be, and what to say when there is none."""

import re
from typing import TypeAlias

from decisor.errors import InvalidError, NotFoundError, excerpt
from decisor.store import LIVE, ModelState, Reader, Record, VersionKey

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}"
ALIAS_PATTERN = r"[A-Za-z][A-Za-z0-9._-]{0,63}"  # the first letter tells it from a number
MAX_VERSION = 2**53  # what JSON carries exactly

Which: TypeAlias = int | str | None  # a version's number, an alias, or None for the live version

is_name = re.compile(NAME_PATTERN).fullmatch
is_alias = re.compile(ALIAS_PATTERN).fullmatch


def check_name(name: object) -> None:
    if not isinstance(name, str) or not is_name(name):
        raise InvalidError(
            f"{excerpt(name)} is not a model name. Use 1 to 128 letters, digits, dots, dashes and "
            "underscores, starting with a letter or a digit.",
            code="invalid_name",
        )


def find_state(reader: Reader, name: str) -> ModelState:
    state = reader.state(name) if is_name(name) else None
    if state is None:
        raise no_model(name)
    return state


def find(reader: Reader, name: str, version: Which = None) -> Record:
    state = find_state(reader, name)
    number = version if isinstance(version, int) else resolve(state, name, version).version
    record = reader.record(name, number) if 0 < number <= MAX_VERSION else None
    if record is None:
        hint = f"The live version is {state.live.version}." if state.live else "None is live."
        raise NotFoundError(
            f"Model {excerpt(name)} has no version {excerpt(version)}. {hint}",
            code="version_not_found",
        )
    return record


def resolve(state: ModelState, name: str, alias: str | None) -> VersionKey:
    if key := state.aliases.get(LIVE if alias is None else alias):
        return key
    if alias in (None, LIVE):
        raise NotFoundError(
            f"Model {excerpt(name)} has only staged versions. Name a `version`, or promote one.",
            code="no_live_version",
        )
    raise NotFoundError(
        f"Model {excerpt(name)} has no alias {excerpt(alias)}. "
        f"Its aliases are: {', '.join(list(state.aliases)[:10]) or 'none'}.",
        code="version_not_found",
    )


def no_model(name: str) -> NotFoundError:
    return NotFoundError(
        f"There is no model {excerpt(name)}. GET /models lists the stored ones.",
        code="model_not_found",
    )


def number_cursor(cursor: str | None) -> int | None:
    if cursor and not (cursor.isdecimal() and len(cursor) <= len(str(MAX_VERSION))):
        raise bad_cursor(cursor)
    return int(cursor) if cursor else None


def bad_cursor(cursor: str) -> InvalidError:
    return InvalidError(
        f'{excerpt(cursor)} is not a cursor. Send the "next" of the page before, or none.',
        code="invalid_cursor",
    )
