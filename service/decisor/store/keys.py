"""The table of named keys."""

from collections.abc import Mapping
from typing import Any

import orjson
from sqlalchemy import Connection, delete, insert, select

from decisor.store.schema import keys


def by_digest(connection: Connection) -> dict[bytes, dict[str, Any]]:
    """Every key's description, in the order of their names."""
    rows = connection.execute(select(keys).order_by(keys.c.name))
    return {row.digest: orjson.loads(row.description) for row in rows}


def add(connection: Connection, digest: bytes, description: Mapping[str, Any]) -> None:
    row = {"name": description["name"], "digest": digest, "description": orjson.dumps(description)}
    connection.execute(insert(keys).values(row))


def remove(connection: Connection, name: str) -> None:
    connection.execute(delete(keys).filter_by(name=name))
