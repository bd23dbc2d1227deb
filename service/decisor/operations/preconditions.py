"""Conditional writes."""

from typing import NamedTuple

from decisor.errors import PreconditionError
from decisor.store import Head


def etag(head: Head) -> str:
    """The digest tells apart equal numbers from two databases, or around a restored backup."""
    return f'"{head.version}-{head.digest[:6].hex()}"'


class Preconditions(NamedTuple):
    """The values of If-Match and If-None-Match, as sent."""

    if_match: str | None = None
    if_none_match: str | None = None

    def check(self, live: Head | None) -> None:
        if self.if_match is not None and not _lists(self.if_match, live):
            state = "does not exist" if live is None else f"now has the ETag {etag(live)}"
            raise PreconditionError(
                f"If-Match does not hold: the model {state}. Read it again, then repeat the change."
            )
        if self.if_none_match is not None and _lists(self.if_none_match, live):
            raise PreconditionError("If-None-Match does not hold: the model already exists.")


def _lists(header: str, live: Head | None) -> bool:
    # A proxy that compresses adds W/, and a shell takes the quotes.
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")}
    return live is not None and not tags.isdisjoint({"*", etag(live).strip('"')})
