import sys
from typing import NamedTuple

import pytest

from decisor.cli import main
from tests.support.app import serving
from tests.support.worked import REGIONS


class Ran(NamedTuple):
    code: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("cli"), max_body_bytes=200_000) as http:
        http.put("/models/regions", json=REGIONS).raise_for_status()
        yield http


@pytest.fixture(autouse=True)
def _surroundings(http, tmp_path, monkeypatch):
    monkeypatch.setenv("DECISOR_URL", str(http.base_url))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("DECISOR_API_KEY", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def decisor(monkeypatch, capsysbinary, tmp_path_factory):
    """Run the command in this process."""

    def run(*arguments, stdin=b""):
        piped = tmp_path_factory.mktemp("stdin") / "piped"
        piped.write_bytes(stdin)
        monkeypatch.setattr(sys, "argv", ["decisor", *map(str, arguments)])
        with piped.open() as stream:
            monkeypatch.setattr(sys, "stdin", stream)
            with pytest.raises(SystemExit) as ended:
                main()
        out, err = capsysbinary.readouterr()
        return Ran(ended.value.code, out, err.decode())

    return run
