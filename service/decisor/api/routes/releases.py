"""The routes of a model's aliases, its trial and its events."""

from functools import partial
from typing import Annotated, Any, Self

from pydantic import AfterValidator, AwareDatetime, ConfigDict, Field, model_validator

from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.query import invalid_option, validate
from decisor.api.responses import Response, json_response, written_response
from decisor.api.routing import Route
from decisor.api.schemas import (
    Alias,
    Cursor,
    Limit,
    NextCursor,
    Request,
    Shape,
    Stored,
    Version,
    VersionOrAlias,
)
from decisor.engine.result import Label
from decisor.operations import releases

route = partial(Route, tag="Releases")
write = partial(route, conditional=True, parameter_examples={"name": "mine"})
_JSON_WORDS = ("true", "false", "null", "nan", "infinity")  # a query would not read these as text


class AliasRequest(Request):
    version: VersionOrAlias


class Aliases(Shape):
    model: str
    aliases: dict[str, int] = Field(description="Each alias's version.")


class TrafficRequest(Request):
    candidate: VersionOrAlias
    share: float = Field(
        0, ge=0, le=1, description="The share of requests that the candidate answers."
    )
    shadow: bool = Field(
        False, description="The candidate also scores the other requests, after their answers."
    )

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.shadow or "share" in self.model_fields_set):
            raise ValueError('Give a "share" of the requests, or "shadow": true')
        return self


class Pair(Shape):
    live: Label | None
    candidate: Label | None
    rows: int


class Traffic(Shape):
    model: str
    live: int
    candidate: int
    share: float
    shadow: bool
    started_at: AwareDatetime
    rows: int = Field(description="Rows that both versions scored.")
    agreement: float | None = Field(description="The share of those that got the same label.")
    skipped: int = Field(description="Rows that were not compared because the server was busy.")
    failed: int = Field(description="Rows of requests that only one version could read or score.")
    table: list[Pair] = Field(description="Rows by their two labels. null means no label.")


class Event(Shape):
    """An action has further fields, such as the `alias` that it set."""

    model_config = ConfigDict(extra="allow")

    time: Annotated[AwareDatetime, AfterValidator(releases.in_utc)]
    actor: str = Field(description="The name of the key.")
    action: str = Field(pattern=r"^[a-z_]{1,32}$")
    version: Version | None
    live: bool = Field(description="Whether it made `version` the live one.")
    client: str | None = Field(None, description="The address that the request came from.")
    request_id: str | None = None
    from_version: int | None = Field(None, description="What `version` came from, or replaced.")
    changed: list[str] | None = Field(None, description="The fields that differ between the two.")
    before: dict[str, Any] | None = Field(None, description="The changed settings' old values.")
    after: dict[str, Any] | None = None
    imported_by: str | None = Field(None, description="Set if the event came from an export.")


class EventPage(Shape):
    events: list[Event] = Field(description="Newest first.")
    next: NextCursor


class PastEvents(Shape):
    model_config = ConfigDict(extra="forbid")

    events: list[Event] = Field(max_length=1000)


class Imported(Shape):
    imported: int = Field(description="How many of the events were new.")


@route(
    "GET /models/{name}/aliases", "List a model's aliases", access=Access.CLASSIFY, answer=Aliases
)
async def list_aliases(call: Call, name: str) -> Response:
    aliases = await call.query_database(releases.aliases, name)
    return json_response({"model": name, "aliases": aliases})


@write(
    "PUT /models/{name}/aliases/{alias}",
    "Point an alias at a version",
    body=AliasRequest,
    example={"version": 1},
    answer=Stored,
)
async def set_alias(call: Call, name: str, alias: Alias) -> Response:
    """Requests use the alias `live` by default, so setting it promotes or rolls back."""
    if alias.lower() in _JSON_WORDS:
        raise invalid_option("alias", f"{alias!r} cannot be an alias. Choose another word.")
    version = validate(AliasRequest, await call.json_object()).version
    return written_response(
        await call.transact(name, releases.set_alias, name, alias, version, call.write_options())
    )


@write("DELETE /models/{name}/aliases/{alias}", "Remove an alias", statuses=(204,))
async def delete_alias(call: Call, name: str, alias: Alias) -> Response:
    """`live` cannot be removed (409)."""
    await call.transact(name, releases.delete_alias, name, alias, call.write_options())
    return Response(status=204)


@write(
    "PUT /models/{name}/traffic",
    "Try a candidate as a canary or a shadow",
    body=TrafficRequest,
    example={"candidate": 1, "shadow": True},
    answer=Traffic,
)
async def set_traffic(call: Call, name: str) -> Response:
    """It applies to requests that name no version.

    A candidate that needs a column which the live version does not is refused (409).
    """
    asked = validate(TrafficRequest, await call.json_object())
    return json_response(
        await call.transact(
            name,
            releases.start_trial,
            name,
            asked.candidate,
            asked.share,
            asked.shadow,
            call.write_options(),
        )
    )


@route(
    "GET /models/{name}/traffic",
    "How the candidate compares with the live version",
    answer=Traffic,
    parameter_examples={"name": "mine"},
)
async def get_traffic(call: Call, name: str) -> Response:
    """Counts add up over all workers and replicas, and may be about a second behind."""
    await call.read(call.service.comparer.settle)
    return json_response(await call.query_database(releases.trial_results, name))


@write("DELETE /models/{name}/traffic", "End the trial", statuses=(204,))
async def end_traffic(call: Call, name: str) -> Response:
    """Promoting the candidate ends it too."""
    await call.transact(name, releases.end_trial, name, call.write_options())
    return Response(status=204)


@route("GET /models/{name}/events", "List who changed a model, and how", answer=EventPage)
async def list_events(call: Call, name: str, limit: Limit = 100, cursor: Cursor = None) -> Response:
    """Events are kept after the model has been deleted."""
    events, following = await call.query_database(releases.list_events, name, limit, cursor)
    return json_response({"events": events, "next": following})


@route(
    "POST /models/{name}/events",
    "Restore exported events",
    body=PastEvents,
    example={"events": []},
    answer=Imported,
)
async def import_events(call: Call, name: str) -> Response:
    """Each is marked `imported_by`. One that is there already is left out."""
    past = validate(PastEvents, await call.json_object()).events
    events = [event.model_dump(exclude_unset=True) for event in past]
    return json_response(
        {"imported": await call.transact(name, releases.import_events, name, events, call.author)}
    )
