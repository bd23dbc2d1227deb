"""The server's settings. Field `admin_keys` is the variable DECISOR_ADMIN_KEYS."""

import difflib
import ipaddress
import os
import re
from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveInt,
    ValidationError,
    create_model,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from decisor.encoder_sources import encoder_sources
from decisor.errors import InvalidError
from decisor.limits import MIB, Limits

PREFIX = "DECISOR_"
_CLIENT_VARIABLES = {"url", "api_key"}


def _split(value: object) -> object:
    if not isinstance(value, str):
        return value
    items = [item.strip() for item in value.split(",") if item.strip()]
    if value.strip() and not items:
        raise ValueError("it holds only commas")
    return items


def _matching(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


_Commas = BeforeValidator(_split)
_Lower = BeforeValidator(lambda text: text.lower() if isinstance(text, str) else text)
Size = Annotated[ByteSize, Field(gt=0), AfterValidator(int)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Key = Annotated[str, _matching(r"[!-~]+", "a key is printable ASCII with no spaces")]
Host = Annotated[
    str, _Lower, _matching(r"\*|(\*\.)?[\w.-]+", "give host names, with no scheme or port")
]
Origin = Annotated[
    str,
    _Lower,
    _matching(r"\*|https?://[^/\s*]+", "an origin is like https://example.com, with no path"),
]

if TYPE_CHECKING:
    _LimitSettings = BaseSettings
else:
    _LimitSettings = create_model(
        "LimitSettings",
        __base__=BaseSettings,
        **{
            f"max_{limit.name}": (Size if "bytes" in limit.name else PositiveInt, limit.default)
            for limit in fields(Limits)
        },
    )


class Settings(_LimitSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    workers: PositiveInt = 1
    threads: PositiveInt | None = None
    database: str = Field("sqlite:///decisor.db", repr=False)
    demo: bool = False
    encoders: str = ""  # read from the environment where an encoder is loaded
    cache_bytes: Size = ByteSize(2048 * MIB)

    admin_keys: Annotated[tuple[Key, ...], NoDecode, _Commas] = Field((), repr=False)
    classify_keys: Annotated[tuple[Key, ...], NoDecode, _Commas] = Field((), repr=False)
    allow_anonymous: bool = False
    allowed_hosts: Annotated[tuple[Host, ...], NoDecode, _Commas] = ()
    cors_origins: Annotated[tuple[Origin, ...], NoDecode, _Commas] = ()

    max_bytes_in_flight: Size = ByteSize(512 * MIB)
    max_requests_in_flight: PositiveInt = 2048
    max_concurrent_fits: PositiveInt = 2
    max_header_bytes: Size = ByteSize(64 * 1024)
    max_stall_seconds: Seconds = 30
    min_bytes_per_second: Size = ByteSize(8 * 1024)
    max_metric_models: int = Field(200, ge=0)

    keep_alive_seconds: PositiveInt = 75
    drain_seconds: int = Field(0, ge=0)
    shutdown_seconds: PositiveInt = 60
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _Lower] = "info"

    @property
    def limits(self) -> Limits:
        return Limits(**{each.name: getattr(self, f"max_{each.name}") for each in fields(Limits)})

    @property
    def has_keys(self) -> bool:
        return bool(self.admin_keys or self.classify_keys)

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        encoder_sources()
        if not (self.has_keys or self.allow_anonymous or is_loopback(self.host)):
            raise ValueError(
                f"Anyone who can reach {self.host} could change the models. Set "
                "DECISOR_ADMIN_KEYS, or DECISOR_ALLOW_ANONYMOUS=true if that is what you want"
            )
        if set(self.admin_keys) & set(self.classify_keys):
            raise ValueError("A key is in both DECISOR_ADMIN_KEYS and DECISOR_CLASSIFY_KEYS")
        if "*" in self.cors_origins and not self.has_keys:
            raise ValueError(
                "With no keys, DECISOR_CORS_ORIGINS=* would let any web page change the models. "
                "List the origins, or set DECISOR_ADMIN_KEYS"
            )
        return self


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def load_settings(**flags: Any) -> Settings:
    """Read the environment, overridden by the flags that are not None. Errors quote no value."""
    _refuse_misspelt_variables()
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        first = error.errors()[0]
        detail = first["msg"].removeprefix("Value error, ")
        if first["loc"]:
            name = str(first["loc"][0])
            detail = f"{f'--{name}' if name in given else PREFIX + name.upper()}: {detail}"
        raise InvalidError(f"{detail}.", code="invalid_setting") from None


def _refuse_misspelt_variables() -> None:
    """DECISOR_ADMIN_KEY must not leave a server open. Unrelated names are left alone, because
    Kubernetes adds DECISOR_SERVICE_HOST and the like for a Service called decisor."""
    known = Settings.model_fields
    for variable in os.environ:
        name = variable.lower().removeprefix(PREFIX.lower())
        if name == variable.lower() or name in known or name in _CLIENT_VARIABLES:
            continue
        cutoff = 0 if name.startswith("max_") or name.endswith(("key", "keys")) else 0.78
        for meant in difflib.get_close_matches(name, known, n=1, cutoff=cutoff):
            raise InvalidError(
                f"{variable} is not a setting. Did you mean {PREFIX}{meant.upper()}?",
                code="invalid_setting",
            )
