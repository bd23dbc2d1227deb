import os
import re
from dataclasses import asdict

import pytest

from decisor.errors import InvalidError
from decisor.limits import Limits
from decisor.settings import Settings, load_settings
from tests.support.needs import ROOT


@pytest.fixture
def load(monkeypatch):
    for variable in list(os.environ):
        if variable.startswith("DECISOR_"):
            monkeypatch.delenv(variable)

    def load(flags=None, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"DECISOR_{name.upper()}", value)
        return load_settings(**flags or {})

    return load


def test_defaults(load):
    settings = load()
    assert (settings.host, settings.port, settings.has_keys) == ("127.0.0.1", 8000, False)
    assert settings.limits == Limits()


def test_a_flag_beats_its_variable(load):
    settings = load({"port": 1, "workers": None}, port="2", workers="3")
    assert (settings.port, settings.workers) == (1, 3)


def test_every_limit_is_a_setting(load):
    wanted = {name: place + 1 for place, name in enumerate(asdict(Limits()))}
    limits = load(**{f"max_{name}": str(value) for name, value in wanted.items()}).limits
    assert asdict(limits) == wanted
    assert load(max_body_bytes="1.5MiB").limits.body_bytes == 3 * 2**19


def test_keys_are_never_empty_or_shown(load):
    settings = load(admin_keys=" s3cret,,123 ", classify_keys="", database="postgresql://u:pw@h")
    assert (settings.admin_keys, settings.classify_keys) == (("s3cret", "123"), ())
    assert not re.search("s3cret|pw@", repr(settings))


@pytest.mark.parametrize(
    "variables",
    [
        {"host": "localhost"},
        {"host": "::1"},
        {"host": "0.0.0.0", "classify_keys": "k"},
        {"host": "0.0.0.0", "allow_anonymous": "true"},
        {"url": "http://localhost", "api_key": "k"},
        {"service_host": "10.0.0.1", "service_port": "80", "port_80_tcp": "tcp://10.0.0.1:80"},
    ],
)
def test_accepted(load, variables):
    assert load(**variables).host == variables.get("host", "127.0.0.1")


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"host": "0.0.0.0"}, "DECISOR_ALLOW_ANONYMOUS"),
        ({"host": "::"}, "DECISOR_ALLOW_ANONYMOUS"),
        ({"host": "0.0.0.0", "admin_keys": " "}, "DECISOR_ALLOW_ANONYMOUS"),
        ({"admin_keys": " , "}, "DECISOR_ADMIN_KEYS"),
        ({"admin_keys": "s3cret key"}, "DECISOR_ADMIN_KEYS"),
        ({"admin_keys": "s3cret", "classify_keys": "s3cret"}, "both"),
        ({"admin_key": "s3cret"}, "Did you mean DECISOR_ADMIN_KEYS"),
        ({"keys": "s3cret"}, "DECISOR_KEYS is not a setting"),
        ({"database_url": "postgresql://u:s3cret@h"}, "Did you mean DECISOR_DATABASE"),
        ({"max_body": "1"}, "Did you mean DECISOR_MAX_BODY_BYTES"),
        ({"cors_origins": "*"}, "any web page"),
        ({"cors_origins": "https://app.example/"}, "no path"),
        ({"port": "eighty"}, "DECISOR_PORT"),
        ({"workers": "0"}, "DECISOR_WORKERS"),
        ({"max_rows": "-1"}, "DECISOR_MAX_ROWS"),
        ({"max_body_bytes": "lots"}, "DECISOR_MAX_BODY_BYTES"),
        ({"max_stall_seconds": "nan"}, "DECISOR_MAX_STALL_SECONDS"),
        ({"log_level": "loud"}, "DECISOR_LOG_LEVEL"),
    ],
)
def test_refused_in_one_line(load, variables, words):
    with pytest.raises(InvalidError, match=words) as refusal:
        load(**variables)
    assert not re.search("\n|s3cret", refusal.value.detail)


def test_every_setting_is_documented():
    page = "".join((ROOT / "docs" / name).read_text() for name in ("operations.md", "access.md"))
    documented = set(re.findall(r"^\| `DECISOR_(\w+)`", page, re.MULTILINE))
    assert documented == {name.upper() for name in Settings.model_fields}
