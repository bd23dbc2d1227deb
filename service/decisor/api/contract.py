"""What a route takes, gives and demands. The gateway enforces it and `openapi` publishes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeVar

from pydantic import BaseModel

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


class Access(IntEnum):
    PUBLIC = 0
    CLASSIFY = 1
    ADMIN = 2


@dataclass(frozen=True, kw_only=True)
class Contract:
    """Decorates an endpoint, under its `@router` line. A route without one needs an admin key.

    `body` and `answer` are pydantic types or JSON schemas. They only describe: the route decodes
    its own body, so that a large one never becomes a Python object per number.
    """

    access: Access = Access.ADMIN
    # Called by the gateway as `endpoint(call, **path_texts)`, skipping FastAPI's request handling.
    direct: bool = False
    # Each field of these models is a query parameter, and arrives decoded in `call.query`.
    query: Sequence[type[BaseModel]] = ()
    body: Any = None
    body_media: Sequence[str] = ("application/json",)
    body_required: bool = True
    example: Any = None
    # The body may also be a table file, with the readers' options in the query.
    tables: bool = False
    table_example: str | None = None
    answer: Any = None
    answer_media: Sequence[str] = ()  # besides JSON
    creates: bool = False  # may answer 201 as well as 200
    guarded: bool = False  # honours If-Match and If-None-Match
    path_examples: Mapping[str, Any] = field(default_factory=dict)
    query_examples: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["contract"] = self
        return endpoint


def contract_of(endpoint: object) -> Contract:
    return getattr(endpoint, "contract", None) or Contract()
