"""The protocol's own clients, unmodified, against a live server."""

import csv
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import ROOT, public_data
from tests.support.server import Server

HERE = Path(__file__).parent
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def call(requirements, script, *arguments):
    """Run a script of callers/ in an environment under .venvs/, which is made on first use."""
    listed = HERE / requirements
    folder = ROOT / ".venvs" / listed.stem.replace("requirements", "v2-clients")
    python, done = folder / "bin" / "python", folder / ".installed"
    folder.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:  # uv takes the one inside the folder
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists() or done.read_text() != listed.read_text():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            # pip's resolver gives up on MLServer's pins.
            subprocess.run([python, "-m", "pip", "install", "-q", "uv"], check=True)
            subprocess.run(
                [python, "-m", "uv", "pip", "install", "-q", "-p", python, "-r", listed], check=True
            )
            done.write_text(listed.read_text())
    return subprocess.check_output([python, HERE / "callers" / script, *arguments], text=True)


@pytest.mark.parametrize(
    ("requirements", "script"),
    [
        ("requirements.txt", "with_tritonclient.py"),
        ("requirements.txt", "with_kserve.py"),
        ("requirements-mlserver.txt", "with_mlserver.py"),
    ],
)
def test_a_client_works_and_sees_the_servers_errors(v2, requirements, script):
    printed = call(requirements, script, str(v2.base_url).rstrip("/"))
    assert "Send one tensor of shape [rows, 2]" in printed


def test_penguins_from_the_command_line_and_from_tritonclient(tmp_path):
    penguins = public_data("as-saved/penguins.csv")
    with Server(tmp_path) as server:

        def decisor(*arguments):
            command = [sys.executable, "-m", "decisor", *arguments]
            env = os.environ | {"DECISOR_URL": server.url}
            return subprocess.check_output(command, env=env, cwd=tmp_path, text=True)

        assert "from 344 rows" in decisor("fit", "penguins", penguins, "--label", "species")
        assert "<svg" in decisor("plot", "penguins")
        assert "of 344 rows" in decisor("evaluate", "penguins", penguins)
        answers = decisor("classify", "penguins", penguins, "--keep", "species")
        theirs = call("requirements.txt", "from_metadata.py", server.url, "penguins", penguins)
    rows = list(csv.DictReader(answers.splitlines()))
    assert theirs.splitlines() == [row["label"] for row in rows]
    assert sum(row["label"] == row["species"] for row in rows) >= 335
