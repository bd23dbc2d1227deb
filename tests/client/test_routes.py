import asyncio
import inspect
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pytest

from decisor import AsyncClient, Client
from decisor.client.routes import base
from decisor.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    PreconditionError,
    UnauthorizedError,
)
from tests.support.app import serving
from tests.support.worked import REGIONS

ROWS = [[0, 0], [1, 0], [0, 1], [5, 5], [6, 5], [5, 6]]
LABELS = ["01", "01", "01", "NA", "NA", "NA"]


@pytest.fixture
def name():
    return uuid.uuid4().hex


def test_a_models_life(either, name):
    first = either.create(name, {**REGIONS, "weights": np.array(REGIONS["weights"])})
    with pytest.raises(ConflictError, match="already exists"):
        either.create(name, REGIONS)
    assert either.patch(name, {"rule": "argmax"}, if_match=first["etag"])["version"] == 2
    with pytest.raises(PreconditionError):
        either.put(name, REGIONS, if_match=first["etag"])
    assert either.classify(name, [[3, 4]]).labels == ["W2"]
    assert either.boundaries(name)[0]["equation"] == "-2*x1 + 5 = 0"

    document = either.get(name)
    assert document["weights"] == REGIONS["weights"]
    assert either.put(name, document, if_match=document.etag)["version"] == 3
    assert either.rollback(name, 1)["version"] == 4
    assert either.classify(name, [[3, 4]]).labels == [None]
    assert either.classify(name, [[3, 4]], version=2).labels == ["W2"]

    saved = either.get_json(name, version=2)
    either.delete_version(name, 2)
    assert [each["version"] for each in either.versions(name)] == [4, 3, 1]
    either.restore(name, 2, saved)
    assert either.get_json(name, version=2) == saved
    assert either.summary(name)["version"] == 4
    assert name in [each["name"] for each in either.models(kind="linear")]

    either.delete(name)
    with pytest.raises(NotFoundError) as caught:
        either.get(name)
    assert (caught.value.status, caught.value.code) == (404, "model_not_found")


def test_fit_evaluate_add_and_plot(either, name):
    fitted = either.fit(name, np.array(ROWS), LABELS, method="knn", k=1, folds=0)
    assert (fitted["rows"], fitted["classes"]) == (6, ["01", "NA"])
    assert either.report(name, version=1)["options"] == {"method": "knn", "k": 1, "folds": 0}
    figures = either.evaluate(name, np.array(ROWS), pd.Series(["01"] * 4 + ["NA"] * 2))
    assert figures["confusion"] == [[3, 1], [0, 2]]
    assert either.add_examples(name, [[20, -20]], ["far"])["version"] == 2
    assert either.classify(name, [[19, -19]]).labels == ["far"]
    assert b"<svg" in either.plot(name, x_range=(-1, 30), resolve=False)
    assert either.plot(name, format="png").startswith(b"\x89PNG")


def test_fit_from_a_frame_and_from_a_file(client, name, tmp_path):
    frame = pd.DataFrame(ROWS, columns=["a,b", "c"]).assign(kind=LABELS, junk=range(6))
    frame.to_csv(tmp_path / "rows.csv", index=False)
    options = {"label": "kind", "method": "centroid", "folds": 0, "features": ["a,b", "c"]}
    for samples in (frame, tmp_path / "rows.csv", str(tmp_path / "rows.csv")):
        assert client.fit(name, samples, **options)["features"] == ["a,b", "c"]
        assert client.classify(name, samples).labels == LABELS
        assert client.evaluate(name, samples)["correct"] == 6


def test_status(either):
    assert either.ready()
    assert either.health()["status"] == "ok"
    assert "decisor_" in either.metrics()
    assert "/classify" in either.openapi()["paths"]


def test_lists_cover_every_page(client, name, monkeypatch):
    monkeypatch.setattr(base, "PAGE_SIZE", 1)
    for _ in range(3):
        client.put(name, REGIONS)
    assert [each["version"] for each in client.versions(name)] == [3, 2, 1]
    assert {name, "regions", "walk"} <= {each["name"] for each in client.models()}


@pytest.mark.parametrize("name", ["regions/versions/1", "", "..", "regions?x", "regions\n"])
def test_a_name_cannot_reach_another_route(client, name):
    with pytest.raises(InvalidError, match="not a model name"):
        client.delete(name)


def test_keys(tmp_path, monkeypatch):
    with serving(tmp_path, admin_keys="boss", classify_keys="reader") as http:
        monkeypatch.setenv("DECISOR_URL", str(http.base_url))
        with Client() as nobody, pytest.raises(UnauthorizedError):
            nobody.models()
        monkeypatch.setenv("DECISOR_API_KEY", "reader\n")
        with Client(api_key="boss") as boss, Client() as reader:
            boss.put("m", REGIONS)
            assert reader.classify("m", [[6, 5]]).labels == ["W2"]
            with pytest.raises(ForbiddenError):
                reader.put("m", {**REGIONS, "description": "x" * 10**7})


def test_async_calls_overlap_and_blocking_ones_work_inside_a_loop(url, client):
    async def main():
        async with AsyncClient(url) as awaiting:
            calls = [awaiting.classify("regions", [row]) for row in ([6, 5], [0, 4])]
            return [*await asyncio.gather(*calls), client.classify("regions", [[3, 0]])]

    assert [answer.labels for answer in asyncio.run(main())] == [["W2"], ["W1"], ["W3"]]


def test_methods_keep_their_help(client):
    assert list(inspect.signature(client.promote).parameters) == ["name", "version", "if_match"]
    assert "earlier version" in Client.rollback.__doc__


def test_lists_need_neither_numpy_nor_the_server(url):
    script = (
        f"import sys, decisor; print(decisor.Client({url!r}).classify('regions', [[6, 5]]).labels,"
        "{'numpy', 'fastapi', 'pydantic', 'decisor.api'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['W2'] set()\n"


TYPED_USE = """
from typing import assert_type
import numpy as np
from decisor import AsyncClient, Client
from decisor.client import Classification

def blocking(client: Client) -> None:
    assert_type(client.classify("m", np.eye(2), include=["scores"]), Classification)
    assert_type(client.classify("m", [{"a": 1}], loss=[[0, 1], [1, 0]]).version, int)
    assert_type(client.fit("m", "f.csv", label="y", k=3)["notes"], list[str])
    client.classify("m", [[1]], inclde=["scores"])  # type: ignore[call-arg]
    client.rollback("m", 1.5)  # type: ignore[arg-type]

async def awaiting(url: str) -> None:
    async with AsyncClient(url) as client:
        assert_type(await client.classify("m", [[1.0]]), Classification)
        client.delete("m")  # type: ignore[unused-coroutine]
"""


@pytest.mark.slow
def test_users_get_types_from_both_clients(tmp_path):
    (tmp_path / "use.py").write_text(TYPED_USE)
    command = [sys.executable, "-m", "mypy", "--strict", "use.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
