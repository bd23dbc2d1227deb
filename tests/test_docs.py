"""The commands and code in the README and docs/ run, and give the answers shown.

A `sh` block runs against a fresh demo server, and a `json` block right after it must match the
last JSON that it prints. `python` blocks run in one namespace. Other fences are only shown.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path

import pytest

from tests.support.cluster import KEY, Cluster
from tests.support.needs import ROOT, program
from tests.support.server import Server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNABLE = [page for page in PAGES if re.search(r"```(sh|python)\n", page.read_text("utf-8"))]


def last_json(output):
    values, decoder, end = [], json.JSONDecoder(), 0
    for opening in re.finditer(r"[{\[]", output):
        if opening.start() >= end:
            try:
                value, end = decoder.raw_decode(output, opening.start())
            except ValueError:
                continue
            values.append(value)
    assert values, f"no JSON in {output!r}"
    return values[-1]


def assert_shows(shown, actual):
    if isinstance(shown, dict):
        for key, value in shown.items():
            assert key in actual, actual
            assert_shows(value, actual[key])
    elif isinstance(shown, list):
        assert len(shown) == len(actual), actual
        for pair in zip(shown, actual, strict=True):
            assert_shows(*pair)
    elif isinstance(shown, float):
        assert actual == pytest.approx(shown, rel=1e-3, abs=1e-3)
    else:
        assert actual == shown


def run_page(page, folder, url, env):
    program("curl")
    shutil.copytree(ROOT / "examples", folder / "examples")
    text = page.read_text("utf-8").replace("http://127.0.0.1:8000", url)
    text = text.replace("127.0.0.1:8000", url.removeprefix("http://"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = env | {"DECISOR_URL": url, "PATH": path}

    def run(*command):
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    blocks = list(FENCE.finditer(text))
    for block, after in zip_longest(blocks, blocks[1:]):
        if block[1] != "sh":
            continue
        output = run("bash", "-e", "-o", "pipefail", "-c", block[2])
        if after and after[1] == "json" and not text[block.end() : after.start()].strip():
            assert_shows(json.loads(after[2]), last_json(output))
        else:
            assert not re.search(r'"status": ?[45]\d\d', output), f"{block[2]}\n{output}"
    run(sys.executable, "-c", "\n".join(block[2] for block in blocks if block[1] == "python"))


@pytest.mark.parametrize(
    "page",
    [p if p.name == "README.md" else pytest.param(p, marks=pytest.mark.slow) for p in RUNNABLE],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path):
    with Server(tmp_path, "--demo") as server:
        run_page(page, tmp_path, server.url, server.env)


@pytest.mark.slow
def test_a_release_runs_through_two_replicas(tmp_path):
    (tmp_path / ".curlrc").write_text(f'header = "Authorization: Bearer {KEY}"')
    with Cluster(tmp_path) as cluster:
        env = cluster.replicas[0].env | {"DECISOR_API_KEY": KEY, "CURL_HOME": str(tmp_path)}
        run_page(ROOT / "docs" / "releases.md", tmp_path, cluster.url, env)
    assert all("/models/credit/" in replica.log.read_text() for replica in cluster.replicas)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", h).lower().replace(" ", "-") for h in headings
            ]
