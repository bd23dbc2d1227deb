"""Changing which version is live, inside a write: what that does to a trial, and how to undo it."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from decisor.errors import excerpt
from decisor.features import types_of
from decisor.operations.names import find, find_state
from decisor.store import LIVE, Author, Reader, Record, Writer, events
from decisor.store.state import timestamp

_TAKE_ANY_CELL = ("category", "text")
_SPELLING = ("unit", "decimal", "order", "length")  # of amounts, dates and vectors
_CREATING_ACTIONS = ("put", "fit", "patch", "examples", "delete_example", "rollback")


def make_live(writer: Writer, record: Record, author: Author) -> None:
    """A trial starts again against the new live version, or ends if it cannot."""
    name, state = record.key.name, find_state(writer, record.key.name)
    if state.live == record.key:
        return
    if trial := state.trial:
        candidate = find(writer, name, trial.candidate.version)
        trial = trial._replace(started_at=timestamp(datetime.now(UTC)))
        if candidate.key == record.key or unmet_need(writer, candidate, record):
            writer.log(name, author, "end_trial", candidate.key.version)
            trial = None
    writer.set_state(name, state._replace(aliases=state.aliases | {LIVE: record.key}, trial=trial))


def unmet_need(reader: Reader, candidate: Record, live: Record) -> str | None:
    """A column that the candidate needs and the live version's callers do not send, in words."""
    needed, sent = types_of(candidate.summary), types_of(live.summary)
    for feature, kind in needed.items():
        if feature not in sent:
            return f"the column {excerpt(feature)}"
        if kind not in (sent[feature], *_TAKE_ANY_CELL):
            return f"{excerpt(feature)} as a {kind} and not a {sent[feature]}"
    new, old = _features(reader, candidate), _features(reader, live)
    for feature in (name for name, kind in needed.items() if kind == sent[name]):
        if spelling := _other_spelling(new.get(feature, {}), old.get(feature, {})):
            return f"{excerpt(feature)} {spelling}"
    return None


def _features(reader: Reader, record: Record) -> dict[str, dict[str, Any]]:
    """The features that have more than a name, as the document gives them."""
    (features,) = reader.fields(record.key, "features")
    return {each["name"]: each for each in features or () if isinstance(each, dict)}


def _other_spelling(new: Mapping[str, Any], old: Mapping[str, Any]) -> str | None:
    """How a feature must be written for `new`, if that would refuse or misread cells for `old`."""
    for field in _SPELLING:
        if new.get(field) and old.get(field) and new[field] != old[field]:
            return f"with the {field} {excerpt(new[field])} and not {excerpt(old[field])}"
    lacks_thousands = old.get("thousands") and not new.get("thousands")
    if not new.get("unit") and (old.get("unit") or lacks_thousands):
        return "as a plain number, with no unit or thousands marks"
    return None


def rollback_target(reader: Reader, name: str) -> int | None:
    """The version that undoes the last change of `live`.

    The history of `live` is replayed on an undo stack of contents. Returning to content that is on
    the stack undoes everything above it, so a version that was rolled back is never the target.
    """
    written = {version: (digest, is_stored) for version, digest, is_stored in reader.digests(name)}
    trail = events.of_versions(reader.connection, name)
    # Release 0.1.0 kept no events. Each version that it made went live, in the order of numbers.
    traced = {version for action, version, _ in trail if action in _CREATING_ACTIONS}
    history = [version for version in written if version not in traced]
    history += [version for _, version, live in trail if live and version in written]
    stack: dict[bytes, None] = {}  # a dict keeps its order, and finds a digest quickly
    stored: dict[bytes, int] = {}
    for version in history:
        digest, is_stored = written[version]
        while digest in stack:
            stack.popitem()
        stack[digest] = None
        if is_stored:
            stored[digest] = version
    return next((stored[digest] for digest in list(stack)[-2::-1] if digest in stored), None)
