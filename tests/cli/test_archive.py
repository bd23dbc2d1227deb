import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from decisor import Client
from decisor.errors import PreconditionError, UnavailableError
from tests.support.app import serving
from tests.support.released import STORED
from tests.support.worked import REGIONS, WALK


def everything(http):
    """Every version's document, as bytes."""
    return {
        (name, version): http.get(f"/models/{name}", params={"version": version}).content
        for name in (model["name"] for model in http.get("/models").json()["models"])
        for page in [http.get(f"/models/{name}/versions").json()]
        for version in (each["version"] for each in page["versions"])
    }


@pytest.fixture(scope="module", autouse=True)
def _history(http):
    for description in "abc":
        http.put("/models/walk", json={**WALK, "description": description}).raise_for_status()
    http.delete("/models/walk/versions/2").raise_for_status()
    samples = [[n / 7, 1e300 / (n + 1)] for n in range(300)]
    knn = {"kind": "knn", "samples": samples, "labels": [0, 1] * 150, "metadata": {"n": [[1, 2]]}}
    http.put("/models/Walk", json=knn).raise_for_status()


@pytest.fixture
def fresh(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("fresh")) as http:
        http.flag = f"--url={http.base_url}"
        yield http


def test_every_version_comes_back_with_its_number(decisor, http, fresh):
    assert decisor("models", "export", "all.zip").err == "Exported 4 versions of 3 models.\n"
    ran = decisor("models", "import", "all.zip", fresh.flag)
    assert ran == (0, b"Imported 4 versions of 3 models.\n", "")
    assert everything(fresh) == everything(http)
    again = json.loads(decisor("models", "import", "all.zip", fresh.flag, "--json").out)
    assert (again["imported"], again["present"]["walk"], again["failed"]) == ({}, [3, 1], {})
    assert fresh.put("/models/walk", json=WALK).json()["version"] == 4


def test_the_export_of_0_1_0_is_imported_whole(decisor, fresh):
    archive = Path(__file__).with_name("fixtures") / "export-0.1.0.zip"
    assert decisor("models", "import", archive, fresh.flag).code == 0
    documents = everything(fresh)
    assert len(documents) == len(STORED)
    assert fresh.get("/models/grid/aliases").json()["aliases"] == {"live": 3}
    for name, version, given, samples, labels in STORED:
        assert json.loads(documents[name, version]).items() >= given.items()
        request = {"model": name, "version": version, "samples": samples}
        assert fresh.post("/classify", json=request).json()["labels"] == labels


def test_the_export_of_0_2_0_keeps_its_aliases_events_and_reports(decisor, fresh):
    archive = Path(__file__).with_name("fixtures") / "export-0.2.0.zip"
    assert decisor("models", "import", archive, fresh.flag).code == 0
    for name, version, given, _, _ in STORED:
        assert json.loads(everything(fresh)[name, version]).items() >= given.items()
    assert fresh.get("/models/fraud/aliases").json()["aliases"] == {"live": 1, "next": 2}
    assert fresh.get("/models/fraud/recording").json()["id"] == "case"
    first = fresh.get("/models/fraud/events").json()["events"][-1]
    assert (first["action"], first["actor"], first["changed"]) == ("patch", "risk", ["loss"])
    assert fresh.get("/models/plane/report?version=2").json()["report"]["rows"] == 20


def test_an_export_names_its_format_and_a_newer_one_is_refused(decisor, fresh):
    decisor("models", "export", "all.zip")
    assert Path("all.zip").stat().st_mode & 0o777 == 0o600
    with ZipFile("all.zip") as export, ZipFile("newer.zip", "w") as newer:
        assert json.loads(export.read("decisor-export.json"))["format"] == 2
        newer.writestr("walk/1.json", export.read("walk/1.json"))
        newer.writestr("walk/unknown.bin", b"")
        newer.writestr("decisor-export.json", '{"format": 99}')
    ran = decisor("models", "import", "newer.zip", fresh.flag)
    assert (ran.code, "Upgrade Decisor" in ran.err) == (1, True)
    assert everything(fresh) == {}


