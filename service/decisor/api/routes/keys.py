"""The /keys routes."""

from datetime import datetime
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.query import validate
from decisor.api.responses import Response, json_response
from decisor.api.routes.releases import EventPage
from decisor.api.routing import Route
from decisor.api.schemas import Cursor, Limit, Request, Shape
from decisor.errors import ConflictError
from decisor.operations import NAME_PATTERN, keys, releases

route = partial(Route, tag="Keys", access=Access.KEYS)
# More stars would make matching a long name slow.
NamePattern = Annotated[
    str, Field(min_length=1, max_length=128, pattern=r"^[A-Za-z0-9._-]*(\*[A-Za-z0-9._-]*){0,2}$")
]


class KeyRequest(Request):
    name: str = Field(pattern=f"^{NAME_PATTERN}$", description="Shown in events and in the log.")
    level: Literal["admin", "classify"]
    models: list[NamePattern] | None = Field(
        None,
        min_length=1,
        max_length=100,
        description="The models that it may use, where `*` stands for any text. Default: all.",
    )
    overrides: bool = Field(
        True, description="false forbids a request's own `loss`, `priors`, `reject` and `resolve`."
    )


class Key(KeyRequest, strict=False):
    created_at: datetime
    created_by: str


class NewKey(Key):
    key: str = Field(description="It is shown only this once.")


class Keys(Shape):
    keys: list[Key]


@route(
    "POST /keys",
    "Make a named key",
    body=KeyRequest,
    example={"name": "risk", "level": "admin", "models": ["risk.*"]},
    answer=NewKey,
    statuses=(201,),
)
async def create_key(call: Call) -> Response:
    """Only a hash of it is stored. The first is made with a key from DECISOR_ADMIN_KEYS."""
    rights = validate(KeyRequest, await call.json_object()).model_dump()
    if call.caller is keys.ANONYMOUS:
        raise ConflictError(
            "This server has no keys, and making one would lock out all its other callers. "
            "Start it with DECISOR_ADMIN_KEYS, and make named keys with one of those.",
            code="no_admin_key",
        )
    made = await call.transact("", keys.create_key, rights, call.author)
    return json_response(made, {"cache-control": "no-store"}, 201)


@route("GET /keys", "List the named keys", answer=Keys)
async def list_keys(call: Call) -> Response:
    return json_response({"keys": await call.query_database(keys.list_keys)})


@route("GET /keys/events", "List who made and revoked keys", answer=EventPage)
async def list_key_events(call: Call, limit: Limit = 100, cursor: Cursor = None) -> Response:
    events, following = await call.query_database(
        releases.list_events, keys.KEY_EVENTS, limit, cursor
    )
    return json_response({"events": events, "next": following})


@route("DELETE /keys/{name}", "Revoke a key", statuses=(204,), parameter_examples={"name": "risk"})
async def revoke_key(call: Call, name: str) -> Response:
    """Once this is answered, no replica accepts the key."""
    keep = not call.service.settings.admin_keys
    await call.transact("", keys.revoke_key, name, call.author, keep_a_manager=keep)
    return Response(status=204)
