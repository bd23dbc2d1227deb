"""Named keys, and what a caller may do."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Self

from decisor.classify_options import Options, Overrides
from decisor.errors import ConflictError, ForbiddenError, LimitError, NotFoundError, excerpt
from decisor.store import Author, Reader, Writer, keys
from decisor.store.state import timestamp

KEY_EVENTS = ""  # events about keys are kept under this name, which no model can have
_MAX_KEYS = 1000  # every worker reads them all after each write


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    is_admin: bool
    models: re.Pattern[str] | None = None  # None for every model
    overrides: bool = True
    digest: bytes | None = None  # of a named key
    patterns: tuple[str, ...] | None = None  # `models`, as it was written

    @classmethod
    def of(cls, digest: bytes, key: Mapping[str, Any]) -> Self:
        models = patterns = None
        if key["models"] is not None:  # both databases and Python read this expression alike
            patterns = tuple(key["models"])
            choices = "|".join(patterns).replace(".", "[.]").replace("*", ".*")
            models = re.compile(f"^({choices})$")
        return cls(key["name"], key["level"] == "admin", models, key["overrides"], digest, patterns)

    def may_use(self, model: str) -> bool:
        return self.models is None or (len(model) <= 128 and bool(self.models.fullmatch(model)))

    def check_model(self, model: str) -> None:
        """The refusal is the same whether or not the model exists."""
        if not self.may_use(model):
            raise ForbiddenError(
                f"The key {self.name!r} is limited to other models than {excerpt(model)}. "
                "GET /models lists those that it may use.",
                code="model_forbidden",
            )

    def check_options(self, options: Options) -> None:
        for option in () if self.overrides else Overrides.model_fields:
            if getattr(options, option) is not None:
                raise ForbiddenError(
                    f"The key {self.name!r} may not replace the model's own `{option}`. "
                    "Leave it out of the request.",
                    code="overrides_forbidden",
                )

    @property
    def name_pattern(self) -> str | None:
        """The regular expression for the models that the caller may use."""
        return self.models.pattern if self.models else None

    @property
    def manages_keys(self) -> bool:
        return self.is_admin and self.models is None


NOBODY = Caller("", is_admin=False, models=re.compile("(?!)"))  # the caller of a public route
ANONYMOUS = Caller("anonymous", is_admin=True)  # every caller of a server with no keys


def digest_of(key: bytes) -> bytes:
    """A key is 256 random bits, so it needs no salt and no slow hash."""
    return sha256(key).digest()


def list_keys(reader: Reader) -> list[dict[str, Any]]:
    return list(keys.by_digest(reader.connection).values())


def create_key(writer: Writer, rights: Mapping[str, Any], author: Author) -> dict[str, Any]:
    """`rights` has the `name`, `level`, `models` and `overrides`. The result has the `key` too."""
    names = [key["name"] for key in list_keys(writer)]
    if rights["name"] in (*names, ANONYMOUS.name, Author().actor):
        raise ConflictError(
            f"The name {excerpt(rights['name'])} is taken. Choose another, or revoke that key.",
            code="key_exists",
        )
    if len(names) >= _MAX_KEYS:
        raise LimitError(f"A server keeps at most {_MAX_KEYS:,} named keys. Revoke some.")
    key = f"decisor_{secrets.token_urlsafe(32)}"
    made = {"created_at": timestamp(datetime.now(UTC)), "created_by": author.actor}
    keys.add(writer.connection, digest_of(key.encode()), {**rights, **made})
    writer.log(KEY_EVENTS, author, "create_key", **rights)
    return {**rights, **made, "key": key}


def revoke_key(writer: Writer, name: str, author: Author, *, keep_a_manager: bool) -> None:
    """`keep_a_manager` is for a server that has no admin key in its environment."""
    callers = [Caller.of(*key) for key in keys.by_digest(writer.connection).items()]
    if all(caller.name != name for caller in callers):
        raise NotFoundError(
            f"There is no key {excerpt(name)}. GET /keys lists the named ones. A key in the "
            "environment is revoked by removing it there.",
            code="key_not_found",
        )
    if keep_a_manager and not any(each.manages_keys and each.name != name for each in callers):
        raise ConflictError(
            "This is the last key that can manage keys on this server. Make another first, or "
            "set DECISOR_ADMIN_KEYS.",
            code="last_admin_key",
        )
    keys.remove(writer.connection, name)
    writer.log(KEY_EVENTS, author, "revoke_key", name=name)
