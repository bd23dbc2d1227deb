"""What a model's name and version number may be, and what to say when there is no such model."""

import re

from decisor.errors import InvalidError, NotFoundError, excerpt
from decisor.store import Reader, Record

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}"
MAX_VERSION = 2**53  # what JSON carries exactly

is_name = re.compile(NAME_PATTERN).fullmatch


def check_name(name: object) -> None:
    if not isinstance(name, str) or not is_name(name):
        raise InvalidError(
            f"{excerpt(name)} is not a model name. Use 1 to 128 letters, digits, dots, dashes and "
            "underscores, starting with a letter or a digit.",
            code="invalid_name",
        )


def find(reader: Reader, name: str, version: int | None = None) -> Record:
    """The record of a version, by default the live one."""
    live = reader.record(name) if is_name(name) else None
    if live is None:
        raise no_model(name)
    if version is None or version == live.key.version:
        return live
    record = reader.record(name, version) if 0 < version <= MAX_VERSION else None
    if record is None:
        raise NotFoundError(
            f"Model {excerpt(name)} has no version {excerpt(version)}. "
            f"The live version is {live.key.version}.",
            code="version_not_found",
        )
    return record


def no_model(name: str) -> NotFoundError:
    return NotFoundError(
        f"There is no model {excerpt(name)}. GET /models lists the stored ones.",
        code="model_not_found",
    )
