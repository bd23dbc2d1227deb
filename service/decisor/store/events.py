"""The table of events: who changed what, and when."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, insert, select, tuple_

from decisor.store.schema import events
from decisor.store.state import dump_json, timestamp

_COLUMNS = ("time", "action", "version", "live")
_ORDER = (events.c.time, events.c.id)


class Author(NamedTuple):
    """Who makes a change, and from where."""

    actor: str = "server"  # the key's name
    client: str | None = None  # the address that the request came from
    request_id: str | None = None


def add(
    connection: Connection,
    name: str,
    author: Author,
    action: str,
    version: int | None = None,
    live: bool = False,
    details: Mapping[str, Any] | None = None,
) -> None:
    """An event is never dated before the last one, even if the replicas' clocks differ."""
    last = select(events.c.time).filter_by(name=name).order_by(events.c.time.desc()).limit(1)
    now = datetime.now(UTC).replace(tzinfo=None)
    time = max(now, connection.execute(last).scalar() or now)
    event = {"time": time, "action": action, "version": version, "live": live, **author._asdict()}
    connection.execute(insert(events).values(_row(name, {**event, **(details or {})})))


def merge(connection: Connection, name: str, past: Iterable[Mapping[str, Any]]) -> int:
    """Add those of some past events that are not there yet, and say how many. Times are UTC."""
    query = select(*events.c["time", "action", "version"]).filter_by(name=name)
    known = set(map(tuple, connection.execute(query)))
    rows = [_row(name, {**event, "time": event["time"].replace(tzinfo=None)}) for event in past]
    if new := [row for row in rows if (row["time"], row["action"], row["version"]) not in known]:
        connection.execute(insert(events), new)
    return len(new)


def newest(
    connection: Connection, name: str, before: int | None, limit: int
) -> list[tuple[int, dict[str, Any]]]:
    """Events with their ids, newest first. `before` is the id of one that was listed earlier."""
    query = select(events).filter_by(name=name).order_by(*(column.desc() for column in _ORDER))
    if before is not None:
        last = connection.execute(select(*_ORDER).filter_by(name=name, id=before)).first()
        if last is None:
            return []
        query = query.where(tuple_(*_ORDER) < tuple(last))
    return [
        (row.id, {key: getattr(row, key) for key in _COLUMNS} | _details(row))
        for row in connection.execute(query.limit(limit))
    ]


def of_versions(connection: Connection, name: str) -> list[tuple[str, int, bool]]:
    """The `action`, `version` and `live` of each event that names a version, oldest first."""
    query = select(*events.c["action", "version", "live"]).filter_by(name=name).order_by(*_ORDER)
    rows = connection.execute(query.where(events.c.version.is_not(None)))
    return [(row.action, row.version, row.live) for row in rows]


def _row(name: str, event: Mapping[str, Any]) -> dict[str, Any]:
    details = {key: value for key, value in event.items() if key not in _COLUMNS}
    return {"name": name, "details": dump_json(details)} | {key: event[key] for key in _COLUMNS}


def _details(row: Any) -> dict[str, Any]:
    return {"time": timestamp(row.time), **orjson.loads(row.details)}
