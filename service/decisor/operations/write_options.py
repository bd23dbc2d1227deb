"""What every write takes: its conditions, whether it goes live, and who makes it."""

from typing import NamedTuple

from decisor.errors import PreconditionError
from decisor.store import Author, ModelState, VersionKey


def etag(key: VersionKey) -> str:
    """The digest distinguishes equal numbers from two databases, or after a restored backup."""
    return f'"{key.version}-{key.digest[:6].hex()}"'


class WriteOptions(NamedTuple):
    if_match: str | None = None  # the headers' values, as sent
    if_none_match: str | None = None
    live: bool = True  # whether a new version becomes the live one, or is only staged
    author: Author = Author()

    def check(self, state: ModelState | None) -> None:
        """The conditions always apply to the live version. `state` is None if there is no model."""
        if self.if_match is not None and not _matches(self.if_match, state):
            now = "has no live version" if state else "does not exist"
            if state and state.live:
                now = f"now has the ETag {etag(state.live)}"
            raise PreconditionError(
                f"If-Match does not hold: the model {now}. Read it again, then repeat the change."
            )
        if self.if_none_match is not None and _matches(self.if_none_match, state):
            raise PreconditionError("If-None-Match does not hold: the model already exists.")


def _matches(header: str, state: ModelState | None) -> bool:
    # A compressing proxy adds W/, and a shell may have removed the quotes.
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")}
    if state is None:
        return False
    return "*" in tags or (state.live is not None and etag(state.live).strip('"') in tags)
