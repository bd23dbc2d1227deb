"""Releasing from the command line, and what an export keeps of it."""

import json
from pathlib import Path

import pytest

from tests.support.app import serving
from tests.support.http import ok
from tests.support.worked import REGIONS


def write_rows(file, enough):
    rows = (f"r{x},{x},{'yes' if x > enough else 'no'}\n" for x in range(20))
    Path(file).write_text("who,x,label\n" + "".join(rows))


@pytest.fixture
def staged(decisor, tmp_path):
    """A server whose model `m` has version 1 live, and version 2 staged."""
    with serving(tmp_path, admin_keys="root") as http, pytest.MonkeyPatch.context() as patch:
        http.headers["authorization"] = "Bearer root"
        patch.setenv("DECISOR_URL", str(http.base_url))
        patch.setenv("DECISOR_API_KEY", "root")
        fit = ("fit", "m", "rows.csv", "--method=knn", "-k1", "--ignore=who")
        write_rows("rows.csv", 9)
        assert decisor(*fit).err == ""
        write_rows("rows.csv", 11)
        assert "decisor models promote m 2" in decisor(*fit, "--no-live").err
        yield http


def words(ran):
    assert ran.code == 0, ran.err
    return [line.split() for line in ran.out.splitlines()]


def test_compare_shows_the_figures_and_the_rows_that_differ(decisor, staged):
    lines = words(decisor("compare", "m", "live", 2, "rows.csv", "--keep=who"))
    assert ["accuracy", "90.0%", "100.0%"] in lines
    assert lines[-2:] == [["11", "r10", "yes", "no", "no"], ["12", "r11", "yes", "no", "no"]]
    unlabelled = decisor("compare", "m", 1, 2, "--limit=1", stdin=b"x\n3\n10\n11\n").out
    for text in ("no figures", "differ on 2 of 3 rows", "1 more"):
        assert text in unlabelled


def test_a_trial_a_promotion_and_the_way_back(decisor, staged):
    assert ["next", "2"] in words(decisor("models", "alias", "m", "next", 2))
    assert decisor("models", "traffic", "m", "next").code == 2
    assert "is a shadow" in decisor("models", "traffic", "m", "next", "--shadow").out
    assert decisor("classify", "m", "rows.csv", "--subject=ann").code == 0
    assert ["yes", "no", "2"] in words(decisor("models", "traffic", "m", "--end"))
    assert decisor("models", "traffic", "m").code == 1
    assert decisor("models", "rollback", "m").code == 1  # version 2 has never been live
    assert decisor("models", "promote", "m", "next").out == "Version 2 of m is live.\n"
    assert decisor("classify", "m", "--version=next", stdin=b"x\n10\n").out.split()[1] == "no,"
    assert words(decisor("models", "alias", "m", "next", "--delete"))[2:] == [["live", "2"]]
    assert decisor("models", "rollback", "m").code == 0
    oldest = words(decisor("models", "versions", "m"))[-1]
    assert (oldest[1], oldest[-4:-2], oldest[-1]) == ("1", ["env:admin-1", "fit"], "live")
    actions = [line[3] for line in words(decisor("models", "events", "m"))[2:]]
    assert actions == "promote delete_alias promote end_trial trial alias fit fit".split()  # noqa: SIM905


def test_a_model_with_recorded_decisions_is_deleted_only_with_purge(decisor, staged):
    decisor("decisions", "record", "m")
    decisor("classify", "m", "rows.csv")
    assert "--purge" in decisor("models", "delete", "m", "--yes").err
    assert decisor("models", "delete", "m", "--yes", "--purge").out == "Deleted m.\n"


def test_keys(decisor, staged, monkeypatch):
    key = decisor("keys", "create", "team", "--models=m,n.*", "--no-overrides").out.strip()
    assert words(decisor("keys", "list"))[-1][:5] == ["team", "classify", "m,", "n.*", "false"]
    assert decisor("keys", "create", "all", "--models=").code == 1
    with monkeypatch.context() as patch:
        patch.setenv("DECISOR_API_KEY", key)
        assert decisor("classify", "m", "rows.csv").code == 0
        assert "may not" in decisor("classify", "m", "rows.csv", "--resolve").err
    assert decisor("keys", "revoke", "team").code == 0
    assert staged.get("/models", headers={"authorization": f"Bearer {key}"}).status_code == 401
    assert "revoke_key" in decisor("keys", "events").out


def test_an_export_keeps_aliases_events_authors_and_reports(decisor, staged, tmp_path_factory):
    def state(http):
        versions = ok(http.get("/models/m/versions"))["versions"]
        reports = [http.service.catalog.report("m", each["version"])[1] for each in versions]
        return versions, json.dumps(reports)

    for _ in range(2):
        ok(staged.put("/models/m", json=REGIONS, params={"live": False}))
    for alias, version in (("live", 2), ("next", 4)):
        ok(staged.put(f"/models/m/aliases/{alias}", json={"version": version}))
    decisor("models", "export", "all.zip")
    with serving(tmp_path_factory.mktemp("fresh")) as fresh:
        for _ in range(2):
            assert decisor("models", "import", "all.zip", f"--url={fresh.base_url}").code == 0
        assert state(fresh) == state(staged)
        assert '"confusion": [[' in state(fresh)[1]
        events = ok(fresh.get("/models/m/events"))["events"]
        imported = [each for each in events if each.pop("imported_by", None) == "anonymous"]
        assert imported == ok(staged.get("/models/m/events"))["events"]
        ok(fresh.put("/models/m/aliases/live", json={"version": 1}))
        decisor("models", "import", "all.zip", f"--url={fresh.base_url}")
        assert ok(fresh.get("/models/m/aliases"))["aliases"] == {"live": 1, "next": 4}


def test_an_import_turns_recording_on_but_never_shortens_a_record(decisor, staged):
    def days_after_import():
        assert decisor("models", "import", "all.zip").code == 0
        return ok(staged.get("/models/m/recording"))["days"]

    settings = ok(staged.put("/models/m/recording", json={"id": "who", "days": 3, "sample": 0.9}))
    decisor("models", "export", "all.zip")
    decisor("models", "delete", "m", "--yes")
    assert days_after_import() == 3
    assert ok(staged.get("/models/m/recording")) == settings
    decisor("decisions", "record", "m", "--days=400")
    assert days_after_import() == 400
    decisor("classify", "m", "rows.csv")
    decisor("decisions", "stop", "m")
    assert days_after_import() == 400


def test_examples_come_and_go_by_id(decisor, staged):
    added = decisor("models", "add-examples", "m", "--id=who", stdin=b"who,x,label\nann,50,no\n")
    assert added.out == "Stored m version 3, with 1 row added.\n"
    assert "--purge" in decisor("models", "delete-example", "m", "ann").err
    purged = decisor("models", "delete-example", "m", "ann", "--purge")
    assert purged.out == "Version 4 of m does not hold the row. Deleted the versions that did: 3.\n"
