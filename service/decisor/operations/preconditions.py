"""Conditional writes."""

from typing import NamedTuple

from decisor.errors import PreconditionError
from decisor.store import VersionKey


def etag(key: VersionKey) -> str:
    """The digest distinguishes equal numbers from two databases, or after a restored backup."""
    return f'"{key.version}-{key.digest[:6].hex()}"'


class Preconditions(NamedTuple):
    """The values of If-Match and If-None-Match, as sent."""

    if_match: str | None = None
    if_none_match: str | None = None

    def check(self, live: VersionKey | None) -> None:
        if self.if_match is not None and not _matches(self.if_match, live):
            state = "does not exist" if live is None else f"now has the ETag {etag(live)}"
            raise PreconditionError(
                f"If-Match does not hold: the model {state}. Read it again, then repeat the change."
            )
        if self.if_none_match is not None and _matches(self.if_none_match, live):
            raise PreconditionError("If-None-Match does not hold: the model already exists.")


def _matches(header: str, live: VersionKey | None) -> bool:
    # A compressing proxy adds W/, and a shell may have removed the quotes.
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")}
    return live is not None and not tags.isdisjoint({"*", etag(live).strip('"')})
