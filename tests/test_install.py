"""Decisor as users get it: from a wheel, from a git URL, and by `make run` in a new clone."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits

import decisor
from tests.support.needs import ROOT, program, public_data
from tests.support.server import Server

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# Right answers of 1797 for k = 1..11, from the UCI description of the optdigits data.
PUBLISHED = [1761, 1750, 1758, 1754, 1759, 1757, 1755, 1755, 1756, 1753, 1759]


def run(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """The `decisor` command of a new environment outside the checkout."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
        (source,) = folder.glob("*.whl")
    else:
        program("git")
        if not (ROOT / ".git").exists():
            pytest.skip("this copy is not a git checkout")
        source = f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    pins = ROOT / "constraints.txt"
    run("env/bin/pip", "install", "--quiet", "--no-compile", "-c", pins, source, cwd=folder)
    return [folder / "env" / "bin" / "decisor"]


def test_the_package_holds_demo_console_and_docs(installed, tmp_path):
    with Server(tmp_path, "--demo", command=installed) as server:
        names = {model["name"] for model in server.http.get("/models").json()["models"]}
        examples = {file.stem for file in ROOT.glob("examples/*.json")}
        assert names == examples | {"iris", "wine", "tickets"}
        for path in ("/", "/docs", "/openapi.json", "/models/regions/plot"):
            assert server.http.get(path).status_code == 200


def test_a_stored_model_survives_a_restart(installed, tmp_path):
    samples, labels = load_digits(return_X_y=True)
    document = {"kind": "knn", "samples": samples[::2].tolist(), "labels": labels[::2].tolist()}
    with Server(tmp_path, command=installed) as server:
        assert server.http.put("/models/digits", json=document).status_code == 201
    with Server(tmp_path, command=installed) as server:
        answer = server.http.post("/models/digits/classify", json={"samples": samples.tolist()})
    assert answer.json()["labels"] == decisor.Classifier(document).classify(samples).labels


def test_optdigits_gives_the_published_counts(installed, tmp_path):
    train, test = (
        np.loadtxt(public_data(f"tables/optdigits_{part}.csv"), int, delimiter=",", skiprows=1)
        for part in ("train", "test")
    )
    examples = {"samples": train[:, :-1].tolist(), "labels": train[:, -1].tolist()}
    with Server(tmp_path, command=installed) as server:
        server.http.put("/models/digits", json={"kind": "knn", "ties": "first", **examples})
        for k in range(2, 12):
            assert server.http.patch("/models/digits", json={"k": k}).json()["version"] == k
    with Server(tmp_path, command=installed) as server:
        request = {"model": "digits", "samples": test[:, :-1].tolist()}
        answers = [
            server.http.post("/classify", json=request | {"version": k}) for k in range(1, 12)
        ]
    assert [(test[:, -1] == answer.json()["labels"]).sum() for answer in answers] == PUBLISHED


def test_make_run_serves_the_demo_from_a_new_clone(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    run(program("git"), "clone", "--quiet", ROOT, ".", cwd=tmp_path)
    run(program("make"), ".venv/.run", f"PYTHON={sys.executable}", cwd=tmp_path)
    server = Server(tmp_path)
    server.command = ["make", "run", f"ARGS=--port {server.port}"]
    server.start(start_new_session=True)
    try:
        answer = server.http.post("/classify", json={"model": "regions", "samples": [[6, 5]]})
        assert answer.json()["labels"] == ["W2"]
    finally:
        os.killpg(server.process.pid, signal.SIGTERM)
        server.stop()
