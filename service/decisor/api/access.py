"""Who may call. A server with keys checks the key. One without refuses other sites' web pages."""

import hmac
import ipaddress
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache

from decisor.errors import ForbiddenError, UnauthorizedError, excerpt
from decisor.settings import Settings, is_loopback

Headers = Mapping[bytes, bytes]


class Access(IntEnum):
    PUBLIC = 0
    CLASSIFY = 1
    ADMIN = 2


class Authenticator:
    def __init__(self, settings: Settings):
        self._settings = settings
        levels = {Access.CLASSIFY: settings.classify_keys, Access.ADMIN: settings.admin_keys}
        self._keys = [(key.encode(), level) for level in levels for key in levels[level]]
        self._origins = {origin.encode() for origin in settings.cors_origins}
        self._is_own_host = lru_cache(maxsize=64)(self._is_own)

    def admit(self, headers: Headers, needed: Access) -> Access:
        """The caller's access, which is at least `needed`."""
        if not self._keys:
            self._check_host(headers.get(b"host", b"localhost"))
            if b"origin" in headers or b"sec-fetch-site" in headers:
                self._check_site(headers)
            return Access.ADMIN
        granted = self._level(headers.get(b"authorization", b""))
        if granted < needed:
            raise ForbiddenError("This key may only list and classify. Use an admin key.")
        return granted

    def _level(self, authorization: bytes) -> Access:
        scheme, _, key = authorization.partition(b" ")
        if scheme.lower() != b"bearer" or not key:
            raise UnauthorizedError("This server needs a key. Send `Authorization: Bearer KEY`.")
        key, granted = key.strip(), Access.PUBLIC
        for known, level in self._keys:
            if hmac.compare_digest(known, key):  # its time does not depend on the known key
                granted = level
        if granted is Access.PUBLIC:
            raise UnauthorizedError("The key is not one of this server's. Check it.")
        return granted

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


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