@pytest.mark.parametrize(
    ("rows", "limits"),
    [(1000, {"max_body_bytes": 200_000}), pytest.param(250_000, {}, marks=pytest.mark.slow)],
)
def test_a_model_whose_json_is_past_the_body_limit_comes_back(decisor, tmp_path, rows, limits):
    samples = np.random.default_rng(0).normal(size=(rows, 64))
    document = {"kind": "knn", "samples": samples, "labels": [0, 1] * (rows // 2)}
    with serving(tmp_path, **limits) as http:
        catalog, flag = http.service.catalog, f"--url={http.base_url}"
        stored = catalog.put("large", document)
        assert decisor("models", "export", "large.zip", flag).code == 0
        with ZipFile("large.zip") as export:
            assert export.getinfo("large/1.json").file_size > http.service.limits.body_bytes
        catalog.delete("large")
        assert decisor("models", "import", "large.zip", flag).code == 0
        assert catalog.summary_and_etag("large") == (stored.summary, stored.etag)


def test_restoring_a_version_honours_if_match(fresh):
    with Client(str(fresh.base_url)) as client:
        stale, current = (client.put("m", WALK)["etag"] for _ in range(2))
        with pytest.raises(PreconditionError):
            client.restore("m", 9, REGIONS, if_match=stale)
        assert client.restore("m", 9, REGIONS, if_match=current)["version"] == 9


def test_through_a_pipe(http, fresh):
    command = [sys.executable, "-m", "decisor", "models"]
    with subprocess.Popen([*command, "export"], stdout=subprocess.PIPE) as export:
        subprocess.run([*command, "import", fresh.flag], stdin=export.stdout, check=True)
    assert everything(fresh) == everything(http)


def test_a_deleted_model_comes_back(decisor, http):
    before = everything(http)
    archive = decisor("models", "export", "--model=walk").raw
    http.delete("/models/walk").raise_for_status()
    assert decisor("models", "import", stdin=archive).code == 0
    assert everything(http) == before


@pytest.mark.parametrize("versions", [1, 2, 4])
@pytest.mark.parametrize("pruned", [False, True])
def test_another_model_of_the_same_name_is_left_alone(decisor, fresh, versions, pruned):
    for _ in range(versions):
        fresh.put("/models/walk", json=REGIONS)
    if pruned:
        fresh.delete("/models/walk/versions/1")
    before = everything(fresh)
    ran = decisor("models", "import", fresh.flag, stdin=decisor("models", "export").raw)
    assert (ran.code, ran.out) == (1, "Imported 2 versions of 2 models.\n")
    assert "walk was not imported" in ran.err
    assert {key: value for key, value in everything(fresh).items() if key[0] == "walk"} == before


def test_a_damaged_archive_imports_nothing(decisor, fresh):
    archive = decisor("models", "export").raw
    middle = len(archive) // 2
    for damaged in (archive[:-30], archive[:middle] + bytes(4) + archive[middle + 4 :], b""):
        assert decisor("models", "import", fresh.flag, stdin=damaged).code == 1
    assert everything(fresh) == {}


def test_an_export_that_fails_leaves_nothing_that_looks_whole(decisor, fresh, monkeypatch):
    Path("old.zip").write_text("precious")
    assert "--force" in decisor("models", "export", "old.zip").err
    get_json = Client.get_json

    def failing(client, name, **options):
        if name == "walk":
            raise UnavailableError("Gone.")
        return get_json(client, name, **options)

    monkeypatch.setattr(Client, "get_json", failing)
    assert decisor("models", "export", "old.zip", "--force").code == 3
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("old.zip", "precious")]
    partial = decisor("models", "export").raw
    assert decisor("models", "import", fresh.flag, stdin=partial).code == 1
