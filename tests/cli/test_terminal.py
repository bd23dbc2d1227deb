"""The commands with a terminal for their streams."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.worked import REGIONS

CLASSES = ["[red]a[/] :smile:", "\x1b]0;title\x07\x9b2J\u202e", "分類"]


def in_terminal(*arguments, typed=b"", **streams):
    screen, device = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device) | streams
    env = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
    with subprocess.Popen([sys.executable, "-m", "decisor", *arguments], env=env, **streams) as run:
        os.close(device)
        os.write(screen, typed)
        seen = b""
        with suppress(OSError):
            while piece := os.read(screen, 65536):
                seen += piece
    os.close(screen)
    return run.returncode, seen.decode()


@pytest.fixture(autouse=True)
def _odd_names(http):
    http.put("/models/odd", json={**REGIONS, "classes": CLASSES}).raise_for_status()
    Path("in.csv").write_text("x1,x2,label\n0,4,分類\n6,5,分類\n", encoding="utf-8")


@pytest.mark.parametrize(
    "arguments",
    [("evaluate", "odd", "in.csv"), ("classify", "odd", "in.csv"), ("models", "get", "odd")],
)
def test_names_stay_text(arguments):
    code, seen = in_terminal(*arguments, stderr=subprocess.DEVNULL)
    assert code == 0
    assert CLASSES[0] in seen
    assert r"\u001b]0;title\u0007\u009b2J\u202e" in seen
    assert seen.replace("\r\n", "").isprintable()


def test_a_pipe_gets_names_exactly(decisor):
    assert CLASSES[1] in decisor("classify", "odd", "in.csv").out
    assert json.loads(decisor("models", "get", "odd").out)["classes"] == CLASSES


def test_progress_goes_to_the_terminal_and_not_into_the_answers():
    with Path("out.csv").open("wb") as out:
        code, seen = in_terminal("classify", "regions", "in.csv", stdout=out)
    assert (code, Path("out.csv").read_text()) == (0, "label,reason\nW1,\nW2,\n")
    assert "Classifying with regions" in seen
    assert "100%" in seen


@pytest.mark.parametrize(("typed", "code", "status"), [(b"\n", 1, 200), (b"y\n", 0, 404)])
def test_delete_asks(http, typed, code, status):
    ended, seen = in_terminal("models", "delete", "odd", typed=typed)
    assert "for good? [y/N]" in seen
    assert (ended, http.get("/models/odd").status_code) == (code, status)


@pytest.mark.parametrize("arguments", [("classify", "odd"), ("models", "export")])
def test_a_terminal_is_not_taken_for_a_file(arguments):
    code, seen = in_terminal(*arguments)
    assert code == 2
    assert "name a file" in seen


def test_a_fit_shows_its_steps():
    Path("in.csv").write_text("x,label\n0,a\n1,a\n8,b\n9,b\n")
    code, seen = in_terminal("fit", "stepped", "in.csv", "--method", "lda", "--folds", "2")
    assert code == 0
    assert "Cross-validating: fold 2 of 2" in seen
