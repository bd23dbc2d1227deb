"""What can change about a model besides its versions, and how its row holds that."""

from datetime import datetime
from typing import Any, NamedTuple

import orjson

LIVE = "live"  # the alias that requests use by default


class VersionKey(NamedTuple):
    """Identifies a version. Equal keys mean equal content, even after a backup is restored."""

    name: str
    version: int
    digest: bytes


class Trial(NamedTuple):
    """A candidate that is being compared with the live version."""

    candidate: VersionKey
    share: float  # of the requests, which the candidate answers
    shadow: bool  # whether it also scores the other requests
    started_at: str  # also tells one trial from the next


class ModelState(NamedTuple):
    aliases: dict[str, VersionKey]  # with `live`, unless every version is staged
    trial: Trial | None = None
    recording: dict[str, Any] | None = None

    @property
    def live(self) -> VersionKey | None:
        return self.aliases.get(LIVE)

    def named(self) -> list[VersionKey]:
        """The versions that an alias or the trial names."""
        return [*self.aliases.values(), *([self.trial.candidate] if self.trial else [])]


def encode_state(state: ModelState) -> dict[str, Any]:
    """The columns of the table `models`."""

    def encoded(key: VersionKey) -> tuple[int, str]:
        return key.version, key.digest.hex()

    aliases = {alias: encoded(key) for alias, key in state.aliases.items() if alias != LIVE}
    trial = state.trial and state.trial._asdict() | {"candidate": encoded(state.trial.candidate)}
    return {
        "live_version": state.live and state.live.version,
        "aliases": dump_json(aliases),
        "trial": dump_json(trial),
        "recording": dump_json(state.recording),
    }


def decode_state(row: Any) -> ModelState:
    """`row` has the columns of `models`, and the live version's `digest`."""

    def decoded(version: int, digest: str) -> VersionKey:
        return VersionKey(row.name, version, bytes.fromhex(digest))

    aliases = {LIVE: VersionKey(row.name, row.live_version, row.digest)} if row.digest else {}
    aliases |= {alias: decoded(*pair) for alias, pair in (load_json(row.aliases) or {}).items()}
    if trial := load_json(row.trial):
        trial = Trial(**trial | {"candidate": decoded(*trial["candidate"])})
    return ModelState(aliases, trial, load_json(row.recording))


def dump_json(value: Any) -> bytes | None:
    return None if value is None else orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def load_json(data: bytes | None) -> Any:
    return None if data is None else orjson.loads(data)


def timestamp(when: datetime) -> str:
    """A UTC time as the API writes it. Such texts sort by time."""
    return f"{when.replace(tzinfo=None).isoformat(timespec='microseconds')}Z"
