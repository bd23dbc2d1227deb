"""Aliases, trials and events. Each function runs inside one read or one write."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import orjson

from decisor.engine.result import Label
from decisor.errors import ConflictError, InvalidError, LimitError, NotFoundError, excerpt
from decisor.operations.browser import Page
from decisor.operations.catalog import Written
from decisor.operations.drafts import describe
from decisor.operations.keys import KEY_EVENTS
from decisor.operations.names import Which, find, find_state, is_name, no_model, number_cursor
from decisor.operations.names import resolve as resolve_alias
from decisor.operations.promotion import make_live, unmet_need
from decisor.operations.write_options import WriteOptions, etag
from decisor.store import LIVE, Author, Reader, Trial, Writer, events
from decisor.store.state import timestamp

_MAX_ALIASES = 100


def aliases(reader: Reader, name: str) -> dict[str, int]:
    return {alias: key.version for alias, key in sorted(find_state(reader, name).aliases.items())}


def set_alias(
    writer: Writer, name: str, alias: str, version: Which, options: WriteOptions
) -> Written:
    """Setting an alias to the version that it has changes nothing."""
    state, record = find_state(writer, name), find(writer, name, version)
    options.check(state)
    key, before = record.key, state.aliases.get(alias)
    if before != key:
        moved: dict[str, Any] = {"alias": alias, "from_version": before and before.version}
        if alias == LIVE:
            writer.log(name, options.author, "promote", key.version, live=True, **moved)
            make_live(writer, record, options.author)
        elif before is None and len(state.aliases) >= _MAX_ALIASES:
            raise LimitError(f"A model has at most {_MAX_ALIASES} aliases. Remove some.")
        else:
            writer.log(name, options.author, "alias", key.version, **moved)
            writer.set_state(name, state._replace(aliases=state.aliases | {alias: key}))
    return Written(describe(record), etag(key), False, alias == LIVE or state.live == key)


def delete_alias(writer: Writer, name: str, alias: str, options: WriteOptions) -> None:
    options.check(state := find_state(writer, name))
    key = resolve_alias(state, name, alias)
    if alias == LIVE:
        raise ConflictError(
            "The alias `live` cannot be removed. Point it at another version, or delete the model.",
            code="version_is_live",
        )
    others = {each: named for each, named in state.aliases.items() if each != alias}
    writer.set_state(name, state._replace(aliases=others))
    writer.log(name, options.author, "delete_alias", key.version, alias=alias)


def start_trial(
    writer: Writer, name: str, version: Which, share: float, shadow: bool, options: WriteOptions
) -> dict[str, Any]:
    """A trial of the same candidate keeps its counts, so that its share can be raised."""
    live, candidate = find(writer, name), find(writer, name, version)
    options.check(state := find_state(writer, name))
    number = candidate.key.version
    if candidate.key == live.key:
        raise ConflictError(
            f"Version {number} is live already. Stage another with live=false, and try that.",
            code="version_is_live",
        )
    if need := unmet_need(writer, candidate, live):
        raise ConflictError(
            f"Version {number} needs {need}, which callers of the live version do not send. "
            "Have them ask for it by `version`, or fit it on the live version's columns.",
            code="incompatible_candidate",
        )
    trial = Trial(candidate.key, share, shadow, timestamp(datetime.now(UTC)))
    if state.trial and state.trial.candidate == candidate.key:
        trial = trial._replace(started_at=state.trial.started_at)
    if trial != state.trial:
        writer.set_state(name, state._replace(trial=trial))
        writer.log(name, options.author, "trial", number, share=share, shadow=shadow)
    return trial_results(writer, name)


def end_trial(writer: Writer, name: str, options: WriteOptions) -> None:
    results, state = trial_results(writer, name), find_state(writer, name)
    options.check(state)
    writer.set_state(name, state._replace(trial=None))
    figures = {key: results[key] for key in ("rows", "agreement")}
    writer.log(name, options.author, "end_trial", results["candidate"], **figures)


def trial_results(reader: Reader, name: str) -> dict[str, Any]:
    trial = find_state(reader, name).trial
    if trial is None:
        raise NotFoundError(f"Model {excerpt(name)} has no trial running.", code="no_trial")
    live, candidate = find(reader, name), find(reader, name, trial.candidate.version)
    counts = reader.trial_counts(name)
    uncompared = {why: counts.pop(why, 0) for why in ("skipped", "failed")}
    # The other counts are keyed by two positions in `classes`, where -1 stands for no label.
    labels: list[list[Label | None]] = [[*e.summary["classes"], None] for e in (live, candidate)]
    table: list[dict[str, Any]] = []
    for pair, rows in sorted(counts.items(), key=lambda item: -item[1]):
        first, second = map(int, pair.split())
        table.append({"live": labels[0][first], "candidate": labels[1][second], "rows": rows})
    rows = sum(counts.values())
    agreed = sum(cell["rows"] for cell in table if _same(cell["live"], cell["candidate"]))
    return {
        "model": name,
        "live": live.key.version,
        **trial._asdict(),
        "candidate": candidate.key.version,
        "rows": rows,
        "agreement": agreed / rows if rows else None,
        **uncompared,
        "table": table,
    }


def _same(first: Label | None, second: Label | None) -> bool:
    return first == second and type(first) is type(second)  # True is not 1


def list_events(reader: Reader, name: str, limit: int, cursor: str | None) -> Page:
    """Newest first. They are there after the model has been deleted."""
    if name != KEY_EVENTS and not (is_name(name) and reader.next_version(name) > 1):
        raise no_model(name)
    found = events.newest(reader.connection, name, number_cursor(cursor), limit + 1)
    following = str(found[limit - 1][0]) if len(found) > limit else None
    return [event for _, event in found[:limit]], following


def in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("This time is out of range") from None


def import_events(
    writer: Writer, name: str, past: Sequence[Mapping[str, Any]], author: Author
) -> int:
    """Each is marked `imported_by`, so that none can pass for what this database saw."""
    find_state(writer, name)
    now = datetime.now(UTC)
    if any(event["time"] > now for event in past):
        raise InvalidError("An event is dated in the future. Check this server's clock.")
    marked = [{**event, "imported_by": author.actor} for event in past]
    try:
        return events.merge(writer.connection, name, marked)
    except orjson.JSONEncodeError:
        raise InvalidError("An event holds a value that is not plain JSON.") from None
