"""Who may call. A server with keys checks the key. One without refuses other sites' web pages."""

import ipaddress
from collections.abc import Awaitable, Callable, Mapping
from enum import IntEnum
from functools import lru_cache

from decisor.errors import ForbiddenError, UnauthorizedError, excerpt
from decisor.operations.keys import ANONYMOUS, Caller, digest_of
from decisor.settings import Settings, is_loopback

Headers = Mapping[bytes, bytes]


class Access(IntEnum):
    PUBLIC = 0
    CLASSIFY = 1
    ADMIN = 2
    KEYS = 3  # an admin key that is not limited to some models


class Authenticator:
    def __init__(
        self, settings: Settings, named_keys: Callable[[], Awaitable[Mapping[bytes, Caller]]]
    ):
        self._named_keys = named_keys
        self._settings = settings
        # Keys are looked up by digest, so the time taken says nothing about the known ones.
        self._configured = {
            digest_of(key.encode()): Caller(f"env:{level}-{place}", level == "admin")
            for level, keys in (
                ("admin", settings.admin_keys),
                ("classify", settings.classify_keys),
            )
            for place, key in enumerate(keys, 1)
        }
        self._origins = {origin.encode() for origin in settings.cors_origins}
        self._is_own_host = lru_cache(maxsize=64)(self._is_own)

    async def identify(self, headers: Headers) -> Caller:
        """A key in the environment works even if the database has never answered."""
        digest = _bearer_digest(headers.get(b"authorization", b""))
        if caller := self._configured.get(digest):
            return caller
        if digest or not self._configured:
            named = await self._named_keys()
            if caller := named.get(digest):
                return caller
            if not (named or self._configured):
                self._check_host(headers.get(b"host", b"localhost"))
                if b"origin" in headers or b"sec-fetch-site" in headers:
                    self._check_site(headers)
                return ANONYMOUS
        if digest:
            raise UnauthorizedError("The key is not one of this server's. Check it.")
        raise UnauthorizedError("This server needs a key. Send `Authorization: Bearer KEY`.")

    def _check_host(self, host: bytes) -> None:
        """A web page can point its own domain at this machine, and so pass as the same origin."""
        if not self._is_own_host(host):
            raise ForbiddenError(
                f"This server has no keys, so it does not answer to the name "
                f"{excerpt(host.decode('latin-1'))}. Add the name to DECISOR_ALLOWED_HOSTS, "
                "or set DECISOR_ADMIN_KEYS.",
                code="foreign_host",
            )

    def _is_own(self, header: bytes) -> bool:
        host = header.decode("latin-1").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if is_loopback(name) or name.endswith(".localhost"):
            return True
        # No web site can own a bare address, or a name with no dot such as a container's.
        if self._settings.allow_anonymous and ("." not in name or _is_address(name)):
            return True
        return any(
            name.endswith(allowed[1:]) if allowed.startswith("*") else name == allowed
            for allowed in self._settings.allowed_hosts
        )

    def _check_site(self, headers: Headers) -> None:
        origin = headers.get(b"origin", b"").lower()
        if site := headers.get(b"sec-fetch-site"):
            # Unlike comparing Origin with Host, this also works behind a proxy that rewrites Host.
            is_own = site in (b"same-origin", b"none")
        else:
            is_own = origin.partition(b"://")[2] == headers.get(b"host", b"localhost").lower()
        if not is_own and origin not in self._origins:
            raise ForbiddenError(
                "This server has no keys, so it refuses requests made by other sites' pages. "
                "Add the site to DECISOR_CORS_ORIGINS.",
                code="cross_site",
            )


@lru_cache(maxsize=64)  # which compares two headers only if their salted hashes are equal
def _bearer_digest(authorization: bytes) -> bytes:
    """The digest of the key in an Authorization header. It is empty if there is none."""
    scheme, _, key = authorization.partition(b" ")
    return digest_of(key.strip()) if key and scheme.lower() == b"bearer" else b""


def check_access(caller: Caller, needed: Access) -> None:
    if needed >= Access.ADMIN and not caller.is_admin:
        raise ForbiddenError("This key may only list and classify. Use an admin key.")
    if needed is Access.KEYS and not caller.manages_keys:
        raise ForbiddenError("Only an admin key that is not limited to some models manages keys.")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
